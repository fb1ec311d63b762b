package stored

import (
	"math"

	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/internal/encoding/pftrace"
	"github.com/kernspan/kernspan/pipeline/event"
)

var missingParts = event.Problem{
	Name: "missing_parts",
	Help: "files are missing between the parts of a rotated recording, and nothing is known of their time",
}

// A rangeKey identifies a range in every part that it crosses.
type rangeKey struct {
	track *event.Track
	start event.Time
	name  string
}

func keyOf(r *event.Event) rangeKey { return rangeKey{track: r.Track, start: r.Start, name: r.Name} }

// An openRange has outlasted a part. Each part that it outlasts has its beginning, and the
// part in which it ends has all of it.
type openRange struct {
	event.Event
	count     int        // of the ranges with its key
	stretch   int        // in which it was last seen
	seenUntil event.Time // the end of the last part that has it
}

// startPart follows a header. A stream may have several, if files were concatenated.
func (d *decoder) startPart(part pftrace.Part, name string) {
	d.endPart(name)
	continues := part.Run != 0 && part.Run == d.part.Run && part.Number > d.part.Number
	if !continues {
		d.endRun()
	} else if missing := part.Number - d.part.Number - 1; missing > 0 {
		d.w.Problem(missingParts, int64(min(missing, math.MaxInt32)), "the part before "+name)
		d.stretch++
	}
	d.part = part
}

// endPart deals with the slices that have no end. A range may have outlasted the
// file; anything else was cut off. The next part describes its lanes again.
// No builder may be running.
func (d *decoder) endPart(name string) {
	counts := map[rangeKey]int{}
	for _, l := range d.lanes.byUUID {
		for _, e := range l.open {
			if e.Kind == event.Range {
				key := keyOf(&e)
				counts[key]++
				d.openRanges[key] = openRange{
					Event:     e,
					count:     counts[key],
					stretch:   d.stretch,
					seenUntil: l.sequence.latest,
				}
			} else if e.Kind != 0 {
				d.w.Problem(emit.Damaged, 1, name+", at its end")
			}
		}
	}
	d.lanes = newLaneTable()
}

// closeRange forgets the beginning that earlier parts have of a range that has ended.
func (d *decoder) closeRange(key rangeKey) {
	open := d.openRanges[key]
	if open.count <= 1 {
		delete(d.openRanges, key)
		return
	}
	open.count--
	d.openRanges[key] = open
}

// endRun adds the ranges that never ended, and gives each process its windows if parts are
// missing. Packets that follow belong to other processes.
func (d *decoder) endRun() {
	for _, r := range d.openRanges {
		if r.stretch == d.stretch {
			r.Flags |= event.Open
		} else { // it ended in a missing part
			r.End = max(r.Start, r.seenUntil)
		}
		for range r.count {
			d.w.Add(&r.Event)
		}
	}
	for _, s := range d.sequences {
		s.process.Run = d.part.Run
		if len(s.windows) > 1 {
			s.process.Windows = s.windows
		}
	}
	*d = *newDecoder(d.w)
}

// cover widens the window of a stretch to the time of a packet. An absolute time opens no
// window, as it may be the start of a range that began long before.
func (s *sequence) cover(at event.Time, absolute bool, stretch int) {
	s.latest = max(s.latest, at)
	if len(s.windows) == 0 || s.stretch != stretch {
		if absolute {
			return
		}
		s.windows = append(s.windows, event.Window{Start: at})
		s.stretch = stretch
	}
	s.windows[len(s.windows)-1].End = s.latest
}
