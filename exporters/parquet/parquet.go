// Package parquet writes a trace as one Parquet table, a row for each event.
//
// A row names its process, its launch, its operator and its ranges, so that the
// usual questions need no join. docs/parquet.md defines the columns. The same
// trace gives the same bytes.
package parquet

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"

	"github.com/kernspan/kernspan/internal/semantics/classes"
	"github.com/kernspan/kernspan/pipeline/event"
)

// An Exporter writes a .parquet file. It is a pipeline.Exporter.
type Exporter struct {
	// Classify gives a kernel's class. NewExporter sets it to kernspan's own rules.
	Classify func(kernel *event.Event) string

	w io.Writer
}

// NewExporter returns an Exporter that writes to w.
func NewExporter(w io.Writer) *Exporter { return &Exporter{Classify: classes.Func(nil), w: w} }

// Export writes the whole trace. The file cannot be read until it returns, because
// Parquet's index comes last.
func (x *Exporter) Export(ctx context.Context, trace *event.Trace, batches iter.Seq[*event.Batch]) error {
	out := &output{w: x.w}
	t := newTable(out, trace, x.Classify)
	if err := t.addAll(batches); err != nil {
		return cmp.Or(out.err, fmt.Errorf("write Parquet rows: %w", err))
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := t.close(&trace.Problems); err != nil {
		return cmp.Or(out.err, fmt.Errorf("finish the Parquet file: %w", err))
	}
	return nil
}

// An output remembers the first failed write. The library would wrap that error in its
// own steps, which tell a user nothing.
type output struct {
	w   io.Writer
	err error
}

func (o *output) Write(p []byte) (int, error) {
	n, err := o.w.Write(p)
	o.err = cmp.Or(o.err, err)
	return n, err
}
