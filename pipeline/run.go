// Package pipeline links GPU work to the host calls, operators and ranges behind
// it, and hands the result to any number of exporters in one pass:
//
//	sources → order and correlate → attribute and filter → exporters
//
// Each stage is a goroutine, and batches cross bounded channels between them, so
// a slow exporter slows the run and grows no memory. The result depends neither
// on the order of a source's events nor on the memory budget.
package pipeline

import (
	"context"
	"iter"
	"time"

	"golang.org/x/sync/errgroup"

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

// Config says what [Run] does.
type Config struct {
	Sources   []Source
	Exporters []Exporter
	Filter    Filter

	// Live, in place of Sources and with no Filter, is a source that sends
	// watermarks. Its events reach the exporters about half a second later.
	Live Source

	// Shift, if set, is asked how far to move each process's times, given its place
	// in [event.Trace.Processes]. It lines up the clocks of several hosts.
	Shift func(process int) time.Duration

	// Memory is how many bytes of events are held for ordering. The rest go to a
	// temporary file. The default is 160 MiB.
	Memory int64

	// Unlimited turns off the limits that a [LimitError] reports, which otherwise grow
	// with Memory past its default. A Live source never has them.
	Unlimited bool

	// TempDir is the folder for the temporary file. The default is [os.TempDir].
	TempDir string

	// Progress, if set, is told how many of the events have been passed on, once
	// all of them have been read.
	Progress func(done, total int64)
}

const (
	defaultMemory = 160 << 20

	// queueBatches is the capacity of every channel: enough to ride out a stage
	// being descheduled, and small enough to stay in cache.
	queueBatches = 8
)

// Run reads the sources to their end, one after another, as one trace, and
// returns once every exporter has. The first error cancels everything else. Run
// leaves no temporary file behind.
func Run(ctx context.Context, cfg Config) (*event.Trace, error) {
	if cfg.Live != nil {
		return runLive(ctx, &cfg)
	}
	trace := new(event.Trace)
	order := newOrder(&cfg, &trace.Problems)
	defer order.close()
	if err := collect(ctx, cfg.Sources, order); err != nil {
		return nil, err
	}
	if err := order.planPasses(ctx); err != nil {
		return nil, err
	}
	if err := order.describe(trace, cfg.Shift); err != nil {
		return nil, err
	}

	g, ctx := errgroup.WithContext(ctx)
	ordered := make(chan *batch, queueBatches)
	g.Go(func() error { return order.run(ctx, ordered, &cfg, trace.Start) })
	deliver(ctx, g, ordered, trace, &cfg, order.detailed)
	if err := g.Wait(); err != nil {
		return nil, err
	}
	return trace, nil
}

// deliver starts the stages that follow order. A stage that fails leaves its
// channel open, so that nothing downstream takes that for the end of the trace.
func deliver(ctx context.Context, g *errgroup.Group, ordered <-chan *batch, trace *event.Trace, cfg *Config, detailed map[*event.Process]bool) {
	outs := make([]chan *batch, len(cfg.Exporters))
	for i, exporter := range cfg.Exporters {
		outs[i] = make(chan *batch, queueBatches)
		g.Go(func() error { return export(ctx, exporter, trace, outs[i]) })
	}
	g.Go(func() error { return attribute(ctx, ordered, outs, trace, cfg, detailed) })
}

// collect passes everything from the sources to order.
func collect(ctx context.Context, sources []Source, order *order) error {
	g, ctx := errgroup.WithContext(ctx)
	read := make(chan *event.Batch, queueBatches)
	g.Go(func() error {
		defer close(read)
		for _, source := range sources {
			if err := source.Read(ctx, read, order.problems); err != nil {
				return err
			}
		}
		return nil
	})
	g.Go(func() error {
		for b := range read {
			if err := order.add(ctx, b.Events); err != nil {
				return err
			}
		}
		return order.spilling.Wait()
	})
	return g.Wait()
}

// export runs one exporter, and discards what it leaves unread so that the
// others can finish.
func export(ctx context.Context, exporter Exporter, trace *event.Trace, in <-chan *batch) error {
	batches := func(yield func(*event.Batch) bool) {
		receive(ctx, in)(func(b *batch) bool { return yield(&b.Batch) })
	}
	if err := exporter.Export(ctx, trace, batches); err != nil {
		return err
	}
	batches(func(*event.Batch) bool { return true })
	return context.Cause(ctx)
}
