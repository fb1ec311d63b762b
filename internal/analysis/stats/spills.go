package stats

import "github.com/kernspan/kernspan/pipeline/event"

// A spillCollector says which kernels keep variables in scratch or local memory.
type spillCollector struct {
	kernels steadySums
}

func (*spillCollector) wants(kind event.Kind) bool { return kind == event.Kernel }

func (c *spillCollector) add(p *process, kernel *event.Event) {
	if kernel.SpillBytes() > 0 {
		c.kernels.add(p, kernel.Name, kernel.Start, int64(kernel.Duration()))
	}
}

func (c *spillCollector) finish(p *process) { c.kernels.finish(p) }

func (c *spillCollector) absorb(other collector) { c.kernels.absorb(&other.(*spillCollector).kernels) }

func (c *spillCollector) report(s *snapshot) { s.evidence.spills = c.kernels.total(s.processes) }
