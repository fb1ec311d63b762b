package extsort

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kernspan/kernspan/pipeline/event"
)

func randomEvents(n int) []event.Event {
	random := rand.New(rand.NewPCG(1, 2))
	p := new(event.Process)
	events := make([]event.Event, n)
	for i := range events {
		start := event.Time(random.IntN(200) - 100)
		events[i] = event.Event{
			Kind:        []event.Kind{event.Range, event.Op, event.Call}[random.IntN(3)],
			Name:        fmt.Sprint("name ", random.IntN(50)),
			Start:       start,
			End:         start + event.Time(random.IntN(3)),
			Track:       p.Thread(random.Int64N(3)),
			Extra:       event.Args(strings.Repeat("x", random.IntN(3))),
			Flags:       event.Flags(random.IntN(256)),
			Correlation: event.Correlation(random.IntN(3) - 1),
			Joined:      uint32(random.IntN(2)),
		}
	}
	return events
}

// sortThrough sorts events by time, and writes a run after every so many.
func sortThrough(t *testing.T, file *File, events []event.Event, perRun int) []event.Event {
	t.Helper()
	var s Sorter
	for i := range events {
		s.Add(ByTime(&events[i], events[i].Start))
		if (i+1)%perRun != 0 {
			continue
		}
		if err := s.Write(t.Context(), s.TakeChunks(), file); err != nil {
			t.Fatal(err)
		}
	}
	var sorted []event.Event
	err := Merge(t.Context(), s.Cursors(ReuseEvents), func(it Item) error {
		sorted = append(sorted, *it.Event)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return sorted
}

func TestSameResultInMemoryAndThroughRuns(t *testing.T) {
	events := randomEvents(chunkItems + 100)
	want := slices.Clone(events)
	slices.SortFunc(want, func(e, f event.Event) int {
		if e.Start != f.Start {
			return int(e.Start - f.Start)
		}
		return ByTime(&e, e.Start).breakTie(ByTime(&f, f.Start))
	})
	for _, perRun := range []int{100, 3 * blockEvents, len(events) + 1} { // many runs, long ones and none
		file := File{Dir: t.TempDir()}
		if got := sortThrough(t, &file, events, perRun); !slices.Equal(got, want) {
			t.Errorf("with %d events to a run, the result differs", perRun)
		}
		file.Close()
		if left, err := os.ReadDir(file.Dir); err != nil || len(left) > 0 {
			t.Errorf("the folder holds %v, %v", left, err)
		}
	}
}

func TestStringsPastTheTable(t *testing.T) {
	events := randomEvents(3000)
	file := File{Dir: t.TempDir()}
	defer file.Close()
	file.index.stringBytes = maxTableBytes
	if !slices.Equal(sortThrough(t, &file, events, 1500), sortThrough(t, nil, events, len(events)+1)) {
		t.Error("events differ after their names were spelled out in blocks")
	}
}
