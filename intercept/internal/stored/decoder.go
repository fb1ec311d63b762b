package stored

import (
	"fmt"
	"sync"

	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/internal/encoding/pftrace"
	"github.com/kernspan/kernspan/internal/render/human"
	"github.com/kernspan/kernspan/pipeline/event"
)

// maxSequences bounds the processes in a file. The pipeline's own limit is not enough, as
// it never sees a process that has no event.
const maxSequences = 250_000

// A decoder keeps the state that passes from block to block. It sees each block twice, in the
// order of the file: before a builder has it, and after.
type decoder struct {
	w         *emit.Writer
	sequences map[uint64]*sequence
	lanes     *laneTable
	stacks    *sharedStacks

	// These join the parts of a rotated recording.
	part       pftrace.Part
	stretch    int // counts the places so far at which parts were missing
	openRanges map[rangeKey]openRange
}

// A sequence is one process's packets, and the state that they share.
type sequence struct {
	process *event.Process
	clock   event.Time
	tables  *tables

	latest  event.Time     // of its packets
	windows []event.Window // one for each stretch of parts in which it has packets
	stretch int            // of the last window
}

// A lane is one of Perfetto's tracks. Its slices nest in the order of the file.
type lane struct {
	sequence *sequence
	track    *event.Track
	open     []event.Event // the slices that have outlasted their blocks; a derived one has no Kind
}

// A laneTable holds lanes by uuid. The decoder adds to it while builders read it.
type laneTable struct {
	mu     sync.RWMutex
	byUUID map[uint64]*lane
}

func newLaneTable() *laneTable { return &laneTable{byUUID: map[uint64]*lane{}} }

func (t *laneTable) add(uuid uint64, l *lane) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byUUID[uuid] = l
}

func (t *laneTable) get(uuid uint64) *lane {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byUUID[uuid]
}

func newDecoder(w *emit.Writer) *decoder {
	return &decoder{
		w:          w,
		sequences:  map[uint64]*sequence{},
		lanes:      newLaneTable(),
		stacks:     new(sharedStacks),
		openRanges: map[rangeKey]openRange{},
	}
}

// follow gives each segment its clock and its tables. It returns those that it could follow.
func (d *decoder) follow(segments []segment) ([]segment, error) {
	for i := range segments {
		if err := d.followSegment(&segments[i]); err != nil {
			return segments[:i], err
		}
	}
	return segments, nil
}

func (d *decoder) followSegment(segment *segment) error {
	var first packet
	first.cut(segment.packets) // the splitter has checked it
	s, err := d.sequence(first.sequence)
	if err != nil {
		return err
	}
	if first.interns {
		s.tables, err = s.tables.with(first.message, d.w)
	}
	segment.clock = s.clock
	segment.tables = s.tables
	switch {
	case err != nil:
		return err
	case first.describes:
		return d.describingPacket(s, first.message)
	case first.absolute:
		s.cover(first.time, true, d.stretch)
	default:
		s.clock += first.time
		s.cover(s.clock, false, d.stretch)
		s.clock += segment.elapsed
		s.cover(s.clock, false, d.stretch)
	}
	return nil
}

func (d *decoder) sequence(id uint64) (*sequence, error) {
	s := d.sequences[id]
	if s != nil {
		return s, nil
	}
	if len(d.sequences) == maxSequences {
		return nil, refusal(fmt.Sprintf("the file has more processes than the limit of %s", human.Number(maxSequences)))
	}
	s = &sequence{process: &event.Process{Stored: true}, tables: newTables()}
	d.sequences[id] = s
	return s, nil
}

// join sends what a builder holds, and pairs the slices that cross into its block or out of it.
func (d *decoder) join(b *builder) error {
	for _, key := range b.ranges {
		d.closeRange(key)
	}
	for _, local := range b.touched {
		l := local.lane
		for _, at := range local.ends {
			d.end(l, at)
		}
		l.open = append(l.open, local.open...)
	}
	if err := d.w.Flush(); err != nil {
		return err
	}
	return b.args.w.Flush()
}

// end ends a lane's innermost slice, if it has one.
func (d *decoder) end(l *lane, at event.Time) {
	last := len(l.open) - 1
	if last < 0 {
		return
	}
	e := &l.open[last]
	l.open = l.open[:last]
	if last == 0 {
		l.open = nil // a cluster has very many lanes
	}
	e.End = at
	if e.Kind == event.Range {
		d.closeRange(keyOf(e))
	}
	if e.Kind != 0 {
		d.w.Add(e)
	}
}
