package stats

import "github.com/kernspan/kernspan/pipeline/event"

// A Window is a time during which one process was captured.
type Window struct {
	Owner
	StartNS    int64 `json:"start_ns"`
	DurationNS int64 `json:"duration_ns"`

	// Work counts kernels, copies and memsets. What was launched while capture was being switched is not Linked.
	Work   int64 `json:"work"`
	Linked int64 `json:"linked"`
	GPUNS  int64 `json:"gpu_ns"`
}

// A Capture says how much of a trace was captured. It is zero if all was.
type Capture struct {
	CapturedNS  int64 `json:"captured_ns,omitempty"`  // in which any process was
	RecordingNS int64 `json:"recording_ns,omitempty"` // from the first window's start to the last one's end
	WindowCount int   `json:"window_count,omitempty"` // of the process that has the most
}

// A windowCollector counts the work of each capture window.
type windowCollector struct {
	origin  event.Time
	windows perProcess[[]Window]
}

func (*windowCollector) wants(kind event.Kind) bool { return kind.IsWork() }

func (c *windowCollector) add(p *process, work *event.Event) {
	if len(p.traced.Windows) == 0 {
		return
	}
	rows := c.windows.of(p)
	if *rows == nil {
		*rows = make([]Window, len(p.traced.Windows))
	}
	launched := work.Start
	if work.Linked() {
		launched = work.Parent.Start
	}
	row := &(*rows)[p.traced.WindowAt(launched)]
	row.Work++
	row.GPUNS += int64(work.End - work.Start)
	if work.Linked() {
		row.Linked++
	}
}

func (c *windowCollector) absorb(other collector) {
	c.windows.absorb(&other.(*windowCollector).windows)
}

func (c *windowCollector) report(s *snapshot) {
	var all []event.Window
	for _, p := range s.processes {
		counted := c.windows.peek(p)
		for i, w := range p.traced.Windows {
			var row Window
			if counted != nil {
				row = counted[i]
			}
			row.Owner = p.Owner
			row.StartNS = int64(w.Start - c.origin)
			row.DurationNS = int64(w.End - w.Start)
			s.Windows = append(s.Windows, row)
		}
		all = append(all, p.traced.Windows...)
		s.WindowCount = max(s.WindowCount, len(p.traced.Windows))
	}
	s.CapturedNS = int64(covered(all))
	for _, w := range all { // covered has sorted them
		s.RecordingNS = max(s.RecordingNS, int64(w.End-all[0].Start))
	}
}
