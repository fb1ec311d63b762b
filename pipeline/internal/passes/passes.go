// Package passes gives kernels the hardware counters that were measured for them.
//
// A GPU has few counter registers, so profilers run the program again for each set of
// counters. Each run is a pass. The passes' clocks have nothing in common: one gives the
// timeline, and the others give only their values.
package passes

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/internal/extsort"
	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/pipeline/internal/dispatch"
	"github.com/kernspan/kernspan/pipeline/internal/problem"
)

// A Merger collects the Counters events of a trace, and merges them into its kernels.
type Merger struct {
	problems *event.Problems
	budget   int64
	tempDir  string

	counted    map[*event.Process]*dispatches
	spool      *extsort.Spool // has the Counters events until the input ends
	byDispatch *extsort.Table // and then this has them, by process and dispatch id
	byName     *extsort.Table // the same by queue; it is made when a kernel first needs it

	passes      []*pass
	kernelNames nameIndex

	// These are the passes that may have counters for the process of the last kernel.
	process    *event.Process
	candidates []*pass

	hasKey map[string]bool // of the kernel that is being merged
}

// dispatches describes the Counters events of one process.
type dispatches struct {
	number       int64 // the first part of their keys in Merger.byDispatch
	first, count int   // where they lie in that table
	timed        bool  // one of them has a duration

	counterNames string // of the first, one to a line
}

// NewMerger returns a Merger with no counters. Each of its two tables keeps about budget
// bytes in memory, and the rest in a file in tempDir.
func NewMerger(budget int64, tempDir string, problems *event.Problems) *Merger {
	return &Merger{
		problems: problems,
		budget:   budget,
		tempDir:  tempDir,
		counted:  map[*event.Process]*dispatches{},
		spool:    extsort.NewSpool(budget, tempDir),
		hasKey:   map[string]bool{},
	}
}

// Close removes the temporary files.
func (m *Merger) Close() {
	m.spool.Close()
	if m.byDispatch != nil {
		m.byDispatch.Close()
	}
	if m.byName != nil {
		m.byName.Close()
	}
}

// Bytes returns the memory to set aside for the counters.
func (m *Merger) Bytes() int64 {
	if len(m.counted) == 0 {
		return 0
	}
	return 2 * m.budget
}

// Add keeps a copy of a Counters event.
func (m *Merger) Add(ctx context.Context, e *event.Event) error {
	d := m.counted[e.Track.Process]
	if d == nil {
		d = &dispatches{number: int64(len(m.counted))}
		m.counted[e.Track.Process] = d
	}
	d.count++
	d.timed = d.timed || e.End > e.Start
	return m.spool.Add(ctx, extsort.ByKey(new(*e), d.number, int64(dispatch.ID(e))))
}

// EndInput follows the last Add.
func (m *Merger) EndInput(ctx context.Context) error {
	var err error
	if m.byDispatch, err = m.spool.Table(ctx); err != nil {
		return err
	}
	byNumber := func(d, e *dispatches) int { return cmp.Compare(d.number, e.number) }
	var first int
	for _, d := range slices.SortedFunc(maps.Values(m.counted), byNumber) {
		e, err := m.byDispatch.At(first)
		if err != nil {
			return err
		}
		d.counterNames = counterNames(e)
		d.first = first
		first += d.count
	}
	return nil
}

// counterNames returns the names of e's counters, one to a line.
func counterNames(e *event.Event) string {
	var names strings.Builder
	for name := range e.Counters() {
		names.WriteString(name + "\n")
	}
	return names.String()
}

// each calls visit for the Counters events of one process, in order of dispatch.
func (m *Merger) each(d *dispatches, visit func(*event.Event) error) error {
	for i := range d.count {
		e, err := m.byDispatch.At(d.first + i)
		if err != nil {
			return err
		}
		if err := visit(e); err != nil {
			return err
		}
	}
	return nil
}

// Plan prepares for [Merger.Merge], and returns the number of the last pass that belongs
// to the timeline: that of the first process with kernels. The processes are in order of pass.
func (m *Merger) Plan(processes []*event.Process, hasKernels func(*event.Process) bool, names map[string]bool) int {
	first := slices.IndexFunc(processes, hasKernels)
	if first < 0 {
		return math.MaxInt
	}
	timeline := processes[first].Pass
	m.kernelNames = nameIndex{exact: names}
	for _, p := range processes {
		d := m.counted[p]
		if d == nil {
			continue
		}
		added := &pass{dispatches: d, unmatched: int64(d.count)}
		if hasKernels(p) && p.Pass <= timeline {
			added.ownProcess = p
		}
		m.passes = append(m.passes, added)
	}
	return timeline
}

// HasPasses reports whether [Merger.Merge] has anything to give.
func (m *Merger) HasPasses() bool { return m.passes != nil }

// Merge gives e what the passes know of it, if it is a kernel. Events must come in order
// of time. Where several passes measured the same thing, the first counts.
func (m *Merger) Merge(ctx context.Context, e *event.Event) error {
	if e.Kind != event.Kernel || m.passes == nil {
		return nil
	}
	return m.mergeKernel(ctx, e)
}

func (m *Merger) mergeKernel(ctx context.Context, kernel *event.Event) error {
	clear(m.hasKey)
	var added event.ArgsBuilder
	for _, p := range m.passesFor(kernel.Track.Process) {
		if m.isOfAnotherRank(p, kernel.Track.Process) {
			continue
		}
		counters, err := m.take(ctx, p, kernel)
		if err != nil {
			return err
		}
		if counters == nil {
			continue
		}
		p.matchedProcess = kernel.Track.Process
		p.unmatched--
		if len(m.hasKey) == 0 {
			m.hasKey[event.ArgDispatch] = true // another run's id means nothing here
			for a := range kernel.AllArgs() {
				m.hasKey[a.Key] = true
			}
		}
		for a := range counters.AllArgs() {
			if !m.hasKey[a.Key] {
				m.hasKey[a.Key] = true
				added.Add(a)
			}
		}
	}
	kernel.Extra += event.Args(added)
	return nil
}

// passesFor returns the passes that are not the own counters of another process.
func (m *Merger) passesFor(process *event.Process) []*pass {
	if process != m.process {
		m.process = process
		m.candidates = slices.DeleteFunc(slices.Clone(m.passes), func(p *pass) bool {
			return p.ownProcess != nil && p.ownProcess != process
		})
	}
	return m.candidates
}

// isOfAnotherRank pairs the processes of a counter run with those of the timeline,
// one to one. The counters of a run's only process may go to any.
func (m *Merger) isOfAnotherRank(p *pass, process *event.Process) bool {
	if p.ownProcess != nil || p.matchedProcess == process {
		return false
	}
	for _, other := range m.passes {
		sameRun := other != p && other.counterNames == p.counterNames
		if sameRun && (p.matchedProcess != nil || other.matchedProcess == process) {
			return true
		}
	}
	return false
}

// CountUnmatched counts the dispatches that no kernel has taken.
func (m *Merger) CountUnmatched() {
	for _, p := range m.passes {
		m.problems.Add(problem.UnmatchedCounters, p.unmatched, "")
	}
}
