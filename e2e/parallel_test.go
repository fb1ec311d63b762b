package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/kernspan/kernspan/exporters/perfetto"
	"github.com/kernspan/kernspan/intercept"
	"github.com/kernspan/kernspan/internal/analysis/stats"
	"github.com/kernspan/kernspan/internal/testkit/synthetic"
	"github.com/kernspan/kernspan/internal/testkit/tracetest"
	"github.com/kernspan/kernspan/pipeline"
)

// outputs are what a run of several processes gives.
type outputs struct {
	pftrace, summary []byte
}

// runInParallel reads each set of inputs as a source of its own. A parallel of 0 is the plain way.
func runInParallel(t *testing.T, parallel int, memory int64, sets ...[]string) outputs {
	t.Helper()
	var pftrace bytes.Buffer
	var summary stats.Stats
	cfg := pipeline.Config{
		Parallel:  parallel,
		Memory:    memory,
		TempDir:   t.TempDir(),
		Exporters: []pipeline.Exporter{perfetto.NewExporter(&pftrace), &summary},
	}
	for _, inputs := range sets {
		files, err := intercept.Open(t.Context(), inputs...)
		if err != nil {
			t.Fatal(err)
		}
		files.Parallel = parallel
		cfg.Sources = append(cfg.Sources, files)
	}
	if _, err := pipeline.Run(t.Context(), cfg); err != nil {
		t.Fatal(err)
	}
	text, err := json.MarshalIndent(&summary, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	return outputs{pftrace: pftrace.Bytes(), summary: text}
}

// lastDigits matches the end of a float, which depends on the order in which its terms were added.
var lastDigits = regexp.MustCompile(`(\d\.\d{6})\d+`)

func checkSameSummary(t *testing.T, got, want []byte) {
	t.Helper()
	gotLines := bytes.Split(lastDigits.ReplaceAll(got, []byte("$1")), []byte("\n"))
	wantLines := bytes.Split(lastDigits.ReplaceAll(want, []byte("$1")), []byte("\n"))
	for i := range min(len(gotLines), len(wantLines)) {
		if !bytes.Equal(gotLines[i], wantLines[i]) {
			t.Fatalf("line %d is %s, want %s", i+1, gotLines[i], wantLines[i])
		}
	}
}

func TestBytesDependOnNeitherCoresNorMemory(t *testing.T) {
	t.Parallel()
	examples := filepath.Join(tracetest.Root(), "examples")
	dir := t.TempDir()
	if err := synthetic.Cluster(dir, filepath.Join(examples, "cuda-graph.json.gz"), 7); err != nil {
		t.Fatal(err)
	}
	// The large process fills several blocks, which wait for the ranks before it.
	inputs := []string{filepath.Join(examples, "gpt2-train.json.gz"), dir, filepath.Join(examples, "mixed.sqlite.gz")}

	want := runInParallel(t, 1, 0, inputs)
	for parallel, memory := range map[int]int64{3: 1 << 20, 16: 0} {
		got := runInParallel(t, parallel, memory, inputs)
		if !bytes.Equal(got.pftrace, want.pftrace) || !bytes.Equal(got.summary, want.summary) {
			t.Errorf("%d processes at once in %d bytes give other outputs", parallel, memory)
		}
	}

	// The sections hold what the plain exporter writes.
	plain := runInParallel(t, 0, 0, inputs)
	checkSameSummary(t, want.summary, plain.summary)
	readBack := func(pftrace []byte) []byte {
		path := filepath.Join(t.TempDir(), "stored.pftrace")
		if err := os.WriteFile(path, pftrace, 0o600); err != nil {
			t.Fatal(err)
		}
		return runInParallel(t, 0, 0, []string{path}).pftrace
	}
	if !bytes.Equal(readBack(want.pftrace), readBack(plain.pftrace)) {
		t.Error("the sections read back as other events")
	}
}

// Each collector of stats must absorb another's processes as if it had seen them itself.
func TestSummariesOfProcessesAddUp(t *testing.T) {
	t.Parallel()
	for name, inputs := range map[string][]string{
		"collectives":   {"kineto/param-dlrm-8rank", "nsys/pipit-saxpy-mpi"},
		"arithmetic":    {"h100/llama-train.json.gz", "h100/gpt2-train.json.gz", "kineto/tl-mi300-bert"},
		"graphs":        {"h100/cuda-graph.json.gz", "kineto/leimao-cuda-graph", "h100/mixed.sqlite"},
		"recordings":    {"h100/recorded", "h100/gpu-metrics.sqlite.gz"},
		"counters":      {"counters/vcopy-mi300x"},
		"thread traces": {"att/flydsl-hgemm_splitk", "rocprofv3/doc-excerpts"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for i, input := range inputs {
				inputs[i] = tracetest.Shared(t, "traces", input)
			}
			got := runInParallel(t, 4, 0, inputs, inputs)
			want := runInParallel(t, 0, 0, inputs, inputs)
			checkSameSummary(t, got.summary, want.summary)
		})
	}
}
