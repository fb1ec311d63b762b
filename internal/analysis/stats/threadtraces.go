package stats

import (
	"maps"
	"slices"

	"github.com/kernspan/kernspan/internal/semantics/isa"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A ThreadTrace is the inside of one traced dispatch, or the PC samples of all
// kernels of one name.
type ThreadTrace struct {
	Kernel       string `json:"kernel"`
	DispatchID   *int64 `json:"dispatch_id" table:"optional"` // nil for PC samples
	Rank         *int   `json:"rank" table:"optional"`        // as in [Owner]; nil with DispatchID
	DurationNS   int64  `json:"duration_ns"`
	Waves        int64  `json:"waves" table:"optional"`
	Instructions int64  `json:"instructions" table:"optional"`

	Latency        int64 `json:"latency" table:"optional"`
	Stall          int64 `json:"stall" table:"optional"`
	Idle           int64 `json:"idle" table:"optional"`
	Samples        int64 `json:"samples" table:"optional"`
	StalledSamples int64 `json:"stalled_samples" table:"optional"`

	ClockMHz float64 `json:"clock_mhz" table:"optional"`
	Clock    string  `json:"clock" table:"optional"` // "measured", "assumed" or empty

	Hotspots     []Hotspot     `json:"hotspots" table:"-"`
	SourceLines  []SourceLine  `json:"source_lines" table:"-"`
	Waits        []Wait        `json:"waits" table:"-"`
	Categories   []Category    `json:"categories" table:"-"`
	WaveStates   []WaveState   `json:"wave_states" table:"-"`
	StallReasons []StallReason `json:"stall_reasons" table:"-"`

	// Code and Sources are as in [event.ThreadTrace], and must not be changed.
	Code    []event.Code      `json:"-" table:"-"`
	Sources map[string]string `json:"-" table:"-"`

	// By is what its lists are ranked by.
	By Measure `json:"-" table:"-"`
}

// Sampled reports whether t has samples in place of cycles.
func (t *ThreadTrace) Sampled() bool { return t.Latency == 0 && t.Samples > 0 }

// Weight returns c in the measure that t is ranked by.
func (t *ThreadTrace) Weight(c Cost) int64 {
	cycles, samples := t.By.of(c)
	if t.Sampled() {
		return samples
	}
	return cycles
}

// Share returns c's part of the whole kernel's weight, in percent.
func (t *ThreadTrace) Share(c Cost) float64 { return Percent(t.Weight(c), t.Weight(t.total())) }

// Without returns the cost of all t's instructions, less the given parts of it.
func (t *ThreadTrace) Without(parts []Cost) Cost {
	var rest Cost
	for i := range t.Hotspots {
		rest.add(t.Hotspots[i].Cost)
	}
	for _, part := range parts {
		rest.Hits -= part.Hits
		rest.Latency -= part.Latency
		rest.Stall -= part.Stall
		rest.Idle -= part.Idle
		rest.Samples -= part.Samples
		rest.StalledSamples -= part.StalledSamples
	}
	return rest
}

func (t *ThreadTrace) total() Cost {
	return Cost{
		Hits:           t.Instructions,
		Latency:        t.Latency,
		Stall:          t.Stall,
		Idle:           t.Idle,
		Samples:        t.Samples,
		StalledSamples: t.StalledSamples,
	}
}

// A threadTraceCollector says where the time goes inside kernels, from thread traces
// and PC samples.
type threadTraceCollector struct {
	by      Measure
	traced  []ThreadTrace       // each is complete, and never changes
	samples byName[isa.Samples] // by kernel
}

func (*threadTraceCollector) wants(kind event.Kind) bool {
	return kind == event.Kernel || kind == event.Sample
}

func (c *threadTraceCollector) add(p *process, e *event.Event) {
	if e.Kind == event.Sample {
		c.addSample(e)
	} else if recorded := e.ThreadTrace(); recorded != nil {
		c.addTraced(p, e, recorded)
	}
}

func (c *threadTraceCollector) addSample(sample *event.Event) {
	kernel := isa.UnknownKernel
	if sample.Parent != nil {
		kernel = sample.Parent.Name
	}
	c.samples.row(kernel).Add(sample)
}

func (c *threadTraceCollector) addTraced(p *process, kernel *event.Event, recorded *event.ThreadTrace) {
	dispatch, _ := kernel.Arg(event.ArgDispatch)
	t := ThreadTrace{
		Kernel:       kernel.Name,
		DispatchID:   new(dispatch.Int),
		Rank:         new(p.Rank),
		DurationNS:   int64(kernel.Duration()),
		Waves:        recorded.Waves,
		Instructions: recorded.Instructions,
		ClockMHz:     recorded.MHz,
		Code:         recorded.Code,
		Sources:      recorded.Sources,
		By:           c.by,
	}
	if recorded.MHz > 0 {
		t.Clock = "measured"
		if recorded.Assumed {
			t.Clock = "assumed"
		}
	}
	t.derive(recorded.States)
	c.traced = append(c.traced, t)
}

func (c *threadTraceCollector) absorb(other collector) {
	later := other.(*threadTraceCollector)
	c.traced = append(c.traced, later.traced...)
	c.samples.absorb(later.samples, (*isa.Samples).Absorb)
}

func (c *threadTraceCollector) report(s *snapshot) {
	s.ThreadTraces = append([]ThreadTrace{}, c.traced...)
	for _, kernel := range slices.Sorted(maps.Keys(c.samples)) {
		t := c.sampled(kernel)
		if i := slices.IndexFunc(s.TopKernels, func(k Kernel) bool { return k.Name == kernel }); i >= 0 {
			t.DurationNS = s.TopKernels[i].TotalNS
		}
		s.ThreadTraces = append(s.ThreadTraces, t)
	}
	slices.SortStableFunc(s.ThreadTraces, func(a, b ThreadTrace) int { return c.by.Compare(a.total(), b.total()) })
}

// sampled returns the PC samples so far of all dispatches of a kernel.
func (c *threadTraceCollector) sampled(kernel string) ThreadTrace {
	code := c.samples[kernel].List()
	for i := range code {
		code[i].StallReasons = maps.Clone(code[i].StallReasons) // later samples add to the original
	}
	t := ThreadTrace{Kernel: kernel, Code: code, By: c.by}
	t.derive(nil)
	return t
}
