package parquet

import (
	"cmp"

	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A chunk is full at whichever bound comes first. Both depend on the events alone, and not on
// their batches, so that pages and row groups end at the same rows in every run.
const (
	chunkRows      = 2048
	chunkTextBytes = 1 << 20
)

// A chunk is a run of rows that are written together.
type chunk struct {
	records        []record
	args, counters mapValues
	textBytes      int
}

func newChunk() *chunk {
	return &chunk{
		records:  make([]record, 0, chunkRows), // never grown, as a record may point to itself
		args:     mapValues{leaves: &argLeaves},
		counters: mapValues{leaves: &counterLeaves},
	}
}

func (c *chunk) full() bool { return len(c.records) == chunkRows || c.textBytes >= chunkTextBytes }

func (c *chunk) reset() {
	clear(c.records) // they would keep their processes alive
	c.records = c.records[:0]
	c.args.reset()
	c.counters.reset()
	c.textBytes = 0
}

// A record is an event with what its row needs from other events, or needs in several columns.
type record struct {
	event.Event
	lineage
	process *process
	size    size
	class   string
	step    string
	shapes  string          // of an operator's inputs, on itself and on the GPU work that it launched
	line    *semantics.Line // the user's own, or noLine
}

var noLine semantics.Line

// origin returns the call that launched GPU work, and any other event itself.
func (r *record) origin() *event.Event { return cmp.Or(r.launch, &r.Event) }

// stack returns the recorded Python stack. An event on a GPU has its call's.
func (r *record) stack() string { return semantics.Origin(&r.Event).Stack() }

// textBytes returns about the most that r can add to the dictionaries.
func (r *record) textBytes() int {
	own := len(r.Name) + len(r.Args) + len(r.Extra) + len(r.shapes) + len(r.stack())
	return own + len(nameOf(r.launch)) + len(nameOf(r.op)) + len(nameOf(r.inner)) + len(nameOf(r.top))
}

// A gatherer adds events to chunks. It does the part of the work that must see the events in order.
type gatherer struct {
	classify  func(kernel *event.Event) string
	arguments converter
	lines     semantics.UserLines

	// The top-level range of the row before, and its step name.
	topName, stepName string
}

func (g *gatherer) add(c *chunk, p *process, e *event.Event) {
	c.records = append(c.records, record{Event: *e, process: p})
	r := &c.records[len(c.records)-1]
	r.lineage = lineageOf(&r.Event)
	r.step = g.stepNameOf(nameOf(r.top))
	if e.Kind == event.Kernel {
		r.class = g.classify(e)
	}
	if e.Kind == event.Python {
		g.lines.Note(e)
	}
	r.line = cmp.Or(g.lines.Of(semantics.Origin(e)), &noLine)

	shared := g.arguments.ofShared(e.Args)
	extra := g.arguments.ofExtra(e.Extra)
	r.size = cmp.Or(shared.size, extra.size)
	c.args.add(shared.args, extra.args)
	c.counters.add(shared.counters, extra.counters)
	if e.Kind == event.Op {
		r.shapes = shared.shapes
	} else if e.Kind.IsWork() && r.op != nil {
		r.shapes = g.arguments.ofShared(r.op.Args).shapes
	}
	c.textBytes += r.textBytes()
}

// stepNameOf returns the name under which a top-level range is one of a step's repeats.
func (g *gatherer) stepNameOf(topName string) string {
	if topName != g.topName {
		g.topName = topName
		g.stepName = semantics.StepGroup(topName)
	}
	return g.stepName
}
