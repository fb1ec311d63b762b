package otlp

import (
	"time"

	"github.com/kernspan/kernspan/pipeline/event"
)

// fallbackAnchor ends a trace with no wall clock whose input has no believable
// time either, as a pipe has not.
var fallbackAnchor = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

// A clock puts a trace's times on the calendar. All processes on one kind of
// clock move together, so they stay in step with each other.
type clock struct {
	trace      *event.Trace
	wall, boot event.Time // the shifts
	anchored   bool
}

func newClock(t *event.Trace, config *Config) *clock {
	c := &clock{trace: t}
	var wallEnd, bootEnd event.Time
	var saved time.Time
	for _, p := range t.Processes {
		if p.WallClock {
			wallEnd = max(wallEnd, p.End)
			continue
		}
		if c.anchored, bootEnd = true, max(bootEnd, p.End); p.Saved.After(saved) {
			saved = p.Saved
		}
	}
	switch {
	case !config.EndAt.IsZero():
		c.wall, saved = event.Time(config.EndAt.UnixNano())-wallEnd, config.EndAt
	case !config.Anchor.IsZero():
		saved = config.Anchor
	case saved.Year() < 2001:
		saved = fallbackAnchor
	}
	c.boot = event.Time(saved.UnixNano()) - bootEnd
	return c
}

func (c *clock) shift(p *event.Process) event.Time {
	if p.WallClock {
		return c.wall
	}
	return c.boot
}

func (c *clock) start() (earliest time.Time) {
	for _, p := range c.trace.Processes {
		if t := time.Unix(0, int64(p.Start+c.shift(p))); earliest.IsZero() || t.Before(earliest) {
			earliest = t
		}
	}
	return earliest
}
