package stats

import (
	"cmp"
	"slices"

	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/internal/semantics/steps"
	"github.com/kernspan/kernspan/pipeline/event"
)

const (
	// maxRangeDepth is how far outwards a range is compared with those around it.
	// Ranges that never end nest without limit.
	maxRangeDepth = 32

	// maxEarlyRuns bounds the runs of a process that can turn out to be part of its warm-up.
	maxEarlyRuns = 1 << 17
)

// A Range is all the ranges of one name, counters and traceparents aside. Its work
// includes that of the ranges inside it.
type Range struct {
	Name    string `json:"name"`
	Count   int64  `json:"count"`
	GPUNS   int64  `json:"gpu_ns"`
	Kernels int64  `json:"kernels"`
	HostNS  int64  `json:"host_ns"`

	// These are of a run's time, from when it could start until it and its GPU work have
	// ended. They leave out the warm-up and the first run of a capture, if there are others.
	MedianNS int64 `json:"median_ns"`
	P99NS    int64 `json:"p99_ns"`

	// These count from the run's start on the host, and are of all runs.
	LatencyMedianNS int64 `json:"latency_median_ns"`
	LatencyP99NS    int64 `json:"latency_p99_ns"`

	// QueueUnseen says that MedianNS rests on a first run, which waited for work that
	// the trace does not show.
	QueueUnseen bool `json:"-" table:"-"`
}

// A rangeCollector says how long the program's ranges take, and how much GPU work
// they launch. The stepCollector gives it their runs.
type rangeCollector struct {
	totals byName[rangeTotals]
	early  perProcess[[]earlyRun]
}

type rangeTotals struct {
	work        steps.Work
	hostNS      int64
	latencies   histogram
	times       rangeTimes
	queueUnseen bool
}

// rangeTimes keeps the times of the steady runs apart from the others.
type rangeTimes struct{ steady, others histogram }

// An earlyRun is held until its process has shown where the warm-up ends.
type earlyRun struct {
	totals *rangeTotals
	done   event.Time
	timeNS int64
}

func (*rangeCollector) wants(event.Kind) bool { return false }

func (*rangeCollector) add(*process, *event.Event) {}

func (c *rangeCollector) addRun(p *process, r *event.Event, run steps.Run) {
	group := semantics.RangeGroup(r.Name)
	totals := c.totals.row(group)
	totals.latencies.add(run.Latency())
	early := c.early.of(p)
	switch {
	case run.FirstOfCapture:
		totals.times.others.add(run.Time())
		totals.queueUnseen = totals.queueUnseen || run.QueueUnseen
	case len(*early) < maxEarlyRuns:
		*early = append(*early, earlyRun{totals: totals, done: run.Done, timeNS: run.Time()})
	default:
		totals.times.steady.add(run.Time())
	}
	if insideGroup(r, group) {
		return // the outer range adds this one's time to the row
	}
	totals.work.Add(run.Work)
	totals.hostNS += int64(r.Duration())
}

// insideGroup reports whether a range around r belongs to the given group.
func insideGroup(r *event.Event, group string) bool {
	for range maxRangeDepth {
		r = r.Enclosing(event.Range)
		if r == nil {
			return false
		}
		if semantics.RangeGroup(r.Name) == group {
			return true
		}
	}
	return false
}

func (c *rangeCollector) finish(p *process) {
	for _, run := range c.early.peek(p) {
		run.totals.times.add(run, p.steadyFrom)
	}
	c.early.drop(p)
}

func (c *rangeCollector) absorb(other collector) {
	c.totals.absorb(other.(*rangeCollector).totals, (*rangeTotals).absorb)
}

func (t *rangeTotals) absorb(later *rangeTotals) {
	t.work.Add(later.work)
	t.hostNS += later.hostNS
	t.latencies.absorb(&later.latencies)
	t.times.steady.absorb(&later.times.steady)
	t.times.others.absorb(&later.times.others)
	t.queueUnseen = t.queueUnseen || later.queueUnseen
}

func (t *rangeTimes) add(run earlyRun, steadyFrom event.Time) {
	if run.done > steadyFrom {
		t.steady.add(run.timeNS)
	} else {
		t.others.add(run.timeNS)
	}
}

// timesSoFar returns copies of the times that the processes which have not ended add to.
func (c *rangeCollector) timesSoFar(processes []*process) map[*rangeTotals]*rangeTimes {
	copies := map[*rangeTotals]*rangeTimes{}
	for _, p := range processes {
		for _, run := range c.early.peek(p) {
			if copies[run.totals] == nil {
				times := &run.totals.times
				copies[run.totals] = &rangeTimes{steady: times.steady.clone(), others: times.others.clone()}
			}
			copies[run.totals].add(run, p.steadyFrom)
		}
	}
	return copies
}

func (c *rangeCollector) report(s *snapshot) {
	soFar := c.timesSoFar(s.processes)
	s.Ranges = []Range{}
	for name, totals := range c.totals {
		row := Range{
			Name:    name,
			Count:   totals.latencies.count,
			GPUNS:   totals.work.NS,
			Kernels: totals.work.Kernels,
			HostNS:  totals.hostNS,
		}
		row.LatencyMedianNS, row.LatencyP99NS = totals.latencies.quantiles()
		times := cmp.Or(soFar[totals], &totals.times)
		if times.steady.count > 0 {
			row.MedianNS, row.P99NS = times.steady.quantiles()
		} else {
			row.MedianNS, row.P99NS = times.others.quantiles()
			row.QueueUnseen = totals.queueUnseen
		}
		s.Ranges = append(s.Ranges, row)
	}
	slices.SortFunc(s.Ranges, func(a, b Range) int {
		return cmp.Or(cmp.Compare(b.GPUNS, a.GPUNS), cmp.Compare(b.HostNS, a.HostNS), cmp.Compare(a.Name, b.Name))
	})
}

// RangeNamed returns the row of the ranges with a name, if there is one.
func (s *Stats) RangeNamed(name string) (Range, bool) {
	i := slices.IndexFunc(s.Ranges, func(r Range) bool { return r.Name == name })
	if i < 0 {
		return Range{}, false
	}
	return s.Ranges[i], true
}
