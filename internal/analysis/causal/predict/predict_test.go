package predict

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kernspan/kernspan/intercept"
	"github.com/kernspan/kernspan/internal/analysis/causal"
	"github.com/kernspan/kernspan/internal/semantics/collectives"
	"github.com/kernspan/kernspan/internal/semantics/steps"
	"github.com/kernspan/kernspan/internal/testkit/tracetest"
	"github.com/kernspan/kernspan/pipeline"
	"github.com/kernspan/kernspan/pipeline/event"
)

func newPredictor() *Predictor {
	isComm := collectives.NewRecogniser(nil).IsCommunication
	return &Predictor{Kernels: 20, Memory: 1 << 30, IsComm: isComm}
}

func run(t *testing.T, p *Predictor, source pipeline.Source) (*causal.Result, error) {
	t.Helper()
	cfg := pipeline.Config{Sources: []pipeline.Source{source}, Exporters: []pipeline.Exporter{p}}
	if _, err := pipeline.Run(t.Context(), cfg); err != nil {
		return nil, err
	}
	return p.Predict(t.Context())
}

// predict also checks that a replay of nothing changed gives the trace, and that the
// critical path adds up.
func predict(t *testing.T, source pipeline.Source) *causal.Result {
	t.Helper()
	p := newPredictor()
	r, err := run(t, p, source)
	if err != nil {
		t.Fatal(err)
	}
	for _, g := range p.graphs {
		for i, at := range g.replay(scenario{}, new(scratch)) {
			if at != g.nodes[i].at {
				t.Fatalf("node %d is replayed at %d, and traced at %d", i, at, g.nodes[i].at)
			}
		}
	}
	var path event.Time
	for _, part := range r.Replay.CriticalPath {
		path += event.Time(part.TotalNS)
	}
	if timed := p.elapsed(scenario{}, new(scratch)); len(r.Curves) > 0 && path != timed {
		t.Fatalf("the critical path takes %d ns, and the steps %d", path, timed)
	}
	return r
}

func ofShared(t *testing.T, path string) *causal.Result {
	t.Helper()
	files, err := intercept.Open(t.Context(), tracetest.Shared(t, "traces", path))
	if err != nil {
		t.Fatal(err)
	}
	return predict(t, files)
}

func at50(t *testing.T, r *causal.Result, selection string) float64 {
	t.Helper()
	i := slices.IndexFunc(r.Curves, func(c causal.Curve) bool { return c.Selection == selection })
	if i < 0 {
		t.Fatalf("%s has no curve", selection)
	}
	return r.Curves[i].Points[5].ProgramSpeedupPct
}

func TestReallyAlteredRuns(t *testing.T) {
	truth, err := os.ReadFile(tracetest.Shared(t, "traces", "h100", "whatif", "truth.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range strings.Split(strings.TrimSpace(string(truth)), "\n")[1:] {
		cells := strings.Split(line, "\t")
		change, err := strconv.ParseFloat(cells[4], 64)
		got := at50(t, ofShared(t, "h100/whatif/"+cells[0]+".json.gz"), cells[1])
		t.Logf("%s %s: predicted %.2f, measured %.1f", cells[0], cells[1], got, -change)
		if err != nil || math.Abs(got+change) > 1 {
			t.Errorf("that is more than a point off (%v)", err)
		}
	}
}

func TestProgramThatNeverWaits(t *testing.T) {
	top := ofShared(t, "kineto/leimao-cuda-graph").Curves[0]
	for i, p := range top.Points[1:] {
		rises := p.ProgramSpeedupPct > top.Points[i].ProgramSpeedupPct
		if !rises || top.ProgressPoint != "ProfilerStep" || top.Selection == causal.HostTime {
			t.Fatalf("the top curve does not rise: %+v", top)
		}
	}
}

// repeated repeats a step five times, every 100 ms. Its times are in milliseconds.
func repeated(t *testing.T, step string) (records tracetest.Records) {
	t.Helper()
	for i := range 5 {
		for _, r := range tracetest.Parse(t, step) {
			r.Start, r.End = (r.Start+event.Time(i*100))*1e6, (r.End+event.Time(i*100))*1e6
			if r.Correlation != 0 {
				r.Correlation += event.Correlation(1000 * i)
			}
			records = append(records, r)
		}
	}
	return records
}

func TestDependencies(t *testing.T) {
	for _, tt := range []struct {
		name, step string
		want       map[string]float64 // the program's speedup at 50%
	}{
		{"a blocking copy", `range s 0..100; api launch 0..0 id=1; kernel a 0..40 id=1
			api cudaMemcpy 0..60 id=2; copy c 40..60 id=2`,
			map[string]float64{"a": 20, allCopies: 10, causal.HostTime: 20}},
		{"a branch with slack", `range s 0..100; api launch 0..0 id=1; kernel long 0..80 id=1
			api launch 0..0 id=2; kernel ncclShort 0..70 id=2 stream=2
			api cudaEventRecord 1..1 id=3; api cudaStreamWaitEvent 1..1 id=4
			api launch 2..2 id=5; kernel join 80..100 id=5; api cudaDeviceSynchronize 3..100 id=6`,
			map[string]float64{"long": 10, allComm: 0, "join": 10}},
		{"a graph across streams", `range s 0..100; api cudaGraphLaunch 0..0 id=1; kernel a 0..60 id=1
			kernel b 60..100 id=1 stream=2; api cudaDeviceSynchronize 1..100 id=2`,
			map[string]float64{"a": 30, "b": 20}},
		{"the backward thread", `range s 0..100; api launch 0..0 id=1; kernel forward 0..40 id=1
			api cudaStreamSynchronize 0..40 id=2
			op autograd::engine::evaluate_function 41..80 thread=2
			api launch 42..42 id=3 thread=2; kernel backward 42..80 id=3
			api cudaStreamSynchronize 42..80 id=4 thread=2
			api launch 90..90 id=5; kernel optimizer 90..92 id=5`,
			map[string]float64{"forward": 20, "backward": 19, "optimizer": 0}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			r := predict(t, repeated(t, tt.step))
			for selection, want := range tt.want {
				if got := at50(t, r, selection); math.Abs(got-want) > 0.1 {
					t.Errorf("%s: %v, want %v", selection, got, want)
				}
			}
		})
	}
}

func TestCriticalPath(t *testing.T) {
	p := newPredictor()
	r, err := run(t, p, repeated(t, `api launch 0..0 id=1; kernel long 0..80 id=1
		api launch 0..0 id=2; kernel short 0..70 id=2 stream=2; api cudaDeviceSynchronize 1..80 id=3`))
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(r.Replay.CriticalPath)
	if got != "[{long 320000000 80} {host time 80000000 20}]" || r.Curves[0].ProgressPoint != steps.Repetition {
		t.Errorf("the critical path is %s, on %s", got, r.Curves[0].ProgressPoint)
	}
	if n := len(p.graphs[0].critical); n != 5 {
		t.Errorf("%d kernels are marked, want 5", n)
	}
}

func TestRandomTracesNeverGetSlower(t *testing.T) {
	for seed := range uint64(40) {
		p := newPredictor()
		predict(t, tracetest.Random(seed, 300))
		if _, err := run(t, p, tracetest.Random(seed, 300)); err != nil {
			t.Fatal(err)
		}
		for _, g := range p.graphs {
			for i, at := range g.replay(scenario{selection: p.selected[0], factor: 0.5}, new(scratch)) {
				if at > g.nodes[i].at {
					t.Fatalf("seed %d: a faster kernel makes node %d later", seed, i)
				}
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	records := repeated(t, "range step 0..90; api launch 0..0 id=1; kernel k 0..80 id=1")
	unknown, small := newPredictor(), newPredictor()
	unknown.Range, small.Memory = "stop", 10*eventBytes
	for p, want := range map[*Predictor]string{
		unknown: `no range "stop"; its longest ranges are: "step"`,
		small:   "raise --memory",
	} {
		if _, err := run(t, p, records); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDefaultProgressPoint(t *testing.T) {
	const work = "api launch 10..10 id=1; kernel k 10..80 id=1; "
	for step, want := range map[string]string{
		work + "range batch 0..20; range log 30..90":  "batch",
		work + "range MPI_Send 30..90":                steps.Repetition,
		work + "range iteration 5..15":                "iteration",
		work + "range outer 0..30; range inner 5..20": "outer",
	} {
		if got := predict(t, repeated(t, step)).Curves[0].ProgressPoint; got != want {
			t.Errorf("%s: got %s, want %s", step, got, want)
		}
	}
}

// The longest candidate is the step, as in stats, though a shorter one is nearer the top.
func TestProgressPointInsideTheProgramsRange(t *testing.T) {
	r := predict(t, tracetest.Parse(t, `range iter_data 0..1; range iter_data 2..3; range main 10..300
		range batch 10..100; api launch 10..10 id=1; kernel k 10..90 id=1
		range batch 110..200; api launch 110..110 id=2; kernel k 110..190 id=2`))
	if got := r.Curves[0].ProgressPoint; got != "batch" {
		t.Errorf("got %s, want batch", got)
	}
}

func TestStepCutShortIsLeftOut(t *testing.T) {
	r := predict(t, tracetest.Parse(t, `range step 0..100; api launch 10..10 id=1; kernel k 10..90 id=1
		range step 101..102`))
	if r.Replay.BaselineNS != 100 {
		t.Errorf("a step takes %d ns, want 100", r.Replay.BaselineNS)
	}
}

func TestWholeTraceStartsWithItsFirstWork(t *testing.T) {
	r := predict(t, tracetest.Parse(t, `api launch 0..0 id=1; kernel k 900..1000 id=1`))
	if r.Replay.BaselineNS != 100 || r.Curves[0].ProgressPoint != wholeTrace || at50(t, r, "k") != 50 {
		t.Errorf("the baseline is %d ns, and the top curve %+v", r.Replay.BaselineNS, r.Curves[0])
	}
}

func TestUnevenStepsGiveNoSlowdown(t *testing.T) {
	r := predict(t, tracetest.Parse(t, `range step 0..10; api launch 0..0 id=1; kernel k 0..80 id=1
		range step 90..100; api launch 90..90 id=2; kernel other 90..100 id=2 stream=2`))
	if got := at50(t, r, "k"); got != 0 {
		t.Errorf("got %v, want 0", got)
	}
}
