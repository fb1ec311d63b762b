// Package perfetto writes a trace in Perfetto's protobuf format, as interned,
// delta-timed and compressed track events.
//
// Every event becomes one slice with its measured times: what does not nest on
// a row moves to a lane beside it. Each linked kernel, copy, memset and graph has
// an arrow of its own from its call. The same trace gives the same bytes.
package perfetto

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/kernspan/kernspan/pipeline/event"
)

// An Exporter writes a .pftrace file. It is a pipeline.Exporter.
type Exporter struct {
	w io.Writer
}

// NewExporter returns an Exporter that writes to w.
func NewExporter(w io.Writer) *Exporter { return &Exporter{w} }

// A file is the state that all processes share.
type file struct {
	out       *output
	sequences uint64
	tracks    uint64
	flows     uint64
	ids       idSpace
	start     event.Time // of the first slice, which a filter may put long after the trace's
}

// Export writes the whole trace.
func (x *Exporter) Export(ctx context.Context, trace *event.Trace, batches iter.Seq[*event.Batch]) error {
	f := &file{out: newOutput(x.w), start: trace.End}
	processes := map[*event.Process]*process{}
	for b := range batches {
		p := processes[b.Process]
		if p == nil {
			p = f.newProcess(b.Process)
			processes[b.Process] = p
		}
		for i := range b.Events {
			f.start = min(f.start, b.Events[i].Start)
			p.add(&b.Events[i])
		}
		if b.Last {
			p.finish()
			delete(processes, b.Process)
		}
		if f.out.failed() {
			break
		}
	}
	f.writeProblems(trace)
	return errors.Join(f.out.close(), context.Cause(ctx))
}

// writeProblems stores the problem counters as instants on a track of their own,
// where whoever opens the trace sees them first.
func (f *file) writeProblems(trace *event.Trace) {
	problems := trace.Problems.List()
	if len(problems) == 0 {
		return
	}
	s := f.newSequence(f.start)
	uuid := f.describe(s, 0, "kernspan: problems in the input", 0)
	for _, p := range problems {
		s.begin(typeInstant, uuid, "problem", p.Name)
		s.intArg("count", p.Count)
		s.textArg("help", p.Help)
		s.write(f.start)
	}
}
