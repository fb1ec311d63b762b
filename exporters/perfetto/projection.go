package perfetto

import (
	"cmp"
	"slices"

	"github.com/kernspan/kernspan/pipeline/event"
)

// maxProjected bounds the slices that wait for one enclosing range. Past it they
// are written, and that range then takes a lane beside them.
const maxProjected = 1 << 16

// A projection is where a range's work ran: on each stream, from the first start
// to the last end.
type projection struct {
	extents []extent

	// inner holds the finished projections of the ranges inside. They wait because
	// Perfetto nests slices that start together in the order of the file.
	inner []projected
}

type extent struct {
	track      *event.Track
	start, end event.Time
}

type projected struct {
	extent
	name string
	id   event.ID
}

func (p *process) projectionOf(r *event.Event) *projection {
	j := p.projections[r.ID]
	if j == nil {
		if n := len(p.spare) - 1; n >= 0 {
			j, p.spare = p.spare[n], p.spare[:n]
			j.extents, j.inner = j.extents[:0], j.inner[:0]
		} else {
			j = new(projection)
		}
		p.projections[r.ID] = j
	}
	return j
}

func (j *projection) cover(x extent) {
	for i := range j.extents {
		if old := &j.extents[i]; old.track == x.track {
			old.start, old.end = min(old.start, x.start), max(old.end, x.end)
			return
		}
	}
	j.extents = append(j.extents, x)
}

// rangeDone passes r's projection to the range around it, or else writes it.
func (p *process) rangeDone(r *event.Event) {
	j := p.projections[r.ID]
	if j == nil {
		return
	}
	delete(p.projections, r.ID)
	defer p.recycle(j)
	for _, x := range j.extents {
		j.inner = append(j.inner, projected{x, r.Name, r.ID})
	}
	if outer := r.Enclosing(event.Range); outer != nil {
		parent := p.projectionOf(outer)
		for _, x := range j.extents {
			parent.cover(x)
		}
		if parent.inner = append(parent.inner, j.inner...); len(parent.inner) < maxProjected {
			return
		}
		j.inner, parent.inner = parent.inner, nil
	}
	p.writeProjected(j.inner)
}

func (p *process) recycle(j *projection) {
	const maxSpare, maxRoom = 64, 1024
	if len(p.spare) < maxSpare && cap(j.inner) <= maxRoom {
		p.spare = append(p.spare, j)
	}
}

func (p *process) writeProjected(list []projected) {
	slices.SortFunc(list, func(a, b projected) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end), cmp.Compare(a.id, b.id), a.track.Compare(b.track))
	})
	t := &p.aside
	for _, s := range list {
		t.begin(p.row(s.track, projectedRanges), s.start, s.end, "gpu_range", s.name)
		t.write(s.start)
	}
	t.advance(never)
}
