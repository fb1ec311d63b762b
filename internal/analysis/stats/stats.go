// Package stats says where a trace's time went, and what to do about it, in one
// pass and in memory that grows with the names in the trace but not with its length.
//
// Each question has a small collector in a file of its own. collector.go lists them,
// and findings.go draws conclusions from what they report.
package stats

import (
	"context"
	"iter"
	"math"
	"regexp"

	"github.com/kernspan/kernspan/internal/semantics/classes"
	"github.com/kernspan/kernspan/internal/semantics/flops"
	"github.com/kernspan/kernspan/internal/semantics/metrics"
	"github.com/kernspan/kernspan/pipeline/event"
)

// Stats is the summary, and a pipeline.Exporter that fills it in. Scripts rely on
// its JSON keys, which docs/stats.md defines.
type Stats struct {
	// These four are as in [Options].
	Comm       *regexp.Regexp `json:"-"`
	By         Measure        `json:"-"`
	ClassRules []classes.Rule `json:"-"`
	Peaks      flops.Peaks    `json:"-"`

	Counts
	KernelNS int64 `json:"kernel_ns"`
	BusyNS   int64 `json:"busy_ns"`
	SpanNS   int64 `json:"span_ns"`

	Capture
	Loop

	// StepMFUPct is the share of a step that its arithmetic would take at the GPU's peak.
	StepMFUPct *float64 `json:"step_mfu_pct"`

	Findings      []Finding          `json:"findings"`
	Classes       []Class            `json:"classes"`
	TopKernels    []Kernel           `json:"top_kernels"`
	Calls         []Timing           `json:"calls"`
	Traffic       []Traffic          `json:"traffic"`
	Ranges        []Range            `json:"ranges"`
	Steps         []Step             `json:"steps"`
	Windows       []Window           `json:"windows,omitempty"`
	Phases        []Phase            `json:"phases"`
	Operators     []Operator         `json:"operators"`
	Efficiency    []Efficiency       `json:"efficiency"`
	Replays       []Replays          `json:"replays"`
	GPUs          []GPU              `json:"gpus"`
	Gauges        []Gauge            `json:"gauges"`
	IdleCauses    []IdleCause        `json:"idle_causes"`
	Lines         []Line             `json:"lines"`
	Ranks         []Rank             `json:"ranks"`
	Collectives   []Collective       `json:"collectives"`
	Matching      Matching           `json:"matching"`
	Memory        []Pool             `json:"memory"`
	Delayed       []Timing           `json:"delayed"`
	Counters      map[string]float64 `json:"counters"`
	Metrics       []metrics.Metric   `json:"metrics"`
	KernelMetrics []KernelMetric     `json:"kernel_metrics"`
	ThreadTraces  []ThreadTrace      `json:"thread_traces"`
	Links         []Link             `json:"links"`
	Problems      map[string]int64   `json:"problems"`

	// Advice says where to look first if there is no finding. It may be empty.
	Advice string `json:"advice"`

	// Hints say which profiler options would supply facts that the trace lacks.
	Hints []string `json:"hints"`

	communicating map[string]bool // by the kernel's name
}

// Communicates reports whether any launch of a kernel was communication.
func (s *Stats) Communicates(kernel string) bool { return s.communicating[kernel] }

// Export reads the whole trace, and then sets s to its summary.
func (s *Stats) Export(ctx context.Context, trace *event.Trace, batches iter.Seq[*event.Batch]) error {
	c := NewCollector(trace, s.options())
	for b := range batches {
		c.Add(b)
	}
	*s = *c.Snapshot()
	return context.Cause(ctx)
}

func (s *Stats) options() Options {
	return Options{Comm: s.Comm, By: s.By, ClassRules: s.ClassRules, Peaks: s.Peaks}
}

// Percent returns part's share of whole, to two decimals.
func Percent(part, whole int64) float64 {
	if whole == 0 {
		return 0
	}
	return math.Round(1e4*float64(part)/float64(whole)) / 100
}
