package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/kernspan/kernspan/internal/testkit/tracetest"
	"github.com/kernspan/kernspan/pipeline"
	"github.com/kernspan/kernspan/pipeline/event"
)

func from(records tracetest.Records) pipeline.Config {
	return pipeline.Config{Sources: []pipeline.Source{records}}
}

func export(t *testing.T, cfg pipeline.Config) []byte {
	t.Helper()
	var file bytes.Buffer
	cfg.Exporters = []pipeline.Exporter{NewExporter(&file)}
	if _, err := pipeline.Run(t.Context(), cfg); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func read(t *testing.T, content []byte) (*parquet.File, []row) {
	t.Helper()
	file, err := parquet.OpenFile(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		t.Fatal(err)
	}
	rows, err := parquet.Read[row](bytes.NewReader(content), int64(len(content)))
	if err != nil {
		t.Fatal(err)
	}
	return file, rows
}

// describe lists the columns of r that are not null, zero or empty.
func describe(r row) string {
	r.Start -= int64(tracetest.Epoch)
	var words []string
	for field, value := range reflect.ValueOf(r).Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("parquet"), ",")
		if !value.IsZero() && (value.Kind() != reflect.Map || value.Len() > 0) {
			words = append(words, fmt.Sprintf("%s=%v", name, reflect.Indirect(value)))
		}
	}
	return strings.Join(words, " ")
}

func TestRows(t *testing.T) {
	records := tracetest.Parse(t, `
		range train 0..1000; range ProfilerStep#3 1..900; range forward 2..100; op aten::mm 5..30
		api launch 10..20 id=7; kernel "gemm\xff" 40..90 id=7 gpu=1 stream=2 grid=4
		api malloc 950..960 id=8 failed; copy HtoD 5..9 id=9 bytes=64 pid=2`)
	var extra event.ArgsBuilder
	extra.Int(event.CounterPrefix+"SQ_WAVES", 12)
	extra.Float(event.CounterPrefix+"hit", 0.5)
	extra.Int("grid", 5)
	extra.Text("note\xff", "a\xffb")
	records[5].Extra = event.Args(extra)
	var shapes event.ArgsBuilder
	shapes.Text(event.ArgShapes, "[[2, 3]]")
	records[3].Args = event.Args(shapes)

	const step = " top_range_id=2 top_range_name=ProfilerStep#3 step_name=ProfilerStep"
	const train = " top_range_id=1 top_range_name=train step_name=train"
	want := []string{
		"pid=1 id=1 kind=range name=train duration_ns=1000 wall_clock=true thread=1" + train,
		"pid=1 id=2 parent_id=1 kind=range name=ProfilerStep#3 start_ns=1 duration_ns=899 wall_clock=true " +
			"thread=1 range_name=train" + step,
		"pid=1 id=3 parent_id=2 kind=range name=forward start_ns=2 duration_ns=98 wall_clock=true thread=1 " +
			"range_name=ProfilerStep#3" + step,
		"pid=1 id=4 parent_id=3 kind=op name=aten::mm start_ns=5 duration_ns=25 wall_clock=true thread=1 " +
			"range_name=forward" + step + " args=map[Input Dims:[[2, 3]]] shapes=[[2, 3]]",
		"pid=1 id=5 parent_id=4 kind=api name=launch start_ns=10 duration_ns=10 wall_clock=true thread=1 " +
			"correlation_id=7 op_name=aten::mm range_name=forward" + step,
		"pid=1 id=6 parent_id=5 kind=kernel name=gemm\uFFFD start_ns=40 duration_ns=50 wall_clock=true thread=1 " +
			"gpu=1 stream=2 correlation_id=7 linked=true " +
			"launch_name=launch launch_delay_ns=30 op_name=aten::mm range_name=forward" + step + " " +
			"args=map[grid:4 note\uFFFD:a\uFFFDb] counters=map[SQ_WAVES:12 hit:0.5] class=gemm shapes=[[2, 3]]",
		"pid=1 id=7 parent_id=1 kind=api name=malloc start_ns=950 duration_ns=10 wall_clock=true thread=1 " +
			"correlation_id=8 failed=true range_name=train" + train,
		"process=1 pid=2 id=1 kind=copy name=HtoD start_ns=5 duration_ns=4 wall_clock=true gpu=0 stream=1 " +
			"correlation_id=9 bytes=64",
	}
	file, rows := read(t, export(t, from(records)))
	if len(rows) != len(want) {
		t.Fatalf("%d rows, want %d", len(rows), len(want))
	}
	for i, r := range rows {
		if got := describe(r); got != want[i] {
			t.Errorf("row %d:\n got %s\nwant %s", i, got, want[i])
		}
	}
	version, _ := file.Lookup(versionKey)
	if problems, _ := file.Lookup(problemsKey); version != "1" || !strings.HasPrefix(problems, `{"unlinked_`) {
		t.Errorf("version %q, problems %s", version, problems)
	}
}

func TestAnOpenRangeIsWrittenOnceWithItsEnd(t *testing.T) {
	records := tracetest.Parse(t, "range serve 0..5000000000; api launch 10..20 id=7; kernel gemm 40..90 id=7")
	_, rows := read(t, export(t, pipeline.Config{Live: tracetest.Live{Records: records}}))
	if len(rows) != 3 || rows[2].Name != "serve" || rows[2].Duration != 5e9 || *rows[1].TopRangeID != rows[2].ID {
		t.Errorf("rows: %+v", rows)
	}
}

func TestTextThatNeverRepeatsEndsRowGroups(t *testing.T) {
	const n, length = 2500, 8 << 10
	var records tracetest.Records
	for i := range event.Time(n) {
		records = append(records, tracetest.Record{
			Event: event.Event{Kind: event.Mark, Name: fmt.Sprintf("%0*d", length, i), Start: i, End: i},
		})
	}
	content := export(t, from(records))
	file, rows := read(t, content)
	if len(rows) != n || len(file.RowGroups()) != n*length/groupBytes+1 || rows[n-1].Name != records[n-1].Name {
		t.Errorf("%d rows in %d groups", len(rows), len(file.RowGroups()))
	}
	if !bytes.Equal(export(t, from(records)), content) {
		t.Error("a second export gives other bytes")
	}
}

func TestCoresDoNotChangeTheBytes(t *testing.T) {
	cfg := from(tracetest.Random(1, 5*chunkRows))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	want := export(t, cfg)
	runtime.GOMAXPROCS(8)
	if !bytes.Equal(export(t, cfg), want) {
		t.Error("the bytes differ")
	}
}

// Chunks reuse their memory, and a converter forgets lists that never repeat.
func TestArgumentsStayWithTheirRows(t *testing.T) {
	padding := strings.Repeat("x", maxSharedBytes/chunkRows)
	var records tracetest.Records
	for i := range int64(3 * chunkRows) {
		var shared, extra event.ArgsBuilder
		shared.Text("padding", padding)
		shared.Int("b", i)
		extra.Int("c", -i)
		extra.Int("b", -1)
		extra.Int("a", 2*i)
		extra.Int(event.ArgBytes, i+1)
		e := event.Event{Kind: event.Mark, Start: event.Time(i), End: event.Time(i)}
		e.Args = event.Args(shared)
		e.Extra = event.Args(extra)
		records = append(records, tracetest.Record{Event: e})
	}
	_, rows := read(t, export(t, from(records)))
	if len(rows) != len(records) {
		t.Fatalf("%d rows, want %d", len(rows), len(records))
	}
	for i, r := range rows {
		want := map[string]string{"a": fmt.Sprint(2 * i), "b": fmt.Sprint(i), "c": fmt.Sprint(-i), "padding": padding}
		if !maps.Equal(r.Args, want) || *r.Bytes != int64(i+1) {
			t.Fatalf("row %d: %.200s", i, describe(r))
		}
	}
}

func TestAFailedWriteFailsTheRun(t *testing.T) {
	r, w := io.Pipe()
	full := errors.New("disk full")
	r.CloseWithError(full)
	cfg := from(tracetest.Parse(t, "mark m 0..0"))
	cfg.Exporters = []pipeline.Exporter{NewExporter(w)}
	if _, err := pipeline.Run(t.Context(), cfg); !errors.Is(err, full) {
		t.Errorf("Run returns %v", err)
	}
}
