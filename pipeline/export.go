package pipeline

import (
	"context"
	"iter"

	"golang.org/x/sync/errgroup"

	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/pipeline/internal/batch"
)

// A feed brings one exporter its queues: one for each process, or one for a whole live run.
type feed chan queue

// startExporters runs each exporter on a goroutine of its own, and returns their feeds.
func startExporters(ctx context.Context, g *errgroup.Group, cfg *Config, trace *event.Trace) []feed {
	feeds := make([]feed, len(cfg.Exporters))
	for i, exporter := range cfg.Exporters {
		feeds[i] = make(feed, max(cfg.Parallel, 1))
		stage := func() error { return export(ctx, cfg, exporter, trace, feeds[i]) }
		if trace.Live {
			stage = guarded(stage)
		}
		g.Go(stage)
	}
	return feeds
}

// openQueues sends each exporter a new queue, and returns them.
func openQueues(ctx context.Context, feeds []feed) []queue {
	queues := make([]queue, len(feeds))
	for i, f := range feeds {
		queues[i] = newQueue()
		select {
		case f <- queues[i]:
		case <-ctx.Done():
		}
	}
	return queues
}

func closeFeeds(feeds []feed) {
	for _, f := range feeds {
		close(f)
	}
}

// export runs one exporter. What that leaves unread is discarded, so that the others can finish.
func export(ctx context.Context, cfg *Config, exporter Exporter, trace *event.Trace, from feed) error {
	var err error
	if parallel, ok := exporter.(ParallelExporter); ok && cfg.Parallel > 0 && !trace.Live {
		err = parallel.ExportParallel(ctx, trace, cfg.Parallel, from.processes(ctx))
	} else {
		err = exportInOrder(ctx, exporter, trace, from)
	}
	if err != nil {
		return err
	}
	for batches := range from.processes(ctx) {
		discard(batches)
	}
	return context.Cause(ctx)
}

// exportInOrder gives an exporter the batches of one queue after another.
func exportInOrder(ctx context.Context, exporter Exporter, trace *event.Trace, from feed) error {
	unread := func(func(*event.Batch) bool) {}
	batches := func(yield func(*event.Batch) bool) {
		for unread = range from.processes(ctx) {
			for b := range unread {
				if !yield(b) {
					return
				}
			}
		}
	}
	if err := exporter.Export(ctx, trace, batches); err != nil {
		return err
	}
	discard(unread)
	return nil
}

// processes yields the batches of each queue, until f is closed or ctx is done.
func (f feed) processes(ctx context.Context) iter.Seq[iter.Seq[*event.Batch]] {
	return func(yield func(iter.Seq[*event.Batch]) bool) {
		for ctx.Err() == nil {
			select {
			case q, ok := <-f:
				if !ok || !yield(batchesOf(ctx, q)) {
					return
				}
			case <-ctx.Done():
			}
		}
	}
}

func batchesOf(ctx context.Context, q queue) iter.Seq[*event.Batch] {
	return func(yield func(*event.Batch) bool) {
		for b := range batch.Receive(ctx, q) {
			if !yield(&b.Batch) {
				return
			}
		}
	}
}

func discard(batches iter.Seq[*event.Batch]) {
	batches(func(*event.Batch) bool { return true })
}
