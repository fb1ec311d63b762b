package otlp

import (
	"math"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/kernspan/kernspan/internal/minheap"
	"github.com/kernspan/kernspan/pipeline/event"
)

const (
	// foreignIdle is how long a request's trace is remembered after its last
	// range, so that the next range of the same request shares its budget.
	foreignIdle = event.Time(time.Minute)

	// maxFolds is how many kernel names get totals of their own.
	maxFolds = 100
)

// A foreign is someone else's trace, to which this process adds spans. We cannot
// continue it in another trace, so what does not fit is folded into totals.
type foreign struct {
	id       trace.TraceID
	key      key
	room     int // spans that it can still take, besides folds
	trees    int // open ones
	idleFrom event.Time
	expiring bool

	above trace.SpanContext // the parent of the folds
	folds folds
}

// foreigners holds the foreign traces that a process may add more to.
type foreigners struct {
	byID        map[trace.TraceID]*foreign
	expiry      minheap.Heap[*foreign]
	room, folds int // in each
}

// newForeigners shares a trace's budget out evenly, as every process of a job
// may add to the same trace.
func newForeigners(maxSpans, processes int) foreigners {
	share := max(maxSpans/max(processes, 1), 1)
	folds := min(maxFolds, (share+9)/10)
	return foreigners{byID: map[trace.TraceID]*foreign{}, room: share - folds, folds: folds}
}

// join returns parent's trace, and keeps it open until leaveForeign.
func (fs *foreigners) join(parent trace.SpanContext, k key) *foreign {
	f := fs.byID[parent.TraceID()]
	if f == nil {
		f = &foreign{id: parent.TraceID(), key: k, room: fs.room}
		fs.byID[f.id] = f
	}
	f.trees++
	return f
}

func (f *foreign) fold(above trace.SpanContext, more folds) {
	if len(f.folds) == 0 {
		f.above = above
	}
	for name, t := range more {
		f.folds.of(name).merge(t)
	}
}

func (a *assembler) leaveForeign(f *foreign) {
	f.trees, f.idleFrom = f.trees-1, min(a.now, math.MaxInt64-foreignIdle)
	if f.id == a.Parent.TraceID() { // the whole run's: remembered to its end
		f.idleFrom = math.MaxInt64 - foreignIdle
	}
	if !f.expiring {
		f.expiring = true
		a.foreign.expiry.Push(f.idleFrom+foreignIdle, f)
	}
}

// closeForeign forgets the traces that have been idle, and writes their folds.
func (a *assembler) closeForeign(now event.Time) {
	for a.foreign.expiry.Due(now) {
		_, f := a.foreign.expiry.Pop()
		if f.expiring = f.trees == 0 && f.idleFrom+foreignIdle > now; f.expiring {
			a.foreign.expiry.Push(f.idleFrom+foreignIdle, f)
		} else if f.trees == 0 {
			delete(a.foreign.byID, f.id)
			a.writeFolds(f)
		}
	}
}

// writeFolds writes a span for each of the names with the most time, and one for
// everything else.
func (a *assembler) writeFolds(f *foreign) {
	written := 0
	write := func(name string) {
		id := a.seed.span(key(mix(uint64(f.key))) + keyOf(event.ID(written), variantFold))
		a.enc.add(a.enc.fold(f.above, id, name, f.folds[name]))
		written++
	}
	for _, name := range longestFirst(f.folds, (*totals).workNS) {
		switch {
		case name == otherFold:
		case written < a.foreign.folds-1:
			write(name)
		default:
			f.folds.of(otherFold).merge(f.folds[name])
		}
	}
	if f.folds[otherFold] != nil {
		write(otherFold)
	}
}
