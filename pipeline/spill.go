package pipeline

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"strings"

	"github.com/kernspan/kernspan/pipeline/event"
)

// A block of a run is what a merge holds of it in memory.
const (
	blockEvents = 1024
	blockBytes  = 128 << 10
)

// A spill is the temporary file that holds sorted runs, end to end. It lives and
// dies with this process, so its layout is no format: tracks are indexes into a
// table in memory.
type spill struct {
	dir     string
	file    *os.File
	size    int64
	tracks  []*event.Track
	trackID map[*event.Track]uint64
}

// A run is a sorted sequence of blocks in a spill.
type run struct {
	spill  *spill
	offset int64
	blocks []blockSize
	level  int // how often its items have been merged
}

type blockSize struct{ bytes, events int32 }

func (s *spill) used() bool { return s.file != nil }

func (s *spill) close() {
	if s.used() {
		_ = s.file.Close() // nothing in it is wanted
		_ = os.Remove(s.file.Name())
	}
}

func spillError(err error) error {
	return fmt.Errorf("sort through a temporary file: %w; free some space, set TMPDIR or allow more memory", err)
}

// write merges the cursors into a new run.
func (s *spill) write(ctx context.Context, cursors []*cursor, level int) (run, error) {
	if !s.used() {
		file, err := os.CreateTemp(s.dir, "kernspan-spill-*")
		if err != nil {
			return run{}, spillError(err)
		}
		// With no name, not even SIGKILL leaves it behind. Windows refuses this,
		// and close tries again.
		_ = os.Remove(file.Name())
		s.file, s.trackID = file, map[*event.Track]uint64{}
	}
	r := run{spill: s, offset: s.size, level: level}
	w := blockWriter{strings: map[string]uint64{}}
	flush := func() error {
		if _, err := s.file.Write(w.buf); err != nil {
			return spillError(err)
		}
		s.size += int64(len(w.buf))
		r.blocks = append(r.blocks, blockSize{int32(len(w.buf)), int32(w.events)})
		clear(w.strings)
		w = blockWriter{buf: w.buf[:0], strings: w.strings}
		return context.Cause(ctx)
	}
	err := merge(ctx, cursors, func(it item) error {
		if w.item(it, s.track(it.event.Track)); w.events < blockEvents && len(w.buf) < blockBytes {
			return nil
		}
		return flush()
	})
	if err == nil && w.events > 0 {
		err = flush()
	}
	return r, err
}

func (s *spill) track(t *event.Track) uint64 {
	id, ok := s.trackID[t]
	if !ok {
		id = uint64(len(s.tracks))
		s.trackID[t], s.tracks = id, append(s.tracks, t)
	}
	return id
}

func openRuns(runs []run) []*cursor {
	cursors := make([]*cursor, len(runs))
	for i, r := range runs {
		cursors[i] = &cursor{run: r}
	}
	return cursors
}

// refill reads the run's next block if c has no items left.
func (c *cursor) refill(ctx context.Context) error {
	if len(c.items) > 0 || len(c.run.blocks) == 0 {
		return nil
	}
	size := c.run.blocks[0]
	r := blockReader{buf: make([]byte, size.bytes)}
	if _, err := c.run.spill.file.ReadAt(r.buf, c.run.offset); err != nil {
		return spillError(err)
	}
	c.run.blocks, c.run.offset = c.run.blocks[1:], c.run.offset+int64(size.bytes)
	r.text.Grow(len(r.buf))
	events := make([]event.Event, size.events)
	c.items = make([]item, size.events)
	for i := range events {
		c.items[i] = r.item(&events[i], c.run.spill.tracks)
	}
	return context.Cause(ctx)
}

// A blockWriter encodes items as varints. Keys and times are differences from
// the item before, and a string is spelled out once in a block.
type blockWriter struct {
	buf          []byte
	events       int
	major, start int64
	strings      map[string]uint64
}

func (w *blockWriter) item(it item, track uint64) {
	e := it.event
	for _, n := range [...]int64{
		it.major - w.major, it.minor, int64(e.Start) - w.start, int64(e.End - e.Start), int64(track),
		int64(e.Correlation), int64(e.Ancestor), int64(e.Kind), int64(e.Flags), int64(e.Joined), int64(e.Fanout),
	} {
		w.buf = binary.AppendVarint(w.buf, n)
	}
	w.major, w.start = it.major, int64(e.Start)
	w.shared(e.Name)
	w.shared(string(e.Args))
	w.literal(string(e.Extra))
	w.events++
}

// shared writes a string's number, counted from 1, or 0 and then the string.
func (w *blockWriter) shared(s string) {
	n := w.strings[s]
	if w.buf = binary.AppendVarint(w.buf, int64(n)); n == 0 {
		w.strings[s] = uint64(len(w.strings) + 1)
		w.literal(s)
	}
}

func (w *blockWriter) literal(s string) {
	w.buf = append(binary.AppendVarint(w.buf, int64(len(s))), s...)
}

// A blockReader decodes what a blockWriter wrote.
type blockReader struct {
	buf          []byte
	major, start int64
	strings      []string
	text         strings.Builder // backs all the block's strings
}

func (r *blockReader) item(e *event.Event, tracks []*event.Track) item {
	r.major += r.int()
	it := item{r.major, r.int(), e}
	r.start += r.int()
	e.Start, e.End, e.Track = event.Time(r.start), event.Time(r.start+r.int()), tracks[r.int()]
	e.Correlation, e.Ancestor = event.Correlation(r.int()), event.Correlation(r.int())
	e.Kind, e.Flags, e.Joined, e.Fanout = event.Kind(r.int()), event.Flags(r.int()), uint32(r.int()), uint32(r.int())
	e.Name, e.Args, e.Extra = r.shared(), event.Args(r.shared()), event.Args(r.literal())
	return it
}

func (r *blockReader) int() int64 {
	n, size := binary.Varint(r.buf)
	r.buf = r.buf[size:]
	return n
}

func (r *blockReader) shared() string {
	if n := r.int(); n > 0 {
		return r.strings[n-1]
	}
	r.strings = append(r.strings, r.literal())
	return r.strings[len(r.strings)-1]
}

func (r *blockReader) literal() string {
	n, start := r.int(), r.text.Len()
	r.text.Write(r.buf[:n])
	r.buf = r.buf[n:]
	return r.text.String()[start:]
}
