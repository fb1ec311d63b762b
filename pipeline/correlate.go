package pipeline

import (
	"cmp"

	"github.com/kernspan/kernspan/pipeline/event"
)

// joinable reports whether e takes part in the join by correlation id.
func joinable(e *event.Event) bool {
	if e.Track.Device != nil {
		return !e.Kind.InKernel()
	}
	return e.Correlation != 0 && (e.Kind == event.Call || e.Kind == event.Range)
}

// A correlator joins one process's GPU events to the calls that they name.
//
// It takes events in order of id, each call before its work. Ids are handed out
// as calls are entered, so on one thread an outer call comes before the calls
// inside it, and it is enough to hold each thread's latest outermost call. That
// call retires, with its fan-out known, when the next one arrives.
//
// Work whose call is missing is released unlinked and counted.
type correlator struct {
	problems  *event.Problems
	anyCalls  bool // in the whole process
	selector  *selector
	release   func(e *event.Event, due event.Time)
	outermost map[*event.Track]*nest

	id    event.Correlation
	owner *event.Event // of the work that names id

	// rivals are the later calls with that id, and rival the first one's name. They
	// matter only if there is work: Nsight gives cudaDeviceReset the id of a call before it.
	rivals int64
	rival  string

	inherited event.ArgsBuilder
	unlinked  int64
}

// A nest is an outermost call, and the id of the last call found inside it.
type nest struct {
	call *event.Event
	last event.Correlation
}

// newCorrelator returns a correlator that releases each event with the time at
// which it is due: its start, but never before its owner's.
func newCorrelator(anyCalls bool, s *selector, problems *event.Problems, release func(*event.Event, event.Time)) *correlator {
	return &correlator{anyCalls: anyCalls, selector: s, problems: problems, release: release, outermost: map[*event.Track]*nest{}}
}

func (c *correlator) add(e *event.Event) {
	if e.Correlation != c.id {
		c.retireRange()
		c.id, c.owner, c.rivals, c.rival = e.Correlation, nil, 0, ""
	}
	switch {
	case e.Track.Device != nil:
		c.join(e)
	case e.Kind == event.Call:
		c.call(e)
	case c.owner == nil: // without API tracing, rocprofv3's kernels name the range around their launch
		c.owner = e
	default:
		c.release(e, e.Start)
	}
}

func (c *correlator) call(e *event.Event) {
	n := c.outermost[e.Track]
	switch {
	case n != nil && (n.call.Contains(e) || n.call.Correlation <= e.Ancestor && e.Ancestor <= n.last):
		if n.last = e.Correlation; c.owner == nil {
			c.owner = n.call
		}
		c.release(e, e.Start)
	case c.owner != nil:
		c.rivals, c.rival = c.rivals+1, cmp.Or(c.rival, e.Name)
		c.release(e, e.Start)
	case n == nil:
		c.owner, c.outermost[e.Track] = e, &nest{e, e.Correlation}
	default:
		c.release(n.call, n.call.Start)
		c.owner, *n = e, nest{e, e.Correlation}
	}
}

// join ties e to its owner, unless the filter is going to drop it.
func (c *correlator) join(e *event.Event) {
	owner, due := c.owner, e.Start
	linked := e.Kind.IsWork() && owner != nil && owner.Kind == event.Call
	if c.rivals > 0 && e.Kind.IsWork() {
		c.problems.Add(duplicateID, c.rivals, c.rival)
		c.rivals = 0
	}
	if linked && e.Start < owner.Start {
		c.problems.Add(beforeLaunch, 1, "")
	} else if !linked && e.Kind.IsWork() {
		c.problems.Add(c.whyUnlinked(e), 1, "")
		c.unlinked++
	}
	if e.Ancestor = 0; owner != nil {
		if due = max(due, owner.Start); c.selector.selects(e) {
			e.Ancestor = owner.Correlation
			if owner.Joined++; linked {
				owner.Fanout++
				c.inherit(e, owner)
			}
		}
	}
	c.release(e, due)
}

// launchArgs are what ROCm's PyTorch records on the call and not on its work.
var launchArgs = map[event.Kind][]string{
	event.Kernel: {event.ArgGrid, event.ArgBlock, event.ArgSharedMemory},
	event.Copy:   {event.ArgBytes},
	event.Memset: {event.ArgBytes},
}

func (c *correlator) inherit(work, call *event.Event) {
	if call.Args == "" {
		return
	}
	c.inherited = c.inherited[:0]
	for _, key := range launchArgs[work.Kind] {
		if a, ok := call.Args.Get(key); ok {
			if _, has := work.Arg(key); !has {
				c.inherited.Add(a)
			}
		}
	}
	work.Extra += event.Args(c.inherited)
}

func (c *correlator) whyUnlinked(e *event.Event) event.Problem {
	switch {
	case !c.anyCalls:
		return unlinkedNoCalls
	case e.Correlation == 0:
		return unlinkedNoID
	case len(c.outermost) == 0:
		return unlinkedEarly
	}
	return unlinkedMissing
}

func (c *correlator) retireRange() {
	if c.owner != nil && c.owner.Kind == event.Range {
		c.release(c.owner, c.owner.Start)
	}
}

// finish releases the calls still held.
func (c *correlator) finish() {
	c.retireRange()
	for _, n := range c.outermost {
		c.release(n.call, n.call.Start)
	}
}
