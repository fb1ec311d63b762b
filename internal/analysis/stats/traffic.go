package stats

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/pipeline/event"
)

// A Traffic is all the copies, migrations or faults of one name.
type Traffic struct {
	Kind    string  `json:"kind"`
	Name    string  `json:"name"`
	Count   int64   `json:"count"`
	Bytes   int64   `json:"bytes" table:"measured"`
	TotalNS int64   `json:"total_ns"`
	GBPerS  float64 `json:"gb_per_s" table:"measured"`
}

// A trafficCollector says how much data moved, and what had to wait for it.
type trafficCollector struct {
	traffic  map[trafficKey]*Traffic
	delayed  timings // by the kernel or call that waited
	pageable steadySums
}

type trafficKey struct {
	kind event.Kind
	name string
}

func (*trafficCollector) wants(kind event.Kind) bool {
	return kind == event.Copy || kind == event.Migration || kind == event.Memory
}

func (c *trafficCollector) add(p *process, e *event.Event) {
	if e.Kind == event.Memory {
		if _, ok := e.Arg(event.ArgPool); ok {
			return // an allocation or a free
		}
	}
	bytes, _ := e.Arg(event.ArgBytes)
	row := c.rowOf(trafficKey{kind: e.Kind, name: e.Name})
	row.Count++
	row.Bytes += bytes.Int
	row.TotalNS += int64(e.Duration())
	if e.IsPageable() {
		c.pageable.add(p, "", e.Start, int64(e.Duration()))
	}
	if waiting, ok := e.Arg(event.ArgDelays); ok {
		c.delayed.add(waiting.Text, e)
	}
}

func (c *trafficCollector) rowOf(key trafficKey) *Traffic {
	if row := c.traffic[key]; row != nil {
		return row
	}
	if c.traffic == nil {
		c.traffic = map[trafficKey]*Traffic{}
	}
	key.name = strings.Clone(key.name)
	row := &Traffic{Kind: key.kind.String(), Name: key.name}
	c.traffic[key] = row
	return row
}

func (c *trafficCollector) finish(p *process) { c.pageable.finish(p) }

func (c *trafficCollector) absorb(other collector) {
	later := other.(*trafficCollector)
	for key, more := range later.traffic {
		row := c.rowOf(key)
		row.Count += more.Count
		row.Bytes += more.Bytes
		row.TotalNS += more.TotalNS
	}
	c.delayed.absorb(&later.delayed)
	c.pageable.absorb(&later.pageable)
}

func (c *trafficCollector) report(s *snapshot) {
	s.evidence.pageable = c.pageable.total(s.processes).sum
	s.Delayed = c.delayed.longestFirst()
	s.Traffic = []Traffic{}
	for _, totals := range c.traffic {
		row := *totals
		if row.TotalNS > 0 {
			row.GBPerS = float64(row.Bytes) / float64(row.TotalNS)
		}
		s.Traffic = append(s.Traffic, row)
	}
	slices.SortFunc(s.Traffic, func(a, b Traffic) int {
		return cmp.Or(cmp.Compare(b.TotalNS, a.TotalNS), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
}

// trafficNamed sums the copies, migrations or faults that have a word in their name.
func (s *Stats) trafficNamed(kind event.Kind, word string) sum {
	var total sum
	for _, row := range s.Traffic {
		if row.Kind == kind.String() && strings.Contains(row.Name, word) {
			total.count += row.Count
			total.ns += row.TotalNS
		}
	}
	return total
}
