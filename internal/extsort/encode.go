package extsort

import (
	"encoding/binary"
	"strings"

	"github.com/kernspan/kernspan/internal/container/memo"
	"github.com/kernspan/kernspan/pipeline/event"
)

// maxTableBytes bounds the strings that a File keeps in memory. The names and
// arguments of a large model's training step take about a tenth of it.
const maxTableBytes = 8 << 20

// tables hold what the events in a File refer to by number. They are only ever appended to.
type tables struct {
	tracks  []*event.Track
	strings []string
	stacks  []*event.Event
}

// An index fills the tables, and finds a track's or a string's number in them.
type index struct {
	tables      tables
	trackIDs    map[*event.Track]int64
	stringIDs   memo.Map[int64] // from 1
	stringBytes int
	stackIDs    map[*event.Event]int64 // from 1
	stackBytes  int
}

func (x *index) trackID(track *event.Track) int64 {
	if id, ok := x.trackIDs[track]; ok {
		return id
	}
	if x.trackIDs == nil {
		x.trackIDs = map[*event.Track]int64{}
	}
	id := int64(len(x.tables.tracks))
	x.trackIDs[track] = id
	x.tables.tracks = append(x.tables.tracks, track)
	return id
}

// stringID returns the number of s, or 0 if the table has no room for it.
func (x *index) stringID(s string) int64 {
	if id, ok := x.stringIDs.Get(s); ok {
		return id
	}
	size := 2*len(s) + 96 // the table and the map each hold a copy
	if x.stringBytes+size > maxTableBytes {
		return 0
	}
	x.stringBytes += size
	x.tables.strings = append(x.tables.strings, strings.Clone(s))
	id := int64(len(x.tables.strings))
	x.stringIDs.Add(s, id)
	return id
}

// A blockWriter encodes items as varints. Keys and times are differences from the item
// before. A string that the table has no room for is spelled out once in each block.
type blockWriter struct {
	index  *index
	buf    []byte
	events int
	local  map[string]int64 // the strings spelled out in this block, numbered from -1 downwards

	localStacks map[*event.Event]int64 // likewise

	// These are of the item before.
	major, start int64
	track        *event.Track
	trackID      int64
}

// An item's header holds the event's kind, its flags, and whether its ids, its counts
// and its stack follow. Most events have none of those.
const (
	flagsShift = 8
	hasLinks   = 1 << 16
	hasStack   = 1 << 17
)

// reset starts a new block.
func (w *blockWriter) reset() {
	clear(w.local)
	*w = blockWriter{index: w.index, buf: w.buf[:0], local: w.local}
}

func (w *blockWriter) writeItem(it Item) {
	e := it.Event
	if e.Track != w.track {
		w.track = e.Track
		w.trackID = w.index.trackID(e.Track)
	}
	header := int64(e.Kind) | int64(e.Flags)<<flagsShift
	if e.Correlation|e.Ancestor != 0 || e.Joined|e.Fanout != 0 {
		header |= hasLinks
	}
	if e.HasStack() {
		header |= hasStack
	}
	w.writeInts(it.major-w.major, it.minor, int64(e.Start)-w.start, int64(e.End-e.Start), w.trackID, header)
	if header&hasLinks != 0 {
		w.writeInts(int64(e.Correlation), int64(e.Ancestor), int64(e.Joined), int64(e.Fanout))
	}
	w.writeInterned(e.Name)
	w.writeInterned(string(e.Args))
	w.writeLiteral(string(e.Extra))
	if header&hasStack != 0 {
		w.writeStack(e)
	}

	w.major = it.major
	w.start = int64(e.Start)
	w.events++
}

func (w *blockWriter) writeInts(ints ...int64) {
	buf := w.buf
	for _, n := range ints {
		buf = binary.AppendVarint(buf, n)
	}
	w.buf = buf
}

// writeInterned writes a string's number, or else 0 and the string.
func (w *blockWriter) writeInterned(s string) {
	id := w.index.stringID(s)
	if id == 0 {
		id = w.local[s]
	}
	w.writeInts(id)
	if id == 0 {
		w.local[s] = int64(-1 - len(w.local))
		w.writeLiteral(s)
	}
}

func (w *blockWriter) writeLiteral(s string) {
	w.buf = binary.AppendVarint(w.buf, int64(len(s)))
	w.buf = append(w.buf, s...)
}
