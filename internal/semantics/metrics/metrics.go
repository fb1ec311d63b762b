// Package metrics derives the usual measures of a GPU's work from hardware counters.
//
// A metric is a ratio of sums over dispatches, not a mean of their ratios, so a
// short kernel weighs no more than its share. Each takes only the dispatches that
// have all of its inputs.
package metrics

import (
	"maps"
	"math"
	"strings"

	"github.com/kernspan/kernspan/pipeline/event"
)

// The keys of the arguments with which a reader describes a kernel's GPU.
const (
	ArgArchitecture = "architecture"
	ArgComputeUnits = "compute units"
	ArgXCDs         = "XCDs"
)

// A Metric is one derived value.
type Metric struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`
}

// Totals accumulates the counters of many dispatches. The zero value is ready.
type Totals struct {
	counters map[string]float64
	ratios   []ratio // by index in definitions
	last     dispatch
}

// A ratio is a metric before its division. One that is a plain sum ignores its divisor.
type ratio struct {
	dividend, divisor float64
	seen              bool
}

// Add takes the counters of a kernel. An event with none changes nothing.
func (t *Totals) Add(e *event.Event) {
	if !t.last.load(e) {
		return
	}
	if t.counters == nil {
		t.counters = map[string]float64{}
	}
	for a := range e.Extra.All() {
		name, v, ok := counter(a)
		if !ok {
			continue
		}
		if _, known := t.counters[name]; known {
			t.counters[name] += v
		} else {
			t.counters[strings.Clone(name)] = v // a clone does not keep the event's memory alive
		}
	}
	t.addRatios()
}

// addRatios adds the loaded dispatch to each metric, and then clears it.
func (t *Totals) addRatios() {
	if t.ratios == nil {
		t.ratios = make([]ratio, len(definitions))
	}
	for i, def := range definitions {
		t.ratios[i].add(def.formulas, &t.last)
	}
	clear(t.last.values)
}

// add adds d's share by the first formula whose inputs d has.
func (r *ratio) add(formulas []formula, d *dispatch) {
	for _, formula := range formulas {
		dividend, divisor := formula(d)
		if math.IsNaN(dividend) || math.IsNaN(divisor) {
			continue
		}
		r.dividend += dividend
		r.divisor += divisor
		r.seen = true
		return
	}
}

// Absorb adds the totals of other dispatches.
func (t *Totals) Absorb(later *Totals) {
	if later.counters == nil {
		return
	}
	if t.counters == nil {
		t.counters = map[string]float64{}
		t.ratios = make([]ratio, len(definitions))
	}
	for name, v := range later.counters {
		t.counters[name] += v
	}
	for i, more := range later.ratios {
		r := &t.ratios[i]
		r.dividend += more.dividend
		r.divisor += more.divisor
		r.seen = r.seen || more.seen
	}
}

// Counters returns the total of each counter that counts something. Percentages,
// rates, means and extremes are left out, since their sum means nothing.
func (t *Totals) Counters() map[string]float64 {
	totals := maps.Clone(t.counters)
	maps.DeleteFunc(totals, func(name string, v float64) bool { return !additive(name) || !finite(v) })
	return totals
}

// Derive returns the metrics whose inputs were seen, always in the same order.
// One whose divisor is zero has no value.
func (t *Totals) Derive() []Metric {
	var list []Metric
	for i, r := range t.ratios {
		def := definitions[i]
		v := r.dividend
		if def.unit != bytes {
			v /= r.divisor
		}
		if r.seen && finite(v) && r.divisor >= 0 {
			list = append(list, Metric{Name: def.name, Value: v, Unit: def.unit})
		}
	}
	return list
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
