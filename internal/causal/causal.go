// Package causal is the answer to "if this ran X% faster, how much faster would the
// program be?", whether measured by experiments or predicted from a GPU trace.
package causal

import (
	"cmp"
	"slices"
)

// A Result is a causal profile. Scripts rely on its JSON keys.
type Result struct {
	// Predicted says that the curves come from replaying a trace.
	Predicted bool `json:"predicted"`

	Curves []Curve `json:"curves"` // the highest impact first

	// Notes say what the reader must know to trust the curves, or why there are none.
	Notes []string `json:"notes"`

	// Replay is set for a prediction.
	Replay *Replay `json:"replay,omitempty"`
}

// A Curve is what speeding up one selection does to one progress point.
type Curve struct {
	Selection     string  `json:"selection"`
	ProgressPoint string  `json:"progress_point"`
	Impact        float64 `json:"impact"`
	Points        []Point `json:"points"` // by rising SpeedupPct, from 0

	// CriticalPct is a predicted selection's share of the critical path.
	CriticalPct *float64 `json:"critical_path_pct,omitempty"`
}

// A Point is the program's speedup at one speedup of a selection. Faster is positive.
type Point struct {
	SpeedupPct        float64 `json:"speedup_pct"`
	ProgramSpeedupPct float64 `json:"program_speedup_pct"`
}

// A Replay describes the model behind a prediction.
type Replay struct {
	BaselineNS int64 `json:"baseline_ns"` // the progress point's cost as traced

	// Dependencies counts those between streams, threads and the host's waits.
	// Inferred counts the ones among them that the trace does not record.
	Dependencies int64 `json:"dependencies"`
	Inferred     int64 `json:"inferred"`

	// CriticalPath is the chain of work that sets the trace's length, by selection.
	CriticalPath []Share `json:"critical_path"`
}

// A Share is one selection's part of the critical path.
type Share struct {
	Name     string  `json:"name"`
	TotalNS  int64   `json:"total_ns"`
	SharePct float64 `json:"share_pct"`
}

// Impact is Coz's measure of a curve, in percent: the highest mean speedup of the
// program over any span of the selection's speedups from 0, and at least 0.
func Impact(points []Point) (impact float64) {
	var area float64
	for i := 1; i < len(points); i++ {
		from, to := points[i-1], points[i]
		area += (to.SpeedupPct - from.SpeedupPct) * (from.ProgramSpeedupPct + to.ProgramSpeedupPct) / 2
		impact = max(impact, area/to.SpeedupPct)
	}
	return impact
}

// Rank puts the curves in order of impact.
func (r *Result) Rank() {
	slices.SortStableFunc(r.Curves, func(a, b Curve) int {
		return cmp.Or(cmp.Compare(b.Impact, a.Impact), cmp.Compare(a.Selection, b.Selection), cmp.Compare(a.ProgressPoint, b.ProgressPoint))
	})
}
