package sdkjson

import (
	"math"

	"github.com/kernspan/kernspan/intercept/internal/amd/rocm"
	"github.com/kernspan/kernspan/intercept/internal/amd/rocm/jsonrecord"
	"github.com/kernspan/kernspan/intercept/internal/emit"
)

// A subject is one call, dispatch or the like, with what its records have said so far.
type subject struct {
	class                 jsonrecord.Class
	correlation, dispatch int64
	retired               int64  // when its id was, or the highest time
	best                  origin // of its records

	buffered     []heldRecord // those of the best origin, which wait for the callbacks
	lastCallback heldRecord   // or else zero

	entries []heldRecord // the callbacks that have no exit yet, as a stack
	untimed bool         // it is GPU work whose callbacks have had no times
}

// finish adds the records that were held.
func (r *run) finish() error {
	p := &jsonrecord.Parser{Sink: r.Out, Tables: r.Process}
	r.subject.retired = math.MaxInt64
	err := r.held.Drain(func(h *heldRecord) error {
		s := &r.subject
		if h.correlation != s.correlation || h.class != s.class || h.dispatch != s.dispatch {
			r.finishSubject(p)
			s.begin(h)
		}
		r.addToSubject(p, h)
		return p.Pace()
	})
	if err != nil {
		return err
	}
	r.finishSubject(p)
	return r.addMarkers(p)
}

// begin makes s the subject of h, which is the first record about it.
func (s *subject) begin(h *heldRecord) {
	retired := s.retired
	if h.correlation != s.correlation {
		retired = math.MaxInt64
	}
	*s = subject{
		class:       h.class,
		correlation: h.correlation,
		dispatch:    h.dispatch,
		retired:     retired,
		best:        h.origin,
		buffered:    s.buffered[:0],
		entries:     s.entries[:0],
		untimed:     h.origin == callback && h.isWork() && h.class != jsonrecord.ScratchClass,
	}
}

// addToSubject takes the subject's next record.
func (r *run) addToSubject(p *jsonrecord.Parser, h *heldRecord) {
	s := &r.subject
	switch {
	case h.class == jsonrecord.RetirementClass:
		s.retired = min(s.retired, h.start)
	case s.best == callback:
		r.addCallback(p, h)
	case h.origin == callback:
		s.lastCallback = *h
	case h.origin != s.best: // it repeats a better record
	case h.correlation == 0: // no callback is known to be about the same thing
		r.add(p, h)
	default:
		s.buffered = append(s.buffered, *h)
	}
}

// finishSubject adds the buffered records. They take their arguments and text from the
// callback at the exit, if there is one.
func (r *run) finishSubject(p *jsonrecord.Parser) {
	s := &r.subject
	for i := range s.buffered {
		s.buffered[i].fillFrom(&s.lastCallback)
		r.add(p, &s.buffered[i])
	}
	p.Problem(unpairedCallback, int64(len(s.entries)), p.Place)
	if s.untimed {
		p.Count(emit.Untimed)
	}
}

// addCallback takes a record of a subject that has only callbacks. GPU work has its times
// in its last callback, and the others only announce it.
func (r *run) addCallback(p *jsonrecord.Parser, h *heldRecord) {
	switch {
	case !h.isWork() || h.class == jsonrecord.ScratchClass:
		r.pairCallback(p, h)
	case h.work.End != 0:
		r.subject.untimed = false
		r.add(p, h)
	}
}

// pairCallback makes a span of each callback at an entry and the one at its exit.
func (r *run) pairCallback(p *jsonrecord.Parser, h *heldRecord) {
	s := &r.subject
	top := len(s.entries) - 1
	switch {
	case h.phase == rocm.Begins:
		s.entries = append(s.entries, *h)
	case h.phase != rocm.Ends:
		r.add(p, h)
	case top >= 0 && s.entries[top].thread == h.thread:
		entry := &s.entries[top]
		s.entries = s.entries[:top]
		h.fillFrom(entry)
		h.start = entry.start
		h.kind = entry.kind
		h.operation = entry.operation
		r.add(p, h)
	default:
		p.Count(unpairedCallback)
	}
}

func (r *run) add(p *jsonrecord.Parser, h *heldRecord) {
	if h.start > r.subject.retired {
		p.Count(retiredID)
	}
	if h.class == jsonrecord.MarkerClass {
		r.markers.Add(h)
		return
	}
	r.restore(p, h)
	switch h.class {
	case jsonrecord.CallClass:
		p.Args = append(p.Args, h.args...)
		p.Extra = append(p.Extra, h.extra...)
	case jsonrecord.ScratchClass:
		if size, ok := h.args.Get("size"); ok && p.Current.Bytes == 0 {
			p.Current.Bytes = size.Int
		}
	}
	p.AddCurrent()
}

// restore makes h the parser's current record.
func (r *run) restore(p *jsonrecord.Parser, h *heldRecord) {
	p.Current = jsonrecord.Record{}
	if h.work != nil {
		p.Current = *h.work
	}
	p.Current.Process = p.Tables.Process
	p.Current.Start = h.start
	p.Current.End = h.end
	p.Current.Thread = h.thread
	p.Current.Correlation = h.correlation
	p.Current.Ancestor = h.ancestor
	p.Current.Kind = h.kind
	p.Current.Operation = h.operation
	p.Current.Result = h.result
	p.Current.ToolID = h.external
	p.Class = h.class
	p.Array = h.array
	p.Kinds = r.Kinds
	if h.origin == callback {
		p.Kinds = r.callbackKinds
	}
}
