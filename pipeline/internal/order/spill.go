package order

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/kernspan/kernspan/internal/extsort"
)

// Once a trace has outgrown the budget, it is written in parts of 1/spillParts of the
// budget: one part is being read, one written, and one awaits the garbage collector.
const spillParts = 3

// A spill writes the events of sorters to temporary files, one part while the next is added.
type spill struct {
	budget  int64
	meter   meter // of the events added since the last part
	files   []extsort.File
	writers errgroup.Group // each has a file to itself until they are waited for
}

func newSpill(budget int64, writers int, tempDir string) *spill {
	s := &spill{budget: budget, files: make([]extsort.File, writers)}
	for i := range s.files {
		s.files[i].Dir = tempDir
	}
	return s
}

// An unwritten is the chunks that have been taken from a sorter.
type unwritten struct {
	sorter *extsort.Sorter
	chunks []*extsort.Cursor
}

func (s *spill) partIsFull() bool { return s.meter.bytes > s.budget/spillParts }

// start waits for the last part to be written, and starts to write what the sorters have in memory.
func (s *spill) start(ctx context.Context, sorters ...*extsort.Sorter) error {
	if err := s.wait(); err != nil {
		return err
	}
	part := make(chan unwritten, len(sorters))
	for _, sorter := range sorters {
		if chunks := sorter.TakeChunks(); len(chunks) > 0 {
			part <- unwritten{sorter: sorter, chunks: chunks}
		}
	}
	close(part)
	s.meter = meter{}
	for i := range s.files {
		s.writers.Go(func() error { return write(ctx, part, &s.files[i]) })
	}
	return nil
}

func write(ctx context.Context, part <-chan unwritten, file *extsort.File) error {
	for next := range part {
		if err := next.sorter.Write(ctx, next.chunks, file); err != nil {
			return err
		}
	}
	return nil
}

// wait waits until the part that is being written is on disk.
func (s *spill) wait() error { return s.writers.Wait() }

// close removes the files.
func (s *spill) close() {
	_ = s.wait() // if this fails, the run has failed already
	for i := range s.files {
		s.files[i].Close()
	}
}
