package pipeline

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kernspan/kernspan/pipeline/event"
)

// describe fixes the order and the bounds of the processes, once the sources
// have had their last word on them.
func (o *order) describe(trace *event.Trace, shift func(int) time.Duration) error {
	var unanchored int
	var fresh bool
	for _, h := range o.processes {
		p := h.process
		if h.start < -maxTime || max(h.end, p.Epoch) > maxTime || p.Epoch < -maxTime || h.end+p.Epoch > maxTime {
			return fmt.Errorf("process %d has times out of range: %d to %d ns after %d", p.PID, h.start, h.end, p.Epoch)
		}
		if h.start+p.Epoch < 0 { // before 1970, or before the origin of a clock: only the origin moves
			p.Epoch, p.WallClock = -h.start, false
		}
		if p.Start, p.End = h.start+p.Epoch, h.end+p.Epoch; !p.WallClock {
			unanchored++
		}
		if !p.Stored {
			p.Digest, fresh = h.digest, true
		}
	}
	if unanchored < len(o.processes) && fresh {
		o.problems.Add(mixedClocks, int64(unanchored), "")
	}
	slices.SortStableFunc(o.processes, func(a, b *held) int {
		p, q := a.process, b.process
		return cmp.Or(cmp.Compare(rank(p), rank(q)), cmp.Compare(p.Host, q.Host), cmp.Compare(p.PID, q.PID),
			cmp.Compare(p.Start, q.Start), cmp.Compare(p.Digest, q.Digest))
	})
	for i, h := range o.processes {
		if p := h.process; shift != nil {
			by := max(event.Time(shift(i)), -p.Start)
			p.Epoch, p.Start, p.End = p.Epoch+by, p.Start+by, p.End+by
		}
		if i == 0 || h.process.Start < trace.Start {
			trace.Start = h.process.Start
		}
		trace.Processes, trace.End = append(trace.Processes, h.process), max(trace.End, h.process.End)
	}
	return nil
}

func rank(p *event.Process) int {
	if p.Ranked {
		return p.Rank
	}
	return math.MaxInt
}
