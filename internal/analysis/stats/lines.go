package stats

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A Line is the GPU work that one line of the user's own Python code launched. With the row whose
// File is [NoLine], the rows add up to all GPU work.
type Line struct {
	File     string  `json:"file"`
	Line     int64   `json:"line"`
	Function string  `json:"function"`
	GPUNS    int64   `json:"gpu_ns"`
	Kernels  int64   `json:"kernels"`
	SharePct float64 `json:"share_pct"`
}

// A lineCollector says which of the user's Python lines launch the GPU's work. It also shows
// the frames to the UserLines that other collectors share.
type lineCollector struct {
	lines *semantics.UserLines
	rows  byName[Line]
	rest  Line
}

func (*lineCollector) wants(kind event.Kind) bool { return kind == event.Python || kind.IsWork() }

func (c *lineCollector) add(_ *process, e *event.Event) {
	if e.Kind == event.Python {
		c.lines.Note(e)
		return
	}
	row := c.rowOf(e)
	row.GPUNS += int64(e.Duration())
	if e.Kind == event.Kernel {
		row.Kernels++
	}
}

func (c *lineCollector) rowOf(work *event.Event) *Line {
	if !work.Linked() {
		return &c.rest
	}
	line := c.lines.Of(work.Parent)
	if line == nil {
		return &c.rest
	}
	return c.rowAt(line.String(), Line{File: line.File, Line: line.Number, Function: line.Function})
}

// rowAt returns the row of a place, which starts as empty.
func (c *lineCollector) rowAt(place string, empty Line) *Line {
	if c.rows.rowName(place) == OtherNames {
		return &c.rest
	}
	row := c.rows.row(place)
	if row.File == "" {
		*row = empty
	}
	return row
}

func (c *lineCollector) absorb(other collector) {
	later := other.(*lineCollector)
	for _, place := range slices.Sorted(maps.Keys(later.rows)) {
		more := later.rows[place]
		c.rowAt(place, Line{File: more.File, Line: more.Line, Function: more.Function}).absorb(more)
	}
	c.rest.absorb(&later.rest)
}

func (l *Line) absorb(later *Line) {
	l.GPUNS += later.GPUNS
	l.Kernels += later.Kernels
}

func (c *lineCollector) report(s *snapshot) {
	s.Lines = []Line{}
	if len(c.rows) == 0 {
		return
	}
	allNS := c.rest.GPUNS
	for _, row := range c.rows {
		s.Lines = append(s.Lines, *row)
		allNS += row.GPUNS
	}
	if rest := c.rest; rest != (Line{}) {
		rest.File = NoLine
		s.Lines = append(s.Lines, rest)
	}
	for i := range s.Lines {
		s.Lines[i].SharePct = Percent(s.Lines[i].GPUNS, allNS)
	}
	slices.SortFunc(s.Lines, func(a, b Line) int {
		return cmp.Or(cmp.Compare(b.GPUNS, a.GPUNS), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
}
