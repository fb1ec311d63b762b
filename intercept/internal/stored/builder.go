package stored

import (
	"sync"

	"github.com/kernspan/kernspan/internal/encoding/pftrace"
	"github.com/kernspan/kernspan/internal/encoding/wire"
	"github.com/kernspan/kernspan/pipeline/event"
)

// The tags of a TrackEvent's first fields, in the order in which every release writes them.
const (
	typeTag     = pftrace.EventType<<3 | wire.IsVarint
	trackTag    = pftrace.EventTrack<<3 | wire.IsVarint
	categoryTag = pftrace.EventCategory<<3 | wire.IsVarint
	nameTag     = pftrace.EventName<<3 | wire.IsVarint
)

// A builder pauses at either bound, until its events have been sent. A usual block reaches neither.
const (
	maxHeldPackets   = 1 << 15
	maxHeldTextBytes = 2 << 20
)

// A builder makes the events of a block, while other builders make those of other blocks. It holds
// them in its writer, and leaves to the decoder the slices that cross the block's ends.
type builder struct {
	args     argReader
	allLanes *laneTable

	block    *block
	segments []segment // those left to read
	err      error
	built    sync.WaitGroup

	lanes   map[uint64]*localLane // by uuid; nil for a counter's track
	touched []*localLane          // the same, in order of first use
	ranges  []rangeKey            // that have ended
}

// A localLane is what one block has of a lane.
type localLane struct {
	lane *lane
	ends []event.Time  // of slices that began in earlier blocks
	open []event.Event // the slices that have begun; a derived one has no Kind
}

// build reads segments until none is left, or it must pause.
func (b *builder) build() {
	b.lanes = map[uint64]*localLane{}
	b.touched = nil
	b.ranges = b.ranges[:0]
	b.args.textBytes = 0
	var p packet
	for n := 0; len(b.segments) > 0 && n < maxHeldPackets && b.args.textBytes < maxHeldTextBytes; n++ {
		s := &b.segments[0]
		s.packets, _ = p.cut(s.packets) // the splitter has checked them
		if len(s.packets) == 0 {
			b.segments = b.segments[1:]
		}
		b.err = b.event(p.event, s.tables, s.advance(&p))
		if b.err != nil {
			return
		}
	}
}

// event reads a TrackEvent.
func (b *builder) event(message []byte, t *tables, at event.Time) error {
	if at < 0 {
		return errBroken
	}
	typ, next := wire.Expect(message, 0, typeTag)
	uuid, next := wire.Expect(message, next, trackTag)
	l := b.lane(uuid)
	if typ == pftrace.TypeEnd {
		b.end(l, at)
		return nil
	}
	categoryID, next := wire.Expect(message, next, categoryTag)
	nameID, next := wire.Expect(message, next, nameTag)
	category := t.categories.get(categoryID)
	name := t.names.get(nameID)
	if category.problem {
		p := problemOf(name, message[next:], t)
		b.args.w.Problem(p.Problem, p.Count, "")
		return nil
	}
	if l == nil {
		return nil
	}
	e := l.begin(category.kind, name, at)
	if err := b.complete(e, message[next:], t); err != nil {
		l.open = l.open[:len(l.open)-1]
		return err
	}
	if typ != pftrace.TypeBegin {
		b.end(l, at) // an instant
	}
	return nil
}

func (b *builder) lane(uuid uint64) *localLane {
	local, ok := b.lanes[uuid]
	if ok {
		return local
	}
	if l := b.allLanes.get(uuid); l != nil {
		local = &localLane{lane: l}
		b.touched = append(b.touched, local)
	}
	b.lanes[uuid] = local
	return local
}

func (l *localLane) begin(kind event.Kind, name string, at event.Time) *event.Event {
	l.open = append(l.open, event.Event{})
	e := &l.open[len(l.open)-1]
	e.Kind = kind
	e.Name = name
	e.Track = l.lane.track
	e.Start = at
	e.End = at
	return e
}

// complete checks a slice that has begun, and reads its remaining fields.
func (b *builder) complete(e *event.Event, fields []byte, t *tables) error {
	if e.Kind == 0 {
		return nil
	}
	if e.Track.Device == nil && (e.Kind.IsWork() || e.Kind.InKernel() || e.Kind == event.Gauge) {
		return errBroken
	}
	return b.args.read(e, fields, t)
}

// end ends a lane's innermost slice.
func (b *builder) end(l *localLane, at event.Time) {
	if l == nil {
		return
	}
	last := len(l.open) - 1
	if last < 0 {
		l.ends = append(l.ends, at)
		return
	}
	e := &l.open[last]
	l.open = l.open[:last]
	e.End = at
	if e.Kind == event.Range {
		b.ranges = append(b.ranges, keyOf(e))
	}
	if e.Kind != 0 {
		b.args.w.Add(e)
	}
}
