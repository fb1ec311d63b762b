package pipeline

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kernspan/kernspan/pipeline/event"
)

// runLive streams a live source to the exporters.
func runLive(ctx context.Context, cfg *Config) (*event.Trace, error) {
	if len(cfg.Sources) > 0 || cfg.Filter != (Filter{}) {
		return nil, errors.New("a live source goes with no other source and no filter")
	}
	trace := &event.Trace{Live: true, Start: event.Time(time.Now().UnixNano())}
	g, ctx := errgroup.WithContext(ctx)
	read, ordered := make(chan *event.Batch, queueBatches), make(chan *batch, queueBatches)
	g.Go(func() error {
		err := cfg.Live.Read(ctx, read, &trace.Problems)
		if err == nil {
			close(read)
		}
		return err
	})
	live := liveOrder{problems: &trace.Problems, out: ordered, windows: map[*event.Process]*window{}}
	g.Go(func() error { return live.run(ctx, read) })
	deliver(ctx, g, ordered, trace, cfg, nil)
	if err := g.Wait(); err != nil {
		return nil, err
	}
	trace.Processes, trace.End = live.processes, trace.Start
	for _, p := range trace.Processes {
		trace.End = max(trace.End, p.End)
	}
	return trace, nil
}

// liveOrder takes the place of order for a live source: it keeps a window of time
// for each process, which the source's watermarks move on.
type liveOrder struct {
	problems  *event.Problems
	out       chan *batch
	windows   map[*event.Process]*window
	processes []*event.Process // those that had events
}

func (l *liveOrder) run(ctx context.Context, in <-chan *event.Batch) error {
	for {
		select {
		case b, ok := <-in:
			if !ok {
				return l.finish(ctx)
			}
			if err := l.add(ctx, b); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (l *liveOrder) add(ctx context.Context, b *event.Batch) error {
	var w *window
	for i := range b.Events {
		e := &b.Events[i]
		if err := mend(e, l.problems); err != nil {
			return err
		}
		if w == nil || w.process != e.Track.Process {
			w = l.window(e.Track.Process)
		}
		if w.add(e); w.held() > maxHeld { // the source's clock has stalled
			if err := l.send(ctx, w, w.advance(w.end+holdTime), false); err != nil {
				return err
			}
		}
	}
	switch w := l.windows[b.Process]; {
	case w == nil:
		return nil
	case b.Last:
		return l.send(ctx, w, w.drain(), true)
	default:
		return l.send(ctx, w, w.advance(b.Watermark+w.process.Epoch), false)
	}
}

func (l *liveOrder) window(p *event.Process) *window {
	w := l.windows[p]
	if w == nil {
		w = newWindow(p, l.problems)
		l.windows[p] = w
	}
	return w
}

// send passes on the events that have left a window.
func (l *liveOrder) send(ctx context.Context, w *window, due []item, last bool) error {
	p := w.process
	if last {
		delete(l.windows, p)
		p.End = w.end
	}
	if !w.announced {
		if len(due) == 0 {
			return nil
		}
		w.announced, p.Start, l.processes = true, due[0].event.Start, append(l.processes, p)
	}
	for done := false; !done; {
		b := newBatch(p)
		n := min(len(due), batchEvents)
		for _, it := range due[:n] {
			b.Events = append(b.Events, *it.event)
		}
		if due = due[n:]; len(due) == 0 {
			done, b.Watermark, b.Flush, b.Last = true, w.cut, true, last
		} else {
			b.Watermark = event.Time(due[0].major)
		}
		if err := b.send(ctx, l.out); err != nil {
			return err
		}
	}
	return nil
}

func (l *liveOrder) finish(ctx context.Context) error {
	for _, w := range l.windows {
		if err := l.send(ctx, w, w.drain(), true); err != nil {
			return err
		}
	}
	close(l.out)
	return nil
}
