package window

import (
	"testing"

	"github.com/kernspan/kernspan/internal/extsort"
	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/pipeline/internal/stagetest"
)

func eventsOf(items []extsort.Item) []event.Event {
	var events []event.Event
	for _, it := range items {
		events = append(events, *it.Event)
	}
	return events
}

func TestEventsLeaveInOrderBehindTheWatermark(t *testing.T) {
	events := stagetest.Events(t, `mark second 20..20; mark first 10..10; mark third 30..30
		range short 5..5 id=1; range long 5..5 id=2; range_end - 6..6 id=1; range_end - 7..7 id=2
		range open 8..8 id=3; mark late 1..1`)
	p := events[0].Track.Process
	p.Epoch = 0
	w := newWindow(p, new(event.Problems))
	for i := range events[:len(events)-1] {
		if events[i].Kind == event.Range {
			events[i].Flags = event.Open
		}
		w.add(&events[i])
	}
	stagetest.Check(t, eventsOf(w.advance(holdTime)), "")
	stagetest.Check(t, eventsOf(w.advance(holdTime+20)), "long short open first second")
	w.add(&events[len(events)-1])
	stagetest.Check(t, eventsOf(w.advance(holdTime+20)), "late")
	stagetest.Check(t, eventsOf(w.drain()), "third range_end")
}

// A range comes before the calls inside it, so the latest ranges must wait for theirs.
func TestAFullWindowKeepsItsLaterHalf(t *testing.T) {
	events := stagetest.Events(t, "mark d 40..40; mark a 10..10; mark e 50..50; mark b 20..20; mark c 30..30")
	p := events[0].Track.Process
	p.Epoch = 0
	w := newWindow(p, new(event.Problems))
	for i := range events {
		w.add(&events[i])
	}
	stagetest.Check(t, eventsOf(w.makeRoom()), "a b c")
	stagetest.Check(t, eventsOf(w.drain()), "d e")
}
