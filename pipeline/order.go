package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kernspan/kernspan/pipeline/event"
)

// maxTime bounds times on either side of zero, so that no sum or difference of
// two of them overflows. As Unix time it is the year 2116.
const maxTime = 1<<62 - 1

// Once a trace has outgrown the budget, it is written in parts of 1/spillParts of that:
// one is being read, one written, and one awaits the garbage collector.
const spillParts = 3

// order holds every event until the sources end, because files list records by
// kind and no window of time could join them. Then it gives them out process by
// process: first in order of correlation id to be joined, then in order of time.
type order struct {
	problems  *event.Problems
	budget    int64
	meter     meter
	spill     spill
	spilled   bool
	spilling  *errgroup.Group // has spill to itself until it is waited for
	byProcess map[*event.Process]*held
	processes []*held
	total     int64
	unlinked  int64

	detailed     map[*event.Process]bool // those with events inside their kernels
	limits       limits
	counterBytes int64
	passes       []*pass
}

// held is one process's events.
type held struct {
	process                *event.Process
	start, end             event.Time // on the source's clock
	events, calls, kernels int64
	inside                 int64 // the events inside kernels
	tracks                 int64
	digest                 uint64 // a sum, so that order does not matter

	counters []*event.Event
	early    waitingRoom
	joinable sorter // calls and what names them, by id
	joined   sorter // the same once correlated, by time
	rest     sorter // by time
}

func newOrder(cfg *Config, problems *event.Problems) *order {
	return &order{
		problems: problems, budget: cmp.Or(cfg.Memory, defaultMemory), spill: spill{dir: cfg.TempDir}, spilling: new(errgroup.Group),
		byProcess: map[*event.Process]*held{}, detailed: map[*event.Process]bool{}, limits: newLimits(cfg),
	}
}

func (o *order) close() {
	_ = o.spilling.Wait() // the run has failed already if this has
	o.spill.close()
}

// add takes ownership of events.
func (o *order) add(ctx context.Context, events []event.Event) error {
	var h *held
	var track *event.Track
	for i := range events {
		e := &events[i]
		if err := mend(e, o.problems); err != nil {
			return err
		}
		if e.Track != track {
			if track = e.Track; h == nil || h.process != track.Process {
				h = o.held(track.Process)
			}
			if err := o.limits.addTrack(h, track, len(o.processes)); err != nil {
				return err
			}
		}
		if textBytes(e) > maxEventBytes {
			if err := o.limits.checkSize(e); err != nil {
				return err
			}
		}
		if e.Kind == event.Label || e.Kind == event.RangeEnd {
			return fmt.Errorf("%v %q is from a live source; give that as Config.Live", e.Kind, e.Name)
		}
		if e.Kind == event.Counters {
			if err := o.holdCounters(h, e); err != nil {
				return err
			}
			continue
		}
		if e.Kind == event.Kernel && !o.limits.kernelNames[e.Name] {
			if err := o.limits.addKernelName(e.Name); err != nil {
				return err
			}
		}
		o.tally(h, e)
		if joinable(e) {
			h.joinable.add(byID(e))
		} else {
			h.rest.add(byTime(e, e.Start))
		}
		o.meter.add(e)
	}
	// A trace that fits is never written. Of one that does not, a part is written while
	// the next is read, and small parts leave the garbage collector little to mark.
	switch {
	case !o.spilled && o.meter.bytes+o.limits.held > o.budget:
		return cmp.Or(o.startSpill(ctx, o.unjoined()...), o.spilling.Wait())
	case o.spilled && o.meter.bytes > o.budget/spillParts:
		return o.startSpill(ctx, o.unjoined()...)
	}
	return nil
}

// tally notes what must be known of the whole before any event goes on.
func (o *order) tally(h *held, e *event.Event) {
	o.total++
	h.events++
	h.start, h.end = min(h.start, e.Start), max(h.end, e.End)
	high, low := bits.Mul64(uint64(e.Start)^0x9e3779b97f4a7c15, uint64(e.End)^0xbf58476d1ce4e5b9+uint64(len(e.Name))<<40)
	h.digest += high ^ low
	switch {
	case e.Kind == event.Call:
		h.calls++
	case e.Kind == event.Kernel:
		h.kernels++
	case e.Kind.InKernel():
		if h.inside++; h.inside == 1 {
			o.detailed[h.process] = true
		}
	case e.Flags&event.Open != 0:
		e.End = maxTime // until the process's end is known
		problemsOf(h.process, o.problems).Add(unended, 1, e.Name)
	}
}

func (o *order) held(p *event.Process) *held {
	h := o.byProcess[p]
	if h == nil {
		h = &held{process: p, start: math.MaxInt64, end: math.MinInt64}
		o.byProcess[p], o.processes = h, append(o.processes, h)
	}
	return h
}

// unjoined returns the sorters that the sources fill.
func (o *order) unjoined() (sorters []*sorter) {
	for _, h := range o.processes {
		sorters = append(sorters, &h.joinable, &h.rest)
	}
	return sorters
}

// startSpill starts to write what the sorters have in memory, once the last spill has ended.
func (o *order) startSpill(ctx context.Context, sorters ...*sorter) error {
	if err := o.spilling.Wait(); err != nil {
		return err
	}
	var writes []func() error
	for _, s := range sorters {
		if piles := s.take(); len(piles) > 0 {
			writes = append(writes, func() error { return s.write(ctx, piles, &o.spill) })
		}
	}
	o.meter, o.spilled = meter{}, true
	o.spilling.Go(func() (err error) {
		for i := 0; i < len(writes) && err == nil; i++ {
			err, writes[i] = writes[i](), nil
		}
		return err
	})
	return nil
}

// run sends every event, correlated and in order, and then closes out.
func (o *order) run(ctx context.Context, out chan *batch, cfg *Config, origin event.Time) error {
	if o.spilled { // free the whole budget for the join
		if err := cmp.Or(o.startSpill(ctx, o.unjoined()...), o.spilling.Wait()); err != nil {
			return err
		}
	}
	var done int64
	for _, h := range o.processes {
		skew, err := o.join(ctx, h, cfg.Filter.selector(origin-h.process.Epoch))
		if err != nil {
			return err
		}
		b, epoch := newBatch(h.process), h.process.Epoch
		var open openCount
		var text int64
		err = merge(ctx, slices.Concat(h.joined.cursors(true), h.rest.cursors(true)), h.early.before(func(it item) error {
			if b.Events = append(b.Events, *it.event); !o.spilled {
				b.homes = append(b.homes, it.event)
			}
			e := &b.Events[len(b.Events)-1]
			if e.Flags&event.Open != 0 {
				e.End, e.Flags = h.end, e.Flags&^event.Open
			}
			if e.Start, e.End = e.Start+epoch, e.End+epoch; e.Kind == event.Kernel && o.passes != nil {
				o.addCounters(e)
			}
			if open.picks() {
				if err := open.add(e, &o.limits); err != nil {
					return err
				}
			}
			if done, text = done+1, text+textBytes(e); len(b.Events) < batchEvents && text < batchBytes {
				return nil
			}
			if text = 0; cfg.Progress != nil {
				cfg.Progress(done, o.total)
			}
			full := b
			full.Watermark, b = event.Time(it.major)+epoch-skew, newBatch(h.process)
			return full.send(ctx, out)
		}))
		if err != nil {
			return err
		}
		if cfg.Progress != nil {
			cfg.Progress(done, o.total)
		}
		b.Watermark, b.Last = h.process.End, true
		if err := b.send(ctx, out); err != nil {
			return err
		}
	}
	for _, p := range o.passes {
		o.problems.Add(unmatchedCounters, p.left, "")
	}
	o.recountLate()
	close(out)
	return nil
}

// recountLate takes back the work that came too late to be linked while it was
// recorded, and has found its launch in the stored trace.
func (o *order) recountLate() {
	var counted, late int64
	for _, p := range o.problems.List() {
		if p.Unlinked() {
			counted += p.Count
		}
		if p.Name == unlinkedLate.Name {
			late = p.Count
		}
	}
	o.problems.Add(unlinkedLate, -min(max(counted-o.unlinked, 0), late), "")
}

// join moves h's joinable events through the correlator, and returns the most
// by which one starts before its place in the order.
func (o *order) join(ctx context.Context, h *held, s *selector) (skew event.Time, err error) {
	o.meter = meter{}
	c := newCorrelator(h.calls > 0, s, problemsOf(h.process, o.problems), func(e *event.Event, due event.Time) {
		if skew = max(skew, due-e.Start); due > e.Start && h.inside > 0 && e.Kind == event.Kernel {
			h.early.expect(e)
		}
		if h.joined.add(byTime(e, due)); o.spilled {
			o.meter.add(e)
		}
	})
	err = merge(ctx, h.joinable.cursors(false), func(it item) error {
		if c.add(it.event); o.meter.bytes <= o.budget/spillParts {
			return nil
		}
		return o.startSpill(ctx, &h.joined)
	})
	err = cmp.Or(err, o.spilling.Wait())
	c.finish()
	o.unlinked += c.unlinked
	return skew, err
}
