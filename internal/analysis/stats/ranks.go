package stats

import (
	"math"

	"github.com/kernspan/kernspan/internal/container/interval"
	"github.com/kernspan/kernspan/internal/semantics/collectives"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A Rank is how one process's GPU time divides, by HolisticTraceAnalysis's
// definitions.
type Rank struct {
	Owner
	IdleNS         int64   `json:"idle_ns"`
	ComputeNS      int64   `json:"compute_ns"`
	CommNS         int64   `json:"comm_ns"`
	CommOverlapPct float64 `json:"comm_overlap_pct"` // the share of CommNS that compute hides

	// In a collective, the last rank to arrive spends the least time. WaitNS is what
	// this one spent beyond that, and AwaitedNS what the others did, on average,
	// where this one was the last.
	WaitNS    int64 `json:"wait_ns"`
	AwaitedNS int64 `json:"awaited_ns"`

	ExposedCommNS int64 `json:"exposed_comm_ns"` // the part of CommNS that no compute hides
}

// A rankCollector says how each process's GPU time divides into compute,
// communication and idle time. It logs the collectives, to say who waited for whom.
type rankCollector struct {
	comm   *collectives.Recogniser
	log    *collectives.Log
	origin event.Time // the trace's start
	ranks  perProcess[rankTime]

	table   collectiveTable
	exposed steadySums // by the id of a row in the table

	communicating byName[struct{}] // the kernels
}

type rankTime struct {
	hasWork bool
	span    workSpan

	work    interval.Union
	kernels interval.Union // compute and comm together
	compute interval.Union
	comm    interval.Union

	exposure   exposure
	hostLateNS int64

	leadUps []leadUp     // of the collectives that the log has sampled
	atLast  rankProgress // at the start of the last of those
}

// rankProgress is a process's totals up to some time.
type rankProgress struct {
	at                    event.Time
	computeNS, hostLateNS int64
}

func (*rankCollector) wants(kind event.Kind) bool { return kind.IsWork() }

func (c *rankCollector) add(p *process, e *event.Event) {
	r := c.ranks.of(p)
	r.hasWork = true
	idleFrom := r.span.end()
	if firstOfWindow := r.span.add(e); !firstOfWindow && e.Linked() {
		r.hostLateNS += int64(max(min(e.Parent.End, e.Start)-idleFrom, 0))
	}
	r.work.Add(e.Start, e.End, p.watermark)
	if e.Kind != event.Kernel && e.Kind != event.Graph {
		return
	}
	r.kernels.Add(e.Start, e.End, p.watermark)
	if c.comm.IsCommunication(e) {
		c.addCollective(p, e)
		return
	}
	r.compute.Add(e.Start, e.End, p.watermark)
	r.exposure.addCompute(e, func(stretch exposedStretch, ns int64) { c.expose(p, stretch, -ns) })
}

func (c *rankCollector) addCollective(p *process, kernel *event.Event) {
	r := c.ranks.of(p)
	r.comm.Add(kernel.Start, kernel.End, p.watermark)
	c.communicating.row(kernel.Name)

	collective := c.comm.Describe(kernel)
	row := c.table.add(kernel, collective)
	if stretch := r.exposure.addCollective(kernel, row); stretch.start < stretch.end {
		c.expose(p, stretch, int64(stretch.end-stretch.start))
	}
	c.log.Add(p.index, kernel, collective)
	if c.log.Count(p.index).Sampled > int64(len(r.leadUps)) {
		r.addLeadUp(kernel, row)
	}
}

// expose changes the exposed time of a stretch's row.
func (c *rankCollector) expose(p *process, stretch exposedStretch, ns int64) {
	stretch.row.exposedNS += ns
	c.exposed.add(p, stretch.row.id, stretch.start, ns)
}

func (r *rankTime) addLeadUp(kernel *event.Event, row *collectiveTotals) {
	if len(r.leadUps) == 0 {
		r.atLast.at = math.MinInt64
	}
	now := rankProgress{at: kernel.Start, computeNS: r.compute.Total(), hostLateNS: r.hostLateNS}
	r.leadUps = append(r.leadUps, leadUp{
		row:        row,
		previous:   r.atLast.at,
		computeNS:  now.computeNS - r.atLast.computeNS,
		hostLateNS: now.hostLateNS - r.atLast.hostLateNS,
	})
	r.atLast = now
}

func (c *rankCollector) finish(p *process) {
	c.exposed.finish(p)
	r := c.ranks.of(p)
	r.exposure = exposure{}
	r.work.Settle()
	r.kernels.Settle()
	r.compute.Settle()
	r.comm.Settle()
}

func (c *rankCollector) absorb(other collector) {
	later := other.(*rankCollector)
	for _, more := range later.table.inOrder {
		row := c.table.rowOf(more.collectiveKey)
		row.add(&more.sum)
		row.exposedNS += more.exposedNS
		c.exposed.ended.row(row.id).add(later.exposed.ended.row(more.id))
	}
	for _, r := range later.ranks.states {
		for i := range r.leadUps {
			r.leadUps[i].row = c.table.rowOf(r.leadUps[i].row.collectiveKey)
		}
	}
	c.ranks.absorb(&later.ranks)
	c.log.Absorb(later.log)
	c.communicating.absorb(later.communicating, func(_, _ *struct{}) {})
}

// reportCollectives reports the table of collectives and the evidence about them.
func (c *rankCollector) reportCollectives(s *snapshot, w *waits) {
	s.Matching = w.matching
	s.Collectives = c.table.list(w.byRow)

	late := w.latest()
	if late.causedNS > 0 {
		late.why = w.inquire(c.log, late.process, s.Steps, c.origin)
	}
	s.evidence.late = late

	steady := c.exposed.sums(s.processes)
	for _, totals := range c.table.inOrder {
		row := exposedRow{
			collectiveKey: totals.collectiveKey,
			ns:            max(steady.row(totals.id).ns, 0),
			stragglerNS:   w.matching.scaleUp(late.why.waitsByRow[totals]),
		}
		if matched := w.byRow[totals]; matched != nil {
			row.waitNS = w.matching.scaleUp(matched.steadyWaitNS)
		}
		s.evidence.exposed = append(s.evidence.exposed, row)
	}
}

func (c *rankCollector) report(s *snapshot) {
	var leadUps [][]leadUp
	for _, p := range s.processes {
		leadUps = append(leadUps, c.ranks.of(p).leadUps)
	}
	waits := waitsIn(c.log, s.processes, leadUps)
	c.reportCollectives(s, waits)
	s.communicating = map[string]bool{}
	for kernel := range c.communicating {
		s.communicating[kernel] = true
	}
	s.Ranks = []Rank{}
	for _, p := range s.processes {
		r := c.ranks.of(p)
		if !r.hasWork || s.onlyCaptures(p.traced) {
			continue
		}
		hidden := r.compute.Total() + r.comm.Total() - r.kernels.Total()
		s.Ranks = append(s.Ranks, Rank{
			Owner:          p.Owner,
			IdleNS:         r.span.total() - r.work.Total(),
			ComputeNS:      r.compute.Total(),
			CommNS:         r.comm.Total(),
			CommOverlapPct: Percent(hidden, r.comm.Total()),
			WaitNS:         waits.ranks[p.index].waitNS,
			AwaitedNS:      waits.ranks[p.index].awaitedNS,
			ExposedCommNS:  r.comm.Total() - hidden,
		})
	}
}
