package correlate

import (
	"cmp"
	"slices"
	"time"

	"github.com/kernspan/kernspan/internal/extsort"
	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/pipeline/internal/intake"
	"github.com/kernspan/kernspan/pipeline/internal/problem"
)

// The horizons after which a live correlation id retires.
const (
	// WorkHorizon is how long a launch waits for its first work: the depth of a
	// GPU's queue, and the length of a kernel.
	WorkHorizon = event.Time(time.Minute)

	// graphHorizon is how long a graph launch waits for more after some has come.
	// It delays the end of the request that launched it.
	graphHorizon = event.Time(time.Second)

	// callHorizon is how long work waits for its call.
	callHorizon = event.Time(2 * time.Second)
)

// Live correlates the events of one running process, in whose window of time the
// host events wait. GPU events and their calls may come in either order.
//
// A call that leaves the window with all its work is exactly as in a file. A launch
// that does not is Open, until its work has come, its source has retired it, or a horizon
// has passed. A range cannot wait like that: it owns only the work that has come when it leaves.
type Live struct {
	linker
	release  Release    // takes only GPU events
	holdTime event.Time // how long after it is due an event leaves the window

	waiting      map[event.Correlation]*waitingWork
	waitingCount int

	outermost map[*event.Track]*launch
	owners    map[event.Correlation]*launch
	leaving   []*launch      // in the current step
	calls     []*event.Event // scratch

	unfinished   []event.Correlation // launches whose work is known to be still to come
	unfinishedAt event.Time

	retiredEarly map[event.Correlation]event.Time // when, for calls that are still in the window
}

// waitingWork is the GPU events that name one id, whose owner has not left the window.
type waitingWork struct {
	events []*event.Event
	first  [1]*event.Event // backs events, so that only a graph needs a second allocation
	until  event.Time
}

// A launch is an outermost call that is leaving the window, or has left it.
type launch struct {
	nest
	leaving bool        // its counts and flags can still change
	open    bool        // it has left as Open, and takes work as that comes
	expects event.Flags // LaunchesOne and LaunchesMany, of all the calls in the nest
	gotWork bool

	unretired int // how many of the nest's calls wait for the source to retire them

	waitUntil event.Time // when it stops waiting for work, if it is open
	emptyAt   event.Time // when its inner calls and GPU events have all left the window
}

// NewLive returns a correlator for a window that events leave holdTime after they are due.
func NewLive(holdTime event.Time, problems *event.Problems, release Release) *Live {
	return &Live{
		linker:    linker{problems: problems},
		release:   release,
		holdTime:  holdTime,
		waiting:   map[event.Correlation]*waitingWork{},
		outermost: map[*event.Track]*launch{},
		owners:    map[event.Correlation]*launch{},

		retiredEarly: map[event.Correlation]event.Time{},
	}
}

// Waiting returns how many GPU events wait for their owner.
func (j *Live) Waiting() int { return j.waitingCount }

// AddGPU takes a [Joinable] GPU event as it comes from the source.
func (j *Live) AddGPU(e *event.Event, now event.Time) {
	e.Ancestor = 0
	if e.Correlation == 0 {
		j.releaseUnlinked(e, problem.UnlinkedNoID)
		return
	}
	if owner := j.owners[e.Correlation]; owner != nil && owner.open {
		j.join(e, owner, now)
		return
	}
	w := j.waiting[e.Correlation]
	if w == nil {
		w = &waitingWork{until: max(now, e.End) + callHorizon}
		w.events = w.first[:0]
		j.waiting[e.Correlation] = w
	}
	w.events = append(w.events, e)
	j.waitingCount++
}

// Step gives the host events that now leave the window their work, and marks as Open
// the launches that expect more. The host events in staying remain in the window. Both
// lists are in order of time. Step returns a CallDone for each Open call that retires.
func (j *Live) Step(now event.Time, leaving, staying []extsort.Item) []event.Event {
	for _, call := range j.callsOf(leaving) {
		j.addCall(call)
	}
	j.addStayingInnerCalls(staying)
	j.addRanges(leaving, staying)
	for _, l := range j.leaving {
		j.leave(l, now)
	}
	clear(j.leaving)
	j.leaving = j.leaving[:0]
	clear(j.calls[:cap(j.calls)])

	j.keepUnfinished()
	j.forgetRetired(now)
	j.expireWork(now)
	return j.retireLaunches(now)
}

// callsOf returns the calls among items, in the order in which they were entered.
// The result is valid until it is called again.
func (j *Live) callsOf(items []extsort.Item) []*event.Event {
	j.calls = j.calls[:0]
	for _, it := range items {
		if it.Event.Kind == event.Call && Joinable(it.Event) {
			j.calls = append(j.calls, it.Event)
		}
	}
	slices.SortStableFunc(j.calls, func(a, b *event.Event) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.Correlation, b.Correlation))
	})
	return j.calls
}

func (j *Live) addCall(call *event.Event) {
	outer := j.outermost[call.Track]
	owner := j.owners[call.Correlation]
	inside := outer != nil && outer.encloses(call)
	switch {
	case inside && (outer.leaving || outer.open):
		j.addToLaunch(call, outer)
	case inside && owner == outer:
		// The call was added when its outermost call left.
	case owner == nil:
		l := &launch{nest: newNest(call), leaving: true}
		j.outermost[call.Track] = l
		j.leaving = append(j.leaving, l)
		j.addToLaunch(call, l)
	case owner.gotWork || owner.expects != 0:
		j.problems.Add(problem.DuplicateID, 1, call.Name)
	}
}

// addToLaunch gives l the id of call, which is l's own call or one inside it, and the
// work that waits for that id. An id that an earlier launch owns stays with that.
func (j *Live) addToLaunch(call *event.Event, l *launch) {
	l.add(call)
	owner := j.owners[call.Correlation]
	if owner != nil && owner != l {
		return
	}
	if owner == nil {
		j.awaitRetirement(call, l)
	}
	j.owners[call.Correlation] = l
	l.expects |= call.Flags & (event.LaunchesOne | event.LaunchesMany)
	l.emptyAt = max(l.emptyAt, call.Start+j.holdTime)
	for _, e := range j.takeWaiting(call.Correlation) {
		j.join(e, l, e.End)
	}
}

// addStayingInnerCalls adds to the leaving launches their inner calls that stay in the
// window, because the work of those counts towards the outermost call's fan-out.
func (j *Live) addStayingInnerCalls(staying []extsort.Item) {
	if len(j.leaving) == 0 {
		return
	}
	pastLaunch := map[*event.Track]bool{} // threads that have gone on to another outermost call
	for _, call := range j.callsOf(staying) {
		if pastLaunch[call.Track] {
			continue
		}
		outer := j.outermost[call.Track]
		if outer != nil && outer.leaving && outer.encloses(call) {
			j.addToLaunch(call, outer)
		} else {
			pastLaunch[call.Track] = true
		}
	}
}

// addRanges gives each leaving range the work that waits for its id, unless a call
// in the window has that id too.
func (j *Live) addRanges(leaving, staying []extsort.Item) {
	var callIDs map[event.Correlation]bool // made only if a range has work
	for _, it := range leaving {
		r := it.Event
		// The id of an Open range only pairs it with its RangeEnd.
		if r.Kind != event.Range || r.Flags&event.Open != 0 || j.waiting[r.Correlation] == nil {
			continue
		}
		if callIDs == nil {
			callIDs = map[event.Correlation]bool{}
			for _, call := range j.callsOf(staying) {
				callIDs[call.Correlation] = true
			}
		}
		if callIDs[r.Correlation] || j.owners[r.Correlation] != nil {
			continue
		}
		reason := problem.UnlinkedMissing
		if len(j.outermost) == 0 && len(callIDs) == 0 {
			reason = problem.UnlinkedNoCalls
		}
		for _, e := range j.takeWaiting(r.Correlation) {
			j.countUnlinked(e, reason)
			j.link(e, r)
			j.release(e, dueTime(e, r))
		}
	}
}

func (j *Live) takeWaiting(id event.Correlation) []*event.Event {
	w := j.waiting[id]
	if w == nil {
		return nil
	}
	delete(j.waiting, id)
	j.waitingCount -= len(w.events)
	return w.events
}

// join ties e, which arrived at the given time, to its launch.
func (j *Live) join(e *event.Event, l *launch, arrived event.Time) {
	j.checkClocks(e, l.call)
	j.link(e, l.call)
	due := dueTime(e, l.call)
	j.release(e, due)
	l.emptyAt = max(l.emptyAt, due+j.holdTime)
	if !e.Kind.IsWork() {
		return
	}
	until := due + j.holdTime
	if l.unretired > 0 {
		until = max(arrived, e.End, l.call.Start) + WorkHorizon
	} else if l.expects&event.LaunchesMany != 0 {
		until = max(arrived, e.End, l.call.Start) + graphHorizon
	}
	if !l.gotWork || until > l.waitUntil {
		l.waitUntil = until
	}
	l.gotWork = true
}

func (j *Live) releaseUnlinked(e *event.Event, reason event.Problem) {
	j.countUnlinked(e, reason)
	j.release(e, e.Start)
}

// leave settles a launch as it leaves the window.
func (j *Live) leave(l *launch, now event.Time) {
	l.leaving = false
	l.open = l.unretired > 0 || l.expects&event.LaunchesMany != 0 || l.expects != 0 && !l.gotWork
	if l.open {
		l.call.Flags |= event.Open
		if !l.gotWork || l.unretired > 0 {
			l.waitUntil = now + WorkHorizon
		} else if l.waitUntil <= now { // it came late, and so may the rest of its work
			l.waitUntil = now + graphHorizon
		}
	}
	if l.open || j.outermost[l.call.Track] == l {
		// The launch may be held for long, and the original would keep the source's whole batch alive.
		l.call = new(*l.call)
		l.call.Extra = ""
	}
}

// expireWork releases the GPU events that have waited too long for their owner.
func (j *Live) expireWork(now event.Time) {
	for id, w := range j.waiting {
		if !passed(w.until, now) {
			continue
		}
		for _, e := range j.takeWaiting(id) {
			j.releaseUnlinked(e, problem.UnlinkedLate)
		}
	}
}

// retireLaunches forgets the ids of the launches that are complete, and returns a
// CallDone for each that was Open.
func (j *Live) retireLaunches(now event.Time) []event.Event {
	var done []event.Event
	for id, l := range j.owners {
		if !passed(l.emptyAt, now) || l.open && !passed(l.waitUntil, now) {
			continue
		}
		delete(j.owners, id)
		if l.open && id == l.call.Correlation {
			l.open = false // so that it takes no more inner calls
			done = append(done, event.Event{Kind: event.CallDone, Track: l.call.Track, Correlation: id})
		}
	}
	return done
}

// passed reports whether a deadline has come. At the end of time, all have.
func passed(deadline, now event.Time) bool { return min(deadline, intake.MaxTime) <= now }
