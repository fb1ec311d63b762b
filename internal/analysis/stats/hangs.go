package stats

import (
	"fmt"

	"github.com/kernspan/kernspan/internal/render/human"
	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/pipeline/event"
)

// hangs follows the kernels that never finished. No collector gets those, as they have no duration.
type hangs struct {
	count   int64
	first   string // says which of them could start first, and where it came from
	firstAt event.Time
	longest int64
}

func (h *hangs) add(e *event.Event) {
	h.count++
	h.longest = max(h.longest, int64(e.Duration()))
	if h.first != "" && h.firstAt <= e.Start {
		return
	}
	h.firstAt = e.Start
	h.first = fmt.Sprintf("%s on GPU %d of process %d had not finished after %s, when its process or the capture ended",
		human.KernelName(e.Name), e.Track.Device.ID, e.Track.Process.PID, human.Nanos(int64(e.Duration())))
	if _, ok := e.Arg(event.ArgMayBeQueued); ok {
		h.first += "; it may have waited for work that was launched before capture began"
	}
	if !e.Linked() {
		return
	}
	if line := new(semantics.UserLines).Of(e.Parent); line != nil {
		h.first += "; it was launched at " + line.String()
	}
}

func (h *hangs) absorb(later *hangs) {
	if later.count > 0 && (h.count == 0 || later.firstAt < h.firstAt) {
		h.first = later.first
		h.firstAt = later.firstAt
	}
	h.count += later.count
	h.longest = max(h.longest, later.longest)
}

// report counts the hangs, and puts their finding before all others.
func (h *hangs) report(s *Stats) {
	if h.count == 0 {
		return
	}
	s.Unfinished = h.count
	evidence := h.first
	if h.count > 1 {
		evidence += fmt.Sprintf("; %s hung later", human.Count(h.count-1, "more kernel", "more kernels"))
	}
	finding := Finding{
		Kind:      "hang",
		AtStakeNS: h.longest,
		Evidence:  evidence,
		Remedy: "a collective waits for a rank that has not joined it, so look at what the other ranks did last; " +
			"in any other kernel look for a loop or a barrier that cannot end",
	}
	s.Findings = append([]Finding{finding}, s.Findings...)
}
