package stats

import (
	"github.com/kernspan/kernspan/internal/semantics/collectives"
	"github.com/kernspan/kernspan/pipeline/event"
)

// An allocationCollector says how long the host spent allocating and freeing memory
// once it had begun to compute. What a process allocates before that is setting up.
type allocationCollector struct {
	roles callRoles
	comm  *collectives.Recogniser

	hasComputed perProcess[bool]
	calls       steadySums
}

func (*allocationCollector) wants(kind event.Kind) bool {
	return kind == event.Call || kind == event.Kernel || kind == event.Graph
}

func (c *allocationCollector) add(p *process, e *event.Event) {
	hasComputed := c.hasComputed.of(p)
	if !*hasComputed {
		*hasComputed = c.isCompute(e)
		return
	}
	if e.Kind == event.Call && c.roles.of(e.Name).Allocates {
		c.calls.add(p, "", e.Start, int64(e.Duration()))
	}
}

func (c *allocationCollector) isCompute(e *event.Event) bool {
	if e.Kind == event.Call || e.Duration() <= 0 {
		return false
	}
	return !c.comm.IsCommunication(e)
}

func (c *allocationCollector) finish(p *process) { c.calls.finish(p) }

func (c *allocationCollector) absorb(other collector) {
	c.calls.absorb(&other.(*allocationCollector).calls)
}

func (c *allocationCollector) report(s *snapshot) {
	s.evidence.allocations = c.calls.total(s.processes).sum
}
