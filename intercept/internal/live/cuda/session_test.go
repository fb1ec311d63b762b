//go:build linux

//nolint:thelper // the methods of rig here are whole tests, whose own lines should show
package cuda

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kernspan/kernspan/intercept/internal/live/livetest"
	"github.com/kernspan/kernspan/pipeline/event"
)

func TestLibrary(t *testing.T) {
	for _, sanitizers := range []string{"address,undefined", "thread"} {
		t.Run(sanitizers, func(t *testing.T) {
			r := newRig(t, sanitizers)
			livetest.RunInParallel(t, map[string]func(*testing.T){
				"counts": r.testCounts, "every record": r.testEveryRecord, "process": r.testProcess,
				"names": r.testManyNames, "stalled reader": r.testStalledReader,
				"killed while GPU-bound": r.testKilled, "session killed": r.testSessionKilled,
				"capture": r.testCapture, "takeover": r.testTakeover, "outlived": r.testOutlived,
				"search": r.testSearch, "levels": r.testLevels,
				"windows": r.testWindows, "waiting to detach": r.testDetachWaits, "staying": r.testStaying,
				"slow attach": r.testSlowAttach, "full backlog": r.testFullBacklog,
			})
		})
	}
}

// ASan and TSan cannot follow a process that forks while it has threads.
func TestFork(t *testing.T) {
	r := newRig(t, "undefined")
	for _, tt := range []struct{ words, want string }{
		{words: "steps=1 fork steps=2", want: "processes=2 api=5 kernel=5 range=5 range_end=5"},
		{words: "push=main pop fork steps=2", want: "processes=2 api=4 kernel=4 range=5 range_end=5"},
		{words: "steps=1 fork push=untraced pop", want: "processes=1 api=1 kernel=1 range=2 range_end=2"},
	} {
		t.Run(tt.words, func(t *testing.T) {
			x := r.start(t, Options{}, tt.words)
			x.End(success)
			x.Want(tt.want)
		})
	}
}

func (r rig) testCounts(t *testing.T) {
	const none = "processes=1"
	for _, tt := range []struct {
		words      string
		options    Options
		want, note string
	}{
		{words: "launches=3 steps=1000", want: "processes=1 api=3000 kernel=3000 range=1000 range_end=1000"},
		{words: "MOCK_CUPTI_VERSION=18 launches=3 steps=1000",
			want: "processes=1 api=3000 kernel=3000 range=1000 range_end=1000"},
		{words: "threads=4 steps=500", want: "processes=1 api=2000 kernel=2000 label=3 range=2000 range_end=2000"},
		{words: "steps=2", options: Options{Getters: true}, want: "processes=1 api=4 kernel=2 range=2 range_end=2"},
		{words: "steps=2", options: Options{Paused: true}, want: none},
		{words: "push=main pop", want: "processes=1 range=1 range_end=1", note: "no "},
		{words: "push=main steps=1 pop", want: "processes=1 api=1 kernel=1 range=2 range_end=2"},
		{words: "kernel=600000000 steps=2", want: "processes=1 api=2 range=2 range_end=2 unfinished_gpu_work=2"},
		{words: "MOCK_CUPTI_DROPS=7 init", want: "processes=1 cupti_dropped_records=7"},
		{words: "takeover distinct=1", want: "processes=1 cupti_taken_over=1", note: "torch.profiler"},
		{words: "MOCK_CUPTI_VERSION=18 takeover distinct=1",
			want: "processes=1 cupti_taken_over=1", note: "torch.profiler"},
		{words: "MOCK_CUPTI_REFUSAL=39 steps=1", want: "processes=1 cupti_taken_over=1", note: "torch.profiler"},
		{words: "MOCK_CUPTI_REFUSAL=15 steps=1", want: none,
			note: "does not work with this driver, which supports CUDA 13.0 (CUPTI_ERROR_MOCK)"},
		{words: "MOCK_CUPTI_VERSION=17 steps=1", want: none, note: "libcupti.so.13 is not the CUPTI of CUDA 12 or 13"},
		{words: "MOCK_DRIVER_VERSION=11080 steps=1", want: none,
			note: "found no libcupti for this driver, which supports CUDA 11.8"},
		{words: "KERNSPAN_CUPTI=/nowhere.so steps=1", want: none, note: "/nowhere.so: cannot open"},
		{words: "MOCK_NO_DEVICE=1 steps=1", want: none, note: "no usable GPU (cuInit returned 100)"},
		{words: "sleep=0", want: "processes=0", note: "no "}, // driver, or use of CUDA
	} {
		t.Run(tt.words, func(t *testing.T) {
			x := r.start(t, tt.options, tt.words)
			x.End(success)
			x.Want(tt.want)
			notes := x.Notes()
			if len(notes) != min(1, len(tt.note)) || !strings.Contains(strings.Join(notes, ""), tt.note) {
				t.Errorf("notes are %q, want %q", notes, tt.note)
			}
		})
	}
}

const everyRecord = `label "main" thread
range "bad � byte" thread id=1 open domain=NCCL
range "" thread id=2 open
range_end "" thread id=1
range_end "" thread id=2
range "aé€𝄞" thread id=3 open
range_end "" thread id=3
mark "done" thread
op "aten::mm" thread id=5 open Sequence number=7
range_end "" thread id=5
label "compute" stream 7
kernel "scale(float*, int)" stream 7 id=1 LAUNCH
api "cudaLaunchKernel" thread id=1 one
api "cudaMalloc" thread id=2
memory "Allocate" thread bytes=4096 pool=device gpu=0 address=0x7f00
api "cudaMalloc" thread id=3 failed status=2 error=cudaErrorMemoryAllocation
copy "Memcpy HtoD (Pinned -> Device)" stream 7 id=4 bytes=4096
api "cudaMemcpyAsync" thread id=4 one
copy "Memcpy PtoP (Device -> Device)" stream 7 id=5 bytes=64 from device=0 to device=1
api "cudaMemcpyAsync" thread id=5 one
memset "Memset (Device)" stream 7 id=6 bytes=16 value=255
api "cudaMemsetAsync" thread id=6 one
api "cudaEventRecord" thread id=7
api "cudaEventQuery" thread id=8
sync "Stream Wait Event" stream 8 id=9 wait_on_stream=7 wait_on_cuda_event_id=5 wait_on_cuda_event_record_corr_id=7
api "cudaStreamWaitEvent" thread id=9
api "cudaStreamBeginCapture" thread id=10
api "cudaLaunchKernel" thread id=11
api "cudaStreamEndCapture" thread id=12
kernel "first" stream 7 id=13 LAUNCH graph id=2 graph node id=11
kernel "second" stream 7 id=13 LAUNCH graph id=2 graph node id=12
api "cudaGraphLaunch" thread id=13 many
kernel "after" stream 7 id=14 LAUNCH
api "cudaLaunchKernel" thread id=14 one
memory "GPU page fault" migrations fault groups=3 address=0x8000
migration "Migration HtoD" migrations bytes=4096 cause=coherence address=0x8000
memory "CPU page fault" migrations address=0x8000
sync "Context Sync" waits id=15
api "cudaDeviceSynchronize" thread id=15
api "cudaFree" thread id=16
memory "Free" thread bytes=-4096 pool=device gpu=0 address=0x7f00
`

func (r rig) testEveryRecord(t *testing.T) {
	want := strings.ReplaceAll(everyRecord, "LAUNCH",
		"grid=[4, 2, 1] block=[128, 1, 1] registers per thread=32 shared memory=48 local memory per thread=8")
	for _, version := range []string{"18", "24", "26", "130200"} {
		x := r.start(t, Options{}, "everything MOCK_CUPTI_VERSION="+version)
		x.End(success)
		var got []string
		for i := range x.Events {
			got = append(got, livetest.Describe(&x.Events[i]))
		}
		same := slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(strings.Lines(want)))
		if !same || len(x.Problems.List()) > 0 {
			t.Errorf("CUPTI %s gave %s:\n%s\nwant:\n%s", version, x.Summary(), strings.Join(got, ""), want)
		}
	}
}

// A push and its pop return the range's level in its own domain, counted from 0.
func (r rig) testLevels(t *testing.T) {
	for calls, want := range map[string]string{
		"ppooo":    "0 1 1 0 -1",
		"pPpPOOoo": "0 0 1 1 1 0 1 0",
		"PpOOpoo":  "0 0 0 -1 1 1 0",
	} {
		x := r.start(t, Options{}, "levels="+calls+" read")
		got, _ := x.Stdout.ReadString('\n')
		if x.End(success); strings.TrimSpace(got) != want {
			t.Errorf("%s returned %q, want %q", calls, got, want)
		}
	}
}

func (r rig) testProcess(t *testing.T) {
	host, _ := os.Hostname()
	for words, rank := range map[string]string{
		"": "0 false", "RANK=3 SLURM_PROCID=0": "3 true", "RANK= PMIX_RANK=0": "0 true", "RANK=high": "0 false",
	} {
		before := event.Time(time.Now().UnixNano())
		x := r.start(t, Options{}, words+" steps=1")
		x.End(success)
		p := x.Ended[0]
		got := fmt.Sprintln(p.PID, p.Name, p.Host, p.Rank, p.Ranked, p.WallClock, p.Device(0).Vendor, p.Device(0).Name)
		if want := fmt.Sprintln(x.Cmd.Process.Pid, "mockcuda", host, rank, true, "NVIDIA Mock GPU"); got != want {
			t.Errorf("with %q the process is %swant %s", words, got, want)
		}
		if start := x.Events[0].Start; start < before || start > event.Time(time.Now().UnixNano()) {
			t.Errorf("time %d is not on the wall clock", start)
		}
	}
}

// There are more names than symbols, so numbers are used again.
func (r rig) testManyNames(t *testing.T) {
	x := r.start(t, Options{}, "distinct=9000")
	x.End(success)
	x.Want("processes=1 api=9000 kernel=9000")
	for _, e := range x.Events {
		want := fmt.Sprint("kernel_", e.Correlation-1)
		if e.Kind == event.Kernel && e.Name != want || e.Kind == event.Call && e.Name != "cudaLaunchKernel" {
			t.Fatalf("%v %d is named %s", e.Kind, e.Correlation, e.Name)
		}
	}
}

func (r rig) testStalledReader(t *testing.T) {
	const launches = 60000
	x := r.launch(t, Options{}, fmt.Sprintf("launches=%d steps=1 say read", launches))
	x.Hear()
	x.StartReading()
	x.AwaitFlush()
	x.End(success)
	x.WantAccounted(launches)

	// Nor does a reader that never wakes keep the program from exiting, or lose its account.
	x = r.launch(t, Options{}, fmt.Sprintf("launches=%d steps=1", launches))
	x.End(success)
	x.StartReading()
	x.Reader.Wait()
	x.WantAccounted(launches)
}

// The last kernel never ends, so CUPTI never gives its buffer back.
func (r rig) testKilled(t *testing.T) {
	x := r.start(t, Options{Flush: readAhead}, "kernel=20000 steps=30 kernel=600000000 steps=1 read kill")
	x.Await("the finished kernels", func() bool { return x.Count(event.Call) == 30 })
	x.AwaitFlush()
	x.End("signal: killed")
	x.Want("processes=1 api=30 kernel=30 range=31 range_end=31 unflushed_processes=1")
}

func (r rig) testSessionKilled(t *testing.T) {
	x := r.start(t, Options{}, "steps=1 say read await=off steps=10000")
	x.Hear()
	x.AwaitFlush()
	x.Close()
	x.Reader.Wait()
	x.End(success)
	x.Want("processes=1 api=1 kernel=1 range=1 range_end=1 unflushed_processes=1")
}

func (r rig) testCapture(t *testing.T) {
	x := r.start(t, Options{Paused: true},
		"steps=1 say await=on steps=2 push=across say await=off pop steps=4 say await=on steps=8")
	for _, on := range []bool{true, false, true} {
		x.Hear()
		x.AwaitFlush() // watermarks come while capture is off, too
		x.Capture(on)
	}
	x.End(success)
	x.Want("processes=1 api=10 kernel=10 label=1 mark=3 range=11 range_end=11")
}

// The other tool frees a buffer that was being read ahead.
func (r rig) testTakeover(t *testing.T) {
	x := r.start(t, Options{Flush: readAhead},
		"steps=2 kernel=600000000 steps=1 say read takeover kernel=0 distinct=2000 read")
	x.Hear()
	x.AwaitFlush()
	x.Answer()
	x.Await("the takeover", func() bool { return x.Problem(takeover.Name) == 1 })
	x.End(success)
	x.Want("processes=1 api=2 kernel=2 range=3 range_end=3 cupti_taken_over=1")
}

func (r rig) testOutlived(t *testing.T) {
	x := r.start(t, Options{}, "steps=3 say read await=off")
	x.Hear()
	x.AwaitFlush()
	x.Finish(0)
	x.Reader.Wait()
	x.End(success)
	x.Want("processes=1 api=3 kernel=3 range=3 range_end=3 unflushed_processes=1")
}

// Each case has the mock libcupti in one place only.
func (r rig) testSearch(t *testing.T) {
	built := filepath.Dir(r.Program)
	for _, tt := range []struct{ place, words string }{
		{"site-packages/nvidia/cu13/lib/libcupti.so.13", "load=ROOT/site-packages/torch/other.so"},
		{"site-packages/nvidia/cuda_cupti/lib/libcupti.so.12",
			"load=ROOT/site-packages/torch/other.so MOCK_DRIVER_VERSION=12040"},
		{"anywhere/libcupti-1a2b.so.12", "load=ROOT/anywhere/libcupti-1a2b.so.12"},
		{"cuda/extras/CUPTI/lib64/libcupti.so.13", "CUDA_HOME=ROOT/cuda"},
		{"mine.so", "KERNSPAN_CUPTI=ROOT/mine.so"},
	} {
		root := t.TempDir()
		copyFile(t, filepath.Join(built, "libcuda.so.1"), filepath.Join(root, "libcuda.so.1"))
		copyFile(t, filepath.Join(built, "libcupti.so.13"), filepath.Join(root, tt.place))
		other := filepath.Join(root, "site-packages", "torch", "other.so")
		_ = os.MkdirAll(filepath.Dir(other), 0o700)
		if out, err := exec.Command("cc", "-shared", "-xc", os.DevNull, "-o", other).CombinedOutput(); err != nil {
			t.Fatalf("cc: %v\n%s", err, out)
		}
		x := r.start(t, Options{}, strings.ReplaceAll("LD_LIBRARY_PATH=ROOT "+tt.words+" steps=1", "ROOT", root))
		if x.End(success); x.Count(event.Kernel) != 1 {
			t.Errorf("%s was not found: %q", tt.place, x.Notes())
		}
	}
}

func copyFile(t *testing.T, from, to string) {
	t.Helper()
	content, err := os.ReadFile(from)
	if err == nil {
		_ = os.MkdirAll(filepath.Dir(to), 0o700)
		err = os.WriteFile(to, content, 0o700)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// A session that has not begun to read accepts no connection, like a kernspan that is stopped.
func (r rig) testFullBacklog(t *testing.T) {
	x := r.launch(t, Options{}, "read steps=1")
	folder := strings.TrimPrefix(x.Session.Session.Env()[0], "KERNSPAN_CHANNEL=")
	for {
		conn, err := net.Dial("unix", filepath.Join(folder, "socket"))
		if errors.Is(err, syscall.EAGAIN) {
			break
		}
		if err != nil {
			t.Fatal(err)
		}
		_ = conn.Close()
	}
	x.End(success)
	if notes := x.NotesSoFar(); len(notes) != 1 || !strings.Contains(notes[0], "somaxconn") {
		t.Errorf("the notes are %q, want one of the full backlog", notes)
	}
}
