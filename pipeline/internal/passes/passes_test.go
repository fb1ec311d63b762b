package passes_test

import (
	"testing"

	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/pipeline/internal/passes"
	"github.com/kernspan/kernspan/pipeline/internal/stagetest"
)

// twoPasses returns a merger with one dispatch of the kernel k in each of two processes.
func twoPasses(t *testing.T) (*passes.Merger, []*event.Process) {
	t.Helper()
	m := passes.NewMerger(1, t.TempDir(), new(event.Problems))
	t.Cleanup(m.Close)
	var processes []*event.Process
	for i, name := range []string{"HIT", "MISS"} {
		e := stagetest.Events(t, "counters k 1..2")[0]
		var args event.ArgsBuilder
		args.Int(event.CounterPrefix+name, 7)
		e.Extra = event.Args(args)
		e.Track.Process.Pass = i + 1
		if err := m.Add(t.Context(), &e); err != nil {
			t.Fatal(err)
		}
		processes = append(processes, e.Track.Process)
	}
	if err := m.EndInput(t.Context()); err != nil {
		t.Fatal(err)
	}
	return m, processes
}

func TestEachPassGivesTheFirstKernelOfItsName(t *testing.T) {
	m, processes := twoPasses(t)
	kernels := stagetest.Events(t, "kernel other 0..1; kernel k 2..3; kernel k 4..5")
	timeline := kernels[0].Track.Process
	hasKernels := func(p *event.Process) bool { return p == timeline }
	m.Plan(append([]*event.Process{timeline}, processes...), hasKernels, map[string]bool{"k": true, "other": true})
	for i := range kernels {
		if err := m.Merge(t.Context(), &kernels[i]); err != nil {
			t.Fatal(err)
		}
	}
	stagetest.Check(t, kernels, "other k(counter HIT=7)(counter MISS=7) k")
}

func TestTheFirstPassBecomesTheTimeline(t *testing.T) {
	m, processes := twoPasses(t)
	var promoted []event.Event
	err := m.Promote(processes, func(kernels []event.Event) error {
		promoted = append(promoted, kernels...)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	stagetest.Check(t, promoted, "k(counter HIT=7)")
}
