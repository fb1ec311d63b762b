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

	"github.com/kernspan/kernspan/internal/encoding/pftrace"
	"github.com/kernspan/kernspan/pipeline/event"
)

// An Exporter writes a .pftrace file. It is a pipeline.Exporter.
type Exporter struct {
	// ShortNames names kernels by their function and what it does. The full name becomes
	// an argument, from which kernspan reads it back.
	ShortNames bool

	w io.Writer
}

// NewExporter returns an Exporter that writes to w.
func NewExporter(w io.Writer) *Exporter { return &Exporter{w: w} }

// Export writes the whole trace. If it is live, what has been written is a valid
// trace at any moment.
func (x *Exporter) Export(ctx context.Context, trace *event.Trace, batches iter.Seq[*event.Batch]) error {
	f := x.newFile(trace)
	f.out = newOutput(x.w)
	f.overview = newOverview(trace)
	f.addAll(batches)
	f.writeProblems()
	return errors.Join(f.out.close(), context.Cause(ctx))
}

// newFile returns a file with x's options, and as yet no output.
func (x *Exporter) newFile(trace *event.Trace) *file {
	f := newFile(trace)
	f.shortNames = x.ShortNames
	if marked, ok := x.w.(pftrace.Marked); ok {
		f.critical = marked.Critical
	}
	return f
}
