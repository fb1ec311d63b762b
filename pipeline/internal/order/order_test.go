package order_test

import (
	"testing"

	"github.com/kernspan/kernspan/internal/extsort"
	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/pipeline/internal/audit"
	"github.com/kernspan/kernspan/pipeline/internal/correlate"
	"github.com/kernspan/kernspan/pipeline/internal/filter"
	"github.com/kernspan/kernspan/pipeline/internal/order"
	"github.com/kernspan/kernspan/pipeline/internal/stagetest"
)

func TestProcessesAndEventsComeInOrder(t *testing.T) {
	for _, budget := range []int64{1 << 20, 1} {
		trace := new(event.Trace)
		store := order.NewStore(budget, 2, t.TempDir(), &trace.Problems)
		t.Cleanup(store.Close)
		events := stagetest.Events(t, `mark other 0..0 pid=2; mark last 30..30; kernel early 5..6 id=1
			api launch 10..20 id=1; op inner 0..3; range outer 0..9`)
		for i := range events {
			store.Process(events[i].Track.Process, 0).Add(&events[i])
			check(t, store.SpillIfFull(t.Context(), 0))
		}
		check(t, store.Describe(trace, nil))
		check(t, store.EndInput(t.Context()))

		var got []event.Event
		for _, p := range store.Processes() {
			selector := filter.Conditions{}.Selector(0)
			correlator := correlate.NewSorted(true, selector, audit.New(), &trace.Problems, p.AddJoined)
			check(t, p.ByID(t.Context(), correlator))
			t.Cleanup(p.Close)
			check(t, p.ByTime(t.Context(), func(it extsort.Item) error {
				got = append(got, *it.Event)
				return nil
			}))
			if p.InMemory() != (budget > 1) {
				t.Errorf("with %d bytes, InMemory = %v", budget, p.InMemory())
			}
		}
		stagetest.Check(t, got, "outer inner launch early last other")
		if trace.End-trace.Start != 30 {
			t.Errorf("the trace runs from %d to %d", trace.Start, trace.End)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
