package stored_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kernspan/kernspan/exporters/otlp"
	"github.com/kernspan/kernspan/exporters/perfetto"
	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/intercept/internal/readertest"
	"github.com/kernspan/kernspan/intercept/internal/stored"
	"github.com/kernspan/kernspan/internal/analysis/stats"
	"github.com/kernspan/kernspan/internal/encoding/pftrace"
	"github.com/kernspan/kernspan/internal/encoding/wire"
	"github.com/kernspan/kernspan/internal/testkit/tracetest"
	"github.com/kernspan/kernspan/pipeline"
	"github.com/kernspan/kernspan/pipeline/event"
)

type source struct{ *input.File }

func (s source) Read(ctx context.Context, out chan<- *event.Batch, problems *event.Problems) error {
	w := emit.NewWriter(ctx, out, problems)
	if err := stored.Read(ctx, s.File, w); err != nil {
		return err
	}
	return w.Flush()
}

type outputs struct {
	pftrace, spans bytes.Buffer
	stats          stats.Stats
}

func run(t *testing.T, config pipeline.Config) (*outputs, error) {
	t.Helper()
	o := new(outputs)
	config.Exporters = []pipeline.Exporter{perfetto.NewExporter(&o.pftrace),
		otlp.NewExporter(otlp.NewFile(&o.spans), otlp.Config{Detail: otlp.All}), &o.stats}
	_, err := pipeline.Run(t.Context(), config)
	return o, err
}

func convert(t *testing.T, from pipeline.Source) *outputs {
	t.Helper()
	o, err := run(t, pipeline.Config{Sources: []pipeline.Source{from}})
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func file(t *testing.T, content []byte) source {
	t.Helper()
	return source{readertest.File(t, "x.pftrace", string(content))}
}

func TestNothingIsLost(t *testing.T) {
	for seed := range uint64(50) {
		first := convert(t, tracetest.Random(seed, 400))
		second := convert(t, file(t, first.pftrace.Bytes()))
		if !bytes.Equal(first.pftrace.Bytes(), second.pftrace.Bytes()) ||
			!bytes.Equal(first.spans.Bytes(), second.spans.Bytes()) {
			t.Errorf("seed %d: the outputs differ", seed)
		}
	}
}

func TestShortNamesReadBackInFull(t *testing.T) {
	records := tracetest.Parse(t, `api launch 0..5 id=1; kernel "void ns::gemm<64>(int)" 10..20 id=1
		kernel "void ns::gemm<128>(int)" 20..30; kernel plain 30..40`)
	var short bytes.Buffer
	exporter := perfetto.NewExporter(&short)
	exporter.ShortNames = true
	config := pipeline.Config{Sources: []pipeline.Source{records}, Exporters: []pipeline.Exporter{exporter}}
	if _, err := pipeline.Run(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	full := convert(t, records).pftrace.Bytes()
	if bytes.Equal(short.Bytes(), full) {
		t.Error("no name was shortened")
	}
	if again := convert(t, file(t, short.Bytes())); !bytes.Equal(again.pftrace.Bytes(), full) {
		t.Error("the file with short names reads back as another trace")
	}
}

func TestLiveTraceReadsBack(t *testing.T) {
	for seed := range uint64(30) {
		records := tracetest.Random(seed, 400)
		live, err := run(t, pipeline.Config{Live: tracetest.Live{Records: records}})
		if err != nil {
			t.Fatal(err)
		}
		got, want := convert(t, file(t, live.pftrace.Bytes())).stats, convert(t, records).stats
		for _, s := range []*stats.Stats{&got, &want} { // live, the reasons for unlinked work cannot be told apart
			var unlinked stats.Link
			for _, link := range s.Links[1:] {
				unlinked.Count += link.Count
			}
			s.Links = append(s.Links[:1], unlinked)
		}
		got.Problems = nil
		want.Problems = nil
		if !reflect.DeepEqual(got, want) {
			t.Errorf("seed %d:\ngot  %v\nwant %v", seed, got, want)
		}
	}
}

func TestStoredThreadTraceStaysReadable(t *testing.T) {
	f := readertest.Look(t, "testdata/version1-waves.pftrace")
	got, err := readertest.Read(t.Context(), func(w *emit.Writer) error { return stored.Read(t.Context(), f, w) })
	if err != nil {
		t.Fatal(err)
	}
	kinds := map[event.Kind]int{}
	var totals *event.ThreadTrace
	for _, e := range got.Events {
		kinds[e.Kind]++
		totals = cmp.Or(totals, e.ThreadTrace())
	}
	if want := "map[kernel:2 wave:2 wave_state:8 instruction:20 level:4]"; fmt.Sprint(kinds) != want {
		t.Errorf("got %v, want %s", kinds, want)
	}
	wait := totals.Code[5]
	if totals.Waves != 2 || totals.MHz != 2000 || totals.States["exec"] != 64 ||
		len(totals.Sources["/src/saxpy.hip"]) == 0 ||
		wait.Text != "s_waitcnt vmcnt(0)" || wait.Source != "/src/saxpy.hip:4" || wait.Hits != 2 || wait.Stall == 0 ||
		wait.Awaited[2] != 2 {
		t.Errorf("got %+v", totals)
	}
}

// Each format that a release wrote has a file here, which must stay as it is.
func TestEveryVersionStaysReadable(t *testing.T) {
	for version := 1; version <= pftrace.Version; version++ {
		f := readertest.Look(t, fmt.Sprintf("testdata/version%d.pftrace", version))
		got, err := readertest.Read(t.Context(), func(w *emit.Writer) error { return stored.Read(t.Context(), f, w) })
		want, readErr := os.ReadFile(fmt.Sprintf("testdata/version%d.txt", version))
		if err != nil || readErr != nil || got.String() != string(want) {
			t.Errorf("version %d: %v, %v:\n%s", version, err, readErr, got)
		}
	}
}

func header(version uint64) []byte {
	return wire.Bytes(nil, pftrace.TracePacket, wire.Varint(nil, pftrace.PacketVersion, version))
}

func TestNewerVersionIsRefused(t *testing.T) {
	_, err := run(t, pipeline.Config{Sources: []pipeline.Source{file(t, header(pftrace.Version+1))}})
	if err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func TestCutFileKeepsWholeBlocks(t *testing.T) {
	whole := convert(t, tracetest.Random(1, 30_000))
	got := convert(t, file(t, whole.pftrace.Bytes()[:whole.pftrace.Len()*3/4])).stats
	if got.Kernels < whole.stats.Kernels/3 || got.Kernels >= whole.stats.Kernels ||
		got.Problems["damaged_records"] == 0 {
		t.Errorf("%d of %d kernels, and the problems %v", got.Kernels, whole.stats.Kernels, got.Problems)
	}
}

// FuzzRead changes the packets inside the blocks, which their checksums would protect.
func FuzzRead(f *testing.F) {
	sample, err := os.ReadFile("testdata/version1.pftrace")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(slices.Concat(packetsOf(f, sample)...), uint8(0))
	f.Add(slices.Concat(packetsOf(f, sample)...), uint8(3))
	f.Fuzz(func(t *testing.T, packets []byte, perBlock uint8) {
		content := fileOf(t, split(packets), cmp.Or(int(perBlock), math.MaxInt))
		_, err := run(t, pipeline.Config{Sources: []pipeline.Source{file(t, content)}})
		if err != nil && !strings.Contains(err.Error(), "out of range") {
			t.Error(err)
		}
	})
}
