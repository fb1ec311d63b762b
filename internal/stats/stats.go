// Package stats sums up a trace in one pass.
package stats

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/internal/interval"
	"github.com/kernspan/kernspan/pipeline/event"
)

// Stats is the summary, and a pipeline.Exporter that fills it in. Scripts rely on
// its JSON keys, which docs/command-line.md defines.
type Stats struct {
	APICalls   int64            `json:"api_calls"`
	Kernels    int64            `json:"kernels"`
	Copies     int64            `json:"copies"`
	Memsets    int64            `json:"memsets"`
	Graphs     int64            `json:"graphs"`
	Migrations int64            `json:"migrations"`
	Linked     int64            `json:"linked"`
	KernelNS   int64            `json:"kernel_ns"`
	BusyNS     int64            `json:"busy_ns"`
	SpanNS     int64            `json:"span_ns"`
	TopKernels []Kernel         `json:"top_kernels"`
	Memory     []Pool           `json:"memory"`
	Traffic    []Traffic        `json:"traffic"`
	Delayed    []Kernel         `json:"delayed"`
	Problems   map[string]int64 `json:"problems"`
}

// A Kernel is all the runs of one kernel name.
type Kernel struct {
	Name    string `json:"name"`
	Count   int64  `json:"count"`
	TotalNS int64  `json:"total_ns"`
}

// Linkable returns the number of activities that Linked is a part of.
func (s *Stats) Linkable() int64 { return s.Kernels + s.Copies + s.Memsets }

// A tally is the state behind Stats while the trace passes.
type tally struct {
	*Stats
	kernels    totals
	memory     memoryTally
	busy       map[*event.Device]*interval.Union
	start, end event.Time
}

// Export reads the trace.
func (s *Stats) Export(ctx context.Context, trace *event.Trace, batches iter.Seq[*event.Batch]) error {
	t := tally{Stats: s, kernels: totals{}, memory: newMemoryTally(), busy: map[*event.Device]*interval.Union{}, start: math.MaxInt64}
	watermarks := map[*event.Process]event.Time{}
	for b := range batches {
		watermark := watermarks[b.Process]
		for i := range b.Events {
			t.add(&b.Events[i], watermark)
		}
		watermarks[b.Process] = b.Watermark
	}

	for _, busy := range t.busy {
		s.BusyNS += busy.Total()
	}
	s.SpanNS = int64(max(t.end-t.start, 0))
	s.TopKernels = t.kernels.longestFirst()
	t.memory.fill(s)
	s.Problems = map[string]int64{}
	for _, p := range trace.Problems.List() {
		s.Problems[p.Name] = p.Count
	}
	return context.Cause(ctx)
}

func (t *tally) add(e *event.Event, watermark event.Time) {
	switch e.Kind {
	case event.Call:
		t.APICalls++
	case event.Kernel:
		t.Kernels++
		t.KernelNS += int64(e.Duration())
		t.kernels.add(e.Name, e)
	case event.Copy:
		t.Copies++
		t.memory.add(e)
	case event.Memset:
		t.Memsets++
	case event.Graph:
		t.Graphs++
	case event.Migration:
		t.Migrations++
		t.memory.add(e)
	case event.Memory:
		t.memory.add(e)
	default:
	}
	if !e.Kind.IsWork() {
		return
	}
	if e.Linked() && e.Kind != event.Graph {
		t.Linked++
	}
	busy := t.busy[e.Track.Device]
	if busy == nil {
		busy = new(interval.Union)
		t.busy[e.Track.Device] = busy
	}
	busy.Add(e.Start, e.End, watermark)
	t.start, t.end = min(t.start, e.Start), max(t.end, e.End)
}

// totals sums durations by name.
type totals map[string]*Kernel

func (ts totals) add(name string, e *event.Event) {
	k := ts[name]
	if k == nil {
		k = &Kernel{Name: strings.Clone(name)}
		ts[k.Name] = k
	}
	k.Count++
	k.TotalNS += int64(e.Duration())
}

func (ts totals) longestFirst() []Kernel {
	list := make([]Kernel, 0, len(ts))
	for _, k := range ts {
		list = append(list, *k)
	}
	slices.SortFunc(list, func(a, b Kernel) int {
		return cmp.Or(cmp.Compare(b.TotalNS, a.TotalNS), cmp.Compare(a.Name, b.Name))
	})
	return list
}
