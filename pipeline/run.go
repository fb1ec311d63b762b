// Package pipeline links GPU work to the host calls, operators and ranges behind
// it, and hands the result to any number of exporters in one pass:
//
//	files          → order → correlate → attribute → filter → exporters
//	a live program → window, correlate → attribute ─────────→ exporters
//
// Batches cross bounded channels between the stages' goroutines, so a slow exporter
// slows the run and grows no memory. The result depends neither on the order of a
// source's events nor on the memory budget, nor on how many processes pass at once.
package pipeline

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kernspan/kernspan/internal/system/panics"
	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/pipeline/internal/attribute"
	"github.com/kernspan/kernspan/pipeline/internal/batch"
	"github.com/kernspan/kernspan/pipeline/internal/filter"
	"github.com/kernspan/kernspan/pipeline/internal/window"
)

// queueBatches is the capacity of every channel: enough to ride out a stage
// being descheduled, and small enough to stay in cache.
const queueBatches = 8

// A queue carries batches from one stage to the next.
type queue = chan *batch.Batch

func newQueue() queue { return make(queue, queueBatches) }

// Run reads the sources to their end, one after another, as one trace, and
// returns once every exporter has. The first error cancels everything else. Run
// leaves no temporary file behind.
func Run(ctx context.Context, cfg Config) (*event.Trace, error) {
	run := runFiles
	if cfg.Live != nil {
		run = runLive
	}
	trace := new(event.Trace)
	if err := run(ctx, &cfg, trace); err != nil {
		return nil, publicError(err)
	}
	return trace, nil
}

// runFiles passes cfg.Sources through the stages. Here and in runLive, a stage that fails
// leaves its channel open, so that no later stage takes the failure for the end of the trace.
func runFiles(ctx context.Context, cfg *Config, trace *event.Trace) error {
	// Order: hold every event until the sources end.
	in := newInput(cfg, &trace.Problems)
	defer in.store.Close()
	defer in.counters.Close()
	if err := in.read(ctx, cfg.Sources); err != nil {
		return err
	}
	in.store.DropCopies()
	if err := in.planPasses(ctx); err != nil {
		return err
	}
	if err := in.store.Describe(trace, cfg.Shift); err != nil {
		return err
	}
	if err := in.store.EndInput(ctx); err != nil {
		return err
	}

	// Correlate, attribute, filter and export each process.
	g, ctx := errgroup.WithContext(ctx)
	passage := newPassage(cfg, trace, in)
	feeds := startExporters(ctx, g, cfg, trace)
	g.Go(func() error { return passage.run(ctx, feeds) })
	return g.Wait()
}

// runLive passes cfg.Live through the stages, while its program runs.
func runLive(ctx context.Context, cfg *Config, trace *event.Trace) error {
	if len(cfg.Sources) > 0 || cfg.Filter != (Filter{}) {
		return errors.New("a live source goes with no other source and no filter")
	}
	trace.Live = true
	trace.Start = event.Time(time.Now().UnixNano())

	g, ctx := errgroup.WithContext(ctx)
	read := make(chan *event.Batch, queueBatches)
	g.Go(guarded(func() error {
		if err := cfg.Live.Read(ctx, read, &trace.Problems); err != nil {
			return err
		}
		close(read)
		return nil
	}))

	// Order and correlate within a window of time.
	correlated := newQueue()
	windows := window.NewStage(correlated, &trace.Problems)
	windows.MaxListed = cfg.ListedProcesses
	g.Go(guarded(func() error { return windows.Run(ctx, read) }))

	// Attribute and export.
	hasInKernel := func(*event.Process) bool { return false }
	attributes := attribute.NewStage(cfg.limitScale(), hasInKernel, &trace.Problems)
	keepAll := filter.NewStage(filter.Conditions{}, trace.Start, hasInKernel)
	feeds := startExporters(ctx, g, cfg, trace)
	queues := openQueues(ctx, feeds)
	closeFeeds(feeds)
	g.Go(guarded(func() error { return deliver(ctx, correlated, queues, attributes, keepAll) }))
	if err := g.Wait(); err != nil {
		return err
	}

	trace.Processes = windows.Processes()
	trace.End = max(trace.Start, windows.End())
	return nil
}

// guarded turns a stage's panic into the run's error, as a program may depend on the process that records it.
func guarded(stage func() error) func() error {
	return func() error { return panics.AsError(stage) }
}
