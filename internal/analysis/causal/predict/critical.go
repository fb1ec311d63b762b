package predict

import (
	"cmp"
	"math"
	"slices"

	"github.com/kernspan/kernspan/internal/analysis/causal"
	"github.com/kernspan/kernspan/pipeline/event"
)

// pathTimes says where the time of the critical paths goes.
type pathTimes struct {
	work    map[nameID]event.Time
	host    event.Time
	latency event.Time

	unexplained event.Time // the part of latency in which work started far later than it could
}

// markCritical follows the binding edges back from g's latest node, and marks the GPU
// work that it passes.
func (g *graph) markCritical() {
	for i := g.latestNode(); i != none; {
		if n := g.nodes[i]; n.name != none {
			g.critical = append(g.critical, n.id)
		}
		binding, ok := g.bindingEdge(i)
		if !ok {
			break
		}
		i = int(binding.from)
	}
	slices.Sort(g.critical)
}

// sumCritical follows the binding edges from the end of a stretch back to its start, and
// adds all of its time to sums.
func (g *graph) sumCritical(s stretch, traced []event.Time, sums *pathTimes) {
	_, from := g.reach(s.from, scenario{}, traced)
	i, at := g.reach(s.to, scenario{}, traced)
	goBackTo := func(earlier event.Time) event.Time {
		passed := max(at-max(earlier, from), 0)
		at -= passed
		return passed
	}
	for at > from {
		n := g.nodes[i]
		if n.name != none {
			sums.work[n.name] += goBackTo(n.at - n.duration)
		}
		binding, ok := g.bindingEdge(i)
		if !ok {
			sums.latency += goBackTo(from)
			return
		}
		i = int(binding.from)
		waited := goBackTo(g.nodes[i].at)
		if binding.host {
			sums.host += waited
			continue
		}
		sums.latency += waited
		if n.name != none && binding.lag > maxStartDelay {
			sums.unexplained += waited
		}
	}
}

// criticalPath returns where the time of all stretches goes.
func (p *Predictor) criticalPath() *pathTimes {
	sums := &pathTimes{work: map[nameID]event.Time{}}
	var times scratch
	for _, g := range p.graphs {
		g.markCritical()
		traced := g.replay(scenario{}, &times)
		for _, s := range g.stretches {
			g.sumCritical(s, traced, sums)
		}
	}
	return sums
}

// latestNode returns the node with the latest traced time, or none if g is empty.
func (g *graph) latestNode() int {
	latest := none
	for i, n := range g.nodes {
		if latest == none || n.at >= g.nodes[latest].at {
			latest = i
		}
	}
	return latest
}

// pct returns a time as a percentage of the paths' total, with two decimals.
func pct(ns, total event.Time) float64 {
	return math.Round(1e4*float64(ns)/float64(max(total, 1))) / 100
}

func (t *pathTimes) total() event.Time {
	total := t.host + t.latency
	for _, ns := range t.work {
		total += ns
	}
	return total
}

// of returns the time that a selection has on the paths.
func (t *pathTimes) of(s *selection) event.Time {
	var sum event.Time
	if s.host {
		sum += t.host
	}
	for id, ns := range t.work {
		if s.work[id] {
			sum += ns
		}
	}
	return sum
}

// shareCriticalPath fills in r's critical path, and each curve's share of it. The curves
// must still be in the order of selections.
func (p *Predictor) shareCriticalPath(r *causal.Result, selections []*selection, sums *pathTimes) {
	total := sums.total()
	addShare := func(name string, ns event.Time) {
		if ns > 0 {
			share := causal.Share{Name: name, TotalNS: int64(ns), SharePct: pct(ns, total)}
			r.Replay.CriticalPath = append(r.Replay.CriticalPath, share)
		}
	}
	addShare(causal.Latencies, sums.latency)
	addShare(causal.HostTime, sums.host)
	for id, ns := range sums.work {
		addShare(p.names.list[id], ns)
	}
	slices.SortFunc(r.Replay.CriticalPath, func(a, b causal.Share) int {
		return cmp.Or(cmp.Compare(b.TotalNS, a.TotalNS), cmp.Compare(a.Name, b.Name))
	})
	for i, s := range selections {
		r.Curves[i].CriticalPct = new(pct(sums.of(s), total))
	}
}

// Critical reports, after Predict, whether GPU work is on its process's critical path.
// The process is given by its place in the trace.
func (p *Predictor) Critical(process int, id event.ID) bool {
	if process >= len(p.graphs) {
		return false
	}
	_, found := slices.BinarySearch(p.graphs[process].critical, id)
	return found
}
