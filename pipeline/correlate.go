package pipeline

import (
	"context"

	"github.com/kernspan/kernspan/internal/extsort"
	"github.com/kernspan/kernspan/pipeline/internal/audit"
	"github.com/kernspan/kernspan/pipeline/internal/batch"
	"github.com/kernspan/kernspan/pipeline/internal/correlate"
	"github.com/kernspan/kernspan/pipeline/internal/filter"
	"github.com/kernspan/kernspan/pipeline/internal/limit"
	"github.com/kernspan/kernspan/pipeline/internal/order"
	"github.com/kernspan/kernspan/pipeline/internal/problem"
)

// correlate correlates each capture of a process, and sends its events to out in order of time.
// Then it closes out.
func (ps *passage) correlate(ctx context.Context, p *order.Process, out queue) error {
	for _, part := range p.Parts() {
		if err := ps.correlatePart(ctx, p, part, out); err != nil {
			return err
		}
	}
	close(out)
	return nil
}

func (ps *passage) correlatePart(ctx context.Context, whole, p *order.Process, out queue) error {
	defer p.Close()
	problems := &ps.trace.Problems
	selector := filter.Conditions(ps.cfg.Filter).Selector(ps.trace.Start - p.Process.Epoch)
	found := problem.CounterFor(p.Process, problems)
	checks := audit.New()
	correlator := correlate.NewSorted(p.HasCalls(), selector, checks, found, p.AddJoined)
	if err := p.ByID(ctx, correlator); err != nil {
		return err
	}
	if p.Process.Stored {
		ps.recount.AddFound(found)
	}
	if !ps.in.kernelsFromCounters { // a counter profile may leave kernels out on purpose
		checks.CountLosses(found)
	}
	return ps.sendPart(ctx, whole, p, checks.Marker(selector, problems), out)
}

// sendPart cuts the correlated events of p, which is one capture of the process whole, into batches. On
// the way it gives them the trace's clock, kernels their hardware counters, and impossible work its mark.
func (ps *passage) sendPart(ctx context.Context, whole, p *order.Process, marker *audit.Marker, out queue) error {
	open := limit.OpenCount{Scale: ps.cfg.limitScale()}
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
		if err := ps.in.counters.Merge(ctx, e); err != nil {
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
		return ps.send(ctx, full, out)
	})
	if err != nil {
		return err
	}
	b.Watermark = p.End()
	b.Last = p == whole.LastPart()
	return ps.send(ctx, b, out)
}
