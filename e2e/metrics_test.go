package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/kernspan/kernspan/internal/analysis/stats"
	"github.com/kernspan/kernspan/internal/testkit/tracetest"
)

const secondMockGPU = "GPU-a0a1a2a3-a4a5-a6a7-a8a9-aaabacadae01"

func TestAlertRules(t *testing.T) {
	folder := filepath.Join(tracetest.Root(), "examples", "prometheus")
	tracetest.Promtool(t, nil, "check", "rules", filepath.Join(folder, "alerts.yaml"))
	tracetest.Promtool(t, nil, "test", "rules", filepath.Join(folder, "alerts_test.yaml"))
}

// Three processes use two GPUs, which each calls GPU 0. Half of their traces are sampled away.
func TestMetricsEqualStats(t *testing.T) {
	address := tracetest.FreeAddresses(t, 1)[0]
	prometheus := tracetest.StartPrometheus(t, address)
	mock, env := tracetest.MockCUDA(t)
	kernspan := tracetest.Build(t)
	receiver := new(metricsReceiver)
	server := httptest.NewServer(receiver)
	defer server.Close()

	const script = `loop="range=ProfilerStep#1 launches=3 kernel=300 pause=2 steps=40"
		RANK=0 $0 $loop sync && RANK=1 $0 $loop distinct=300 sync && RANK=2 MOCK_GPU=1 $0 $loop everything sync &&
		echo ran && cat`
	stored := filepath.Join(t.TempDir(), "run.pftrace")
	record := exec.CommandContext(t.Context(), kernspan, "record", "-o", stored, "-o", stored+".jsonl",
		"--sample", "0.5", "--listen", address, "--otlp-metrics", "--", "sh", "-c", script, mock)
	record.Env = slices.Concat(record.Environ(), env,
		[]string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + server.URL, "SLURM_JOB_ID=41"})
	record.Stderr = t.Output()
	finish := startHeld(t, record)

	const kernels = 3*3*40 + 300 + 4
	var exemplars []tracetest.SpanRef
	await(t, "Prometheus to have every kernel, and an exemplar", func() bool {
		runs, _ := prometheus.Value(`sum(kernspan_kernel_runs_total)`)
		exemplars, _ = prometheus.Exemplars(`kernspan_step_period_seconds_bucket`)
		return runs == kernels && len(exemplars) > 0
	})
	tracetest.Promtool(t, strings.NewReader(scrape(t, address)), "check", "metrics")
	totals := metricTotals(new(stats.Stats))
	scraped := map[string]float64{}
	for _, total := range totals {
		value, err := prometheus.Value(total.query)
		if err != nil {
			t.Error(err)
		}
		scraped[total.query] = value
	}
	if _, err := prometheus.Value(`target_info{slurm_job_id="41"}`); err != nil {
		t.Error(err)
	}
	checkQueriesOfManual(t, prometheus)
	finish()

	sent := receiver.latest.Load()
	if job := tracetest.Attribute(sent.GetResource().GetAttributes(), "slurm.job.id"); job.GetStringValue() != "41" {
		t.Errorf("the metrics that were sent are of the job %v", job)
	}
	for _, total := range metricTotals(statsOf(t, kernspan, stored)) {
		received := sumSent(sent, total.metric, total.label, total.value)
		if math.Abs(scraped[total.query]-total.want) > 1e-10 || math.Abs(received-total.want) > 1e-10 {
			t.Errorf("%s is %v in Prometheus and %v over OTLP, but %v in stats",
				total.query, scraped[total.query], received, total.want)
		}
	}
	checkSpansOfMetrics(t, stored+".jsonl", exemplars)
}

// checkQueriesOfManual checks that each query of the manual finds a series.
func checkQueriesOfManual(t *testing.T, prometheus *tracetest.Prometheus) {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(tracetest.Root(), "docs", "metrics.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, queries, _ := strings.Cut(string(page), "```promql")
	queries, _, found := strings.Cut(queries, "```")
	if !found {
		t.Fatal("the manual has no queries")
	}
	for query := range strings.Lines(strings.TrimSpace(queries)) {
		await(t, "a result of "+query, func() bool { // a rate takes two scrapes
			_, err := prometheus.Value("count(" + query + ")")
			return err == nil
		})
	}
}

// A metricTotal is one figure as Prometheus, OTLP and stats have it.
type metricTotal struct {
	query                string
	metric, label, value string // OTLP's points with that label, or all
	want                 float64
}

func metricTotals(s *stats.Stats) []metricTotal {
	var idleNS, lastBusyNS, scaleNS, otherNS int64
	var periods int64
	for _, step := range s.Steps {
		if step.PeriodNS != nil {
			periods++
		}
	}
	for _, g := range s.GPUs {
		idleNS += g.IdleNS
		if g.Rank == 2 {
			lastBusyNS = g.BusyNS
		}
	}
	for _, k := range s.TopKernels {
		if k.ShortName == "scale" {
			scaleNS += k.TotalNS
		}
	}
	for _, c := range s.Classes {
		if c.Class == "other" {
			otherNS = c.TotalNS
		}
	}
	sum := func(metric, suffix, label, value string, want float64) metricTotal {
		query := strings.ReplaceAll(metric, ".", "_") + suffix
		if label != "" {
			query += fmt.Sprintf("{%s=%q}", label, value)
		}
		return metricTotal{query: "sum(" + query + ")", metric: metric, label: label, value: value, want: want}
	}
	seconds := func(metric, label, value string, ns int64) metricTotal {
		return sum(metric, "_seconds_total", label, value, float64(ns)/1e9)
	}
	return []metricTotal{
		seconds("kernspan.gpu.busy", "", "", s.BusyNS),
		seconds("kernspan.gpu.busy", "UUID", secondMockGPU, lastBusyNS),
		seconds("kernspan.gpu.busy", "pci_bus_id", "00000000:3B:00.0", s.BusyNS-lastBusyNS),
		seconds("kernspan.gpu.idle", "", "", idleNS),
		seconds("kernspan.class.time", "", "", s.KernelNS),
		seconds("kernspan.class.time", "class", "other", otherNS),
		seconds("kernspan.kernel.time", "", "", s.KernelNS),
		seconds("kernspan.kernel.time", "kernel", "scale", scaleNS),
		sum("kernspan.kernel.runs", "_total", "", "", float64(s.Kernels)),
		sum("kernspan.launch.delay", "_seconds_count", "", "", float64(s.Linked)),
		sum("kernspan.step.period", "_seconds_count", "step", "ProfilerStep", float64(periods)),
	}
}

// checkSpansOfMetrics checks that the exemplars were exported, and that spans name the same job and GPUs.
func checkSpansOfMetrics(t *testing.T, path string, exemplars []tracetest.SpanRef) {
	t.Helper()
	lines, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	spans := tracetest.ReadSpans(t, lines)
	for _, exemplar := range exemplars {
		isIt := func(s tracetest.Span) bool { return s.Ref() == exemplar && strings.HasPrefix(s.Name, "ProfilerStep") }
		if !slices.ContainsFunc(spans, isIt) {
			t.Errorf("the exemplar %v is no step that was exported", exemplar)
		}
	}
	isNamed := func(s tracetest.Span) bool {
		return s.Text("gpu.uuid") == secondMockGPU && s.Text("hw.id") == "gpu0" &&
			tracetest.Attribute(s.Resource, "slurm.job.id").GetStringValue() == "41"
	}
	if !slices.ContainsFunc(spans, isNamed) {
		t.Error("no span names the second GPU and the job")
	}
}

func TestSendingMetrics(t *testing.T) {
	mock, env := tracetest.MockCUDA(t)
	kernspan := tracetest.Build(t)
	command := func(script string, settings ...string) (*exec.Cmd, *bytes.Buffer) {
		cmd := exec.CommandContext(t.Context(), kernspan, "record", "--otlp-metrics", "--", "sh", "-c", script, mock)
		cmd.Env = slices.Concat(cmd.Environ(), env, settings)
		cmd.Dir = t.TempDir()
		said := new(bytes.Buffer)
		cmd.Stderr = said
		return cmd, said
	}

	t.Run("over gRPC, at exit", func(t *testing.T) {
		receiver := new(metricsReceiver)
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		server := grpc.NewServer()
		collectorpb.RegisterMetricsServiceServer(server, receiver)
		go func() { _ = server.Serve(listener) }() // it ends with Stop
		defer server.Stop()
		record, said := command("$0 steps=7",
			"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT="+listener.Addr().String(), "OTEL_EXPORTER_OTLP_PROTOCOL=grpc")
		err = record.Run()
		if runs := sumSent(receiver.latest.Load(), "kernspan.kernel.runs", "", ""); err != nil || runs != 7 {
			t.Errorf("got %v kernels and the error %v, want 7\n%s", runs, err, said)
		}
	})

	t.Run("an outage is logged once, without secrets", func(t *testing.T) {
		receiver := new(metricsReceiver)
		var requests atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			token := r.Header.Get("Authorization")
			if requests.Add(1) <= 3 || token != "Bearer hunter2" {
				http.Error(w, "refused "+token, http.StatusForbidden)
				return
			}
			receiver.ServeHTTP(w, r)
		}))
		defer server.Close()
		record, said := command("echo ran; cat", "OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL,
			"OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20hunter2", "OTEL_METRIC_EXPORT_INTERVAL=20")
		finish := startHeld(t, record)
		await(t, "an export to succeed", func() bool { return receiver.latest.Load() != nil })
		finish()
		for text, want := range map[string]int{"refused ***": 1, "takes the metrics again": 1, "hunter2": 0} {
			if got := strings.Count(said.String(), text); got != want {
				t.Errorf("%q was said %d times, want %d:\n%s", text, got, want, said)
			}
		}
	})
}

// startHeld starts a command, and waits for its first line. The function that it returns ends the
// command's input, and waits for it to succeed.
func startHeld(t *testing.T, cmd *exec.Cmd) (finish func()) {
	t.Helper()
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stdin.Close()
		_ = cmd.Wait() // it has been waited for, unless the test failed
	})
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		t.Fatalf("the command printed no line: %v", err)
	}
	return func() {
		stdin.Close()
		if err := cmd.Wait(); err != nil {
			t.Fatal(err)
		}
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for !done() {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func scrape(t *testing.T, address string) string {
	t.Helper()
	response, err := http.Get("http://" + address + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s, %v: %s", response.Status, err, text)
	}
	return string(text)
}

func statsOf(t *testing.T, kernspan, path string) *stats.Stats {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), kernspan, "stats", "--json", path).Output()
	if err != nil {
		t.Fatal(err)
	}
	s := new(stats.Stats)
	if err := json.Unmarshal(out, s); err != nil {
		t.Fatal(err)
	}
	return s
}

// A metricsReceiver keeps the latest export, from gRPC or HTTP.
type metricsReceiver struct {
	collectorpb.UnimplementedMetricsServiceServer
	latest atomic.Pointer[metricspb.ResourceMetrics]
}

func (m *metricsReceiver) Export(
	_ context.Context, request *collectorpb.ExportMetricsServiceRequest,
) (*collectorpb.ExportMetricsServiceResponse, error) {
	m.latest.Store(request.GetResourceMetrics()[0])
	return new(collectorpb.ExportMetricsServiceResponse), nil
}

func (m *metricsReceiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request := new(collectorpb.ExportMetricsServiceRequest)
	body, err := io.ReadAll(r.Body)
	if err != nil || r.URL.Path != "/v1/metrics" || proto.Unmarshal(body, request) != nil {
		http.Error(w, "no metrics", http.StatusBadRequest)
		return
	}
	m.latest.Store(request.GetResourceMetrics()[0])
}

// sumSent adds up the values, or a histogram's counts, of the points that have a label's value.
func sumSent(sent *metricspb.ResourceMetrics, name, label, value string) (sum float64) {
	add := func(labels []*commonpb.KeyValue, amount float64) {
		if tracetest.Attribute(labels, label).GetStringValue() == value {
			sum += amount
		}
	}
	for _, scope := range sent.GetScopeMetrics() {
		for _, m := range scope.GetMetrics() {
			if m.GetName() != name {
				continue
			}
			for _, point := range m.GetSum().GetDataPoints() {
				add(point.GetAttributes(), point.GetAsDouble())
			}
			for _, point := range m.GetHistogram().GetDataPoints() {
				add(point.GetAttributes(), float64(point.GetCount()))
			}
		}
	}
	return sum
}
