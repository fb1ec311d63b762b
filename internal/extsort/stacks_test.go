package extsort

import (
	"testing"

	"github.com/kernspan/kernspan/pipeline/event"
)

func TestStacksSurviveWithAndWithoutRoom(t *testing.T) {
	track := new(event.Process).Thread(1)
	stacks := []*event.Event{event.NewStack("a.py(1): f\na.py(2): g"), nil, event.NewStack("b.py(3): h")}
	events := make([]event.Event, 3*blockEvents)
	for i := range events {
		at := event.Time(i)
		events[i] = event.Event{Kind: event.Call, Start: at, End: at, Track: track, Frame: stacks[i%len(stacks)]}
	}
	for _, used := range []int{0, maxStackBytes, maxStackBytes + 1} { // room for both, for one, and for none
		file := &File{Dir: t.TempDir(), index: index{stackBytes: used}}
		sorted := sortThrough(t, file, events, len(events))
		file.Close()
		for i := range events {
			if got, want := sorted[i].Stack(), events[i].Stack(); got != want {
				t.Fatalf("with %d bytes used, event %d has the stack %q, want %q", used, i, got, want)
			}
		}
	}
}
