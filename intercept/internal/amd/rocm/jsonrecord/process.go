package jsonrecord

import (
	"github.com/kernspan/kernspan/intercept/internal/amd/rocm"
	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/decode/jsonscan"
	"github.com/kernspan/kernspan/intercept/internal/emit"
)

// A Process is one process with the tables that its records point into.
type Process struct {
	*rocm.Process
	Out *rocm.Sink

	Kinds       KindTable
	symbols     map[int64]rocm.Symbol // by kernel id
	counterKeys map[int64]string      // by counter id
	messages    textTable             // of markers, by correlation id
	aliases     textTable             // of kernels, by external correlation id

	instructions, comments [][]byte // of PC samples, by inst_index

	pagings *rocm.Pagings
}

// NewProcess returns a process of f with empty tables, whose events go to w. Its paging
// records go to pagings.
func NewProcess(f *input.File, w *emit.Writer, pagings *rocm.Pagings) *Process {
	return &Process{
		Process:     rocm.NewProcess(f, rocm.NewMachine()),
		Out:         rocm.NewSink(w, f.Name),
		symbols:     map[int64]rocm.Symbol{},
		counterKeys: map[int64]string{},
		pagings:     pagings,
	}
}

// ReadRecords reads an array of records. If wrap is not nil, it makes the parser that
// takes the place of each [Parser].
func (p *Process) ReadRecords(s *jsonscan.Stream, array string, wrap func(*Parser) jsonscan.Parser) error {
	if b, err := s.Peek(); err != nil || b != '[' {
		return s.Skip()
	}
	class := classOf(array)
	return s.Records(func() jsonscan.Parser {
		out := rocm.NewSink(p.Out.Fork(), p.Out.Place+": "+array)
		switch class {
		case pagingClass:
			return &pagingParser{Sink: out, tables: p, kind: rocm.KFDKindOf(array)}
		case pcSampleClass:
			return &pcSampleParser{Sink: out, tables: p}
		}
		parser := &Parser{Sink: out, Tables: p, Kinds: p.Kinds, Array: array, Class: class}
		if wrap == nil {
			return parser
		}
		return wrap(parser)
	})
}
