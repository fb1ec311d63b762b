package intercept_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kernspan/kernspan/intercept"
	"github.com/kernspan/kernspan/internal/analysis/stats"
	"github.com/kernspan/kernspan/internal/testkit/tracetest"
	"github.com/kernspan/kernspan/pipeline"
)

const oneKernel = `{"traceEvents": [{"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 7, "ts": 1, ` +
	`"dur": 1}]}`

// A folder is files by their paths.
type folder map[string]string

// enter makes f the working directory.
func (f folder) enter(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, content := range f {
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
		if err != nil {
			t.Fatal(err)
		}
	}
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func gzipped(t *testing.T, content string) string {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := w.Write([]byte(content)); errors.Join(err, w.Close()) != nil {
		t.Fatal("gzip failed")
	}
	return packed.String()
}

// summary reads the inputs, and says which files that took and what they held.
func summary(t *testing.T, inputs string) (string, error) {
	t.Helper()
	files, err := intercept.Open(t.Context(), strings.Fields(inputs)...)
	if err != nil {
		return "", err
	}
	var s stats.Stats
	_, err = pipeline.Run(t.Context(),
		pipeline.Config{Sources: []pipeline.Source{files}, Exporters: []pipeline.Exporter{&s}})
	if err != nil {
		return "", err
	}
	if done, total := files.Progress(); total == 0 || done > total {
		t.Errorf("Progress = %d of %d", done, total)
	}
	return fmt.Sprintf("%s: kernels=%d skipped=%d", filepath.ToSlash(strings.Join(files.Names(), " ")), s.Kernels,
		s.Problems["skipped_files"]), nil
}

// withoutNsight hides the tools that export Nsight's reports.
func withoutNsight(t *testing.T) {
	t.Helper()
	t.Setenv("PATH", "")
	t.Setenv("CUDA_HOME", t.TempDir())
}

func TestOpen(t *testing.T) {
	withoutNsight(t)
	const amd = "internal/amd/"
	var (
		kernelCSV = contentOf(t, amd+"roccsv/testdata/csv/4242_kernel_trace.csv")
		callCSV   = contentOf(t, amd+"roccsv/testdata/csv/4242_hip_api_trace.csv")
		rocmJSON  = contentOf(t, amd+"rocjson/testdata/synthetic_results.json")
		rocpd     = contentOf(t, tracetest.SQLite(t, contentOf(t, amd+"rocpd/testdata/synthetic_results.sql")))
		planes    = contentOf(t, "testdata/contract/h100.xplane.pb.gz")
		jaxJSON   = contentOf(t, "internal/framework/jax/testdata/jax.trace.json.gz")
		otherDB   = contentOf(t, tracetest.SQLite(t, "CREATE TABLE notes (text)"))
	)
	for _, tt := range []struct {
		name         string
		files        folder
		inputs, want string
	}{
		{"by content and not by name", folder{"a.csv": gzipped(t, oneKernel), "b.json": rocpd}, "a.csv b.json",
			"a.csv b.json: kernels=6 skipped=0"},
		{"a file named twice", folder{"a.json": oneKernel}, "a.json ./a.json .", "a.json: kernels=1 skipped=0"},
		{"a folder at any depth, less what is hidden or no trace",
			folder{"a.json": oneKernel, "x/y/b.json": oneKernel, ".cache/c.json": oneKernel, ".d.json": oneKernel,
				"run.log": "done", "empty.log": ""},
			".", "a.json x/y/b.json: kernels=2 skipped=0"},
		{"a trace beside its packed copy", folder{"a.json": oneKernel, "a.json.gz": gzipped(t, oneKernel)}, ".",
			"a.json: kernels=1 skipped=0"},
		{"a set of CSV files", folder{"1_kernel_trace.csv": kernelCSV, "1_hip_api_trace.csv": callCSV},
			".", "1_hip_api_trace.csv 1_kernel_trace.csv: kernels=5 skipped=0"},
		{"one run as CSV and JSON", folder{"1_kernel_trace.csv": kernelCSV, "1_results.json": rocmJSON}, ".",
			"1_results.json: kernels=5 skipped=0"},
		{"one run in three formats",
			folder{"1_kernel_trace.csv": kernelCSV, "1_results.json": rocmJSON, "1_results.db": rocpd},
			".", "1_results.db: kernels=5 skipped=0"},
		{"two runs", folder{"1_kernel_trace.csv": kernelCSV, "2_results.json": rocmJSON}, ".",
			"1_kernel_trace.csv 2_results.json: kernels=10 skipped=0"},
		{"two hosts in XLA's formats",
			folder{"a.trace.json.gz": jaxJSON, "a.xplane.pb": planes, "b.xplane.pb.gz": planes,
				"perfetto_trace.json.gz": jaxJSON},
			".", "a.xplane.pb b.xplane.pb.gz: kernels=140 skipped=0"},
		{"JAX's JSON beside its copy for Perfetto",
			folder{"a.trace.json.gz": jaxJSON, "perfetto_trace.json.gz": jaxJSON},
			".", "a.trace.json.gz: kernels=70 skipped=0"},
		{"what may be a trace is counted",
			folder{"a.json": oneKernel, "b.json": "", "c.nsys-rep": "report", "notes.db": otherDB},
			".", "a.json notes.db: kernels=1 skipped=3"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			tt.files.enter(t)
			if got, err := summary(t, tt.inputs); got != tt.want {
				t.Errorf("got %q, %v\nwant %q", got, err, tt.want)
			}
		})
	}
}

func TestRefusalsNameFileCauseAndRemedy(t *testing.T) {
	withoutNsight(t)
	folder{
		"empty.json": " \n", "notes.txt": "hello", "cut.json": oneKernel[:40], "logs/run.log": "done",
		"v1.csv": "Index,KernelName,queue-index,BeginNs,EndNs\n0,k,0,1,2\n", "host.xplane.pb": "\x0a\x01",
		"pointer.json": "version https://git-lfs.github.com/spec/v1\n", "trace.xz": "\xfd7zXZ\x00",
		"reports/a.nsys-rep": "NVIDIA Tegra Profiler Report 1.0",
		"notes.db":           contentOf(t, tracetest.SQLite(t, "CREATE TABLE notes (text)")),
	}.enter(t)
	for input, want := range map[string]string{
		"absent.json":  "absent.json: no such file or directory; check the path",
		"empty.json":   "empty.json: the file is empty; check that the profiler finished writing it",
		"notes.txt":    "notes.txt: this is no trace in a known format; kernspan reads ",
		"notes.db":     "notes.db: this SQLite database is no profiler's that we know; kernspan reads ",
		"logs":         "logs: the folder holds no trace; kernspan reads ",
		"cut.json":     "cut.json: byte 17: the file ends in the middle of its JSON",
		"pointer.json": "pointer.json: this is a Git LFS pointer and not the trace itself; run `git lfs pull`",
		"trace.xz": "trace.xz: this is an archive, or packed with something other than gzip or zstd; " +
			"unpack it first",
		"reports/a.nsys-rep": "reports/a.nsys-rep: only Nsight Systems can read its own reports; " +
			"run `nsys export --type sqlite reports/a.nsys-rep`",
		"v1.csv":         "v1.csv: this CSV of rocprof v1 has neither calls nor counters; use the .db",
		"host.xplane.pb": "host.xplane.pb: byte 0: the file is cut short or damaged",
		"reports":        "reports/a.nsys-rep: only Nsight Systems can read its own reports",
	} {
		_, err := summary(t, input)
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s:\n got %v\nwant %s", input, err, want)
		}
	}
}
