package predict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/internal/render/human"
	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/internal/semantics/steps"
	"github.com/kernspan/kernspan/pipeline/event"
)

// wholeTrace is the name of the progress point when nothing repeats.
const wholeTrace = "whole trace"

// A rangeName matches the ranges of one name, whatever their counters and traceparents.
type rangeName string

// MatchString reports whether a range with this text has the name.
func (n rangeName) MatchString(text string) bool {
	group := semantics.RangeGroup(text)
	return group == string(n) || group == event.StepName(string(n))
}

// newFinders returns the ways to find the step. The first that finds one decides, so a
// range's whole name is preferred to a pattern that matches other ranges too.
func (p *Predictor) newFinders() []*steps.Finder {
	var finders []*steps.Finder
	if p.Range != "" {
		finders = append(finders, &steps.Finder{Pattern: rangeName(p.Range)})
	}
	if p.RangePattern != nil {
		finders = append(finders, &steps.Finder{Pattern: p.RangePattern})
	}
	if finders == nil {
		finders = append(finders, &steps.Finder{})
	}
	return finders
}

// A progress is the step that the program's speed is measured by.
type progress struct {
	name   string
	source steps.Source  // 0 for the whole trace
	loops  []*steps.Loop // by process; nil for one that does not count

	periods   []int64 // of the steady steps of all processes
	hasPeriod bool    // false if no two steps follow each other, so periods holds their times
}

// findProgress returns the step that stats reports, or the one that the user chose.
func (p *Predictor) findProgress() (*progress, error) {
	for finder := range p.finders {
		var loops []*steps.Loop
		for _, proc := range p.processes {
			loops = append(loops, proc.loops[finder])
		}
		if name := steps.Common(loops); name != "" {
			return newProgress(name, loops), nil
		}
	}
	if p.Range != "" || p.RangePattern != nil {
		return nil, p.noSuchRange()
	}
	return &progress{name: wholeTrace, loops: make([]*steps.Loop, len(p.processes))}, nil
}

func newProgress(name string, loops []*steps.Loop) *progress {
	point := &progress{name: name, loops: loops}
	for i, loop := range loops {
		if loop == nil || loop.Name != name {
			loops[i] = nil
			continue
		}
		_, measured := loop.Periods()
		point.hasPeriod = point.hasPeriod || measured
		point.source = cmp.Or(point.source, loop.Source)
	}
	for i, loop := range loops {
		if loop == nil {
			continue
		}
		periods, measured := loop.Periods()
		if measured != point.hasPeriod {
			loops[i] = nil
			continue
		}
		point.periods = append(point.periods, periods...)
	}
	return point
}

func (p *Predictor) noSuchRange() error {
	totals := map[nameID]event.Time{}
	for _, proc := range p.processes {
		for _, r := range proc.ranges {
			totals[r.name] += r.end - r.start
		}
	}
	longestFirst := slices.SortedFunc(maps.Keys(totals), func(a, b nameID) int {
		return cmp.Or(cmp.Compare(totals[b], totals[a]), cmp.Compare(a, b))
	})
	const maxListed = 8
	var quoted []string
	for _, id := range longestFirst[:min(len(longestFirst), maxListed)] {
		quoted = append(quoted, fmt.Sprintf("%q", human.Cut(p.names.list[id], 60)))
	}
	wanted := p.Range
	if wanted == "" {
		wanted = p.RangePattern.String()
	}
	list := cmp.Or(strings.Join(quoted, ", "), "none")
	return fmt.Errorf("the trace has no range %q; its longest ranges are: %s", wanted, list)
}
