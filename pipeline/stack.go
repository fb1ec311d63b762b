package pipeline

import (
	"slices"

	"github.com/kernspan/kernspan/pipeline/event"
)

// A stack holds the spans that are open on a thread, by start. They nest, unless
// the program's ranges overlap.
type stack struct {
	spans   []span
	sweepAt int
}

// A span is an open event. Most never become a parent, so they stay here by
// value and cost no allocation.
type span struct {
	scope
	kept  *scope
	reach event.Time // no span from here down ends later

	// lasting is the copy that its children point to. Before the first child, home may
	// be memory that is free to hold that.
	lasting, home *event.Event
}

// parent returns the copy of s's event that outlives the stack.
func (s *span) parent() *event.Event {
	if s.lasting == nil && s.home != nil {
		s.lasting, *s.home = s.home, s.Event
	} else if s.lasting == nil {
		s.lasting = new(s.Event)
	}
	return s.lasting
}

// keep makes the copy of a new span that outlives the stack, for a range or a call
// whose work is to come.
func (s *span) keep() *scope {
	s.kept = new(s.scope)
	s.lasting = &s.kept.Event
	return s.kept
}

// around returns the innermost span that contains e, or nil. Of overlapping ones
// that is the latest to start. The result is valid until the next push.
func (s *stack) around(e *event.Event) *span {
	for n := len(s.spans); n > 0 && s.spans[n-1].end <= e.Start; n-- {
		s.spans = s.spans[:n-1]
	}
	for i := len(s.spans) - 1; i >= 0 && s.spans[i].reach >= e.End; i-- {
		if s.spans[i].contains(e) {
			return &s.spans[i]
		}
	}
	return nil
}

// push opens e inside the range outer. The result is valid until the next push.
func (s *stack) push(e, home *event.Event, outer *scope, depth int32) *span {
	if len(s.spans) >= s.sweepAt { // overlapping spans end beneath others, where around never pops them
		s.spans = slices.DeleteFunc(s.spans, func(open span) bool { return open.end <= e.Start })
		s.sweepAt = 2*len(s.spans) + 32
	}
	reach := e.End
	if n := len(s.spans); n > 0 {
		reach = max(reach, s.spans[n-1].reach)
	}
	s.spans = append(s.spans, span{})
	top := &s.spans[len(s.spans)-1]
	top.Event, top.end, top.outer, top.depth, top.home, top.reach = *e, e.End, outer, depth, home, reach
	return top
}

// close gives the Open range r its end.
func (s *stack) close(r *scope, end event.Time) {
	r.end = end
	if i := slices.IndexFunc(s.spans, func(open span) bool { return open.kept == r }); i >= 0 {
		s.spans[i].end = end
	}
}

// outermostCall returns the call that the thread is in at a time, or nil.
func (s *stack) outermostCall(now event.Time) *event.Event {
	for i := range s.spans {
		if open := &s.spans[i]; open.Kind == event.Call && open.Start <= now && now < open.end {
			return &open.Event
		}
	}
	return nil
}
