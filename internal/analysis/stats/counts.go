package stats

import (
	"context"
	"iter"

	"github.com/kernspan/kernspan/internal/system/inturn"
	"github.com/kernspan/kernspan/pipeline/event"
)

// Counts is how many records of each kind a trace has. It is also a
// pipeline.Exporter by itself, and costs next to nothing.
type Counts struct {
	APICalls   int64 `json:"api_calls"`
	Kernels    int64 `json:"kernels"`
	Copies     int64 `json:"copies"`
	Memsets    int64 `json:"memsets"`
	Graphs     int64 `json:"graphs"`
	Migrations int64 `json:"migrations"`
	Linked     int64 `json:"linked"`
	Unfinished int64 `json:"unfinished"` // kernels that hung, and count nowhere else

	TracedKernels int64 `json:"-"` // kernels that have a thread trace
	PCSamples     int64 `json:"-"`
}

// Export counts the trace.
func (c *Counts) Export(ctx context.Context, _ *event.Trace, batches iter.Seq[*event.Batch]) error {
	for b := range batches {
		for i := range b.Events {
			c.add(nil, &b.Events[i])
		}
	}
	return context.Cause(ctx)
}

// ExportParallel is Export for a pipeline that passes several processes at once.
func (c *Counts) ExportParallel(
	ctx context.Context, trace *event.Trace, parallel int, processes iter.Seq[iter.Seq[*event.Batch]],
) error {
	return inturn.Each(ctx, parallel, processes, func(_ int, batches iter.Seq[*event.Batch]) inturn.Task {
		return func(turn inturn.Turn) error {
			var own Counts
			if err := own.Export(ctx, trace, batches); err != nil {
				return err
			}
			if err := turn.Await(); err != nil {
				return err
			}
			c.absorb(&own)
			return nil
		}
	})
}

func (c *Counts) absorb(other collector) {
	later := other.(*Counts)
	c.APICalls += later.APICalls
	c.Kernels += later.Kernels
	c.Copies += later.Copies
	c.Memsets += later.Memsets
	c.Graphs += later.Graphs
	c.Migrations += later.Migrations
	c.Linked += later.Linked
	c.Unfinished += later.Unfinished
	c.TracedKernels += later.TracedKernels
	c.PCSamples += later.PCSamples
}

// Linkable returns the number of activities that Linked is a part of.
func (c *Counts) Linkable() int64 { return c.Kernels + c.Copies + c.Memsets }

func (*Counts) wants(kind event.Kind) bool { return !kind.IsSignal() }

func (c *Counts) add(_ *process, e *event.Event) {
	if e.Unfinished() {
		c.Unfinished++
		return
	}
	switch e.Kind {
	case event.Call:
		c.APICalls++
	case event.Kernel:
		c.Kernels++
		if e.ThreadTrace() != nil {
			c.TracedKernels++
		}
	case event.Sample:
		c.PCSamples++
	case event.Copy:
		c.Copies++
	case event.Memset:
		c.Memsets++
	case event.Graph:
		c.Graphs++
	case event.Migration:
		c.Migrations++
	default:
	}
	if e.Linked() && e.Kind != event.Graph {
		c.Linked++
	}
}

func (c *Counts) report(s *snapshot) { s.Counts = *c }
