package inturn_test

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kernspan/kernspan/internal/system/inturn"
)

func TestTasksEndInOrderAndWithinTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var ended []time.Duration
		lengths := []time.Duration{30, 10, 20, 5}
		err := inturn.Each(t.Context(), 3, slices.Values(lengths), func(_ int, length time.Duration) inturn.Task {
			return func(turn inturn.Turn) error {
				time.Sleep(length)
				if want := length == 30 || length == 5; turn.HasCome() != want {
					t.Errorf("after %v, HasCome = %v", length, !want)
				}
				err := turn.Await()
				ended = append(ended, length)
				return err
			}
		})
		if took := time.Since(start); err != nil || !slices.Equal(ended, lengths) || took != 35 {
			t.Errorf("ended %v after %v with error %v", ended, took, err)
		}
	})
}

func TestTheFirstTasksErrorWins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := errors.New("slow")
		tasks := []inturn.Task{
			func(inturn.Turn) error {
				time.Sleep(time.Second)
				return slow
			},
			func(inturn.Turn) error { return errors.New("quick") },
			func(turn inturn.Turn) error {
				<-turn.Context.Done()
				return nil
			},
			func(inturn.Turn) error {
				t.Error("a task started after the failure")
				return nil
			},
		}
		asItIs := func(_ int, task inturn.Task) inturn.Task { return task }
		err := inturn.Each(t.Context(), 3, slices.Values(tasks), asItIs)
		if !errors.Is(err, slow) {
			t.Errorf("got %v", err)
		}
	})
}

// The next item may depend on the task that failed, as the next process does on its exporter.
func TestAFailureDoesNotWaitForTheNextItem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broken := errors.New("broken")
		stuck := func(yield func(int) bool) {
			yield(1)
			<-t.Context().Done()
		}
		err := inturn.Each(t.Context(), 2, stuck, func(int, int) inturn.Task {
			return func(inturn.Turn) error { return broken }
		})
		if !errors.Is(err, broken) {
			t.Errorf("got %v", err)
		}
	})
}
