package stats

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/internal/render/human"
	"github.com/kernspan/kernspan/internal/semantics/classes"
	"github.com/kernspan/kernspan/internal/semantics/graphs"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A Kernel is all the kernels of one name.
type Kernel struct {
	Timing
	ShortName string `json:"short_name" table:"-"`
	Class     string `json:"class"` // that has most of its time

	// Operators are those that launch it, the most time first. LaunchedBy has the first
	// few of their names as one text, for a table.
	LaunchedBy string           `json:"launched_by" table:"optional"`
	Operators  []KernelOperator `json:"operators" table:"-"`
}

// A KernelOperator is the part of a kernel's time that one operator launched.
type KernelOperator struct {
	Name    string `json:"name"`
	TotalNS int64  `json:"total_ns"`
}

// A Class is all the kernels that do one kind of work.
type Class struct {
	Class    string  `json:"class"`
	Count    int64   `json:"count"`
	TotalNS  int64   `json:"total_ns"`
	SharePct float64 `json:"share_pct"`
}

// A kernelCollector says which kernels take the time, and what kind of work that is.
type kernelCollector struct {
	classifier *classes.Classifier

	kernels timings
	uses    byName[[]kernelUse]
}

// A kernelUse is the runs of one kernel that have the same operator and class.
type kernelUse struct {
	operator string
	class    classes.Class
	sum
}

// A kernel's row lists at most maxOperators, and its LaunchedBy namedOperators.
const (
	maxOperators   = 32
	namedOperators = 3
)

func (*kernelCollector) wants(kind event.Kind) bool { return kind == event.Kernel }

func (c *kernelCollector) add(_ *process, e *event.Event) {
	c.kernels.add(e.Name, e)
	use := useOf(c.uses.row(e.Name), operatorName(e), c.classifier.Of(e))
	use.count++
	use.ns += int64(e.Duration())
}

// useOf finds a use in a kernel's list, or adds it.
func useOf(uses *[]kernelUse, operator string, class classes.Class) *kernelUse {
	for i := range *uses {
		if use := &(*uses)[i]; use.class == class && use.operator == operator {
			return use
		}
	}
	if len(*uses) >= maxOperators && operator != OtherNames {
		return useOf(uses, OtherNames, class)
	}
	*uses = append(*uses, kernelUse{operator: strings.Clone(operator), class: class})
	return &(*uses)[len(*uses)-1]
}

// usesWith returns the uses of all kernels, with those of matched graphs under the operators that
// captured them.
func (c *kernelCollector) usesWith(matches []graphs.Match) byName[[]kernelUse] {
	if len(matches) == 0 {
		return c.uses
	}
	all := c.uses.clone(slices.Clone)
	for _, match := range matches {
		for i, node := range match.Nodes {
			replayed := &node.Work
			captured := match.Captured(i)
			if replayed.Kind != event.Kernel || captured.Enclosing(event.Op) == nil {
				continue
			}
			uses := all.row(replayed.Name)
			from := useOf(uses, operatorName(replayed), c.classifier.Of(replayed))
			if from.count < match.Replays { // a user's rule gave the later replays another class
				continue
			}
			from.count -= match.Replays
			from.ns -= node.NS
			to := useOf(uses, operatorName(captured), c.classifier.OfReplayed(replayed, captured))
			to.count += match.Replays
			to.ns += node.NS
		}
	}
	for _, uses := range all {
		*uses = slices.DeleteFunc(*uses, func(use kernelUse) bool { return use.count == 0 })
	}
	return all
}

func (c *kernelCollector) absorb(other collector) {
	later := other.(*kernelCollector)
	c.kernels.absorb(&later.kernels)
	c.uses.absorb(later.uses, func(uses, more *[]kernelUse) {
		for _, use := range *more {
			useOf(uses, use.operator, use.class).add(&use.sum)
		}
	})
}

func (c *kernelCollector) report(s *snapshot) {
	s.KernelNS = c.kernels.totalNS
	allUses := c.usesWith(s.matchedGraphs)
	s.TopKernels = []Kernel{}
	for _, timing := range c.kernels.longestFirst() {
		s.TopKernels = append(s.TopKernels, kernelRow(timing, *allUses[timing.Name]))
	}

	byClass := map[classes.Class]sum{}
	for _, uses := range allUses {
		for _, use := range *uses {
			soFar := byClass[use.class]
			byClass[use.class] = sum{count: soFar.count + use.count, ns: soFar.ns + use.ns}
		}
	}
	s.Classes = []Class{}
	for class, total := range byClass {
		row := Class{Class: string(class), Count: total.count, TotalNS: total.ns}
		row.SharePct = Percent(total.ns, s.KernelNS)
		s.Classes = append(s.Classes, row)
	}
	slices.SortFunc(s.Classes, func(a, b Class) int {
		return cmp.Or(cmp.Compare(b.TotalNS, a.TotalNS), cmp.Compare(a.Class, b.Class))
	})
}

func kernelRow(timing Timing, uses []kernelUse) Kernel {
	byClass := map[classes.Class]int64{}
	byOperator := map[string]int64{}
	for _, use := range uses {
		byClass[use.class] += use.ns
		byOperator[use.operator] += use.ns
	}
	row := Kernel{Timing: timing, ShortName: human.KernelName(timing.Name), Class: string(mostFirst(byClass)[0])}
	for _, name := range mostFirst(byOperator) {
		row.Operators = append(row.Operators, KernelOperator{Name: name, TotalNS: byOperator[name]})
	}
	var names []string
	for _, op := range row.Operators {
		if op.Name != NoOperator && len(names) < namedOperators {
			names = append(names, op.Name)
		}
	}
	row.LaunchedBy = strings.Join(names, ", ")
	return row
}

// operatorName returns the name of the operator that launched some work, or of its row in the
// table of operators if there is none.
func operatorName(work *event.Event) string {
	if op := work.Enclosing(event.Op); op != nil {
		return op.Name
	}
	return RowWithoutOperator(work)
}
