package stats

import (
	"strings"

	"github.com/kernspan/kernspan/internal/semantics/metrics"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A KernelMetric is a metric of the dispatches of one kernel.
type KernelMetric struct {
	Kernel string `json:"kernel"`
	metrics.Metric
}

// HasCounters reports whether a kernel has hardware counters, without decoding its
// arguments.
func HasCounters(kernel *event.Event) bool {
	return strings.Contains(string(kernel.Extra), event.CounterPrefix)
}

// A counterCollector says what the hardware counters measured.
type counterCollector struct {
	all      metrics.Totals
	byKernel byName[metrics.Totals]
}

func (*counterCollector) wants(kind event.Kind) bool { return kind == event.Kernel }

func (c *counterCollector) add(_ *process, kernel *event.Event) {
	if HasCounters(kernel) {
		c.all.Add(kernel)
		c.byKernel.row(kernel.Name).Add(kernel)
	}
}

func (c *counterCollector) absorb(other collector) {
	later := other.(*counterCollector)
	c.all.Absorb(&later.all)
	c.byKernel.absorb(later.byKernel, (*metrics.Totals).Absorb)
}

func (c *counterCollector) report(s *snapshot) {
	s.Counters = c.all.Counters()
	if s.Counters == nil {
		s.Counters = map[string]float64{}
	}
	s.Metrics = append([]metrics.Metric{}, c.all.Derive()...)
	s.KernelMetrics = []KernelMetric{}
	for _, kernel := range s.TopKernels {
		totals := c.byKernel[kernel.Name]
		if totals == nil {
			continue
		}
		for _, metric := range totals.Derive() {
			s.KernelMetrics = append(s.KernelMetrics, KernelMetric{Kernel: kernel.Name, Metric: metric})
		}
	}
}
