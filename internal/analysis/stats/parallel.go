package stats

import (
	"context"
	"iter"
	"sync"

	"github.com/kernspan/kernspan/internal/system/inturn"
	"github.com/kernspan/kernspan/pipeline/event"
)

// ExportParallel is Export for a pipeline that passes several processes at once. Each has a
// Collector of its own, and those are absorbed in order, so the summary does not depend on how many.
func (s *Stats) ExportParallel(
	ctx context.Context, trace *event.Trace, parallel int, processes iter.Seq[iter.Seq[*event.Batch]],
) error {
	options := s.options()
	whole := NewCollector(trace, options)
	glossaries := sync.Pool{New: func() any { return newGlossary(options) }}

	err := inturn.Each(ctx, parallel, processes, func(index int, batches iter.Seq[*event.Batch]) inturn.Task {
		return func(turn inturn.Turn) error {
			known := glossaries.Get().(*glossary)
			own := newCollector(trace, options, known)
			own.processes.first = index
			for b := range batches {
				own.Add(b)
			}
			known.finder.Reset()
			glossaries.Put(known)
			if err := turn.Await(); err != nil {
				return err
			}
			whole.absorb(own)
			return nil
		}
	})
	if err != nil {
		return err
	}
	*s = *whole.Snapshot()
	return nil
}

// absorb takes over a Collector whose processes follow those of c, and have ended.
func (c *Collector) absorb(later *Collector) {
	c.processes.inOrder = append(c.processes.inOrder, later.processes.inOrder...)
	c.hangs.absorb(&later.hangs)
	for i, each := range c.all {
		each.absorb(later.all[i])
	}
}
