package passes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/pipeline/internal/batch"
	"github.com/kernspan/kernspan/pipeline/internal/problem"
)

// Promote makes a timeline for a trace that has no kernels: it turns the dispatches of one
// pass into kernels, and hands them over to add in batches. Processes that have the same
// counters are ranks of that pass, and not further passes.
func (m *Merger) Promote(processes []*event.Process, add func([]event.Event) error) error {
	candidates := slices.DeleteFunc(slices.Clone(processes), func(p *event.Process) bool {
		return m.counted[p] == nil
	})
	if len(candidates) == 0 {
		return nil
	}
	chosen := m.counted[m.bestTimeline(candidates)].counterNames
	for _, p := range candidates {
		if m.counted[p].counterNames != chosen {
			continue
		}
		if err := m.promote(m.counted[p], add); err != nil {
			return err
		}
		delete(m.counted, p)
	}
	return nil
}

// bestTimeline returns a process of the first pass. Among passes with no number it prefers
// one that has durations and the most counters, as a profiler's merged table has.
func (m *Merger) bestTimeline(candidates []*event.Process) *event.Process {
	score := func(p *event.Process) int {
		if d := m.counted[p]; d.timed {
			return 1 + strings.Count(d.counterNames, "\n")
		}
		return 0
	}
	return slices.MinFunc(candidates, func(p, q *event.Process) int {
		return cmp.Or(cmp.Compare(p.Pass, q.Pass), cmp.Compare(score(q), score(p)))
	})
}

func (m *Merger) promote(d *dispatches, add func([]event.Event) error) error {
	m.problems.Add(problem.CounterTimeline, int64(d.count), "")
	var kernels []event.Event
	var valueBytes int // in kernels
	err := m.each(d, func(e *event.Event) error {
		if e.End == e.Start {
			m.problems.Add(problem.UnknownDurations, 1, e.Name)
		}
		kernel := *e
		kernel.Kind = event.Kernel
		kernels = append(kernels, kernel)
		valueBytes += len(e.Extra)
		if len(kernels) < batch.MaxEvents && valueBytes < batch.MaxBytes {
			return nil
		}
		full := kernels
		kernels = make([]event.Event, 0, len(full))
		valueBytes = 0
		return add(full)
	})
	if err != nil {
		return err
	}
	return add(kernels)
}
