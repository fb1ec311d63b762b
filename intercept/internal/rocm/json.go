package rocm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/intercept/internal/input"
	"github.com/kernspan/kernspan/intercept/internal/jsonscan"
)

// rootKey holds the array of processes.
const rootKey = "rocprofiler-sdk-tool"

var errRecordsFirst = errors.New("the records come before the tables that name them, as they do after jq -S, " +
	"and a pipe cannot be read twice; give the name of a file")

// IsJSON reports whether head starts a rocprofv3 JSON file.
func IsJSON(head []byte) bool {
	var key []byte
	c := jsonscan.NewCursor(head)
	for c.Object(); c.Field(&key); c.Skip() {
		if string(key) == rootKey {
			return true
		}
	}
	return false
}

// ReadJSON reads a rocprofv3 JSON file. That takes one pass, or two if the keys
// have been reordered so that records precede their tables.
func ReadJSON(ctx context.Context, f *input.File, w *emit.Writer) error {
	var processes []*jsonProcess
	err := eachProcess(ctx, f, func(s *jsonscan.Stream) error {
		p := newJSONProcess(f, w)
		processes = append(processes, p)
		return p.read(s)
	})
	if err != nil || !slices.ContainsFunc(processes, func(p *jsonProcess) bool { return p.postponed }) {
		return err
	}
	if f.IsPipe() {
		return errRecordsFirst
	}
	return eachProcess(ctx, f, func(s *jsonscan.Stream) error {
		if len(processes) == 0 {
			return errors.New("the file changed while it was read")
		}
		p := processes[0]
		if processes = processes[1:]; !p.postponed {
			return s.Skip()
		}
		return field(s, "buffer_records", func() error { return p.readRecords(s) })
	})
}

func eachProcess(ctx context.Context, f *input.File, read func(*jsonscan.Stream) error) error {
	content, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	s := jsonscan.NewStream(content)
	if err := field(s, rootKey, func() error { return s.Array(func() error { return read(s) }) }); err != nil {
		return err
	}
	return s.End()
}

// field reads one key of the next value, an object, and skips the others.
func field(s *jsonscan.Stream, name string, read func() error) error {
	return s.Object(func(key string) error {
		if key == name {
			return read()
		}
		return s.Skip()
	})
}

// A jsonProcess is one process with the tables that its records point into.
type jsonProcess struct {
	*process
	out *sink

	kinds    []kindNames      // by a record's kind, whose numbers shift between releases
	symbols  map[int64]symbol // by kernel id
	messages map[int64]string // of markers, by correlation id
	aliases  map[int64]string // of kernels, by external correlation id

	postponed bool // the records wait for a second pass
}

// kindNames names a kind of record and its operations.
type kindNames struct {
	name       []byte
	operations [][]byte
}

// A symbol is what all runs of one kernel share.
type symbol struct {
	name      []byte
	registers registers
}

func newJSONProcess(f *input.File, w *emit.Writer) *jsonProcess {
	return &jsonProcess{
		process: newProcess(f, newMachine()), out: newSink(w, f.Name),
		symbols: map[int64]symbol{}, messages: map[int64]string{}, aliases: map[int64]string{},
	}
}

func (p *jsonProcess) read(s *jsonscan.Stream) error {
	var agents, names, symbols bool
	return s.Object(func(key string) error {
		switch key {
		case "metadata":
			return s.Value(p.readMetadata)
		case "agents":
			agents = true
			return s.Array(func() error { return s.Value(p.readAgent) })
		case "strings":
			names = true
			return p.readStrings(s)
		case "kernel_symbols":
			symbols = true
			return readTable(s, readSymbol, func(id int64, sym symbol) { p.symbols[id] = sym })
		case "callback_records":
			return s.Object(func(kind string) error { return p.countRecords(s, kind) })
		case "buffer_records":
			if p.postponed = !agents || !names || !symbols; !p.postponed {
				return p.readRecords(s)
			}
		}
		return s.Skip()
	})
}

func (p *jsonProcess) readMetadata(c *jsonscan.Cursor) {
	var key, host, command []byte
	for c.Object(); c.Field(&key); {
		switch string(key) {
		case "pid":
			p.PID = c.Int()
		case "command":
			for c.Array(); c.Element(); {
				command = append(append(command, c.String()...), ' ')
			}
		case "node":
			host = member(c, "hostname")
		default:
			c.Skip()
		}
	}
	p.describe(string(host), string(command))
}

func (p *jsonProcess) readAgent(c *jsonscan.Cursor) {
	const gpuType = 2
	var key, product, name []byte
	var id int64
	a := agent{cpu, p.gpus} // agents are listed in order, should the index be missing
	for c.Object(); c.Field(&key); {
		switch string(key) {
		case "id":
			id = handle(c)
		case "type":
			if c.Int() == gpuType {
				a.kind = gpu
			}
		case "gpu_index":
			a.index = int(c.Int())
		case "product_name":
			product = c.String()
		case "name":
			name = c.String()
		default:
			c.Skip()
		}
	}
	p.add(id, a, cmp.Or(string(product), string(name)))
}

func (p *jsonProcess) readStrings(s *jsonscan.Stream) error {
	readTexts := func(texts map[int64]string) error {
		return readTable(s, readText, func(id int64, text []byte) { texts[id] = p.out.Intern(text) })
	}
	return s.Object(func(key string) error {
		switch key {
		case "buffer_records":
			return s.Array(func() error { return s.Value(p.readKind) })
		case "marker_api":
			return readTexts(p.messages)
		case "correlation_id":
			return field(s, "external", func() error { return readTexts(p.aliases) })
		}
		return s.Skip()
	})
}

func (p *jsonProcess) readKind(c *jsonscan.Cursor) {
	var key []byte
	var kind kindNames
	for c.Object(); c.Field(&key); {
		switch string(key) {
		case "kind":
			kind.name = bytes.Clone(c.String())
		case "operations":
			for c.Array(); c.Element(); {
				kind.operations = append(kind.operations, bytes.Clone(c.String()))
			}
		default:
			c.Skip()
		}
	}
	p.kinds = append(p.kinds, kind)
}

// readText reads an entry of a table of strings. The text lies in the chunk,
// which lasts until the entry has been committed.
func readText(c *jsonscan.Cursor) (id int64, text []byte) {
	var key []byte
	for c.Object(); c.Field(&key); {
		switch string(key) {
		case "key":
			id = c.Int()
		case "value":
			text = c.String()
		default:
			c.Skip()
		}
	}
	return id, text
}

func readSymbol(c *jsonscan.Cursor) (id int64, sym symbol) {
	var key, mangled []byte
	for c.Object(); c.Field(&key); {
		switch string(key) {
		case "kernel_id":
			id = c.Int()
		case "formatted_kernel_name":
			sym.name = c.String()
		case "kernel_name":
			mangled = c.String()
		case "arch_vgpr_count":
			sym.registers.vector = c.Int()
		case "accum_vgpr_count":
			sym.registers.accumulation = c.Int()
		case "sgpr_count":
			sym.registers.scalar = c.Int()
		default:
			c.Skip()
		}
	}
	if len(sym.name) == 0 || id == 0 { // entry 0 is a blank, formatted as "0"
		sym.name = mangled
	}
	sym.name = bytes.Clone(sym.name)
	return id, sym
}

// countRecords passes over an array of records that are not read.
func (p *jsonProcess) countRecords(s *jsonscan.Stream, kind string) error {
	if b, err := s.Peek(); err != nil || b != '[' {
		return s.Skip()
	}
	var n int64
	err := s.Array(func() error { n++; return s.Skip() })
	p.out.unsupported(kind, n)
	return err
}

// readTable reads an array that may be long, and stores its entries in order.
func readTable[T any](s *jsonscan.Stream, read func(*jsonscan.Cursor) (int64, T), store func(int64, T)) error {
	return s.Records(func() jsonscan.Parser { return &tableParser[T]{read: read, store: store} })
}

type tableParser[T any] struct {
	read   func(*jsonscan.Cursor) (int64, T)
	store  func(int64, T)
	ids    []int64
	values []T
}

func (t *tableParser[T]) Record(c *jsonscan.Cursor) {
	if id, value := t.read(c); c.Err() == nil {
		t.ids, t.values = append(t.ids, id), append(t.values, value)
	}
}

func (t *tableParser[T]) Commit() error {
	for i, id := range t.ids {
		t.store(id, t.values[i])
	}
	t.Discard()
	return nil
}

func (t *tableParser[T]) Discard() { t.ids, t.values = t.ids[:0], t.values[:0] }

// member reads an object and returns the text of one of its values.
func member(c *jsonscan.Cursor, name string) (text []byte) {
	var key []byte
	for c.Object(); c.Field(&key); {
		if string(key) == name {
			text = c.Scalar()
		} else {
			c.Skip()
		}
	}
	return text
}

// handle reads a number, bare or as the one member of an object: {"handle": 7}.
func handle(c *jsonscan.Cursor) (n int64) {
	if c.Peek() != '{' {
		return c.Int()
	}
	var key []byte
	for c.Object(); c.Field(&key); {
		n = c.Int()
	}
	return n
}
