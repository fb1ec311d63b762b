package predict

import (
	"math"
	"slices"
	"sort"

	"github.com/kernspan/kernspan/internal/semantics/steps"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A stretch is a part of a trace that a replay times: steady steps that follow each
// other, a step that stands alone, or all the GPU's work.
type stretch struct{ from, to milestone }

// A milestone is reached when the last of its nodes is.
type milestone struct {
	nodes   []int32
	atStart bool // the nodes count when their activities start
}

// findSteps fills stepOf.
func (b *builder) findSteps() {
	if b.loop == nil {
		return
	}
	b.completions = make([]milestone, len(b.loop.Steps))
	b.stepStarts = nones(len(b.loop.Steps))
	byRange := map[event.ID]int32{}
	if b.loop.Source != steps.FromLaunches {
		for i := range b.loop.Steps {
			byRange[b.loop.Steps[i].Range] = int32(i)
		}
	}
	for i := range b.ranges {
		r := &b.ranges[i]
		step, ok := byRange[r.id]
		r.isStep = ok
		switch {
		case ok:
			b.stepOf[i] = step
		case r.outer != none:
			b.stepOf[i] = b.stepOf[r.outer]
		}
	}
}

// addToStep says that a step, if there is one, is not complete before the node.
func (b *builder) addToStep(step, node int32) {
	if step != none {
		b.completions[step].nodes = append(b.completions[step].nodes, node)
	}
}

// completeInferredSteps gives each step without a range the work that ends it, and the
// other work that was launched in it.
func (b *builder) completeInferredSteps() {
	next := 0
	for i := range b.loop.Steps {
		s := &b.loop.Steps[i]
		ended := b.endedBy(s.Done)
		for _, w := range b.byEnd[min(next, ended):ended] {
			if at := b.launchTime(w); s.Start <= at && at <= s.End {
				b.addToStep(int32(i), b.workNode[w])
			}
		}
		if ended > 0 {
			b.addToStep(int32(i), b.workNode[b.byEnd[ended-1]])
		}
		next = ended
	}
}

// endedBy returns how many works had ended at the given time.
func (b *builder) endedBy(at event.Time) int {
	return sort.Search(len(b.byEnd), func(i int) bool { return b.works[b.byEnd[i]].end > at })
}

// stepStretches returns the stretches of the steps that have the loop's Periods.
func (b *builder) stepStretches() []stretch {
	if b.loop.Source == steps.FromLaunches {
		b.completeInferredSteps()
	}
	_, hasPeriod := b.loop.Periods()
	var stretches []stretch
	endingAt := map[int]int{} // the stretch that a step ends
	for i := range b.loop.Steps[:wholeSteps(b.loop)] {
		s := &b.loop.Steps[i]
		switch {
		case hasPeriod && s.Counts():
			k, continues := endingAt[s.Previous]
			if !continues {
				k = len(stretches)
				stretches = append(stretches, stretch{from: b.completions[s.Previous]})
			}
			stretches[k].to = b.completions[i]
			endingAt[i] = k
		case !hasPeriod && !s.Partial:
			stretches = append(stretches, stretch{from: b.readiness(i), to: b.completions[i]})
		}
	}
	return slices.DeleteFunc(stretches, func(s stretch) bool { return len(s.from.nodes) == 0 || len(s.to.nodes) == 0 })
}

// wholeSteps returns how many of a loop's steps to time. It leaves out the last steady one
// if that has less work than any other, as when --to cuts it. A median can bear such a
// step, but a sum would give its first kernels too much weight.
func wholeSteps(loop *steps.Loop) int {
	var counts []int64
	var last int
	for i := range loop.Steps {
		if s := &loop.Steps[i]; s.Counts() {
			counts = append(counts, s.Work.Count)
			last = i
		}
	}
	if n := len(counts); n > 1 && counts[n-1] < slices.Min(counts[:n-1]) {
		return last
	}
	return len(loop.Steps)
}

// readiness returns when a step could start: once the host had begun it, and the work
// queued before it had ended.
func (b *builder) readiness(step int) milestone {
	s := &b.loop.Steps[step]
	start := b.stepStarts[step]
	if b.loop.Source != steps.FromRange {
		if b.nodeStarts == nil {
			b.nodeStarts = runningMaxOf(b.g.nodes, func(n *node) event.Time { return n.at - n.duration })
		}
		start = b.nodeStarts.firstAtLeast(s.Start)
	}
	if start == none {
		return milestone{}
	}
	if s.Ready <= s.Start {
		return milestone{nodes: []int32{start}, atStart: true}
	}
	if n := b.endedBy(s.Ready); n > 0 && b.works[b.byEnd[n-1]].end == s.Ready {
		return milestone{nodes: []int32{start, b.workNode[b.byEnd[n-1]]}}
	}
	// The trace does not show the queue, so the step is timed from the start of its work.
	if b.workStarts == nil {
		b.workStarts = runningMaxOf(b.works, func(w *work) event.Time { return w.start })
	}
	if first := b.workStarts.firstAtLeast(s.Ready); first != none {
		start = b.workNode[first]
	}
	return milestone{nodes: []int32{start}, atStart: true}
}

// A runningMax has, for each element of a list, the latest time up to it.
type runningMax []event.Time

func runningMaxOf[E any](list []E, timeOf func(*E) event.Time) runningMax {
	times := make(runningMax, len(list))
	latest := event.Time(math.MinInt64)
	for i := range list {
		latest = max(latest, timeOf(&list[i]))
		times[i] = latest
	}
	return times
}

// firstAtLeast returns the index of the first element whose time is at least at, or none.
func (times runningMax) firstAtLeast(at event.Time) int32 {
	i, _ := slices.BinarySearch(times, at)
	if i == len(times) {
		return none
	}
	return int32(i)
}

// workStretch returns the stretch from the start of the first work to the end of the last.
func (b *builder) workStretch() stretch {
	return stretch{
		from: milestone{nodes: []int32{slices.Min(b.workNode)}, atStart: true},
		to:   milestone{nodes: b.workNode},
	}
}
