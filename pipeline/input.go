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
		store:    order.NewStore(budget, cfg.TempDir, problems),
	}
}

// read adds everything from the sources, which run on a goroutine of their own.
func (in *input) read(ctx context.Context, sources []Source) error {
	g, ctx := errgroup.WithContext(ctx)
	batches := make(chan *event.Batch, queueBatches)
	g.Go(func() error {
		defer close(batches)
		for _, source := range sources {
			if err := source.Read(ctx, batches, in.problems); err != nil {
				return err
			}
		}
		return nil
	})
	g.Go(func() error {
		for b := range batches {
			if err := in.add(ctx, b.Events); err != nil {
				return err
			}
		}
		return in.store.Wait()
	})
	return g.Wait()
}

// add takes ownership of events.
func (in *input) add(ctx context.Context, events []event.Event) error {
	for i := range events {
		e := &events[i]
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
		process := in.store.Process(e.Track.Process) // the store lists a process with only counters too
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
			return in.add(ctx, kernels)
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
