package order

import (
	"cmp"
	"context"
	"math/bits"
	"slices"

	"github.com/kernspan/kernspan/internal/extsort"
	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/pipeline/internal/correlate"
	"github.com/kernspan/kernspan/pipeline/internal/intake"
	"github.com/kernspan/kernspan/pipeline/internal/problem"
)

// A Process holds the events of one process.
type Process struct {
	Process *event.Process

	store      *Store
	input      int        // as in [event.Batch]
	start, end event.Time // on the source's clock
	events     int64
	digest     uint64 // a sum of hashes, so that the order of events does not matter

	workDigest uint64 // the same of the GPU work alone

	ids, callIDs, pairIDs, steps numbering

	switches []captureSwitch

	// The first capture of a process has the later ones, and their highest ids.
	later                    []*Process
	joinedIDs, joinedPairIDs uint64

	// A later capture has the first one's track for each of its own, and what to add to its ids.
	tracks               map[*event.Track]*event.Track
	idOffset, pairOffset event.Correlation

	hasCalls    bool
	hasKernels  bool
	hasInKernel bool

	joinable extsort.Sorter // calls and the events that name them, by id
	joined   extsort.Sorter // the same once they are correlated, by time
	rest     extsort.Sorter // by time

	joinedSpill *spill // nil unless the store has spilled

	skew  event.Time // the most by which an event starts before its place in the order
	early earlyKernels
}

// Add takes ownership of e.
func (p *Process) Add(e *event.Event) {
	p.tally(e)
	if correlate.Joinable(e) {
		p.joinable.Add(extsort.ByID(e))
	} else {
		p.rest.Add(extsort.ByTime(e, e.Start))
	}
	p.store.spill.meter.add(e)
}

// tally notes what must be known of the whole process before any event goes on.
func (p *Process) tally(e *event.Event) {
	p.events++
	p.start = min(p.start, e.Start)
	if e.Kind != event.Gauge { // a GPU is sampled while its process is idle too
		p.end = max(p.end, e.End)
	}
	h := hash(e)
	p.digest += h
	if e.Kind.IsWork() {
		p.workDigest += h
	}
	p.tallyNumbers(e)
	switch {
	case e.Kind == event.Call:
		p.hasCalls = true
	case e.Kind == event.Kernel:
		p.hasKernels = true
	case e.Kind == event.Mark:
		p.tallySwitch(e)
	case e.Kind.InKernel():
		p.hasInKernel = true
	case e.Flags&event.Open != 0:
		e.End = intake.MaxTime // until SetTimes, when the process's end is known
		problem.CounterFor(p.Process, p.store.problems).Add(problem.Unended, 1, e.Name)
	}
}

// hash mixes an event's times and the length of its name. The ids of exported
// spans derive from it, so it must not change.
func hash(e *event.Event) uint64 {
	start := uint64(e.Start) ^ 0x9e3779b97f4a7c15
	end := uint64(e.End) ^ 0xbf58476d1ce4e5b9
	high, low := bits.Mul64(start, end+uint64(len(e.Name))<<40)
	return high ^ low
}

// HasCalls reports whether the process has a call.
func (p *Process) HasCalls() bool { return p.hasCalls }

// ByID gives the correlator the joinable events in order of id. The correlator must
// release each of them to [Process.AddJoined]. [Process.Close] must follow.
func (p *Process) ByID(ctx context.Context, c *correlate.Sorted) error {
	joinable := p.joinable.Cursors(extsort.KeepEvents)
	defer c.Finish()
	if p.InMemory() {
		return extsort.Merge(ctx, joinable, func(it extsort.Item) error {
			c.Add(it.Event)
			return nil
		})
	}

	s := p.store
	sharers := min(s.parallel, len(s.processes))
	p.joinedSpill = newSpill(s.spill.budget/int64(sharers), 1, s.tempDir)
	err := extsort.Merge(ctx, joinable, func(it extsort.Item) error {
		c.Add(it.Event)
		if p.joinedSpill.partIsFull() {
			return p.joinedSpill.start(ctx, &p.joined)
		}
		return nil
	})
	return cmp.Or(err, p.joinedSpill.wait())
}

// Close removes the process's own temporary file.
func (p *Process) Close() {
	if p.joinedSpill != nil {
		p.joinedSpill.close()
		p.joinedSpill = nil
	}
}

// AddJoined takes back an event that has been correlated, to give it out at the time due.
func (p *Process) AddJoined(e *event.Event, due event.Time) {
	if due > e.Start {
		p.skew = max(p.skew, due-e.Start)
		if p.hasInKernel && e.Kind == event.Kernel {
			p.early.expect(e)
		}
	}
	p.joined.Add(extsort.ByTime(e, due))
	if p.joinedSpill != nil {
		p.joinedSpill.meter.add(e)
	}
}

// ByTime yields all the events in order of time. Unless the process is
// [Process.InMemory], an event is valid only until yield returns.
func (p *Process) ByTime(ctx context.Context, yield func(extsort.Item) error) error {
	joined := p.joined.Cursors(extsort.ReuseEvents)
	rest := p.rest.Cursors(extsort.ReuseEvents)
	return extsort.Merge(ctx, slices.Concat(joined, rest), p.early.kernelsFirst(yield))
}

// InMemory reports whether the events have never been on disk.
func (p *Process) InMemory() bool { return !p.store.spilled }

// SetTimes moves e from the source's clock to the trace's. A span that never ended
// now ends with its process.
func (p *Process) SetTimes(e *event.Event) {
	if e.Flags&event.Open != 0 {
		e.End = p.end
		e.Flags &^= event.Open
	}
	e.Start += p.Process.Epoch
	e.End += p.Process.Epoch
}

// Watermark returns a time on the trace's clock before which no event after it starts.
func (p *Process) Watermark(it extsort.Item) event.Time {
	return it.Due() + p.Process.Epoch - p.skew
}
