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

	"github.com/kernspan/kernspan/internal/extsort"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A Store holds the events of all processes.
type Store struct {
	problems  *event.Problems
	processes []*Process
	byProcess map[*event.Process]*Process
	latest    *Process // of the last event added
	ofSource  int      // where the processes that the current source has added begin

	budget   int64
	parallel int
	tempDir  string
	spill    *spill
	spilled  bool
}

// NewStore returns a store that keeps about budget bytes of events in memory, and
// the rest in files in tempDir. It works on up to parallel processes at once.
func NewStore(budget int64, parallel int, tempDir string, problems *event.Problems) *Store {
	return &Store{
		problems:  problems,
		byProcess: map[*event.Process]*Process{},
		budget:    budget,
		parallel:  parallel,
		tempDir:   tempDir,
		spill:     newSpill(budget, parallel, tempDir),
	}
}

// Close removes the temporary files.
func (s *Store) Close() { s.spill.close() }

// Process returns the store's part for p, which it adds if p is new. Input is as in [event.Batch].
func (s *Store) Process(p *event.Process, input int) *Process {
	if s.latest == nil || s.latest.Process != p {
		s.latest = s.lookUp(p, input)
	}
	return s.latest
}

func (s *Store) lookUp(p *event.Process, input int) *Process {
	held := s.byProcess[p]
	if held == nil {
		held = &Process{Process: p, store: s, input: input, start: math.MaxInt64, end: math.MinInt64}
		s.byProcess[p] = held
		s.processes = append(s.processes, held)
		s.spill.meter.bytes += slackBytes
	}
	return held
}

// EndSource puts the processes of a source that has ended in the order of their files.
func (s *Store) EndSource() {
	slices.SortStableFunc(s.processes[s.ofSource:], func(a, b *Process) int { return cmp.Compare(a.input, b.input) })
	s.ofSource = len(s.processes)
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
	s.spill.budget = max(s.budget-reserved, s.budget/2)
	switch {
	case !s.spilled && s.spill.meter.bytes+reserved > s.budget:
		return s.spillAll(ctx)
	case s.spilled && s.spill.partIsFull():
		return s.spill.start(ctx, s.inputSorters()...)
	}
	return nil
}

// Wait waits until the part that is being written is on disk.
func (s *Store) Wait() error { return s.spill.wait() }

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
	s.spilled = true
	if err := s.spill.start(ctx, s.inputSorters()...); err != nil {
		return err
	}
	return s.Wait()
}
