//go:build linux

//nolint:thelper // the methods of rig here are whole tests, whose own lines should show
package cuda

import (
	"strings"
	"testing"

	"github.com/kernspan/kernspan/pipeline/event"
)

// switchAtEachSay switches capture each time that the program says something, so many times.
func (x *run) switchAtEachSay(on bool, times int) {
	for range times {
		x.Hear()
		x.Capture(on)
		on = !on
	}
}

// The mock's ids start again in each window, and it aborts if it is used while it is detached.
func (r rig) testWindows(t *testing.T) {
	const windows = 20
	window := "steps=1 attached=0 stream=x say await=on threads=2 steps=3 stream=y say await=off await=detached "
	x := r.start(t, Options{Paused: true}, "KERNSPAN_DETACH=always "+strings.Repeat(window, windows))
	x.switchAtEachSay(true, 2*windows)
	x.End(success)

	launches := map[event.Correlation]int{}
	var opened, closed int
	for i := range x.Events {
		e := &x.Events[i]
		if e.Name == "cudaLaunchKernel" {
			launches[e.Correlation]++
		}
		if e.OpensWindow() {
			opened++
		}
		if w, ok := e.ClosedWindow(); ok && w.Start < w.End {
			closed++
		}
	}
	for _, e := range x.Events {
		if e.Kind == event.Kernel && launches[e.Correlation] != 1 {
			t.Fatalf("%d launches have the id %#x of a kernel", launches[e.Correlation], e.Correlation)
		}
	}
	if x.Count(event.Kernel) != 6*windows || opened != windows || closed != windows || len(x.Problems.List()) > 0 {
		t.Errorf("%d windows opened and %d closed, with %s", opened, closed, x.Summary())
	}
}

// The first window closes while CUPTI is still attaching. It is closed once that is done, and the next is whole.
func (r rig) testSlowAttach(t *testing.T) {
	const first = "MOCK_CUPTI_ATTACH_MS=600 init say await=attached say await=detached "
	x := r.start(t, Options{Paused: true}, "KERNSPAN_DETACH=always "+first+"say await=on steps=2 say await=detached")
	x.switchAtEachSay(true, 4)
	x.End(success)
	if x.Count(event.Kernel) != 2 || x.Count(event.Mark) != 4 || len(x.Problems.List()) > 0 {
		t.Errorf("recorded %s, want two windows and the second's kernels", x.Summary())
	}
	if notes := x.Notes(); len(notes) != 1 || !strings.Contains(notes[0], "to switch capture on") {
		t.Errorf("the notes are %q, want one of the slow switch", notes)
	}
}

func (r rig) testDetachWaits(t *testing.T) {
	for name, tt := range map[string]struct {
		words   string
		kernels int
	}{
		"for a long kernel": {words: "kernel=400000 steps=1 say await=off await=detached", kernels: 1},
		"with graphs that are launched after the window": {
			words: "graph say await=off sleep=100 graph graph await=detached graph", kernels: 3,
		},
		"for the thread that launches graphs": {
			words: "elsewhere graph say await=off sleep=200 sync sync attached=1", kernels: 3,
		},
		"for a stream capture that it did not see begin": {
			words: "graph=begin say await=off sleep=200 nodes=5000 attached=1 graph=end await=detached",
		},
		"for a call, but not for a synchronisation": {
			words: "init say await=off sleep=200 attached=1 pause=1 launches=10 steps=600 attached=0",
		},
	} {
		t.Run(name, func(t *testing.T) {
			x := r.start(t, Options{}, "KERNSPAN_DETACH=always "+tt.words)
			x.switchAtEachSay(false, 1)
			x.End(success)
			if x.Count(event.Kernel) != tt.kernels || len(x.Problems.List()) > 0 {
				t.Errorf("recorded %s, want %d kernels", x.Summary(), tt.kernels)
			}
		})
	}
}

func (r rig) testStaying(t *testing.T) {
	const words = " init say await=off sleep=100 sync steps=1 attached=1 say await=on steps=2"
	for setting, note := range map[string]string{
		"MOCK_CUPTI_VERSION=26":                          "KERNSPAN_DETACH=always",
		"MOCK_CUPTI_VERSION=130100":                      "KERNSPAN_DETACH=always",
		"KERNSPAN_DETACH=never":                          "stayed attached",
		"KERNSPAN_DETACH=always MOCK_CUPTI_SUBSCRIBE=39": "another tool",
	} {
		x := r.start(t, Options{}, setting+words)
		x.switchAtEachSay(false, 2)
		x.End(success)
		if notes := x.Notes(); x.Count(event.Kernel) != 2 || len(notes) != 1 || !strings.Contains(notes[0], note) {
			t.Errorf("with %s: %s, and the notes %q", setting, x.Summary(), notes)
		}
	}

	graphs := "KERNSPAN_DETACH=always graph elsewhere graph say await=off sleep=300 sync graph attached=1"
	x := r.start(t, Options{}, graphs)
	x.switchAtEachSay(false, 1)
	x.End(success)
	if notes := x.Notes(); len(notes) != 1 || !strings.Contains(notes[0], "several threads launch CUDA graphs") {
		t.Errorf("with graphs on two threads, the notes are %q", notes)
	}

	// A profiler of the program's has subscribed before the first window.
	x = r.start(t, Options{Paused: true}, "KERNSPAN_DETACH=always MOCK_CUPTI_SUBSCRIBE=39 init say read attached=0")
	x.switchAtEachSay(true, 1)
	x.Await("the note", func() bool { return x.Problem(takeover.Name) == 1 })
	x.End(success)
}
