package extsort

import (
	"context"
	"sync"
)

// maxRuns is how many runs of one level may gather before they are merged into one
// of the next level. It bounds the blocks that the final merge holds in memory.
const maxRuns = 64

// chunkItems is how many items are sorted at a time. They are sorted as they come:
// in cache, on another core, and while the sources are still being read.
const chunkItems = 1 << 14

// scratches holds arrays to sort in.
var scratches = sync.Pool{New: func() any { return new([chunkItems]Item) }}

// A Sorter orders items, as sorted chunks in memory and sorted runs on disk. The
// zero value is empty.
type Sorter struct {
	unsorted []Item
	chunks   []*Cursor
	runs     []run // higher levels first
}

// Add adds an item. The sorter keeps its event until that is written or merged.
func (s *Sorter) Add(it Item) {
	s.unsorted = append(s.unsorted, it)
	if len(s.unsorted) == chunkItems {
		go s.closeChunk().sort()
		s.unsorted = make([]Item, 0, chunkItems)
	}
}

// closeChunk makes a chunk of the items that are in none yet. The first to need it sorts it.
func (s *Sorter) closeChunk() *Cursor {
	c := &Cursor{items: s.unsorted}
	if len(c.items) > 0 {
		s.chunks = append(s.chunks, c)
	}
	s.unsorted = nil
	return c
}

// sort returns once a chunk's items are sorted.
func (c *Cursor) sort() {
	c.sorted.Do(func() {
		if len(c.items) < 2 {
			return
		}
		scratch := scratches.Get().(*[chunkItems]Item)
		sorted, _ := Sort(c.items, scratch[:])
		copy(c.items, sorted)
		clear(scratch[:len(c.items)]) // or it would keep the events alive
		scratches.Put(scratch)
	})
}

// TakeChunks removes the items that are in memory, and returns them for [Sorter.Write].
func (s *Sorter) TakeChunks() []*Cursor {
	s.closeChunk()
	chunks := s.chunks
	s.chunks = nil
	return chunks
}

// Write makes a new run of the chunks that were taken from s. Another goroutine
// may add items to s meanwhile.
func (s *Sorter) Write(ctx context.Context, chunks []*Cursor, file *File) error {
	for level := 0; ; level++ {
		written, err := file.writeRun(ctx, chunks, level)
		if err != nil {
			return err
		}
		s.runs = append(s.runs, written)
		oldest := len(s.runs) - maxRuns
		if oldest < 0 || s.runs[oldest].level != level {
			return nil
		}
		chunks = openRuns(s.runs[oldest:], ReuseEvents)
		s.runs = s.runs[:oldest]
	}
}

// A Lifetime says how long an event that is read from disk stays valid.
type Lifetime uint8

// The lifetimes of an event from disk.
const (
	KeepEvents  Lifetime = iota // for as long as it is held
	ReuseEvents                 // until the next event is asked for
)

// Cursors empties s into sorted sequences, for [Merge].
func (s *Sorter) Cursors(lifetime Lifetime) []*Cursor {
	s.closeChunk()
	cursors := append(openRuns(s.runs, lifetime), s.chunks...)
	*s = Sorter{}
	return cursors
}
