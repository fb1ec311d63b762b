package stats

import (
	"fmt"
	"strings"

	"github.com/kernspan/kernspan/internal/render/human"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A copyCollector says for how long the GPUs did nothing but copy, and who asked for the copies.
type copyCollector struct {
	places *places
	ends   perProcess[map[*event.Device]*workEnds]

	// A copy counts for the time that it adds to the work before it. Later work may hide a part of that.
	byName, byPlace steadySums
	hidden          steadySums
}

// workEnds says until when a GPU is known to be busy.
type workEnds struct {
	copies, others event.Time
	copyStart      event.Time // of the copy that ends last
}

// copyEvidence is the steady state's copies that no other work hides.
type copyEvidence struct {
	exposed sum
	mostly  string // the name of the copies with the most time
	where   string // the place with over half of it, if any
}

func (*copyCollector) wants(kind event.Kind) bool { return kind.IsWork() }

func (c *copyCollector) add(p *process, work *event.Event) {
	ends := c.endsOf(p, work.Track.Device)
	start := max(work.Start, ends.others)
	if work.Kind != event.Copy {
		if hidden := min(work.End, ends.copies) - start; hidden > 0 {
			c.hidden.add(p, "", ends.copyStart, int64(hidden))
		}
		ends.others = max(ends.others, work.End)
		return
	}
	added := work.End - max(start, ends.copies)
	if added <= 0 {
		return
	}
	ends.copies = work.End
	ends.copyStart = work.Start
	c.byName.add(p, work.Name, work.Start, int64(added))
	if work.Linked() {
		c.byPlace.add(p, c.places.of(work.Parent), work.Start, int64(added))
	}
}

func (c *copyCollector) endsOf(p *process, device *event.Device) *workEnds {
	all := c.ends.of(p)
	if ends := (*all)[device]; ends != nil {
		return ends
	}
	if *all == nil {
		*all = map[*event.Device]*workEnds{}
	}
	ends := new(workEnds)
	(*all)[device] = ends
	return ends
}

func (c *copyCollector) finish(p *process) {
	c.ends.drop(p)
	c.byName.finish(p)
	c.byPlace.finish(p)
	c.hidden.finish(p)
}

func (c *copyCollector) absorb(other collector) {
	later := other.(*copyCollector)
	c.byName.absorb(&later.byName)
	c.byPlace.absorb(&later.byPlace)
	c.hidden.absorb(&later.hidden)
}

func (c *copyCollector) report(s *snapshot) {
	all := c.byName.total(s.processes)
	copies := copyEvidence{exposed: all.sum, mostly: all.mostly}
	copies.exposed.ns -= c.hidden.total(s.processes).ns
	for where, total := range c.byPlace.sums(s.processes) {
		if 2*total.ns > all.ns {
			copies.where = where
		}
	}
	s.evidence.copies = copies
}

// mostlyPageable reports whether pageable copies are over half of the time that only copies take.
func (e *evidence) mostlyPageable() bool { return 2*e.pageable.ns > e.copies.exposed.ns }

func pageableCopies(s *snapshot) *Finding {
	copies := s.evidence.pageable
	evidence := fmt.Sprintf("%s copies were from or to pageable memory", human.Number(copies.count))
	if strings.Contains(s.evidence.copies.mostly, event.Pageable) && s.evidence.copies.where != "" {
		evidence += ", mostly" + atPlace(s.evidence.copies.where)
	}
	return s.weigh(suspect{
		kind:     "pageable_copies",
		cost:     copies,
		minCount: 3,
		minPct:   5,
		evidence: evidence,
		remedy: "use pinned buffers (pin_memory=True, cudaMallocHost, hipHostMalloc), " +
			"which copy faster and without blocking",
	})
}

// copyBound reports a GPU whose busy time is mostly copies, unless pageableCopies reports those.
func copyBound(s *snapshot) *Finding {
	copies := s.evidence.copies
	busyPct := Percent(copies.exposed.ns, s.evidence.spansNS-s.steadyIdleNS())
	if busyPct < 50 || s.evidence.mostlyPageable() && pageableCopies(s) != nil {
		return nil
	}
	return s.weigh(suspect{
		kind:     "copy_bound",
		cost:     copies.exposed,
		minCount: 2,
		minPct:   20,
		evidence: fmt.Sprintf("%.0f%% of the GPU's busy time is copies with no kernel beside them, mostly %s%s",
			min(busyPct, 100), copies.mostly, atPlace(copies.where)),
		remedy: "keep the data on the GPU, copy smaller types, or copy on a stream of its own from pinned memory " +
			"(non_blocking=True) while kernels run",
	})
}
