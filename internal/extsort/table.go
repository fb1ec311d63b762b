package extsort

import (
	"cmp"
	"context"
	"sort"
	"unsafe"

	"github.com/kernspan/kernspan/pipeline/event"
)

// A table's blocks are small, as a reader may be at thousands of places in it at once.
const (
	tableBlockEvents = 64
	tableBlockBytes  = 8 << 10
)

// A Table holds sorted items, which can be read in any order. It is fastest for a reader
// that goes forwards, from any number of places in turn.
type Table struct {
	items []Item // all of them, if they fit in memory

	file   File
	blocks []tableBlock
	count  int

	// The blocks that were read last are cached by number, in two generations.
	young, old map[int][]Item
	youngBytes int64
	budget     int64
}

// A tableBlock says where a block is, and what it starts with.
type tableBlock struct {
	blockSize
	offset int64
	first  int  // the index of its first item
	key    Item // that item, without its event
}

// Table moves the items into a table with the same budget, and closes s. The table is
// to be closed even after an error.
func (s *Spool) Table(ctx context.Context) (*Table, error) {
	t := &Table{budget: s.budget, file: File{Dir: s.file.Dir}, young: map[int][]Item{}}
	if len(s.sorter.runs) > 0 {
		return t, t.write(ctx, s)
	}
	err := s.Drain(ctx, func(it Item) error {
		t.items = append(t.items, it)
		return nil
	})
	return t, err
}

func (t *Table) write(ctx context.Context, s *Spool) error {
	if err := t.file.create(); err != nil {
		return err
	}
	w := blockWriter{index: &t.file.index, local: map[string]int64{}}
	var next tableBlock
	flush := func() error {
		if _, err := t.file.file.Write(w.buf); err != nil {
			return fileError(err)
		}
		next.blockSize = blockSize{bytes: int32(len(w.buf)), events: int32(w.events)}
		t.blocks = append(t.blocks, next)
		t.count += w.events
		next = tableBlock{offset: next.offset + int64(len(w.buf)), first: t.count}
		w.reset()
		return nil
	}
	err := s.Drain(ctx, func(it Item) error {
		if w.events == 0 {
			next.key = ByKey(nil, it.major, it.minor)
		}
		w.writeItem(it)
		if w.events < tableBlockEvents && len(w.buf) < tableBlockBytes {
			return nil
		}
		return flush()
	})
	if err != nil || w.events == 0 {
		return err
	}
	return flush()
}

// Close removes the temporary file.
func (t *Table) Close() { t.file.Close() }

// At returns the event with an index. It must not be changed.
func (t *Table) At(i int) (*event.Event, error) {
	if t.blocks == nil {
		return t.items[i].Event, nil
	}
	n := sort.Search(len(t.blocks), func(n int) bool { return t.blocks[n].first > i }) - 1
	items, err := t.block(n)
	if err != nil {
		return nil, err
	}
	return items[i-t.blocks[n].first].Event, nil
}

// Find returns the index of the last item with a key, or -1.
func (t *Table) Find(major, minor int64) (index int, err error) {
	follows := func(it Item) bool {
		return cmp.Or(cmp.Compare(it.major, major), cmp.Compare(it.minor, minor)) > 0
	}
	items := t.items
	if n := sort.Search(len(t.blocks), func(n int) bool { return follows(t.blocks[n].key) }) - 1; n >= 0 {
		index = t.blocks[n].first
		items, err = t.block(n)
	}
	i := sort.Search(len(items), func(i int) bool { return follows(items[i]) }) - 1
	if i < 0 || items[i].major != major || items[i].minor != minor {
		return -1, err
	}
	return index + i, nil
}

// block returns the items of a block, from the cache if it is there.
func (t *Table) block(n int) ([]Item, error) {
	if items, ok := t.young[n]; ok {
		return items, nil
	}
	b := &t.blocks[n]
	items, ok := t.old[n]
	if !ok {
		data := make([]byte, b.bytes) // never used again, as the events' strings point into it
		if _, err := t.file.file.ReadAt(data, b.offset); err != nil {
			return nil, fileError(err)
		}
		text := unsafe.String(unsafe.SliceData(data), len(data))
		items = new(block).decode(text, int(b.events), &t.file.index.tables)
	}
	if t.youngBytes > t.budget/2 {
		t.old = t.young
		t.young = map[int][]Item{}
		t.youngBytes = 0
	}
	t.young[n] = items
	t.youngBytes += int64(b.bytes) + int64(b.events)*eventBytes
	return items, nil
}
