package stats

import (
	"cmp"
	"slices"

	"github.com/kernspan/kernspan/internal/render/human"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A Timing is all the events of one name.
type Timing struct {
	Name     string  `json:"name"`
	Count    int64   `json:"count"`
	TotalNS  int64   `json:"total_ns"`
	SharePct float64 `json:"share_pct"`
	MedianNS int64   `json:"median_ns"`
	P99NS    int64   `json:"p99_ns"`
}

// Rest returns one row for all of list but its first n, so that a list which is cut
// short still adds up. The row has no quantiles, and no Count if nothing is left.
func Rest(list []Kernel, n int) Timing {
	var rest Timing
	var allNS int64
	for i, t := range list {
		allNS += t.TotalNS
		if i >= n {
			rest.Count += t.Count
			rest.TotalNS += t.TotalNS
		}
	}
	rest.Name = RestName(max(len(list)-n, 0))
	rest.SharePct = Percent(rest.TotalNS, allNS)
	return rest
}

// RestName returns the name of a row that stands for n others.
func RestName(n int) string { return "(" + human.Count(int64(n), "other", "others") + ")" }

// timings holds durations by name. Its zero value is ready.
type timings struct {
	durations byName[histogram]
	totalNS   int64
}

func (t *timings) add(name string, e *event.Event) {
	ns := int64(e.Duration())
	t.durations.row(name).add(ns)
	t.totalNS += ns
}

func (t *timings) absorb(later *timings) {
	t.durations.absorb(later.durations, (*histogram).absorb)
	t.totalNS += later.totalNS
}

func (t *timings) longestFirst() []Timing {
	list := make([]Timing, 0, len(t.durations))
	for name, h := range t.durations {
		median, p99 := h.quantiles()
		list = append(list, Timing{
			Name:     name,
			Count:    h.count,
			TotalNS:  h.total,
			SharePct: Percent(h.total, t.totalNS),
			MedianNS: median,
			P99NS:    p99,
		})
	}
	slices.SortFunc(list, func(a, b Timing) int {
		return cmp.Or(cmp.Compare(b.TotalNS, a.TotalNS), cmp.Compare(a.Name, b.Name))
	})
	return list
}
