package pipeline

import (
	"time"

	"github.com/kernspan/kernspan/pipeline/event"
)

// The horizons after which a live correlation id retires.
const (
	// workHorizon is how long a launch waits for its first work: the depth of a
	// GPU's queue, and the length of a kernel.
	workHorizon = event.Time(time.Minute)

	// graphHorizon is how long a graph launch waits for more after some has come.
	// It delays the end of the request that launched it.
	graphHorizon = event.Time(time.Second)

	// callHorizon is how long work waits for its call.
	callHorizon = event.Time(2 * time.Second)
)

// A liveJoin joins GPU events to calls as both come, in either order. A call that
// leaves the window with all its work is exactly as in a file. A launch that does
// not is Open, until its work has come or a horizon has passed.
type liveJoin struct {
	problems *event.Problems
	release  func(e *event.Event, due event.Time)

	work    map[event.Correlation]*waiting
	waiting int // events in work

	outermost map[*event.Track]*launch
	leaving   []*launch // those of the window's current step
	open      map[event.Correlation]*launch
}

// waiting is the GPU events that name one call, which has not left the window.
type waiting struct {
	events []*event.Event
	first  [1]*event.Event // backs events for all but graphs
	until  event.Time
}

// A launch is an outermost call.
type launch struct {
	call       *event.Event // nil once it has left the window
	id         event.Correlation
	inner      []event.Correlation
	track      *event.Track
	start, end event.Time
	expects    event.Flags
	gotWork    bool
	closeAt    event.Time
}

func newLiveJoin(problems *event.Problems, release func(*event.Event, event.Time)) liveJoin {
	return liveJoin{
		problems: problems, release: release,
		work: map[event.Correlation]*waiting{}, outermost: map[*event.Track]*launch{}, open: map[event.Correlation]*launch{},
	}
}

// add takes a GPU event as it comes from the source.
func (j *liveJoin) add(e *event.Event, now event.Time) {
	if e.Ancestor = 0; e.Correlation == 0 {
		j.unlinked(e, unlinkedNoID)
		return
	}
	if l := j.open[e.Correlation]; l != nil {
		j.join(e, l, now)
		return
	}
	w := j.work[e.Correlation]
	if w == nil {
		w = &waiting{until: max(now, e.End) + callHorizon}
		w.events, j.work[e.Correlation] = w.first[:0], w
	}
	w.events = append(w.events, e)
	j.waiting++
}

func (j *liveJoin) take(id event.Correlation) []*event.Event {
	w := j.work[id]
	if w == nil {
		return nil
	}
	delete(j.work, id)
	j.waiting -= len(w.events)
	return w.events
}

// call takes a call as it leaves the window, in order of time.
func (j *liveJoin) call(e *event.Event) {
	if e.Correlation == 0 {
		return
	}
	l := j.outermost[e.Track]
	switch nested := l != nil && l.start <= e.Start && e.Start < l.end && e.End <= l.end; {
	case nested && l.call != nil:
		l.inner = append(l.inner, e.Correlation)
	case nested && j.open[l.id] == l:
		l.inner, j.open[e.Correlation] = append(l.inner, e.Correlation), l
	case j.open[e.Correlation] != nil:
		j.problems.Add(duplicateID, 1, e.Name)
		return
	default:
		l = &launch{call: e, id: e.Correlation, track: e.Track, start: e.Start, end: e.End}
		j.outermost[e.Track], j.leaving = l, append(j.leaving, l)
	}
	l.expects |= e.Flags & (event.LaunchesOne | event.LaunchesMany)
	for _, work := range j.take(e.Correlation) {
		j.join(work, l, work.End)
	}
}

// join ties e, which came at the given time, to its launch.
func (j *liveJoin) join(e *event.Event, l *launch, came event.Time) {
	e.Ancestor = l.id
	j.release(e, max(e.Start, l.start))
	if l.call != nil {
		l.call.Joined++
	}
	if !e.Kind.IsWork() {
		return
	}
	if e.Start < l.start {
		j.problems.Add(beforeLaunch, 1, "")
	}
	if l.call != nil {
		l.call.Fanout++
	}
	closeAt := max(e.Start, l.start) + holdTime // when e leaves the window
	if l.expects&event.LaunchesMany != 0 {
		closeAt = max(came, e.End, l.start) + graphHorizon
	}
	if !l.gotWork || closeAt > l.closeAt {
		l.gotWork, l.closeAt = true, closeAt
	}
}

func (j *liveJoin) unlinked(e *event.Event, why event.Problem) {
	if e.Kind.IsWork() {
		j.problems.Add(why, 1, "")
	}
	j.release(e, e.Start)
}

// advance ends a step of the window. It marks the launches that are leaving as
// Open where they need it, and returns a CallDone for each id that retires.
func (j *liveJoin) advance(now event.Time) (done []event.Event) {
	for _, l := range j.leaving {
		if l.expects&event.LaunchesMany != 0 || l.expects != 0 && !l.gotWork {
			j.keepOpen(l, now)
		}
		l.call = nil
	}
	clear(j.leaving)
	j.leaving = j.leaving[:0]

	for id, w := range j.work {
		if min(w.until, maxTime) <= now {
			for _, e := range j.take(id) {
				j.unlinked(e, unlinkedLate)
			}
		}
	}
	for id, l := range j.open {
		if min(l.closeAt, maxTime) <= now {
			if delete(j.open, id); id == l.id {
				done = append(done, event.Event{Kind: event.CallDone, Track: l.track, Correlation: id})
			}
		}
	}
	return done
}

func (j *liveJoin) keepOpen(l *launch, now event.Time) {
	l.call.Flags |= event.Open
	for _, id := range append(l.inner, l.id) {
		j.open[id] = l
	}
	if !l.gotWork {
		l.closeAt = now + workHorizon
	} else if l.closeAt <= now { // it came late, and so may the rest of its work
		l.closeAt = now + graphHorizon
	}
}
