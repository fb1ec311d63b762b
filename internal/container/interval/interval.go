// Package interval measures how long at least one of many things was going on.
package interval

import (
	"slices"

	"github.com/kernspan/kernspan/pipeline/event"
)

// A Union sums the time that intervals cover, exactly, in any order. It keeps
// only the stretches that a later interval could still touch.
type Union struct {
	recent []stretch // apart and in order
	total  event.Time
}

type stretch struct{ start, end event.Time }

// Add covers start to end. No later interval may start before watermark.
func (u *Union) Add(start, end, watermark event.Time) {
	// The new interval absorbs the stretches that it touches, which are u.recent[first:last].
	last := len(u.recent)
	for last > 0 && u.recent[last-1].start > end {
		last--
	}
	first := last
	for ; first > 0 && u.recent[first-1].end >= start; first-- {
		s := u.recent[first-1]
		start = min(start, s.start)
		end = max(end, s.end)
		u.total -= s.end - s.start
	}
	u.total += end - start
	u.recent = slices.Replace(u.recent, first, last, stretch{start: start, end: end})
	for len(u.recent) > 1 && u.recent[0].end < watermark {
		u.recent = u.recent[1:]
	}
}

// Settle says that no interval follows, and frees all but the total.
func (u *Union) Settle() { u.recent = nil }

// Total returns the time covered, in nanoseconds.
func (u *Union) Total() int64 { return int64(u.total) }
