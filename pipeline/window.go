package pipeline

import (
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/kernspan/kernspan/pipeline/event"
)

const (
	// holdTime is how far behind the source's watermark events are let out. A
	// source reports in bursts, thread by thread, and this puts them in order.
	holdTime = event.Time(500 * time.Millisecond)

	// maxHeld bounds the events in one process's window.
	maxHeld = 1 << 19
)

// A window orders one live process's events. Nothing holds it back: a range that
// has not ended and a launch whose work has not come leave it as Open, and what
// comes too late for its place is let out at once.
type window struct {
	process   *event.Process
	problems  *event.Problems
	watermark event.Time // the source's
	cut       event.Time // all that had come and starts before this is out
	end       event.Time
	announced bool

	host, gpu queue
	join      liveJoin
	shown     map[*event.Track]bool // exporters read their names now

	ends map[event.Correlation]event.Time   // of ranges that have not left the window
	open map[event.Correlation]*event.Track // ranges let out as Open
}

func newWindow(p *event.Process, problems *event.Problems) *window {
	w := &window{
		process: p, problems: problems, shown: map[*event.Track]bool{},
		ends: map[event.Correlation]event.Time{}, open: map[event.Correlation]*event.Track{},
	}
	w.join = newLiveJoin(problems, func(e *event.Event, due event.Time) { w.gpu.add(byTime(e, due)) })
	return w
}

func (w *window) held() int { return len(w.host) + len(w.gpu) + w.join.waiting }

func (w *window) add(e *event.Event) {
	if e.Kind == event.Label {
		if !w.shown[e.Track] {
			e.Track.Name = e.Name
		}
		return
	}
	e.Start, e.End = e.Start+w.process.Epoch, e.End+w.process.Epoch
	w.end = max(w.end, e.End)
	switch {
	case e.Track.Device != nil:
		w.join.add(e, w.watermark)
		return
	case e.Kind == event.RangeEnd:
		w.ends[e.Correlation] = e.Start
	case e.Flags&event.Open != 0:
		e.End = maxTime
	}
	w.host.add(byTime(e, e.Start))
}

// advance returns the events that leave the window at a new watermark, in order.
func (w *window) advance(watermark event.Time) []item {
	w.watermark = max(w.watermark, watermark)
	w.cut = w.watermark - holdTime
	host := slices.DeleteFunc(w.host.takeUntil(w.cut), func(it item) bool { return !w.release(it.event) })
	maps.DeleteFunc(w.ends, func(_ event.Correlation, end event.Time) bool { return end < w.cut-workHorizon })
	done := w.join.advance(w.watermark)
	gpu := w.gpu.takeUntil(w.cut)
	due := make([]item, len(host)+len(gpu), len(host)+len(gpu)+len(done))
	mergeTwo(due, host, gpu)
	var last *event.Track
	for _, it := range due {
		if it.event.Track != last {
			last, w.shown[it.event.Track] = it.event.Track, true
		}
	}
	for i := range done {
		done[i].Start, done[i].End = min(w.cut, w.end), min(w.cut, w.end)
		due = append(due, byTime(&done[i], done[i].Start))
	}
	return due
}

// release settles a host event as it leaves, and reports whether it is wanted.
func (w *window) release(e *event.Event) bool {
	switch id := e.Correlation; {
	case e.Kind == event.Call:
		w.join.call(e)
	case e.Kind == event.RangeEnd:
		if e.Track = w.open[id]; e.Track == nil {
			return false // its range had it in time, is late itself, or began before the capture
		}
		delete(w.open, id)
		delete(w.ends, id)
	case e.Flags&event.Open != 0:
		if end, ok := w.ends[id]; ok {
			e.End, e.Flags, e.Correlation = max(e.Start, end), e.Flags&^event.Open, 0
			delete(w.ends, id)
		} else {
			e.Kind, w.open[id] = event.Range, e.Track // only a range can stay open
		}
	}
	return true
}

// drain returns all that is left, and ends the ranges that never did.
func (w *window) drain() []item {
	for _, it := range w.host {
		e := it.event
		if _, ends := w.ends[e.Correlation]; e.Flags&event.Open != 0 && !ends {
			w.ends[e.Correlation] = w.end
			w.problems.Add(unended, 1, e.Name)
		}
	}
	due := w.advance(maxTime)
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(w.open))) {
		due = append(due, byTime(&event.Event{Kind: event.RangeEnd, Start: w.end, End: w.end, Track: w.open[id], Correlation: id}, w.end))
	}
	w.problems.Add(unended, int64(len(w.open)), "")
	w.cut = w.end
	return due
}

// A queue is items that leave in order, some at a time.
type queue []item

func (q *queue) add(it item) { *q = append(*q, it) }

// takeUntil removes the items that are due by t.
func (q *queue) takeUntil(t event.Time) []item {
	sorted, spare := mergeSort(*q, nil)
	n := sort.Search(len(sorted), func(i int) bool { return sorted[i].major > int64(t) })
	spare = append(spare[:0], sorted[n:]...)
	*q = spare
	return sorted[:n]
}
