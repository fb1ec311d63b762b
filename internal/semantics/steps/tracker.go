package steps

import (
	"slices"

	"github.com/kernspan/kernspan/internal/container/memo"
	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/pipeline/event"
)

// maxNames bounds each table of names.
const maxNames = 1 << 16

// A Finder makes the trackers of one trace, which share what is known of its names.
// Neither it nor its trackers are safe for concurrent use.
type Finder struct {
	// Pattern, if set, says that the step is the range which it matches. Of several, it
	// is the one with the most GPU work.
	Pattern interface{ MatchString(text string) bool }

	symbols   memo.Map[symbol]
	landmarks []semantics.Landmark // by symbol, from firstName

	known      memo.Map[semantics.Landmark] // outlasts the symbols
	knownCount int

	waits     memo.Map[bool]
	waitCount int

	groups     memo.Map[string]
	groupCount int
}

// A Tracker follows one process.
type Tracker struct {
	process    *event.Process
	timer      timer
	candidates candidates
	launches   launchLog
	hung       map[event.ID]bool // the ranges around work that never finished
}

// Track returns a tracker for a process.
func (f *Finder) Track(p *event.Process) *Tracker {
	return &Tracker{
		process:    p,
		timer:      newTimer(),
		candidates: newCandidates(f),
		launches:   newLaunchLog(f),
	}
}

// Add takes the process's next event, in the order of delivery. For a RangeDone it
// returns the run of that range, and true, unless work in the range never finished.
func (t *Tracker) Add(e *event.Event) (Run, bool) {
	switch {
	case e.Unfinished():
		t.markHung(e)
	case e.Kind.IsWork():
		t.timer.addWork(e)
		t.launches.addWork(e)
	case e.Kind == event.Call:
		t.launches.addCall(e)
	case e.Kind == event.RangeDone:
		run := t.timer.finish(e.Parent)
		if t.hung[e.Parent.ID] {
			delete(t.hung, e.Parent.ID)
			return Run{}, false
		}
		t.candidates.add(e.Parent, run, t.timer.launched)
		return run, true
	}
	return Run{}, false
}

func (t *Tracker) markHung(work *event.Event) {
	if t.hung == nil {
		t.hung = map[event.ID]bool{}
	}
	for r := work.Enclosing(event.Range); r != nil; r = r.Enclosing(event.Range) {
		t.hung[r.ID] = true
	}
}

// Loop returns the step that the process has repeated so far, or nil if nothing repeats.
// More events may follow.
func (t *Tracker) Loop() *Loop {
	loop := t.choose()
	if loop == nil || len(loop.Steps) == 0 {
		return nil
	}
	loop.HasWork = loop.Source == FromMarker ||
		slices.ContainsFunc(loop.Steps, func(s Step) bool { return s.Work.Count > 0 })
	markPartial(loop, t.process)
	setPeriods(loop, t.process)
	if loop.Source == FromMarker {
		widenMarkers(loop, t.process, t.timer.firstLaunch)
		markLateStarts(loop)
	}
	markWarmUp(loop)
	return loop
}

// A symbol numbers a kernel's name.
type symbol uint32

const (
	// noSymbol is that of copies and fills, whose number varies from step to step.
	noSymbol symbol = iota

	// graphStart stands for the first kernel of a graph's replay, whatever its name.
	graphStart

	firstName
)

func (f *Finder) landmarkOf(s symbol) semantics.Landmark {
	if s < firstName {
		return semantics.NoLandmark
	}
	return f.landmarks[s-firstName]
}

func (f *Finder) symbolOf(kernel string) symbol {
	if s, ok := f.symbols.Get(kernel); ok {
		return s
	}
	if len(f.landmarks) == maxNames || semantics.IsBlit(kernel) {
		return noSymbol
	}
	s := firstName + symbol(len(f.landmarks))
	f.landmarks = append(f.landmarks, f.landmarkNamed(kernel))
	f.symbols.Add(kernel, s)
	return s
}

func (f *Finder) landmarkNamed(kernel string) semantics.Landmark {
	landmark, ok := f.known.Get(kernel)
	if !ok {
		landmark = semantics.LandmarkOf(kernel)
	}
	if !ok && f.knownCount < maxNames {
		f.known.Add(kernel, landmark)
		f.knownCount++
	}
	return landmark
}

// Reset makes later trackers find what those of a new Finder would. It ends the use of earlier ones.
func (f *Finder) Reset() {
	f.symbols.Clear()
	f.landmarks = nil
}

// synchronizes reports whether a call always waits for the GPU.
func (f *Finder) synchronizes(call string) bool {
	waits, ok := f.waits.Get(call)
	if !ok && f.waitCount < maxNames {
		waits = semantics.RoleOf(call).Synchronizes
		f.waits.Add(call, waits)
		f.waitCount++
	}
	return waits
}

// groupOf is semantics.StepGroup, remembered.
func (f *Finder) groupOf(text string) string {
	if group, ok := f.groups.Get(text); ok {
		return group
	}
	if f.groupCount == maxGroups {
		f.groups.Clear()
		f.groupCount = 0
	}
	group := semantics.StepGroup(text)
	f.groups.Add(text, group)
	f.groupCount++
	return group
}

// maxGroups bounds the range names whose group is remembered. Names with a counter
// never come again, so the table is emptied when it is full.
const maxGroups = 1 << 12
