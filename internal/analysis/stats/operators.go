package stats

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/internal/semantics/flops"
	"github.com/kernspan/kernspan/internal/semantics/graphs"
	"github.com/kernspan/kernspan/pipeline/event"
)

// The rows for GPU work that no operator launched.
const (
	GraphReplays = "(graph)"
	NoOperator   = "(no operator)"
)

// RowWithoutOperator returns the name of the row for work that has no operator around it.
func RowWithoutOperator(work *event.Event) string {
	if semantics.ReplaysGraph(work) {
		return GraphReplays
	}
	return NoOperator
}

// HasOperators reports whether an operator launched any of the GPU's work.
func (s *Stats) HasOperators() bool {
	return slices.ContainsFunc(s.Operators, func(o Operator) bool {
		return o.Name != GraphReplays && o.Name != NoOperator
	})
}

// An Operator is the GPU work that one operator launched itself, for one shape of
// its inputs. With [GraphReplays] and [NoOperator], the rows add up to all GPU work.
type Operator struct {
	Name     string  `json:"name"`
	Shapes   string  `json:"shapes"`
	Count    int64   `json:"count"` // of the operator, or of launches where there is none
	GPUNS    int64   `json:"gpu_ns"`
	SharePct float64 `json:"share_pct"`
	Kernels  int64   `json:"kernels"`
	Rates
}

// An operatorCollector says which operators launch the GPU's work.
type operatorCollector struct {
	operators byName[byName[operatorTotals]] // by name, and then by input shapes
	gpuNS     int64                          // of all of them

	peaks flops.Peaks // as the user gave them
	costs *costBook
}

type operatorTotals struct {
	count, gpuNS, kernels int64
	work                  int64 // kernels, copies and memsets
	arithmetic            arithmetic

	// last is the operator or launch that was counted last. Its further work does not count it again.
	last *event.Event
}

func (*operatorCollector) wants(kind event.Kind) bool { return kind.IsWork() }

func (c *operatorCollector) add(_ *process, work *event.Event) {
	c.addRuns(work, sum{count: 1, ns: int64(work.Duration())})
	c.gpuNS += int64(work.Duration())
}

// rowOf returns the row for some work, and its operator, or else its launch, or nil.
func (c *operatorCollector) rowOf(work *event.Event) (*operatorTotals, *event.Event) {
	if op := work.Enclosing(event.Op); op != nil {
		shapes, _ := op.Args.Get(event.ArgShapes)
		return c.operators.row(op.Name).row(shapes.Text), op
	}
	totals := c.operators.row(RowWithoutOperator(work)).row("")
	if work.Linked() {
		return totals, work.Parent
	}
	return totals, nil
}

// addRuns counts some work that ran once, or once in each replay of a graph.
func (c *operatorCollector) addRuns(work *event.Event, runs sum) {
	totals, launcher := c.rowOf(work)
	if launcher == nil || totals.last != launcher {
		totals.last = launcher
		totals.count += runs.count
	}
	if work.Kind == event.Kernel {
		totals.kernels += runs.count
		if launcher != nil && launcher.Kind == event.Op {
			c.costs.add(&totals.arithmetic, launcher, work, runs.count)
		}
	}
	totals.work += runs.count
	totals.gpuNS += runs.ns
}

func (c *operatorCollector) absorb(other collector) {
	later := other.(*operatorCollector)
	c.operators.absorb(later.operators, func(byShapes, more *byName[operatorTotals]) {
		byShapes.absorb(*more, (*operatorTotals).absorb)
	})
	c.gpuNS += later.gpuNS
}

func (t *operatorTotals) absorb(later *operatorTotals) {
	t.count += later.count
	t.gpuNS += later.gpuNS
	t.kernels += later.kernels
	t.work += later.work
	t.arithmetic.absorb(&later.arithmetic)
}

// rowsWith returns the rows, with the work of matched graphs under the operators that captured it.
func (c *operatorCollector) rowsWith(matches []graphs.Match) byName[byName[operatorTotals]] {
	if len(matches) == 0 {
		return c.operators
	}
	moved := operatorCollector{operators: c.operators.clone(cloneShapes), costs: new(costBook)}
	for _, match := range matches {
		moved.moveGraph(match)
	}
	for _, byShapes := range moved.operators {
		maps.DeleteFunc(*byShapes, func(_ string, totals *operatorTotals) bool { return totals.work == 0 })
	}
	return moved.operators
}

func cloneShapes(byShapes byName[operatorTotals]) byName[operatorTotals] {
	return byShapes.clone(func(totals operatorTotals) operatorTotals {
		totals.arithmetic = totals.arithmetic.clone()
		return totals
	})
}

// moveGraph moves a graph's work to its operators. What was captured outside any operator stays.
func (c *operatorCollector) moveGraph(match graphs.Match) {
	from, launcher := c.rowOf(&match.Nodes[0].Work)
	movedAll := true
	for i, node := range match.Nodes {
		captured := match.Captured(i)
		if captured.Enclosing(event.Op) == nil {
			movedAll = false
			continue
		}
		from.work -= match.Replays
		from.gpuNS -= node.NS
		if captured.Kind == event.Kernel {
			from.kernels -= match.Replays
		}
		c.addRuns(captured, sum{count: match.Replays, ns: node.NS})
	}
	if movedAll && launcher.Kind == event.Call {
		from.count -= match.Replays
	}
}

func (c *operatorCollector) report(s *snapshot) {
	s.Operators = []Operator{}
	s.Efficiency = []Efficiency{}
	for name, byShapes := range c.rowsWith(s.matchedGraphs) {
		for shapes, totals := range *byShapes {
			e, known := totals.arithmetic.efficiency(totals.gpuNS, c.peaks)
			if known {
				e.Name = name
				e.Shapes = shapes
				e.Count = totals.count
				s.Efficiency = append(s.Efficiency, e)
			}
			s.Operators = append(s.Operators, Operator{
				Name:     name,
				Shapes:   shapes,
				Count:    totals.count,
				GPUNS:    totals.gpuNS,
				SharePct: Percent(totals.gpuNS, c.gpuNS),
				Kernels:  totals.kernels,
				Rates:    e.Rates,
			})
		}
	}
	slices.SortFunc(s.Efficiency, mostHeadroomFirst)
	reportUtilisation(s, c.gpuNS)
	slices.SortFunc(s.Operators, func(a, b Operator) int {
		return cmp.Or(cmp.Compare(b.GPUNS, a.GPUNS), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Shapes, b.Shapes))
	})
}
