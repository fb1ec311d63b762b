package window

import (
	"context"

	"github.com/kernspan/kernspan/internal/extsort"
	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/pipeline/internal/batch"
	"github.com/kernspan/kernspan/pipeline/internal/intake"
)

// maxEvents bounds the events in one process's window.
const maxEvents = 1 << 19

// A Stage keeps a window for each process of a live source.
type Stage struct {
	MaxListed int // if above 0, it bounds Processes

	problems  *event.Problems
	out       chan *batch.Batch
	windows   map[*event.Process]*window
	processes []*event.Process
	end       event.Time
}

// NewStage returns a stage that sends its events to out, correlated and in order.
func NewStage(out chan *batch.Batch, problems *event.Problems) *Stage {
	return &Stage{problems: problems, out: out, windows: map[*event.Process]*window{}}
}

// Processes returns the processes that had events, once Run has returned.
func (s *Stage) Processes() []*event.Process { return s.processes }

// End returns when the last event of any process ended, once Run has returned.
func (s *Stage) End() event.Time { return s.end }

// Run reads until in is closed. Then it empties the windows, and closes its output.
func (s *Stage) Run(ctx context.Context, in <-chan *event.Batch) error {
	for {
		select {
		case b, ok := <-in:
			if !ok {
				return s.finish(ctx)
			}
			if err := s.addEvents(ctx, b.Events); err != nil {
				return err
			}
			if err := s.followWatermark(ctx, b); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (s *Stage) addEvents(ctx context.Context, events []event.Event) error {
	var w *window
	for i := range events {
		e := &events[i]
		if err := intake.Check(e, s.problems); err != nil {
			return err
		}
		if w == nil || w.process != e.Track.Process {
			w = s.windowOf(e.Track.Process)
		}
		w.add(e)
		if w.size() <= maxEvents {
			continue
		}
		// The source is very fast or its watermark has stalled, so go on without that.
		leaving := w.makeRoom()
		if err := s.send(ctx, w, leaving, false); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stage) windowOf(p *event.Process) *window {
	w := s.windows[p]
	if w == nil {
		w = newWindow(p, s.problems)
		s.windows[p] = w
	}
	return w
}

// followWatermark moves on the window of b's process, if b names one, and tells it of b's loss.
func (s *Stage) followWatermark(ctx context.Context, b *event.Batch) error {
	if b.Process != nil && b.Loss != nil {
		s.windowOf(b.Process).addLoss(*b.Loss)
	}
	w := s.windows[b.Process]
	if w == nil {
		return nil
	}
	if b.Last {
		return s.endProcess(ctx, w)
	}
	w.correlator.Retire(b.Retired, b.Watermark+w.process.Epoch)
	w.correlator.Prolong(b.Unfinished, b.Watermark+w.process.Epoch)
	leaving := w.advance(b.Watermark + w.process.Epoch)
	return s.send(ctx, w, leaving, false)
}

func (s *Stage) endProcess(ctx context.Context, w *window) error {
	leaving := w.drain()
	delete(s.windows, w.process)
	w.process.End = w.end
	if w.started || len(leaving) > 0 {
		s.end = max(s.end, w.end)
	}
	return s.send(ctx, w, leaving, true)
}

// send passes on the events that have left a window. A process's batches begin with
// its first event.
func (s *Stage) send(ctx context.Context, w *window, leaving []extsort.Item, last bool) error {
	if !w.started {
		if len(leaving) == 0 {
			return nil
		}
		w.started = true
		w.process.Start = leaving[0].Event.Start
		if s.MaxListed <= 0 || len(s.processes) < s.MaxListed {
			s.processes = append(s.processes, w.process)
		}
	}
	for len(leaving) > batch.MaxEvents {
		b := batchOf(w.process, leaving[:batch.MaxEvents])
		leaving = leaving[batch.MaxEvents:]
		b.Watermark = leaving[0].Due()
		if err := b.Send(ctx, s.out); err != nil {
			return err
		}
	}
	b := batchOf(w.process, leaving)
	b.Watermark = w.cut
	b.Flush = true
	b.Last = last
	return b.Send(ctx, s.out)
}

func batchOf(p *event.Process, items []extsort.Item) *batch.Batch {
	b := batch.New(p)
	for _, it := range items {
		b.Events = append(b.Events, *it.Event)
	}
	return b
}

func (s *Stage) finish(ctx context.Context) error {
	for _, w := range s.windows {
		if err := s.endProcess(ctx, w); err != nil {
			return err
		}
	}
	close(s.out)
	return nil
}
