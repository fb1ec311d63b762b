// Package emit is what every reader writes its events through. It interns
// names and arguments, packs events into batches and counts problems, with no
// allocation for most events.
package emit

import (
	"cmp"
	"context"
	"slices"

	"github.com/kernspan/kernspan/pipeline/event"
)

const (
	batchEvents = 1024

	// Once this much new text is held, it is sent even if its events fill no batch.
	fullBytes = 1 << 20

	defaultInternBytes = 4 << 20
)

// A Writer sends one goroutine's events to the pipeline.
type Writer struct {
	// Args and Extra collect the arguments of the next event. Keys and values are
	// copied. See [event.Event] for which argument goes where.
	Args, Extra event.ArgsBuilder

	// Divert, if set, sees each event as it is flushed, and takes those for which it
	// returns true. Forks share it.
	Divert func(event.Event) bool

	// Input is that of each batch. See [event.Batch].
	Input int

	// InternBytes bounds the table of interned strings. Past it the table starts afresh,
	// so a trace whose names never repeat cannot fill the memory. The default is 4 MiB.
	InternBytes int

	// HeldBytes bounds the records that each [Sorter] keeps in memory. The default is 8 MiB.
	HeldBytes int

	ctx    context.Context
	out    chan<- *event.Batch
	totals *event.Problems

	// What is held until the next Flush or Discard.
	full     [][]event.Event // the closed batches
	events   []event.Event   // the open batch
	problems *event.Problems
	newBytes int // of text

	interned     map[string]string
	internedSize int
	arena        arena
	eventBlocks  growth
}

// NewWriter returns a Writer that sends to out until ctx is done.
func NewWriter(ctx context.Context, out chan<- *event.Batch, problems *event.Problems) *Writer {
	return &Writer{
		ctx:      ctx,
		out:      out,
		totals:   problems,
		problems: new(event.Problems),
		interned: map[string]string{},
	}
}

// Fork returns a Writer with the same destination, for another goroutine.
func (w *Writer) Fork() *Writer {
	fork := NewWriter(w.ctx, w.out, w.totals)
	fork.Divert = w.Divert
	fork.Input = w.Input
	return fork
}

// Muted returns a fork whose problems are not counted, for records that are read again.
func (w *Writer) Muted() *Writer {
	fork := w.Fork()
	fork.totals = new(event.Problems)
	return fork
}

// Intern returns b as a string that is shared with its repeats.
func (w *Writer) Intern(b []byte) string {
	if s, ok := w.interned[string(b)]; ok {
		return s
	}
	const entryBytes = 48
	w.internedSize += len(b) + entryBytes
	if w.internedSize > cmp.Or(w.InternBytes, defaultInternBytes) {
		clear(w.interned)
		w.internedSize = len(b)
	}
	s := string(b)
	w.interned[s] = s
	w.newBytes += len(s)
	return s
}

// Emit adds e, and flushes when a batch is full.
func (w *Writer) Emit(e *event.Event) error {
	w.Add(e)
	return w.Pace()
}

// Pace flushes if a batch is full.
func (w *Writer) Pace() error {
	if len(w.full) == 0 && w.newBytes < fullBytes {
		return nil
	}
	return w.Flush()
}

// Add gives e the collected arguments and holds a copy until the next Flush or
// Discard.
func (w *Writer) Add(e *event.Event) {
	w.TakeArgs(e)
	if len(w.events) == cap(w.events) {
		w.closeBatch()
		w.events = make([]event.Event, 0, w.eventBlocks.next(batchEvents))
	}
	w.events = append(w.events, *e)
}

// TakeArgs gives e the collected arguments, for an event that is added later.
func (w *Writer) TakeArgs(e *event.Event) {
	if len(w.Args) > 0 {
		e.Args = event.Args(w.Intern(w.Args))
	}
	if len(w.Extra) > 0 {
		e.Extra = event.Args(w.arena.copy(w.Extra))
		w.newBytes += len(w.Extra)
	}
	w.DropArgs()
}

// DropArgs forgets the arguments collected for an event that is not added.
func (w *Writer) DropArgs() {
	w.Args = w.Args[:0]
	w.Extra = w.Extra[:0]
}

// closeBatch ends the open batch. The rest of its array starts the next one.
func (w *Writer) closeBatch() {
	if n := len(w.events); n > 0 {
		w.full = append(w.full, w.events[:n:n])
		w.events = w.events[n:]
	}
}

// Problem counts p n times. The place, which may be empty, names the file and
// the record.
func (w *Writer) Problem(p event.Problem, n int64, place string) { w.problems.Add(p, n, place) }

// Flush sends what was added and counted. It fails only if the run was cancelled.
func (w *Writer) Flush() error {
	w.closeBatch()
	for _, events := range w.full {
		if w.Divert != nil {
			events = slices.DeleteFunc(events, w.Divert)
		}
		select {
		case w.out <- &event.Batch{Events: events, Input: w.Input}:
		case <-w.ctx.Done():
			return context.Cause(w.ctx)
		}
	}
	for _, c := range w.problems.List() {
		w.totals.Add(c.Problem, c.Count, c.First)
	}
	w.Discard()
	return context.Cause(w.ctx)
}

// Discard forgets what was added and counted since the last Flush.
func (w *Writer) Discard() {
	clear(w.full)
	w.full = w.full[:0]
	w.events = w.events[:0]
	w.problems = new(event.Problems)
	w.newBytes = 0
	w.DropArgs()
}
