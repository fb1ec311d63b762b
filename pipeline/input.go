package pipeline

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/pipeline/internal/intake"
	"github.com/kernspan/kernspan/pipeline/internal/limit"
	"github.com/kernspan/kernspan/pipeline/internal/order"
	"github.com/kernspan/kernspan/pipeline/internal/passes"
	"github.com/kernspan/kernspan/pipeline/internal/problem"
)

// Each table of hardware counters may take 1/counterParts of the budget.
const counterParts = 10

// An input is all that the sources of a file run have sent.
type input struct {
	problems *event.Problems
	limits   *limit.Input
	counters *passes.Merger // holds the Counters events
	store    *order.Store   // holds all others

	kernelsFromCounters bool // no source had a kernel, so the Counters events became kernels
}

func newInput(cfg *Config, problems *event.Problems) *input {
	budget := cmp.Or(cfg.Memory, limit.DefaultMemory)
	return &input{
		problems: problems,
		limits:   limit.NewInput(cfg.limitScale()),
		counters: passes.NewMerger(budget/counterParts, cfg.TempDir, problems),
		store:    order.NewStore(budget, max(cfg.Parallel, 1), cfg.TempDir, problems),
	}
}

// read adds everything from one source after another.
func (in *input) read(ctx context.Context, sources []Source) error {
	for _, source := range sources {
		if err := in.readSource(ctx, source); err != nil {
			return err
		}
		in.store.EndSource()
	}
	return in.store.Wait()
}

// readSource adds everything from a source, which runs on a goroutine of its own.
func (in *input) readSource(ctx context.Context, source Source) error {
	g, reading := errgroup.WithContext(ctx)
	batches := make(chan *event.Batch, queueBatches)
	g.Go(func() error {
		defer close(batches)
		return source.Read(reading, batches, in.problems)
	})
	g.Go(func() error {
		for b := range batches {
			if err := in.add(ctx, b); err != nil {
				return err
			}
		}
		return nil
	})
	return g.Wait()
}

// add takes ownership of a batch.
func (in *input) add(ctx context.Context, b *event.Batch) error {
	for i := range b.Events {
		e := &b.Events[i]
		if err := intake.Check(e, in.problems); err != nil {
			return err
		}
		if err := in.limits.Add(e); err != nil {
			return err
		}
		if e.Kind.IsSignal() {
			if err := intake.CheckFileSignal(e); err != nil {
				return err
			}
		}
		process := in.store.Process(e.Track.Process, b.Input) // the store lists a process with only counters too
		if e.Kind != event.Counters {
			process.Add(e)
		} else if err := in.counters.Add(ctx, e); err != nil {
			return err
		}
	}
	return in.store.SpillIfFull(ctx, in.limits.Bytes()+in.counters.Bytes())
}

// planPasses decides which processes give the timeline, and which give only their counters.
func (in *input) planPasses(ctx context.Context) error {
	if err := in.counters.EndInput(ctx); err != nil {
		return err
	}
	processes := in.store.SortByPass()
	if !slices.ContainsFunc(processes, in.store.HasKernels) {
		err := in.counters.Promote(processes, func(kernels []event.Event) error {
			in.kernelsFromCounters = true
			return in.add(ctx, &event.Batch{Events: kernels})
		})
		if err != nil {
			return err
		}
	}
	timeline := in.counters.Plan(processes, in.store.HasKernels, in.limits.KernelNames())
	dropped := in.store.DropPassesAfter(timeline)
	in.problems.Add(problem.RepeatedPasses, dropped, "")
	return nil
}
