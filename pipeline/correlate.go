package pipeline

import (
	"context"

	"github.com/kernspan/kernspan/internal/extsort"
	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/pipeline/internal/audit"
	"github.com/kernspan/kernspan/pipeline/internal/batch"
	"github.com/kernspan/kernspan/pipeline/internal/correlate"
	"github.com/kernspan/kernspan/pipeline/internal/filter"
	"github.com/kernspan/kernspan/pipeline/internal/limit"
	"github.com/kernspan/kernspan/pipeline/internal/order"
	"github.com/kernspan/kernspan/pipeline/internal/passes"
	"github.com/kernspan/kernspan/pipeline/internal/problem"
)

// correlateAll correlates one process after another, and sends its events to out in
// order of time. Then it closes out.
func correlateAll(ctx context.Context, cfg *Config, trace *event.Trace, in *input, out chan *batch.Batch) error {
	if err := in.store.EndInput(ctx); err != nil {
		return err
	}
	s := sender{out: out, counters: in.counters, cfg: cfg, total: in.store.Events()}
	recount := correlate.NewRecount(&trace.Problems)
	for _, p := range in.store.Processes() {
		for _, part := range p.Parts() {
			selector := filter.Conditions(cfg.Filter).Selector(trace.Start - part.Process.Epoch)
			problems := problem.CounterFor(part.Process, &trace.Problems)
			checks := audit.New()
			correlator := correlate.NewSorted(part.HasCalls(), selector, checks, problems, part.AddJoined)
			if err := part.ByID(ctx, correlator); err != nil {
				return err
			}
			if part.Process.Stored {
				recount.AddFound(problems)
			}
			if !in.kernelsFromCounters { // a counter profile may leave kernels out on purpose
				checks.CountLosses(problems)
			}
			if err := s.sendPart(ctx, p, part, checks.Marker(selector, &trace.Problems)); err != nil {
				return err
			}
		}
	}
	in.counters.CountUnmatched()
	recount.Correct()
	close(out)
	return nil
}

// A sender cuts correlated events into batches. On the way it gives them the trace's
// clock, kernels their hardware counters, and impossible work its mark.
type sender struct {
	out         chan *batch.Batch
	counters    *passes.Merger
	cfg         *Config
	done, total int64 // events
}

// sendPart sends the events of p, which is one capture of the process whole.
func (s *sender) sendPart(ctx context.Context, whole, p *order.Process, marker *audit.Marker) error {
	open := limit.OpenCount{Scale: s.cfg.limitScale()}
	b := batch.New(whole.Process)
	var textBytes int64 // in b
	err := p.ByTime(ctx, func(it extsort.Item) error {
		b.Events = append(b.Events, *it.Event)
		if p.InMemory() {
			b.FreeSlots = append(b.FreeSlots, it.Event)
		}
		e := &b.Events[len(b.Events)-1]
		marker.Apply(e)
		p.SetTimes(e)
		if err := s.counters.Merge(ctx, e); err != nil {
			return err
		}
		p.Adopt(e)
		if err := open.Add(e); err != nil {
			return err
		}
		textBytes += limit.TextBytes(e)
		if len(b.Events) < batch.MaxEvents && textBytes < batch.MaxBytes {
			return nil
		}

		full := b
		full.Watermark = p.Watermark(it)
		b = batch.New(whole.Process)
		textBytes = 0
		return s.send(ctx, full)
	})
	if err != nil {
		return err
	}
	b.Watermark = p.End()
	b.Last = p == whole.LastPart()
	return s.send(ctx, b)
}

func (s *sender) send(ctx context.Context, b *batch.Batch) error {
	s.done += int64(len(b.Events))
	if s.cfg.Progress != nil {
		s.cfg.Progress(s.done, s.total)
	}
	return b.Send(ctx, s.out)
}
