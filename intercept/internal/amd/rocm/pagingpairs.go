package rocm

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kernspan/kernspan/intercept/internal/emit"
)

// pagingOperations numbers the operations, in the order that breaks ties between pagings.
var pagingOperations = slices.SortedFunc(maps.Values(kfdOperations), func(a, b *PagingOperation) int {
	return cmp.Or(cmp.Compare(a.cause, b.cause), cmp.Compare(a.outcome, b.outcome))
})

// Pagings holds a file's paging until its end, where starts meet their ends.
type Pagings struct {
	processes []*Process
	numbers   map[*Process]int64 // in processes
	sorter    *emit.Sorter[heldPaging]
}

type heldPaging struct {
	Paging
	process int64 // in Pagings.processes
}

// A pagingSubject is what a paging is about, which a start shares with its end.
type pagingSubject struct {
	process, first int64
	kind           pagingKind
	agent, source  Agent
}

func (g *heldPaging) subject() pagingSubject {
	return pagingSubject{process: g.process, first: g.first, kind: g.kind, agent: g.agent, source: g.source}
}

// fields sorts pagings by their subject, and then by time.
func (g *heldPaging) fields(f *emit.Fields) {
	number := max(slices.Index(pagingOperations, g.PagingOperation), 0) // it has none until it is unpacked
	operation := *pagingOperations[number]
	f.Key(&g.process, &g.first)
	emit.Number(f, &operation.kind)
	g.agent.fields(f)
	g.source.fields(f)
	f.Ints(&g.Start)
	emit.Number(f, &operation.phase)
	f.Ints(&g.End, &g.last)
	emit.Number(f, &number)
	f.Ints(&g.status)
	g.PagingOperation = pagingOperations[number]
}

// NewPagings returns an empty set with w's budget.
func NewPagings(w *emit.Writer) *Pagings {
	return &Pagings{numbers: map[*Process]int64{}, sorter: emit.NewSorter(w, (*heldPaging).fields)}
}

// Close removes the temporary file.
func (ps *Pagings) Close() { ps.sorter.Close() }

// Add holds a paging of p.
func (ps *Pagings) Add(p *Process, g Paging) {
	number, ok := ps.numbers[p]
	if !ok {
		number = int64(len(ps.processes))
		ps.numbers[p] = number
		ps.processes = append(ps.processes, p)
	}
	ps.sorter.Add(&heldPaging{Paging: g, process: number})
}

// AddPagings adds all the paging that was held.
func (s *Sink) AddPagings(held *Pagings) error {
	var current pairing
	err := held.sorter.Drain(func(g *heldPaging) error {
		if current.process == nil || g.subject() != current.subject {
			current.finish()
			current = pairing{sink: s, process: held.processes[g.process], subject: g.subject(), wholeStart: -1}
		}
		current.add(&g.Paging)
		return s.Pace()
	})
	current.finish()
	return err
}

// A pairing makes spans of the pagings of one subject. A file may record one span twice: whole,
// and as a start and an end. Those two are used only where the whole span is missing.
type pairing struct {
	sink    *Sink
	process *Process
	subject pagingSubject

	open       []Paging // the starts that have no end yet, oldest first
	wholeEnds  []int64  // the ends, yet to come, of the whole spans
	wholeStart int64    // of the latest whole span
}

// add takes the pagings in order of time.
func (p *pairing) add(g *Paging) {
	for len(p.wholeEnds) > 0 && p.wholeEnds[0] < g.Start {
		p.wholeEnds = p.wholeEnds[1:]
	}
	switch {
	case g.phase == Whole:
		at, _ := slices.BinarySearch(p.wholeEnds, g.End)
		p.wholeEnds = slices.Insert(p.wholeEnds, at, g.End)
		p.wholeStart = g.Start
		p.sink.addPaging(p.process, g, g)
	case g.phase == Begins && g.Start == p.wholeStart: // repeats a whole span's start
	case g.phase == Ends && len(p.wholeEnds) > 0 && g.Start == p.wholeEnds[0]: // repeats its end
	case g.phase == Begins:
		p.open = append(p.open, *g)
	case len(p.open) > 0:
		p.sink.addPaging(p.process, &p.open[0], g)
		p.open = p.open[1:]
	default:
		p.sink.addUnpaired(p.process, g)
	}
}

// finish adds the starts that have no end.
func (p *pairing) finish() {
	for i := range p.open {
		p.sink.addUnpaired(p.process, &p.open[i])
	}
}
