package stats

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kernspan/kernspan/internal/container/interval"
	"github.com/kernspan/kernspan/internal/semantics/instinct"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A GPU is one process's use of one device, from its first work there to its last in each
// capture window.
type GPU struct {
	Owner
	GPU     int     `json:"gpu"`
	Model   string  `json:"model"`
	BusyNS  int64   `json:"busy_ns"`
	BusyPct float64 `json:"busy_pct"`
	IdleNS  int64   `json:"idle_ns"`

	// Idle time by what ended it: work that the host had not yet launched, work that
	// waited for another stream, work that came right after, and work with no launch.
	HostLateNS   int64 `json:"host_late_ns"`
	StreamWaitNS int64 `json:"stream_wait_ns"`
	LaunchGapNS  int64 `json:"launch_gap_ns"`
	UnknownNS    int64 `json:"unknown_ns"`

	// From the start of a launch to the start of its work.
	DelayMedianNS int64 `json:"delay_median_ns"`
	DelayP99NS    int64 `json:"delay_p99_ns"`

	Vendor       string `json:"vendor" table:"-"`
	Architecture string `json:"architecture" table:"-"`

	doubt string // says which parts it may be, if there are several
}

// A gpuCollector says how busy each GPU was. It leaves it to the idleCollector to
// explain the gaps.
type gpuCollector struct {
	idle *idleCollector
	uses perProcess[map[*event.Device]*gpuUse]
}

// A gpuUse is one process's work on one device so far.
type gpuUse struct {
	device              *event.Device
	model, vendor       string
	architecture, doubt string

	busy      interval.Union
	span      workSpan
	lastTrack *event.Track // of the work that ends last
	delays    histogram

	delayMedianNS, delayP99NS int64 // in place of delays, once the process has ended
}

func (*gpuCollector) wants(kind event.Kind) bool { return kind.IsWork() }

func (c *gpuCollector) add(p *process, work *event.Event) {
	use := c.useOf(p, work)
	if work.Linked() {
		use.delays.add(int64(work.Start - work.Parent.Start))
	}
	previousEnd := use.span.end()
	firstOfWindow := use.span.add(work)
	if !firstOfWindow && work.Start > previousEnd {
		c.idle.addGap(p, gap{start: previousEnd, previousTrack: use.lastTrack, next: work})
	}
	use.busy.Add(work.Start, work.End, p.watermark)
	if work.End >= previousEnd {
		use.lastTrack = work.Track
	}
}

// useOf returns the state of the device on which some work ran.
func (c *gpuCollector) useOf(p *process, work *event.Event) *gpuUse {
	device := work.Track.Device
	uses := c.uses.of(p)
	if use := (*uses)[device]; use != nil {
		return use
	}
	if *uses == nil {
		*uses = map[*event.Device]*gpuUse{}
	}
	use := &gpuUse{device: device, model: device.Name, vendor: device.Vendor}
	use.architecture = instinct.ArchitectureOf(device)
	use.doubt = instinct.PartsOf(device).Doubt()
	(*uses)[device] = use
	return use
}

func (c *gpuCollector) finish(p *process) {
	for _, use := range c.uses.peek(p) {
		use.busy.Settle()
		use.delayMedianNS, use.delayP99NS = use.delays.quantiles()
		use.delays = histogram{}
	}
}

func (c *gpuCollector) absorb(other collector) { c.uses.absorb(&other.(*gpuCollector).uses) }

func (c *gpuCollector) report(s *snapshot) {
	byID := func(a, b *gpuUse) int { return cmp.Compare(a.device.ID, b.device.ID) }
	var spans []*workSpan
	s.GPUs = []GPU{}
	for _, p := range s.processes {
		if s.onlyCaptures(p.traced) {
			continue
		}
		for _, use := range slices.SortedFunc(maps.Values(*c.uses.of(p)), byID) {
			row := use.row(p)
			c.idle.explain(p, use.device, &row)
			s.GPUs = append(s.GPUs, row)
			s.BusyNS += row.BusyNS
			s.evidence.spansNS += use.span.since(p.steadyFrom)
			spans = append(spans, &use.span)
		}
	}
	s.SpanNS = wholeSpan(spans)
}

// row returns the GPU without the causes of its idle time.
func (u *gpuUse) row(p *process) GPU {
	span := u.span.total()
	busy := u.busy.Total()
	median, p99 := u.delayMedianNS, u.delayP99NS
	if u.delays.count > 0 {
		median, p99 = u.delays.quantiles()
	}
	return GPU{
		Owner:         p.Owner,
		GPU:           u.device.ID,
		Model:         u.model,
		Vendor:        u.vendor,
		Architecture:  u.architecture,
		doubt:         u.doubt,
		BusyNS:        busy,
		BusyPct:       Percent(busy, span),
		IdleNS:        span - busy,
		DelayMedianNS: median,
		DelayP99NS:    p99,
	}
}
