package pipeline

import (
	"context"
	"iter"
	"time"

	"github.com/kernspan/kernspan/pipeline/event"
)

// A Source produces events.
type Source interface {
	// Read sends all its events, in any order and each with a Track, and gives up
	// each batch that it sends. It returns early if ctx is done, and does not close out.
	Read(ctx context.Context, out chan<- *event.Batch, problems *event.Problems) error
}

// An Exporter consumes events.
type Exporter interface {
	// Export ranges over batches once. A batch is shared with other exporters, so
	// it must not be changed, and is valid until the next one is asked for.
	//
	// If ctx is done when the batches end, the run has failed and the trace is
	// incomplete.
	Export(ctx context.Context, trace *event.Trace, batches iter.Seq[*event.Batch]) error
}

// A ParallelExporter can take several processes at the same time. See [Config.Parallel].
type ParallelExporter interface {
	Exporter

	// ExportParallel is Export with the batches of each of [event.Trace.Processes] apart, in
	// that order. Parallel is how many processes it may read at once, each on a goroutine of its own.
	// Once it has taken a process, it must read all its batches, or else fail.
	ExportParallel(
		ctx context.Context, trace *event.Trace, parallel int, processes iter.Seq[iter.Seq[*event.Batch]],
	) error
}

// Config says what [Run] does.
type Config struct {
	Sources   []Source
	Exporters []Exporter
	Filter    Filter

	// Live, in place of Sources and with no Filter, is a source that sends
	// watermarks. Its events reach the exporters about half a second later.
	Live Source

	// ListedProcesses, if above 0, is how many of a Live source's first processes
	// [event.Trace.Processes] lists. The run then keeps nothing of the others once they end.
	ListedProcesses int

	// Shift, if set, is asked how far to move each process's times, given its place
	// in [event.Trace.Processes]. It lines up the clocks of several hosts.
	Shift func(process int) time.Duration

	// Memory is how many bytes of events are held for ordering. The rest go to a
	// temporary file. The default is 160 MiB.
	Memory int64

	// Parallel, if above 0, is how many processes of the Sources may pass the stages at once. A
	// [ParallelExporter] then gets them side by side, and any other still one after another.
	Parallel int

	// Unlimited turns off the limits that a [LimitError] reports, which otherwise grow
	// with Memory past its default. A Live source never has them.
	Unlimited bool

	// TempDir is the folder for the temporary file. The default is [os.TempDir].
	TempDir string

	// Progress, if set, is told how many of the events have been passed on, once
	// all of them have been read.
	Progress func(done, total int64)
}
