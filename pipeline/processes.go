package pipeline

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kernspan/kernspan/internal/system/inturn"
	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/pipeline/internal/attribute"
	"github.com/kernspan/kernspan/pipeline/internal/batch"
	"github.com/kernspan/kernspan/pipeline/internal/correlate"
	"github.com/kernspan/kernspan/pipeline/internal/filter"
	"github.com/kernspan/kernspan/pipeline/internal/order"
)

// A passage takes the processes of a file run from the order stage to the exporters.
type passage struct {
	cfg      *Config
	trace    *event.Trace
	in       *input
	parallel int // how many processes pass at once
	recount  *correlate.Recount

	mu          sync.Mutex
	done, total int64 // events
}

func newPassage(cfg *Config, trace *event.Trace, in *input) *passage {
	parallel := max(cfg.Parallel, 1)
	if in.counters.HasPasses() { // a process takes the counters that those before it have left
		parallel = 1
	}
	return &passage{
		cfg:      cfg,
		trace:    trace,
		in:       in,
		parallel: parallel,
		recount:  correlate.NewRecount(&trace.Problems),
		total:    in.store.Events(),
	}
}

// run sends each exporter a queue for each process, in order, and fills those. Then it closes the feeds.
func (ps *passage) run(ctx context.Context, feeds []feed) error {
	processes := slices.Values(ps.in.store.Processes())
	err := inturn.Each(ctx, ps.parallel, processes, func(_ int, p *order.Process) inturn.Task {
		queues := openQueues(ctx, feeds)
		return func(turn inturn.Turn) error { return ps.pass(turn.Context, p, queues) }
	})
	if err != nil {
		return err
	}
	ps.in.counters.CountUnmatched()
	ps.recount.Correct()
	closeFeeds(feeds)
	return nil
}

// pass puts one process through the stages.
func (ps *passage) pass(ctx context.Context, p *order.Process, queues []queue) error {
	g, ctx := errgroup.WithContext(ctx)

	// Correlate its events, and send them on in order of time.
	correlated := newQueue()
	g.Go(func() error { return ps.correlate(ctx, p, correlated) })

	// Attribute and filter them.
	hasInKernel := ps.in.store.HasInKernel
	attributes := attribute.NewStage(ps.cfg.limitScale(), hasInKernel, &ps.trace.Problems)
	filters := filter.NewStage(filter.Conditions(ps.cfg.Filter), ps.trace.Start, hasInKernel)
	g.Go(func() error { return deliver(ctx, correlated, queues, attributes, filters) })
	return g.Wait()
}

// send passes on a correlated batch, and reports the progress.
func (ps *passage) send(ctx context.Context, b *batch.Batch, out queue) error {
	if ps.cfg.Progress != nil {
		ps.mu.Lock()
		ps.done += int64(len(b.Events))
		ps.cfg.Progress(ps.done, ps.total)
		ps.mu.Unlock()
	}
	return b.Send(ctx, out)
}
