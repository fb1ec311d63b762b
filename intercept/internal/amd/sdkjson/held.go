package sdkjson

import (
	"cmp"
	"slices"

	"github.com/kernspan/kernspan/intercept/internal/amd/rocm"
	"github.com/kernspan/kernspan/intercept/internal/amd/rocm/jsonrecord"
	"github.com/kernspan/kernspan/intercept/internal/decode/jsonscan"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/pipeline/event"
)

// An origin is one of the tool's ways to record something, the best first.
type origin uint8

const (
	extendedBuffer origin = iota // buffered, with arguments
	plainBuffer
	callback
)

// A heldRecord is as much of a [jsonrecord.Record] as a call needs.
type heldRecord struct {
	class  jsonrecord.Class
	origin origin
	phase  rocm.Phase

	start, end, thread              int64
	correlation, ancestor, external int64
	kind, operation, result         int64
	args, extra                     event.Args
	message, array                  string

	// Only GPU work and allocations have these.
	dispatch int64
	work     *jsonrecord.Record // all of it
}

// isWork reports whether h has its work field.
func (h *heldRecord) isWork() bool {
	return h.class != jsonrecord.CallClass && h.class != jsonrecord.MarkerClass && h.class != jsonrecord.RetirementClass
}

// bySubject sorts records by the call, dispatch or the like that they are about, and then
// those of the best origin first. An id's retirements come before its other records.
func (h *heldRecord) bySubject(f *emit.Fields) {
	rank := int64(h.class)
	if h.class == jsonrecord.RetirementClass {
		rank = -1
	}
	f.Key(&h.correlation, &rank)
	h.fields(f)
}

// byTime sorts records by their start.
func (h *heldRecord) byTime(f *emit.Fields) {
	f.Key(&h.start, &h.correlation)
	h.fields(f)
}

func (h *heldRecord) fields(f *emit.Fields) {
	emit.Number(f, &h.class)
	f.Ints(&h.dispatch)
	emit.Number(f, &h.origin)
	f.Ints(&h.thread, &h.start)
	emit.Number(f, &h.phase)
	f.Ints(&h.end, &h.operation, &h.ancestor, &h.external, &h.kind, &h.result)
	emit.Text(f, &h.args)
	emit.Text(f, &h.extra)
	emit.Text(f, &h.message)
	emit.Text(f, &h.array)
	if h.isWork() {
		if h.work == nil {
			h.work = new(jsonrecord.Record)
		}
		h.work.WorkFields(f)
	}
}

// fillFrom takes what h lacks from another record of the same thing.
func (h *heldRecord) fillFrom(other *heldRecord) {
	if h.args == "" && h.extra == "" {
		h.args = other.args
		h.extra = other.extra
	}
	h.message = cmp.Or(h.message, other.message)
	h.result = cmp.Or(h.result, other.result)
}

// A holdingParser reads the records of one array, to be held.
type holdingParser struct {
	*jsonrecord.Parser
	run    *run
	origin origin
	held   []heldRecord
}

func (p *holdingParser) Record(c *jsonscan.Cursor) {
	defer p.DropArgs()
	if !p.Parse(c) {
		return
	}
	r := &p.Current
	h := heldRecord{
		class:       p.Class,
		origin:      p.origin,
		array:       p.Array,
		start:       r.Start,
		end:         r.End,
		thread:      r.Thread,
		correlation: r.Correlation,
		ancestor:    r.Ancestor,
		external:    r.External,
		kind:        r.Kind,
		operation:   r.Operation,
		result:      r.Result,
		args:        event.Args(p.Intern(p.Args)),
		extra:       event.Args(p.Extra),
		message:     p.Intern(r.Message),
	}
	if r.HasTime && (p.origin == callback && r.End == 0 || h.class == jsonrecord.RetirementClass) {
		h.start = r.Time
		h.end = r.Time
		h.phase = rocm.Phase(r.Phase)
		r.HasStart = true
		r.HasEnd = true
	}
	if !p.Check(c) {
		return
	}
	if h.class == jsonrecord.UnknownClass {
		h.class = jsonrecord.CallClass
	}
	if h.isWork() {
		work := *r
		work.Counters = slices.Clone(r.Counters)
		work.Message = nil
		h.work = &work
		h.dispatch = work.Dispatch
	}
	p.held = append(p.held, h)
}

func (p *holdingParser) Commit() error {
	for i := range p.held {
		h := &p.held[i]
		p.run.held.Add(h)
		if h.class != jsonrecord.RetirementClass {
			p.run.end = max(p.run.end, h.end)
		}
	}
	p.held = p.held[:0]
	return p.Flush()
}

func (p *holdingParser) Discard() {
	p.held = p.held[:0]
	p.Sink.Discard()
}
