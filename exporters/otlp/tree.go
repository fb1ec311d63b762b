package otlp

import (
	"fmt"
	"math"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/kernspan/kernspan/pipeline/event"
)

// A tree is a root span with all that is under it. It is a trace of our own, in
// as many parts as it takes, or else one part that hangs in someone else's trace.
type tree struct {
	key        key
	name       string
	root       trace.SpanID
	current    *part // nil if the tree is not sampled
	parts      int
	holds      int // nodes that may still get children
	forRequest bool

	// Until a tree is known to be slow enough to keep, its spans and traces wait.
	kept          bool
	waitingSpans  [][]byte
	waitingTraces []trace.TraceID
	start         event.Time
	isGroup       bool
	outer         *tree // that of the range around its root

	host  *foreign
	above trace.SpanContext // the span in host that it hangs from
	folds folds
}

// A part is the spans of a tree that share a trace id.
type part struct {
	tree  *tree
	id    trace.TraceID
	spans int // written or promised
	holds int // its nodes, and its being the tree's current part

	root       *root // if that is no event's span
	start, end event.Time
}

// A root is a span that is made up to stand above others, and covers them.
type root struct {
	id, parent trace.SpanID
	name       string
	links      []trace.SpanContext
	totals     *totals
}

// plant starts a tree, under parent if that is valid, and returns its root.
func (a *assembler) plant(k key, name string, parent trace.SpanContext, start event.Time) *node {
	if !parent.IsValid() {
		return a.plantOwn(k, name, sampled(a.seed.trace(k), a.Sample), start)
	}
	n := a.plantOwn(k, name, false, start)
	if !a.wants(parent) {
		return n
	}
	t := n.tree
	t.host, t.above = a.foreign.join(parent, k), parent
	t.current = a.newPart(t, parent.TraceID())
	n.folded = t.host.room < 1
	if !n.folded {
		n.part, n.parent = t.current, parent.SpanID()
		n.part.take(1)
	}
	return n
}

// plantOwn starts a tree in a trace of our own. Unless it is wanted, it has no part
// and so no spans.
func (a *assembler) plantOwn(k key, name string, wanted bool, start event.Time) *node {
	n := &node{id: a.seed.span(k)}
	n.tree = &tree{key: k, name: name, root: n.id, start: start, kept: a.SlowerThan <= 0}
	if wanted {
		n.tree.current = a.newPart(n.tree, a.seed.trace(k))
		n.part = n.tree.current
		n.part.take(1)
	}
	return n
}

// wants reports whether spans may be added under someone else's parent.
func (a *assembler) wants(parent trace.SpanContext) bool {
	return parent.IsSampled() && sampled(parent.TraceID(), a.Sample)
}

func (a *assembler) newPart(t *tree, id trace.TraceID) *part {
	t.parts++
	t.waitingTraces = append(t.waitingTraces, id)
	if t.kept {
		a.keep(t)
	}
	return &part{tree: t, id: id, holds: 1, start: math.MaxInt64}
}

// room returns how many more spans p's trace can take.
func (a *assembler) room(p *part) int {
	if host := p.tree.host; host != nil {
		return host.room
	}
	return a.MaxSpans - p.spans
}

func (p *part) take(spans int) {
	p.spans += spans
	if host := p.tree.host; host != nil {
		host.room -= spans
	}
}

// attach places n, the span of e, under parent, in a part with room for need
// spans.
func (a *assembler) attach(n *node, e *event.Event, parent *node, need int) {
	t := parent.tree
	n.event, n.tree, n.id = e.ID, t, a.seed.span(keyOf(e.ID, 0))
	switch {
	case t.current == nil:
		return
	case t.host != nil && (parent.folded || a.room(t.current) < need):
		n.folded = true
		return
	case a.room(t.current) < need && t.current.spans > 1:
		a.continueTree(t, e)
	}
	n.part, n.parent = t.current, parent.id
	n.part.take(1)
	if parent.part != n.part { // its parent stayed behind in an earlier part
		n.parent = n.part.root.id
		if parent.id != t.root {
			n.links = []trace.SpanContext{parent.context()}
		}
	}
}

// continueTree starts the next part of a full trace, because of e.
func (a *assembler) continueTree(t *tree, e *event.Event) {
	full, k := t.current, keyOf(e.ID, variantPart+t.parts)
	first := trace.NewSpanContext(trace.SpanContextConfig{TraceID: a.seed.trace(t.key), SpanID: t.root})
	t.current = a.newPart(t, a.seed.trace(k))
	t.current.root = &root{id: a.seed.span(k), name: fmt.Sprintf("%s (part %d)", t.name, t.parts), links: []trace.SpanContext{first}}
	t.current.take(1)
	a.releasePart(full)
}

// reserve keeps room beside a call for its work, which may come much later.
func (a *assembler) reserve(call *node, spans int) {
	if call.part != nil {
		call.reserved = min(spans, a.room(call.part))
		call.part.take(call.reserved)
	}
}

// attachToCall places GPU work under its call, in the room that was kept for it.
func (a *assembler) attachToCall(n *node, e *event.Event, call *node) {
	t := call.tree
	if call.reserved == 0 { // a live call did not know of all its work
		a.reserve(call, 1)
	}
	if call.part == nil || call.reserved == 0 && t.host != nil {
		a.attach(n, e, call, 1)
		return
	}
	if call.reserved == 0 {
		a.repeatCall(call, e)
	}
	call.reserved--
	*n = node{event: e.ID, tree: t, part: call.part, id: a.seed.span(keyOf(e.ID, 0)), parent: call.id}
}

// repeatCall writes a call again in the next part, for e and the rest of its work: a
// graph launch can have more than a trace holds.
func (a *assembler) repeatCall(call *node, e *event.Event) {
	t, earlier := call.tree, call.context()
	a.continueTree(t, e)
	a.releasePart(call.part)
	call.part, call.parent, call.links = t.current, t.current.root.id, []trace.SpanContext{earlier}
	call.id = a.seed.span(keyOf(call.event, variantPart+t.parts))
	call.part.holds++
	call.part.take(1)
	a.write(call, e.Parent)
	a.reserve(call, max(call.owed, 1))
}

// note accounts for e, which is n's event or lies under n.
func (a *assembler) note(n *node, e *event.Event) {
	p := n.part
	if n.folded {
		p = n.tree.current
		n.tree.folds.add(e)
	}
	if p != nil {
		p.start, p.end = min(p.start, e.Start), max(p.end, e.End)
	}
	for t := n.tree; t != nil && a.SlowerThan > 0; t = t.outer {
		if !t.kept && t.lasts(e) >= a.SlowerThan {
			a.keep(t)
		}
	}
}

// lasts returns the time from t's start to the end of e. A group is many things,
// so there it counts from e's outermost ancestor.
func (t *tree) lasts(e *event.Event) time.Duration {
	start := t.start
	for above := e; t.isGroup && above != nil; above = above.Parent {
		start = above.Start
	}
	return time.Duration(e.End - start)
}

// keep lets out what of t has been waiting.
func (a *assembler) keep(t *tree) {
	for _, id := range t.waitingTraces {
		if t.host == nil {
			a.enc.out.countTrace(id)
		} else {
			a.enc.out.countForeign(id)
		}
	}
	for _, span := range t.waitingSpans {
		a.enc.add(span)
	}
	t.kept, t.waitingTraces, t.waitingSpans = true, nil, nil
}

func (a *assembler) send(t *tree, span []byte) {
	if t.kept {
		a.enc.add(span)
	} else {
		t.waitingSpans = append(t.waitingSpans, slices.Clone(span))
	}
}

func (a *assembler) releasePart(p *part) {
	if p == nil {
		return
	}
	if p.holds--; p.holds == 0 && p.root != nil {
		a.send(p.tree, a.enc.root(p, a.Detail == Summary))
	}
}

func (a *assembler) closeTree(t *tree) {
	p := t.current
	a.releasePart(p)
	if t.host == nil {
		return
	}
	if t.kept {
		t.host.fold(t.above, t.folds)
	} else {
		t.host.room += p.spans // none of them was sent
	}
	a.leaveForeign(t.host)
}
