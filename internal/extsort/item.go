// Package extsort sorts any number of events in bounded memory.
//
// A [Sorter] keeps sorted chunks in memory, writes them to a temporary [File] as
// sorted runs when it is told to, and [Merge] reads both back in order. Ties are
// broken by content, so neither the order of the input nor the number of runs can
// show in the result.
package extsort

import (
	"cmp"
	"math"

	"github.com/kernspan/kernspan/pipeline/event"
)

// An Item is an event with its sort key. Most comparisons end at the key, and
// never touch the event's memory.
type Item struct {
	major, minor int64
	Event        *event.Event
}

// ByID sorts e by its correlation id. Within one id, calls come first, then ranges,
// and then the GPU events that name them.
func ByID(e *event.Event) Item {
	const signBit = 1 << 63 // flipping it makes unsigned ids sort as signed keys
	it := Item{major: int64(e.Correlation ^ signBit), Event: e}
	switch e.Kind {
	case event.Call:
		it.minor = 0
	case event.Range:
		it.minor = 1
	default:
		it.minor = 2
	}
	return it
}

// ByTime sorts e at the time due. Within one nanosecond, pairings come before
// their operators, a longer span before those that it encloses, GPU work after
// its call, and last what happens inside a kernel.
func ByTime(e *event.Event, due event.Time) Item {
	it := Item{major: int64(due), Event: e}
	switch {
	case e.Kind == event.Pairing:
		it.minor = math.MinInt64
	case e.Kind.InKernel():
		it.minor = 2
	case e.Track.Device != nil:
		it.minor = 1
	default:
		it.minor = int64(e.Start - e.End)
	}
	return it
}

// Due returns the time that [ByTime] was given.
func (a Item) Due() event.Time { return event.Time(a.major) }

// less is a total order on content: two events that tie are the same event.
func (a Item) less(b Item) bool {
	if a.major != b.major {
		return a.major < b.major
	}
	return a.breakTie(b) < 0
}

func (a Item) breakTie(b Item) int {
	if a.minor != b.minor {
		return cmp.Compare(a.minor, b.minor)
	}
	e, f := a.Event, b.Event
	outerFirst := cmp.Or(
		cmp.Compare(e.Start, f.Start),
		cmp.Compare(f.End, e.End),
		cmp.Compare(e.Kind.Nesting(), f.Kind.Nesting()),
	)
	if outerFirst != 0 {
		return outerFirst
	}

	// An outer call has the lower id. An operator's id is that of its forward and
	// backward pair, which only a stored trace has at this point, so it counts last.
	lowerIDFirst := 0
	if e.Kind != event.Op {
		lowerIDFirst = cmp.Compare(e.Correlation, f.Correlation)
	}
	return cmp.Or(
		e.Track.Compare(f.Track),
		lowerIDFirst,
		cmp.Compare(e.Name, f.Name),
		cmp.Compare(e.Args, f.Args),
		cmp.Compare(e.Extra, f.Extra),
		cmp.Compare(e.Flags, f.Flags),
		cmp.Compare(e.Ancestor, f.Ancestor),
		cmp.Compare(f.Joined, e.Joined),
		cmp.Compare(e.Correlation, f.Correlation),
		cmp.Compare(e.Stack(), f.Stack()),
	)
}
