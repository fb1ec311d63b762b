package python_test

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kernspan/kernspan/intercept/internal/live/python/pythontest"
	"github.com/kernspan/kernspan/pipeline/event"
)

const cutMark = "<cut>(0): frames left out"

// stackName returns the name that testdata/test_stacks.py gives a kernel which it launches from a call's stack.
func stackName(t *testing.T, call *event.Event) string {
	t.Helper()
	lines := strings.Split(call.Stack(), "\n")
	cut := slices.Index(lines, cutMark)
	if cut >= 0 && (cut != 192 || len(lines) != 257) {
		t.Errorf("a stack of %d lines is cut at line %d", len(lines), cut)
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, "mockcuda.py(") })
	if cut >= 0 {
		lines = slices.Concat(lines[:180], lines[len(lines)-64:])
	}
	return fmt.Sprint("k", crc32.ChecksumIEEE([]byte(strings.Join(lines, "\n"))))
}

// checkStacks checks that every launch of a scene was recorded, with the stack that Python saw.
func checkStacks(t *testing.T, r pythontest.Recording) {
	t.Helper()
	launched := 0
	for line := range strings.Lines(r.Stdout) {
		var n int
		if _, err := fmt.Sscanf(line, "launched %d", &n); err != nil {
			t.Fatalf("the program printed %q", line)
		}
		launched += n
	}
	checked := 0
	for _, launch := range r.Launches() {
		if launch.Kernel.Name == "unchecked" {
			continue
		}
		if stackName(t, launch.Call) != launch.Kernel.Name {
			t.Fatalf("Python did not see this stack:\n%s", launch.Call.Stack())
		}
		checked++
	}
	if checked == 0 || checked != launched {
		t.Errorf("recorded %d of %d launches\n%s", checked, launched, r.Stderr)
	}
}

func sceneArgs(name string) []string {
	return []string{"-W", "ignore", filepath.Join("testdata", "test_stacks.py"), name}
}

func TestStacksEqualTracebacks(t *testing.T) {
	rig := pythontest.NewSanitized(t)
	pythontest.Each(t, func(t *testing.T, python string) {
		t.Helper()
		scenes := []string{
			"language", "names", "library", "monitoring", "deep", "reuse", "churn", "threads", "forks",
			"subinterpreter", "sandbox",
		}
		for _, scene := range scenes {
			t.Run(scene, func(t *testing.T) {
				r := rig.Record(t, pythontest.Program{Python: python, Args: sceneArgs(scene)})
				r.Succeeded(t)
				checkStacks(t, r)
			})
		}

		// With Python's own allocator off, the sanitizer also sees a read of a freed frame.
		var env []string
		if !strings.HasSuffix(python, "t") {
			env = []string{"PYTHONMALLOC=malloc"}
		}
		// Under -S the hooks do not run, so nothing announces the shutdown.
		for name, flags := range map[string][]string{"shutdown": nil, "unannounced shutdown": {"-S"}} {
			t.Run(name, func(t *testing.T) {
				args := slices.Concat(flags, sceneArgs("shutdown"))
				r := rig.Record(t, pythontest.Program{Python: python, Args: args, Env: env})
				if r.ExitCode != 0 || r.Stderr != "" {
					t.Fatalf("exit code %d\n%s", r.ExitCode, r.Stderr)
				}
				checkStacks(t, r)
			})
		}
	})
}

// A queue of this size refuses many definitions, which must then be sent again.
func TestStacksSurviveFullQueue(t *testing.T) {
	rig := pythontest.NewSanitized(t, "-DQUEUE_BYTES=(64<<10)")
	r := rig.Record(t, pythontest.Program{Python: pythontest.Interpreters(t)[0], Args: sceneArgs("flood")})
	with := 0
	without := int64(0)
	for _, launch := range r.Launches() {
		switch {
		case !launch.Call.HasStack():
			without++
		case stackName(t, launch.Call) != launch.Kernel.Name:
			t.Fatalf("Python did not see this stack:\n%s", launch.Call.Stack())
		default:
			with++
		}
	}
	lost := r.Problems["lost_python_stacks"]
	if r.ExitCode != 0 || with == 0 || lost == 0 || lost < without || r.Problems["malformed_records"] > 0 {
		t.Errorf("exit code %d, %d launches with a stack and %d without, problems %v\n%s",
			r.ExitCode, with, without, r.Problems, r.Stderr)
	}
}

// Calls come before Python is initialised, from a thread that it does not know, and after it is finalised.
func TestCallsOutsidePython(t *testing.T) {
	const early = `
#include <dlfcn.h>
#include <stdlib.h>
__attribute__((constructor)) static void synchronize(void) {
  void *runtime = dlopen(getenv("RUNTIME"), RTLD_NOW);
  ((int (*)(void))dlsym(runtime, "mock_synchronize"))();
}
`
	const script = `
import ctypes, mockcuda
mockcuda.launch_from_thread()
mockcuda.synchronize()
ctypes.pythonapi.Py_AtExit(mockcuda._runtime.mock_synchronize)
`
	rig := pythontest.New(t)
	env := []string{
		"LD_PRELOAD=" + compileLibrary(t, early),
		"RUNTIME=" + filepath.Join(filepath.Dir(rig.MockProgram), "libmockruntime.so"),
	}
	pythontest.Each(t, func(t *testing.T, python string) {
		t.Helper()
		r := rig.Record(t, pythontest.Program{Python: python, Script: script, Env: env})
		calls := r.Of(event.Call)
		slices.SortFunc(calls, func(a, b event.Event) int { return cmp.Compare(a.Start, b.Start) })
		var got []bool
		for i := range calls {
			got = append(got, calls[i].HasStack())
		}
		if want := []bool{false, false, true, false}; r.ExitCode != 0 || !slices.Equal(got, want) {
			t.Errorf("exit code %d; which calls have a stack: %v, want %v\n%s", r.ExitCode, got, want, r.Stderr)
		}
		r.Succeeded(t)
	})
}

func compileLibrary(t *testing.T, source string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "library.so")
	cc := exec.CommandContext(t.Context(), "cc", "-shared", "-fPIC", "-xc", "-", "-o", path, "-ldl")
	cc.Stdin = strings.NewReader(source)
	if out, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("cc: %v\n%s", err, out)
	}
	return path
}

// Each fake interpreter has only some of CPython's symbols, and nonsense behind them.
func TestUnknownInterpreterHasNoStacks(t *testing.T) {
	const fake = `
const char *Py_GetVersion(void) { return VERSION " (main)"; }
void *PyGILState_GetThisThreadState(void) { return (void *)8; }
int _Py_IsFinalizing(void) { return 0; }
int Py_IsFinalizing(void) { return 0; }
long PyCode_Type[64] = {1, 2, 3, 4, 5, 6, 7};
`
	rig := pythontest.New(t)
	for _, version := range []string{"3.9.19", "3.12.1", "3.14.0a1", "3.15.0"} {
		library := compileLibrary(t, fmt.Sprintf("#define VERSION %q\n", version)+fake)
		r := rig.Record(t, pythontest.Program{
			Python: rig.MockProgram,
			Args:   []string{"steps=3"},
			Env:    []string{"LD_PRELOAD=" + library},
		})
		launches := r.Launches()
		if r.ExitCode != 0 || len(launches) != 3 || launches[0].Call.HasStack() {
			t.Errorf("%s: exit code %d and %d launches, want 0 and 3 without stacks\n%s",
				version, r.ExitCode, len(launches), r.Stderr)
		}
		want := fmt.Sprintf("Python %q was recorded without stacks", version)
		if !strings.Contains(strings.Join(r.Notes, "\n"), want) {
			t.Errorf("the notes are %q, want %q", r.Notes, want)
		}
	}
}
