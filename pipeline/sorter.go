package pipeline

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/kernspan/kernspan/pipeline/event"
)

// An item is an event with its sort key. Most comparisons end at the key, and
// never touch the event's memory.
type item struct {
	major, minor int64
	event        *event.Event
}

// byID sorts the calls of one id first, then a range, then what names them.
func byID(e *event.Event) item {
	it := item{int64(e.Correlation ^ 1<<63), 2, e}
	switch e.Kind {
	case event.Call:
		it.minor = 0
	case event.Range:
		it.minor = 1
	default:
	}
	return it
}

// byTime sorts e at the time due. Within one nanosecond, pairings come before
// their operators, a longer span before those that it encloses, GPU work after
// its call, and last what happens inside it.
func byTime(e *event.Event, due event.Time) item {
	it := item{int64(due), int64(e.Start - e.End), e}
	switch {
	case e.Kind == event.Pairing:
		it.minor = math.MinInt64
	case e.Kind.InKernel():
		it.minor = 2
	case e.Track.Device != nil:
		it.minor = 1
	}
	return it
}

// less is a total order on content: events that tie are the same event, so the
// order in which they were read cannot show.
func (a item) less(b item) bool {
	if a.major != b.major {
		return a.major < b.major
	}
	return a.breakTie(b) < 0
}

func (a item) breakTie(b item) int {
	if a.minor != b.minor {
		return cmp.Compare(a.minor, b.minor)
	}
	e, f := a.event, b.event
	if c := cmp.Or(cmp.Compare(e.Start, f.Start), cmp.Compare(f.End, e.End), cmp.Compare(e.Kind, f.Kind)); c != 0 {
		return c
	}
	outerFirst := cmp.Compare(e.Correlation, f.Correlation)
	if e.Kind == event.Op { // its id is a pair's, which only a stored trace has by now
		outerFirst = 0
	}
	return cmp.Or(e.Track.Compare(f.Track), outerFirst, cmp.Compare(e.Name, f.Name),
		cmp.Compare(e.Args, f.Args), cmp.Compare(e.Extra, f.Extra), cmp.Compare(e.Flags, f.Flags),
		cmp.Compare(e.Ancestor, f.Ancestor), cmp.Compare(f.Joined, e.Joined), cmp.Compare(e.Correlation, f.Correlation))
}

// maxRuns is how many runs of one size may pile up before they are merged into
// a larger one. It bounds the blocks that the final merge holds in memory.
const maxRuns = 64

// pileItems are sorted at a time, as they come: in cache, and while the sources
// are still being read.
const pileItems = 1 << 14

// A sorter orders any number of items, as sorted piles in memory and sorted runs
// on disk.
type sorter struct {
	items, scratch []item
	piles          []*cursor
	runs           []run // larger ones first
}

func (s *sorter) add(it item) {
	if s.items = append(s.items, it); len(s.items) == pileItems {
		s.seal()
		s.items = make([]item, 0, pileItems)
	}
}

func (s *sorter) seal() {
	if len(s.items) > 0 {
		s.items, s.scratch = mergeSort(s.items, s.scratch)
		s.piles, s.items = append(s.piles, &cursor{items: s.items}), nil
	}
}

// take removes the items in memory, for write.
func (s *sorter) take() []*cursor {
	s.seal()
	piles := s.piles
	s.piles, s.scratch = nil, nil
	return piles
}

// write makes a new run of what was taken. Items may be added meanwhile.
func (s *sorter) write(ctx context.Context, cursors []*cursor, file *spill) error {
	for level := 0; ; level++ {
		r, err := file.write(ctx, cursors, level)
		if err != nil {
			return err
		}
		s.runs = append(s.runs, r)
		oldest := len(s.runs) - maxRuns
		if oldest < 0 || s.runs[oldest].level != level {
			return nil
		}
		cursors, s.runs = openRuns(s.runs[oldest:], true), s.runs[:oldest]
	}
}

// cursors empties s into sorted sequences, for merge. If they are fleeting, an event
// from disk is valid only until the next one is asked for.
func (s *sorter) cursors(fleeting bool) []*cursor {
	s.seal()
	cursors := append(openRuns(s.runs, fleeting), s.piles...)
	*s = sorter{}
	return cursors
}

// mergeSort sorts by merging the ascending stretches that items already has.
// Profilers write each thread and stream in order, so these are long and few. The
// result is in one of the two arrays, and the other is spare.
func mergeSort(items, scratch []item) (sorted, spare []item) {
	ends := []int{0}
	for i := 1; i < len(items); i++ {
		if items[i].less(items[i-1]) {
			ends = append(ends, i)
		}
	}
	if len(ends) == 1 {
		return items, scratch
	}
	ends = append(ends, len(items))
	for scratch = slices.Grow(scratch[:0], len(items))[:len(items)]; len(ends) > 2; items, scratch = scratch, items {
		merged := ends[:1]
		for i := 0; i+1 < len(ends); i += 2 {
			lo, mid, hi := ends[i], ends[i+1], ends[min(i+2, len(ends)-1)]
			mergeTwo(scratch[lo:hi], items[lo:mid], items[mid:hi])
			merged = append(merged, hi)
		}
		ends = merged
	}
	return items, scratch
}

func mergeTwo(dst, a, b []item) {
	for ; len(a) > 0 && len(b) > 0; dst = dst[1:] {
		if b[0].less(a[0]) {
			dst[0], b = b[0], b[1:]
		} else {
			dst[0], a = a[0], a[1:]
		}
	}
	copy(dst[copy(dst, a):], b)
}

// A cursor is a sorted sequence of items.
type cursor struct {
	items []item
	run   run    // where more come from
	block *block // is used again for those, unless it is nil
}

// merge calls yield for the items of all cursors, in order.
func merge(ctx context.Context, cursors []*cursor, yield func(item) error) error {
	var heap []*cursor
	for _, c := range cursors {
		if err := c.refill(ctx); err != nil {
			return err
		}
		if len(c.items) > 0 {
			heap = append(heap, c)
		}
	}
	for i := len(heap) / 2; i >= 0; i-- {
		siftDown(heap, i)
	}
	for len(heap) > 0 {
		c := heap[0]
		if err := yield(c.items[0]); err != nil {
			return err
		}
		if c.items = c.items[1:]; len(c.items) == 0 {
			if err := c.refill(ctx); err != nil {
				return err
			}
			if len(c.items) == 0 {
				heap[0], heap = heap[len(heap)-1], heap[:len(heap)-1]
			}
		}
		siftDown(heap, 0)
	}
	return nil
}

func siftDown(heap []*cursor, i int) {
	for child := 2*i + 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].items[0].less(heap[child].items[0]) {
			child++
		}
		if !heap[child].items[0].less(heap[i].items[0]) {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
}
