package emit

import (
	"cmp"
	"context"

	"github.com/kernspan/kernspan/internal/extsort"
	"github.com/kernspan/kernspan/pipeline/event"
)

const defaultHeldBytes = 8 << 20

// noTrack is the track of the events in which records travel through the external sort.
var noTrack = new(event.Track)

// A Sorter holds the records that a reader must see together before it can make events
// of them. What is more than [Writer.HeldBytes] waits in a temporary file.
type Sorter[T any] struct {
	ctx    context.Context
	fields func(*T, *Fields)
	spool  *extsort.Spool
	err    error

	// These spare each record its allocations.
	record T
	packed Fields
	arena  arena
	events []event.Event // not used yet
}

// NewSorter returns a sorter with w's budget. The function lists a record's fields, both
// to pack and to unpack it. Records are sorted by their fields, in that order.
func NewSorter[T any](w *Writer, fields func(*T, *Fields)) *Sorter[T] {
	spool := extsort.NewSpool(int64(cmp.Or(w.HeldBytes, defaultHeldBytes)), "")
	return &Sorter[T]{ctx: w.ctx, fields: fields, spool: spool}
}

// Close removes the temporary file.
func (s *Sorter[T]) Close() { s.spool.Close() }

// Add adds a copy of a record. If that fails, [Sorter.Drain] returns the error.
func (s *Sorter[T]) Add(record *T) {
	if s.err != nil {
		return
	}
	f := &s.packed
	*f = Fields{buffer: f.buffer[:0]}
	s.record = *record
	s.fields(&s.record, f)
	if len(s.events) == 0 {
		s.events = make([]event.Event, batchEvents)
	}
	e := &s.events[0]
	s.events = s.events[1:]
	*e = event.Event{Track: noTrack, Name: f.name, Extra: event.Args(s.arena.copy(f.buffer))}
	s.err = s.spool.Add(s.ctx, extsort.ByKey(e, f.major, f.minor))
}

// Drain yields the records in order, and closes s. A record is valid until yield returns,
// and its strings and lists for as long as they are held.
func (s *Sorter[T]) Drain(yield func(*T) error) error {
	if s.err != nil {
		return s.err
	}
	var record, zero T
	var f Fields
	return s.spool.Drain(s.ctx, func(it extsort.Item) error {
		f = Fields{unpacking: true, name: it.Event.Name, rest: string(it.Event.Extra)}
		f.major, f.minor = it.Key()
		record = zero
		s.fields(&record, &f)
		return yield(&record)
	})
}
