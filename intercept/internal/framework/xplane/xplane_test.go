package xplane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/intercept/internal/readertest"
	"github.com/kernspan/kernspan/internal/encoding/wire"
	"github.com/kernspan/kernspan/pipeline/event"
)

func number(field uint64, v int64) string { return string(wire.Varint(nil, field, uint64(v))) }

func nest(field uint64, parts ...string) string {
	return string(wire.Bytes(nil, field, strings.Join(parts, "")))
}

// A builder encodes a plane, and numbers the names in it.
type builder struct {
	names []string // of events and of stats alike
}

func (b *builder) id(name string) int64 {
	if !slices.Contains(b.names, name) {
		b.names = append(b.names, name)
	}
	return int64(slices.Index(b.names, name) + 1)
}

// stats encodes texts such as "key=7". A value that starts with "&" becomes a reference.
func (b *builder) stats(field uint64, texts ...string) (encoded string) {
	for _, text := range texts {
		key, value, _ := strings.Cut(text, "=")
		typed := nest(statText, value)
		if n, err := strconv.ParseInt(value, 10, 64); err == nil {
			typed = number(statSigned, n)
		} else if x, err := strconv.ParseFloat(value, 64); err == nil {
			typed = string(wire.Fixed64(nil, statDouble, math.Float64bits(x)))
		} else if name, ok := strings.CutPrefix(value, "&"); ok {
			typed = number(statReference, b.id(name))
		}
		encoded += nest(field, number(statMetadataID, b.id(key)), typed)
	}
	return encoded
}

// event encodes an event whose times are in nanoseconds.
func (b *builder) event(name string, start, duration int64, stats ...string) string {
	return nest(lineEvent, number(eventMetadataID, b.id(name)), number(eventOffset, start*1000),
		number(eventDuration, duration*1000), b.stats(eventStat, stats...))
}

// line puts the name after the events, where a display name is.
func (*builder) line(id int64, name string, fields ...string) string {
	return nest(planeLine, number(lineID, id), strings.Join(fields, ""), nest(lineName, name))
}

func (b *builder) plane(name string, fields ...string) string {
	for i, name := range slices.Backward(b.names) {
		key := number(entryKey, int64(i+1))
		value := nest(entryValue, nest(metadataName, name))
		fields = append(fields, nest(planeEventMetadata, key, value), nest(planeStatMetadata, key, value))
	}
	b.names = nil
	return nest(spacePlane, nest(planeName, name), strings.Join(fields, ""))
}

func cudaProfile() string {
	var b builder
	const opsLine = -559038734 // 0xdeadbef2, as TensorFlow widens it
	gpu := b.plane("/device:GPU:1",
		b.stats(planeStat, "device_vendor=Nvidia", "gpu_device_name=H100", "compute_cap_major=9", "process_id=42"),
		b.line(14, "Stream #14(Compute)", number(lineTimestamp, 100),
			b.event("gemm", 5, 1, "correlation_id=5", "kernel_details=&regs:16 grid:4,1,1", "hlo_op=dot.1", "pct=1.5"),
			b.event("MemcpyD2H", 6, 1, "memcpy_details=size:8"),
			b.event("Memset", 7, 1),
			b.event("CudaGraph", 8, 1, "cuda_graph_exec_id=4"),
			b.event("cuStreamSynchronize", 9, 1, "correlation_id=9")),
		b.line(opsLine, "XLA Ops", b.event("dot.1", 105, 1)),
		b.line(opsLine+1, "CUPTI overhead", b.event("BUFFER_FLUSH", 110, 1)))
	host := b.plane("/host:CPU",
		b.line(1<<40+8, "main/1099511627784",
			b.event("train", 1, 9, "step_num=3", "_r=1"),
			b.event("$a.py:1 f", 2, 1),
			b.event("cuLaunchKernel", 3, 1, "correlation_id=5"),
			b.event("MemoryAllocation", 4, 0, "allocator_name=GPU_1_bfc", "allocation_bytes=256", "addr=16",
				"bytes_allocated=512"),
			b.event("MemoryDeallocation", 5, 0, "allocator_name=GPU_1_bfc", "allocation_bytes=256"),
			b.event("MemoryAllocation", 6, 0, "allocator_name=gpu_host_bfc")),
		b.line(9, "Host Threads/8/NVTX", b.event("NVTX:load", 7, 1)))
	environment := b.plane(environmentPlane, b.stats(planeStat, "profile_start_time=1700000000000000000"))
	return gpu + host + environment + nest(spaceHostname, "node3")
}

const cudaWork = `kernel "gemm" 105..106 gpu1/stream 14 id=5 registers per thread=16 grid=[4, 1, 1] hlo_op=dot.1 pct=1.5
copy "MemcpyD2H" 106..107 gpu1/stream 14 bytes=8
memset "Memset" 107..108 gpu1/stream 14
graph "CudaGraph" 108..109 gpu1/stream 14 cuda_graph_exec_id=4
overhead "BUFFER_FLUSH" 110..111 profiler
`

const cudaHost = `range "train" 1..10 thread 8 step_num=3
python "a.py:1 f" 2..3 thread 8
api "cuLaunchKernel" 3..4 thread 8 id=5
memory "Allocate" 4..4 thread 8 pool=framework gpu=1 bytes=256 bytes in use=512 address=0x10
memory "Free" 5..5 thread 8 pool=framework gpu=1 bytes=-256
mark "MemoryAllocation" 6..6 thread 8 allocator_name=gpu_host_bfc
range "load" 7..8 thread 8
`

func rocmProfile() string {
	var b builder
	const unixTime = 1.7e18
	gpu := b.plane("/device:GPU:0", b.stats(planeStat, "gpu_device_name=gfx942"),
		b.line(0xdeadbef0, "Stream #140000000000000", number(lineTimestamp, unixTime),
			b.event("fusion.kd", 5, 1, "correlation_id=2", "kernel_details= group_mem:64")))
	return gpu + b.plane("/host:CPU", b.line(7, "Host Threads/7", number(lineTimestamp, unixTime),
		b.event("hipModuleLaunchKernel", 1, 1, "correlation_id=2", "hlo_op=fusion.3", "hlo_module=jit_f"),
		b.event("hipMemcpyAsync", 3, 1, "correlation_id=3", "tf_op=dense/MatMul:MatMul")))
}

func read(tb testing.TB, content string) (*readertest.Result, error) {
	tb.Helper()
	f := readertest.File(tb, "host.xplane.pb", content)
	return readertest.Read(tb.Context(), func(w *emit.Writer) error { return Read(tb.Context(), f, w) })
}

// owners describes the tracks of the events, each once.
func owners(r *readertest.Result) string {
	var lines []string
	for _, e := range r.Events {
		p := e.Track.Process
		line := fmt.Sprintf("%d on %q from %d %v: %q", p.PID, p.Host, p.Epoch, p.WallClock, e.Track.Name)
		if d := e.Track.Device; d != nil {
			line += fmt.Sprintf(" %s %s %s", d.Vendor, d.Name, d.Architecture)
		}
		lines = append(lines, line+"\n")
	}
	slices.Sort(lines)
	return strings.Join(slices.Compact(lines), "")
}

func check(t *testing.T, content, want string) {
	t.Helper()
	r, err := read(t, content)
	if err != nil || !Is([]byte(content)) {
		t.Fatal(err, Is([]byte(content)))
	}
	if got := r.String() + owners(r); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestCUDA(t *testing.T) {
	check(t, cudaProfile(), cudaHost+cudaWork+`problem unsupported_records=1
42 on "node3" from 1700000000000000000 true: ""
42 on "node3" from 1700000000000000000 true: "Compute" NVIDIA H100 sm_90
42 on "node3" from 1700000000000000000 true: "main"
`)
}

func TestROCm(t *testing.T) {
	const want = `op "fusion.3" T1..T2 thread 7 hlo_module=jit_f
api "hipModuleLaunchKernel" T1..T2 thread 7 id=2 hlo_op=fusion.3 hlo_module=jit_f
op "MatMul" T3..T4 thread 7
api "hipMemcpyAsync" T3..T4 thread 7 id=3 tf_op=dense/MatMul:MatMul
kernel "fusion" T5..T6 gpu0/stream 140000000000000 id=2 group_mem=64 shared memory=64
0 on "" from 0 true: "" AMD gfx942 gfx942
0 on "" from 0 true: "Host Threads"
`
	unixTimes := strings.NewReplacer(`" T`, `" 170000000000000000`, ".T", ".170000000000000000")
	check(t, rocmProfile(), unixTimes.Replace(want))
}

func TestMetadataAndOddEvents(t *testing.T) {
	var b builder
	shared := nest(planeEventMetadata, number(entryKey, 99), nest(entryValue,
		nest(metadataName, "dense/MatMul:MatMul"), nest(metadataDisplayName, "MatMul"),
		b.stats(metadataStat, "flops=2")))
	first := b.plane("/host:CPU", shared, b.stats(planeStat, "process_id=1"), b.line(8, "main",
		nest(lineEvent, number(eventMetadataID, 99), number(eventOffset, 1900), number(eventDuration, 1200)),
		nest(lineEvent, number(eventMetadataID, 98), number(eventOffset, 5000)),
		nest(lineEvent, number(eventMetadataID, 99), number(eventOccurrences, 7)),
		nest(lineEvent, "\x08"),
		b.event("huge", 1, 1, "text="+strings.Repeat("x", maxValueBytes))))
	second := b.plane("/host:CPU [2]", b.stats(planeStat, "process_id=2"), b.line(8, "child", b.event("load", 6, 1)))
	check(t, first+second+nest(spaceWarning, "events dropped"),
		`op "MatMul" 1..3 thread 8 long_name=dense/MatMul:MatMul flops=2
op "unknown" 5..5 thread 8
op "load" 6..7 thread 8
problem damaged_records=2
problem profiler_warnings=1
problem unknown_names=1
problem unsupported_records=1
1 on "" from 0 false: "main"
2 on "" from 0 false: "child"
`)
}

func TestCutFileKeepsItsWholePlanes(t *testing.T) {
	const want = cudaWork + "problem damaged_records=1\nproblem unsupported_records=1\n"
	cut, _, _ := strings.Cut(cudaProfile(), "Host Threads")
	r, err := read(t, cut)
	if err != nil || r.String() != want {
		t.Errorf("got %v\n%vwant\n%s", err, r, want)
	}
}

func TestRefusals(t *testing.T) {
	var b builder
	host := b.plane("/host:CPU", b.line(8, "main", b.event("train", 1, 1)))
	for content, want := range map[string]string{
		host + b.plane("/device:TPU:0", b.line(1, "XLA Ops")): `this trace's work ran on "/device:TPU:0"`,
		host[:20]:                    "byte 0: the file is cut short or damaged",
		b.plane("/host:CPU"):         "the profile holds no events; check",
		nest(spaceError, "no CUPTI"): `the profile holds no events; its profiler said "no CUPTI"`,
	} {
		r, err := read(t, content)
		_, isForeign := errors.AsType[emit.ForeignError](err)
		if !isForeign || !strings.HasPrefix(err.Error(), want) || r.Events != nil {
			t.Errorf("got %v and %d events, want %s", err, len(r.Events), want)
		}
	}
}

// manyNames has more events than a window holds, and more names than the cache does.
func manyNames(count int64) string {
	var events, names strings.Builder
	for id := range count {
		events.WriteString(nest(lineEvent, number(eventMetadataID, id), number(eventOffset, id*1000)))
		name := nest(metadataName, fmt.Sprintf("%0200d", id))
		names.WriteString(nest(planeEventMetadata, number(entryKey, id), nest(entryValue, name)))
	}
	return nest(spacePlane, nest(planeName, "/host:CPU"), nest(planeLine, events.String()), names.String())
}

func TestManyNames(t *testing.T) {
	const count = 40_000
	r, err := read(t, manyNames(count))
	if err != nil || len(r.Events) != count {
		t.Fatalf("got %d events: %v", len(r.Events), err)
	}
	for _, e := range r.Events {
		if e.Name != fmt.Sprintf("%0200d", e.Start) {
			t.Fatalf("the event at %d is named %s", e.Start, e.Name)
		}
	}
}

func TestCancel(t *testing.T) {
	f := readertest.File(t, "host.xplane.pb", cudaProfile())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Read(ctx, f, emit.NewWriter(ctx, nil, new(event.Problems))); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestIsLeavesOthersAlone(t *testing.T) {
	for _, head := range []string{"", "\n", "\n\n/host:CPU", nest(1, number(1, 5), nest(2, "a packet of Perfetto's"))} {
		if Is([]byte(head)) {
			t.Errorf("claimed %q", head)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(cudaProfile())
	f.Add(rocmProfile())
	f.Fuzz(func(t *testing.T, content string) {
		Is([]byte(content))
		r, err := readertest.Read(t.Context(), func(w *emit.Writer) error {
			plain := io.NewSectionReader(strings.NewReader(content), 0, int64(len(content)))
			return readSpace(t.Context(), plain, new(input.File), w)
		})
		if err != nil && len(r.Events) > 0 {
			t.Fatalf("%d events came before the refusal %v", len(r.Events), err)
		}
		for _, e := range r.Events {
			if e.Track == nil || e.Kind.IsWork() != (e.Track.Device != nil) {
				t.Fatalf("%v %q is on track %v", e.Kind, e.Name, e.Track)
			}
		}
		_ = r.String() // unpacks every argument
	})
}
