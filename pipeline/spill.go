package pipeline

import (
	"context"
	"fmt"
	"os"
	"unsafe"
)

// A block of a run is what a merge holds of it in memory.
const (
	blockEvents = 1024
	blockBytes  = 128 << 10
)

// A spill is the temporary file that holds sorted runs, end to end. It lives and
// dies with this process, so its layout is no format: tracks and most strings are
// indexes into tables in memory.
type spill struct {
	dir  string
	file *os.File
	size int64
	tables
}

// A run is a sorted sequence of blocks in a spill.
type run struct {
	file   *os.File
	shared shared // as it was when the run was written, so that it can be read beside a write
	offset int64
	blocks []blockSize
	level  int // how often its items have been merged
}

type blockSize struct{ bytes, events int32 }

func (s *spill) close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is wanted
		_ = os.Remove(s.file.Name())
	}
}

func spillError(err error) error {
	return fmt.Errorf("sort through a temporary file: %w; free some space, set TMPDIR or allow more memory", err)
}

// write merges the cursors into a new run.
func (s *spill) write(ctx context.Context, cursors []*cursor, level int) (run, error) {
	if s.file == nil {
		file, err := os.CreateTemp(s.dir, "kernspan-spill-*")
		if err != nil {
			return run{}, spillError(err)
		}
		// With no name, not even SIGKILL leaves it behind. Windows refuses this,
		// and close tries again.
		_ = os.Remove(file.Name())
		s.file = file
	}
	r := run{file: s.file, offset: s.size, level: level}
	w := blockWriter{tables: &s.tables, local: map[string]int64{}}
	flush := func() error {
		if _, err := s.file.Write(w.buf); err != nil {
			return spillError(err)
		}
		s.size += int64(len(w.buf))
		r.blocks = append(r.blocks, blockSize{int32(len(w.buf)), int32(w.events)})
		clear(w.local)
		w = blockWriter{tables: w.tables, buf: w.buf[:0], local: w.local}
		return context.Cause(ctx)
	}
	err := merge(ctx, cursors, func(it item) error {
		if w.item(it); w.events < blockEvents && len(w.buf) < blockBytes {
			return nil
		}
		return flush()
	})
	if err == nil && w.events > 0 {
		err = flush()
	}
	r.shared = s.shared
	return r, err
}

func openRuns(runs []run, fleeting bool) []*cursor {
	cursors := make([]*cursor, len(runs))
	for i, r := range runs {
		if cursors[i] = (&cursor{run: r}); fleeting {
			cursors[i].block = new(block)
		}
	}
	return cursors
}

// refill reads the run's next block if c has no items left.
func (c *cursor) refill(ctx context.Context) error {
	if len(c.items) > 0 || len(c.run.blocks) == 0 {
		return nil
	}
	size := c.run.blocks[0]
	b := c.block
	if b == nil {
		b = new(block)
	}
	// A new array for each block, as its strings stay valid.
	data := make([]byte, size.bytes)
	if _, err := c.run.file.ReadAt(data, c.run.offset); err != nil {
		return spillError(err)
	}
	c.run.blocks, c.run.offset = c.run.blocks[1:], c.run.offset+int64(size.bytes)
	c.items = b.decode(unsafe.String(unsafe.SliceData(data), len(data)), int(size.events), &c.run.shared)
	return context.Cause(ctx)
}
