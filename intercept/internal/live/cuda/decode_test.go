//go:build linux

package cuda

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/intercept/internal/live"
	"github.com/kernspan/kernspan/intercept/internal/live/livetest"
	"github.com/kernspan/kernspan/intercept/internal/live/wire"
	"github.com/kernspan/kernspan/intercept/internal/nvidia"
	"github.com/kernspan/kernspan/pipeline/event"
)

const capturedStream = "testdata/mixed-h100.stream.gz"

var capture = flag.String("capture", "", "run this build of examples/cuda/mixed.cu, and replace "+capturedStream)

var (
	hello   = wire.Encode(wire.Hello, "mixed\x00host\x00", wire.Version, 42)
	goodbye = wire.Encode(wire.Goodbye, "")
)

// replay takes unfinished work for a hang after 100 ns.
func replay(t *testing.T, stream ...[]byte) (*livetest.Trace, []string) {
	t.Helper()
	tr, f, batches := new(livetest.Trace), new(findings), make(chan *event.Batch)
	f.hangs.After = 100
	go func() {
		defer close(batches)
		d := newDecoder(t.Context(), batches, &tr.Problems, f, nil)
		if err := d.Read(bytes.NewReader(slices.Concat(stream...))); err != nil {
			t.Error(err)
		}
	}()
	tr.Collect(t, batches)
	return tr, f.notes.List()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// captured returns the stream from a real GPU, with a hello of today's version.
func captured() []byte {
	stream := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(capturedStream)))))))
	return slices.Concat(hello, stream[2+binary.LittleEndian.Uint16(stream):])
}

func recapture(t *testing.T) {
	t.Helper()
	var stream []byte
	keep := func(_ context.Context, in io.Reader, _ chan<- *event.Batch, _ *event.Problems) (err error) {
		stream, err = io.ReadAll(in)
		return err
	}
	s := &Session{library: must(Library.Find())}
	s.Session = must(live.Listen(live.Config{Decode: keep, Notes: &s.findings.notes}))
	defer s.Close()
	cmd := exec.Command(*capture)
	cmd.Env = append(os.Environ(), s.Env()...)
	exited := make(chan error, 1)
	go func() {
		exited <- cmd.Run()
		s.Finish(time.Minute)
	}()
	must(0, s.Read(t.Context(), make(chan *event.Batch, 64), nil))
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(w.Write(slices.Concat(hello, stream[2+binary.LittleEndian.Uint16(stream):])))
	must(0, errors.Join(<-exited, w.Close()))
	must(0, os.WriteFile(capturedStream, packed.Bytes(), 0o600))
}

// The counts are those at the top of mixed.cu.
func TestReplay(t *testing.T) {
	if *capture != "" {
		recapture(t)
	}
	tr, notes := replay(t, captured())
	if len(notes) > 0 || len(tr.Problems.List()) > 0 || !strings.HasPrefix(tr.Ended[0].Device(0).Name, "NVIDIA H") {
		t.Errorf("%s on %q, with notes %q", tr.Summary(), tr.Ended[0].Device(0).Name, notes)
	}
	got := map[string]int{}
	launches, work := map[event.Correlation]bool{}, map[event.Correlation]bool{}
	migrated := map[string]int64{}
	for _, e := range tr.Events {
		switch e.Kind {
		case event.Call:
			if e.Flags&(event.LaunchesOne|event.LaunchesMany) != 0 {
				launches[e.Correlation] = true
			}
		case event.Migration:
			size, _ := e.Args.Get(event.ArgBytes)
			migrated[e.Name] += size.Int
		case event.Sync:
			if _, ok := e.Args.Get(nvidia.ArgWaitStream); ok {
				got[e.Name]++
			}
		case event.Memory:
		default:
			name, _, _ := strings.Cut(e.Name, "(")
			got[strings.TrimSpace(e.Kind.String()+" "+name)]++
		}
		if e.Kind.IsWork() {
			work[e.Correlation] = true
		}
		if _, ok := e.Extra.Get(emit.ArgGraphNode); ok {
			got["graph nodes"]++
		}
	}
	want := map[string]int{
		"kernel scale": 100, "kernel shift": 100, "kernel accumulate": 100, "kernel tick": 40, "kernel increment": 1,
		"copy Memcpy HtoD": 100, "copy Memcpy DtoH": 100, "memset Memset": 100,
		"graph nodes": 40, nvidia.StreamWait: 100,
		"range step": 100, "range replay": 1, "range managed": 1, "range_end": 102, "mark done": 1,
		"label worker-0": 1, "label upload-0": 1, "label compute-0": 1,
		"label worker-1": 1, "label upload-1": 1, "label compute-1": 1, "label graph": 1,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
	if !maps.Equal(launches, work) {
		t.Errorf("%d calls promise work, and %d have it", len(launches), len(work))
	}
	if want := map[string]int64{"Migration HtoD": 16 << 20, "Migration DtoH": 16 << 20}; !maps.Equal(migrated, want) {
		t.Errorf("migrated %v, want %v", migrated, want)
	}
}

func TestDamage(t *testing.T) {
	const otherVersion = "a process was not recorded because its recording library is from another version of " +
		"kernspan; do not set the library's path, such as CUDA_INJECTION64_PATH, yourself"
	call := wire.Encode(wire.Call, "", 10, 5, 1, 7, 3, 0)
	name := wire.Encode(wire.Symbol, "cudaFree_v3020", 3)
	for _, tt := range []struct {
		name   string
		stream [][]byte
		want   string
		notes  []string
	}{
		{"empty", nil, "processes=0", nil},
		{"other version", [][]byte{wire.Encode(wire.Hello, "", wire.Version+1, 42), name, call},
			"processes=0", []string{otherVersion}},
		{"cut in a record", [][]byte{hello, name, call, call[:5]}, "processes=1 api=1 unflushed_processes=1", nil},
		{"no name", [][]byte{hello, call, goodbye}, "processes=1 api=1 unknown_names=1", nil},
		{"no time", [][]byte{hello, name, wire.Encode(wire.Call, "", 0, 0, 1, 7, 3, 0), goodbye},
			"processes=1 untimed_records=1", nil},
		{"nonsense", [][]byte{hello, {0, 0}, wire.Encode(199, ""), wire.Encode(wire.Call, "", 1), hello, goodbye},
			"processes=1 malformed_records=4", nil},
		{"running totals",
			[][]byte{hello, wire.Encode(wire.Tick, "", 9, 1, 2, 0), wire.Encode(wire.Tick, "", 8, 1, 5, 1), goodbye},
			"processes=1 cupti_dropped_records=1 dropped_records=5", nil},
	} {
		if tr, notes := replay(t, tt.stream...); tr.Summary() != tt.want || !slices.Equal(notes, tt.notes) {
			t.Errorf("%s: got %s %q, want %s %q", tt.name, tr.Summary(), notes, tt.want, tt.notes)
		}
	}
}

// Each thread has its own buffer, so a sync may come before what it names.
func TestSyncBeforeItsEvent(t *testing.T) {
	tr, _ := replay(t, hello, wire.Encode(wire.Sync, "", 10, 5, 9, 2, 1, 8, 5, 1),
		wire.Encode(wire.Context, "", 1, 3), wire.Encode(wire.Event, "", 4, 7, 5, 1), goodbye)
	const want = `sync "Stream Wait Event" stream 8 id=9 wait_on_stream=7 wait_on_cuda_event_id=5 ` +
		"wait_on_cuda_event_record_corr_id=4\n"
	if e := &tr.Events[0]; livetest.Describe(e) != want || e.Track.Device.ID != 3 {
		t.Errorf("got %son device %d", livetest.Describe(e), e.Track.Device.ID)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(captured()[:4096])
	for typ := range wire.Type(128) {
		fields, ok := typ.Fields()
		if !ok {
			fields = 8
		}
		f.Add(slices.Concat(hello, wire.Encode(typ, "_Z1fv", slices.Repeat([]uint64{1}, fields)...)))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		tr, _ := replay(t, stream)
		for _, e := range tr.Events {
			if text := livetest.Describe(&e); !utf8.ValidString(text) {
				t.Errorf("%q is not UTF-8", text)
			}
		}
	})
}

const stormLaunches = 100_000

func storm() []byte {
	stream := slices.Concat(hello,
		wire.Encode(wire.Symbol, "cudaLaunchKernel_v7000", 1), wire.Encode(wire.Symbol, "_Z5emptyv", 2))
	for i := range uint64(stormLaunches) {
		t := 1<<60 + 4000*i
		stream = append(stream, wire.Encode(wire.Kernel, "",
			t+3000, 900, i+1, 0, 7, 0, 0, 2, 1, 1, 1, 32, 1, 1, 0, 0, 0, 16, 0, 0)...)
		stream = append(stream, wire.Encode(wire.Call, "", t, 2500, i+1, 4242, 1, 0)...)
	}
	return stream
}

func discard(stream []byte) {
	batches := make(chan *event.Batch, 16)
	defer close(batches)
	go func() {
		for range batches { //nolint:revive // drains
		}
	}()
	d := newDecoder(context.Background(), batches, new(event.Problems), new(findings), nil)
	must(0, d.Read(bytes.NewReader(stream)))
}

func TestFewAllocations(t *testing.T) {
	stream := storm()
	if n := testing.AllocsPerRun(1, func() { discard(stream) }); n > stormLaunches/50 {
		t.Errorf("%v allocations for %d launches", n, stormLaunches)
	}
}

func BenchmarkDecode(b *testing.B) {
	stream := storm()
	for b.Loop() {
		discard(stream)
	}
	b.ReportMetric(2*stormLaunches*float64(b.N)/b.Elapsed().Seconds(), "records/s")
}
