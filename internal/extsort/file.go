package extsort

import (
	"context"
	"fmt"
	"os"
	"unsafe"
)

// A run is written in blocks, and a merge holds one block of each run in memory. A
// block is full at this many events or bytes.
const (
	blockEvents = 1024
	blockBytes  = 128 << 10
)

// A File is the temporary file that holds sorted runs, end to end. It is created at
// the first write. Only this process reads it, so its layout is no format: tracks
// and most strings are indexes into tables in memory.
type File struct {
	Dir string // the default is [os.TempDir]

	file  *os.File
	size  int64
	index index
}

// A run is a sorted sequence of blocks in a File.
type run struct {
	file   *os.File
	tables tables // as they were when the run was written, so that it can be read during a later write
	offset int64
	blocks []blockSize
	level  int // how often its items have been merged
}

type blockSize struct{ bytes, events int32 }

// Close removes the file.
func (f *File) Close() {
	if f.file != nil {
		_ = f.file.Close() // nothing in it is wanted
		_ = os.Remove(f.file.Name())
	}
}

func fileError(err error) error {
	return fmt.Errorf("sort through a temporary file: %w; free some space, set TMPDIR or allow more memory", err)
}

func (f *File) create() error {
	file, err := os.CreateTemp(f.Dir, "kernspan-spill-*")
	if err != nil {
		return fileError(err)
	}
	// A file with no name is not left behind, even after SIGKILL. Windows refuses
	// to remove an open file, so Close tries again.
	_ = os.Remove(file.Name())
	f.file = file
	return nil
}

// writeRun merges the cursors into a new run.
func (f *File) writeRun(ctx context.Context, cursors []*Cursor, level int) (run, error) {
	if f.file == nil {
		if err := f.create(); err != nil {
			return run{}, err
		}
	}
	r := run{file: f.file, offset: f.size, level: level}
	w := blockWriter{index: &f.index, local: map[string]int64{}}
	flush := func() error {
		if _, err := f.file.Write(w.buf); err != nil {
			return fileError(err)
		}
		f.size += int64(len(w.buf))
		r.blocks = append(r.blocks, blockSize{bytes: int32(len(w.buf)), events: int32(w.events)})
		w.reset()
		return context.Cause(ctx)
	}
	err := Merge(ctx, cursors, func(it Item) error {
		w.writeItem(it)
		if w.events < blockEvents && len(w.buf) < blockBytes {
			return nil
		}
		return flush()
	})
	if err == nil && w.events > 0 {
		err = flush()
	}
	r.tables = f.index.tables
	return r, err
}

func openRuns(runs []run, lifetime Lifetime) []*Cursor {
	cursors := make([]*Cursor, len(runs))
	for i, r := range runs {
		cursors[i] = &Cursor{run: r}
		if lifetime == ReuseEvents {
			cursors[i].block = new(block)
		}
	}
	return cursors
}

// refill reads the run's next block if c has no items left.
func (c *Cursor) refill(ctx context.Context) error {
	if len(c.items) > 0 || len(c.run.blocks) == 0 {
		return nil
	}
	size := c.run.blocks[0]
	data := make([]byte, size.bytes) // never used again, as the events' strings point into it
	if _, err := c.run.file.ReadAt(data, c.run.offset); err != nil {
		return fileError(err)
	}
	c.run.blocks = c.run.blocks[1:]
	c.run.offset += int64(size.bytes)

	b := c.block
	if b == nil {
		b = new(block)
	}
	text := unsafe.String(unsafe.SliceData(data), len(data))
	c.items = b.decode(text, int(size.events), &c.run.tables)
	return context.Cause(ctx)
}
