package jsonrecord

import (
	"github.com/kernspan/kernspan/intercept/internal/amd/rocm"
	"github.com/kernspan/kernspan/intercept/internal/decode/jsonscan"
	"github.com/kernspan/kernspan/intercept/internal/emit"
)

// A pagingParser reads an array of paging records. They are held until the file ends.
type pagingParser struct {
	*rocm.Sink
	tables *Process
	kind   *rocm.KFDKind // nil where each record says what it is
	list   []rocm.Paging
}

func (p *pagingParser) Record(c *jsonscan.Cursor) {
	g := rocm.PagingRecord{Machine: p.tables.Machine}
	g.Read(c)
	if c.Err() != nil {
		return
	}
	var name []byte
	if g.HasKind {
		name = p.tables.Kinds.Operation(g.KindNumber, g.Operation)
	}
	g.Identify(p.kind, name)
	switch {
	case g.PagingOperation == nil:
		p.Count(emit.Unsupported)
	case !g.HasStart || !g.HasEnd:
		countDamaged(p.Sink, c)
	default:
		p.list = append(p.list, g.Paging)
	}
}

func (p *pagingParser) Commit() error {
	for _, g := range p.list {
		p.tables.pagings.Add(p.tables.Process, g)
	}
	p.list = p.list[:0]
	return p.Flush()
}

func (p *pagingParser) Discard() {
	p.list = p.list[:0]
	p.Sink.Discard()
}
