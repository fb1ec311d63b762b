// Package order holds every event of a trace until its sources end, because files
// list records by kind and no window of time could join them. Past a budget of
// memory, the events go to a temporary file.
//
// It then gives them out process by process: first the calls and GPU events in order
// of correlation id, to be correlated, and then everything in order of time.
package order

import (
	"cmp"
	"context"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kernspan/kernspan/internal/extsort"
	"github.com/kernspan/kernspan/pipeline/event"
)

// Once a trace has outgrown the budget, it is written in parts of 1/spillParts of the
// budget: one part is being read, one written, and one awaits the garbage collector.
const spillParts = 3

// A Store holds the events of all processes.
type Store struct {
	problems  *event.Problems
	processes []*Process
	byProcess map[*event.Process]*Process
	latest    *Process // of the last event added

	budget  int64
	meter   meter // of the events added since the last spill
	spilled bool
	file    extsort.File
	writer  errgroup.Group // has the file to itself until it is waited for
}

// NewStore returns a store that keeps about budget bytes of events in memory, and
// the rest in a file in tempDir.
func NewStore(budget int64, tempDir string, problems *event.Problems) *Store {
	return &Store{
		problems:  problems,
		byProcess: map[*event.Process]*Process{},
		budget:    budget,
		file:      extsort.File{Dir: tempDir},
	}
}

// Close removes the temporary file.
func (s *Store) Close() {
	_ = s.writer.Wait() // if this fails, the run has failed already
	s.file.Close()
}

// Process returns the store's part for p, which it adds if p is new.
func (s *Store) Process(p *event.Process) *Process {
	if s.latest == nil || s.latest.Process != p {
		s.latest = s.lookUp(p)
	}
	return s.latest
}

func (s *Store) lookUp(p *event.Process) *Process {
	held := s.byProcess[p]
	if held == nil {
		held = &Process{Process: p, store: s, start: math.MaxInt64, end: math.MinInt64}
		s.byProcess[p] = held
		s.processes = append(s.processes, held)
	}
	return held
}

// Processes returns the processes. After [Store.Describe] they are in order of delivery.
func (s *Store) Processes() []*Process { return s.processes }

// SortByPass puts the processes in order of their counter passes, and returns them.
func (s *Store) SortByPass() []*event.Process {
	slices.SortStableFunc(s.processes, func(a, b *Process) int {
		return cmp.Compare(a.Process.Pass, b.Process.Pass)
	})
	sorted := make([]*event.Process, len(s.processes))
	for i, p := range s.processes {
		sorted[i] = p.Process
	}
	return sorted
}

// HasKernels reports whether p has a kernel.
func (s *Store) HasKernels(p *event.Process) bool { return s.byProcess[p].hasKernels }

// HasInKernel reports whether p has events inside its kernels. Once all events
// have been added, any goroutine may call it.
func (s *Store) HasInKernel(p *event.Process) bool { return s.byProcess[p].hasInKernel }

// Events returns how many events the processes have.
func (s *Store) Events() int64 {
	var total int64
	for _, p := range s.processes {
		for _, part := range p.Parts() {
			total += part.events
		}
	}
	return total
}

// DropPassesAfter leaves out the processes of later counter passes, and those that have
// no events. It returns how many events that leaves out.
func (s *Store) DropPassesAfter(pass int) int64 {
	before := s.Events()
	s.processes = slices.DeleteFunc(s.processes, func(p *Process) bool {
		return p.Process.Pass > pass || p.events == 0
	})
	return before - s.Events()
}

// SpillIfFull keeps the store within its budget, of which others hold reserved bytes.
//
// A trace that fits is never written. Of one that does not, a part is written while
// the next is read, and small parts leave the garbage collector little to mark.
func (s *Store) SpillIfFull(ctx context.Context, reserved int64) error {
	switch {
	case !s.spilled && s.meter.bytes+reserved > s.budget:
		return s.spillAll(ctx)
	case s.spilled && s.partIsFull():
		return s.startSpill(ctx, s.inputSorters()...)
	}
	return nil
}

func (s *Store) partIsFull() bool { return s.meter.bytes > s.budget/spillParts }

// Wait waits until the part that is being written is on disk.
func (s *Store) Wait() error { return s.writer.Wait() }

// EndInput follows the last event. If some events are on disk it writes the rest too,
// which frees the whole budget for correlating.
func (s *Store) EndInput(ctx context.Context) error {
	if !s.spilled {
		return nil
	}
	return s.spillAll(ctx)
}

// inputSorters returns the sorters that the sources fill.
func (s *Store) inputSorters() []*extsort.Sorter {
	var sorters []*extsort.Sorter
	for _, p := range s.processes {
		for _, part := range p.Parts() {
			sorters = append(sorters, &part.joinable, &part.rest)
		}
	}
	return sorters
}

func (s *Store) spillAll(ctx context.Context) error {
	if err := s.startSpill(ctx, s.inputSorters()...); err != nil {
		return err
	}
	return s.Wait()
}

// startSpill waits for the last spill to end, and starts to write what the sorters
// have in memory.
func (s *Store) startSpill(ctx context.Context, sorters ...*extsort.Sorter) error {
	if err := s.Wait(); err != nil {
		return err
	}
	chunks := make([][]*extsort.Cursor, len(sorters))
	for i, sorter := range sorters {
		chunks[i] = sorter.TakeChunks()
	}
	s.meter = meter{}
	s.spilled = true
	s.writer.Go(func() error {
		for i, sorter := range sorters {
			if len(chunks[i]) == 0 {
				continue
			}
			if err := sorter.Write(ctx, chunks[i], &s.file); err != nil {
				return err
			}
			chunks[i] = nil // so that its events can be collected now
		}
		return nil
	})
	return nil
}
