// Package window orders the events of a live source, which cannot be sorted whole.
//
// Each process has a short window of time, which the source's watermarks move on.
// Nothing holds a window back: a range that has not ended and a launch whose work has
// not come leave it as Open, and an event that is too late for its place leaves at once.
package window

import (
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/kernspan/kernspan/internal/extsort"
	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/pipeline/internal/correlate"
	"github.com/kernspan/kernspan/pipeline/internal/intake"
	"github.com/kernspan/kernspan/pipeline/internal/problem"
)

// holdTime is how far behind the source's watermark events leave. A source reports in
// bursts, thread by thread, and this is long enough to put them in order.
const holdTime = event.Time(500 * time.Millisecond)

// A window orders the events of one process.
type window struct {
	process   *event.Process
	problems  *event.Problems
	watermark event.Time // the source's
	cut       event.Time // every event that has come and starts before this has left
	end       event.Time // of the event that ends last
	started   bool       // an event has left

	host, gpu  queue
	correlator *correlate.Live
	delivered  map[*event.Track]bool // exporters may be reading the names of these tracks

	rangeEnds  map[event.Correlation]event.Time // of the ranges that have not left
	openRanges map[event.Correlation]*openRange
	losses     []event.Loss // that a range may still overlap
}

// An openRange is a range that has left the window as Open.
type openRange struct {
	track   *event.Track
	start   event.Time
	marked  bool // it left with [event.ArgIncomplete]
	lacking bool // it overlaps a loss that came after it had left
}

// endAt returns the RangeEnd of r. Its Extra is to be added to the range's.
func (r *openRange) endAt(id event.Correlation, at event.Time) event.Event {
	end := event.Event{Kind: event.RangeEnd, Start: at, End: at, Track: r.track, Correlation: id}
	if r.lacking && !r.marked {
		markIncomplete(&end)
	}
	return end
}

func newWindow(p *event.Process, problems *event.Problems) *window {
	w := &window{
		process:    p,
		problems:   problems,
		delivered:  map[*event.Track]bool{},
		rangeEnds:  map[event.Correlation]event.Time{},
		openRanges: map[event.Correlation]*openRange{},
	}
	w.correlator = correlate.NewLive(holdTime, problems, w.gpu.add)
	return w
}

// size returns how many events the window holds.
func (w *window) size() int { return len(w.host) + len(w.gpu) + w.correlator.Waiting() }

func (w *window) add(e *event.Event) {
	if e.Kind == event.Label {
		if !w.delivered[e.Track] {
			e.Track.Name = e.Name
		}
		return
	}
	e.Start += w.process.Epoch
	e.End += w.process.Epoch
	if e.Kind != event.Gauge || w.end == 0 { // a GPU is sampled while its process is idle too
		w.end = max(w.end, e.End)
	}
	switch {
	case e.Track.Device == nil:
		w.addHost(e)
	case correlate.Joinable(e):
		w.correlator.AddGPU(e, w.watermark)
	default:
		w.gpu.add(e, e.Start)
	}
}

func (w *window) addHost(e *event.Event) {
	if e.Kind == event.RangeEnd {
		if _, ended := w.rangeEnds[e.Correlation]; ended { // a loss has ended it
			return
		}
		w.rangeEnds[e.Correlation] = e.Start
	} else if e.Flags&event.Open != 0 {
		e.End = intake.MaxTime
	}
	w.host.add(e, e.Start)
}

// advance returns the events that leave the window at a new watermark, in order.
func (w *window) advance(watermark event.Time) []extsort.Item {
	w.watermark = max(w.watermark, watermark)
	w.cut = w.watermark - holdTime
	host := w.pairRangeEnds(w.host.takeUntil(w.cut))
	callsDone := w.correlator.Step(w.watermark, host, w.host)
	gpu := w.gpu.takeUntil(w.cut)

	count := len(host) + len(gpu)
	leaving := make([]extsort.Item, count, count+len(callsDone))
	extsort.MergeTwo(leaving, host, gpu)
	w.noteTracks(leaving)

	now := min(w.cut, w.end)
	for i := range callsDone {
		done := &callsDone[i]
		done.Start, done.End = now, now
		leaving = append(leaving, extsort.ByTime(done, now))
	}
	return leaving
}

// makeRoom returns the events that leave a full window ahead of the watermark. If it can,
// it keeps the later half, as a range comes before the calls inside it do.
func (w *window) makeRoom() []extsort.Item {
	var leaving []extsort.Item
	if len(w.host) > 0 {
		w.host, _ = extsort.Sort(w.host, nil)
		leaving = w.advance(w.host[len(w.host)/2].Due() + holdTime)
	}
	if w.size() > maxEvents*3/4 {
		leaving = append(leaving, w.advance(w.end+holdTime)...)
	}
	return leaving
}

func (w *window) noteTracks(leaving []extsort.Item) {
	var last *event.Track
	for _, it := range leaving {
		if it.Event.Track != last {
			last = it.Event.Track
			w.delivered[last] = true
		}
	}
}

// pairRangeEnds gives the leaving ranges their ends where those have come, and drops
// each RangeEnd that no Open range waits for. It returns what is left, in order.
func (w *window) pairRangeEnds(leaving []extsort.Item) []extsort.Item {
	kept := leaving[:0]
	for _, it := range leaving {
		e := it.Event
		if e.Kind == event.RangeEnd {
			if !w.endOpenRange(e) {
				continue
			}
		} else if e.Flags&event.Open != 0 && e.Kind != event.Call {
			w.settleRange(e)
			it = extsort.ByTime(e, e.Start) // among spans that start together, its end decides its place
		}
		kept = append(kept, it)
	}
	w.forgetLosses()
	maps.DeleteFunc(w.rangeEnds, func(_ event.Correlation, end event.Time) bool {
		return end < w.cut-correlate.WorkHorizon
	})
	sorted, _ := extsort.Sort(kept, nil)
	return sorted
}

// endOpenRange moves a RangeEnd to the track of its Open range, and reports whether
// there is one. There is none if the range got its end before it left, is late itself,
// or began before the capture.
func (w *window) endOpenRange(end *event.Event) bool {
	id := end.Correlation
	r := w.openRanges[id]
	if r == nil {
		return false
	}
	*end = r.endAt(id, end.Start)
	delete(w.openRanges, id)
	delete(w.rangeEnds, id)
	return true
}

// settleRange gives an Open span its end if that has come, and else notes that it leaves as Open.
func (w *window) settleRange(e *event.Event) {
	id := e.Correlation
	end, ended := w.rangeEnds[id]
	if !ended {
		e.Kind = event.Range // only a range can stay open
		w.markIfLacking(e)
		w.openRanges[id] = &openRange{track: e.Track, start: e.Start, marked: e.Incomplete()}
		return
	}
	delete(w.rangeEnds, id)
	e.End = max(e.Start, end)
	e.Flags &^= event.Open
	e.Correlation = 0
	w.markIfLacking(e)
}

// drain returns all the events that are left, and ends the ranges that never ended.
func (w *window) drain() []extsort.Item {
	for _, it := range w.host {
		e := it.Event
		_, ended := w.rangeEnds[e.Correlation]
		if e.Flags&event.Open != 0 && !ended {
			w.rangeEnds[e.Correlation] = w.end
			w.problems.Add(problem.Unended, 1, e.Name)
		}
	}
	leaving := w.advance(intake.MaxTime)

	ids := slices.Sorted(maps.Keys(w.openRanges))
	for _, id := range slices.Backward(ids) { // inner ranges end first
		end := w.openRanges[id].endAt(id, w.end)
		leaving = append(leaving, extsort.ByTime(&end, w.end))
	}
	w.problems.Add(problem.Unended, int64(len(ids)), "")
	w.cut = w.end
	return leaving
}

// A queue holds events that leave in order of time, some at a time.
type queue []extsort.Item

func (q *queue) add(e *event.Event, due event.Time) { *q = append(*q, extsort.ByTime(e, due)) }

// takeUntil removes the items that are due by t. It leaves the rest in order.
func (q *queue) takeUntil(t event.Time) []extsort.Item {
	sorted, unused := extsort.Sort(*q, nil)
	n := sort.Search(len(sorted), func(i int) bool { return sorted[i].Due() > t })
	*q = unused[:0]
	*q = append(*q, sorted[n:]...)
	return sorted[:n]
}
