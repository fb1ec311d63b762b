package pipeline

import (
	"slices"

	"github.com/kernspan/kernspan/pipeline/event"
)

// maxSteps bounds the names that a thread remembers. A loop has a few.
const maxSteps = 64

// helpers puts the work of a helper thread, such as PyTorch's backward pass,
// under the top-level range that another thread has open meanwhile.
type helpers struct {
	steps, tops []*scope   // open profiler steps, and other top-level ranges
	reach       event.Time // none of them ends later
}

// offer notes the range r, which has just opened on t, if it is top-level.
func (h *helpers) offer(t *thread, r *scope) {
	r.forRequest = r.outer != nil && r.outer.forRequest || namesRequest(&r.Event)
	list := &h.tops
	if r.IsProfilerStep() {
		list = &h.steps
	} else if r.outer != nil {
		return
	}
	if len(*list) == cap(*list) {
		*list = slices.DeleteFunc(*list, func(open *scope) bool { return open.end <= r.Start })
		*list = slices.Grow(*list, len(*list))
	}
	*list, h.reach = append(*list, r), max(h.reach, r.end)
	if t.steps == nil {
		t.steps = map[string]bool{}
	}
	if len(t.steps) < maxSteps {
		t.steps[event.StepName(r.Name)] = true
	}
}

// adopter returns the range for e, which has no parent on its own thread t. It
// returns nil unless exactly one encloses e, and also if t runs that same step
// itself: then it is a peer and no helper. A request's range takes in nothing by
// guesswork, and is taken in by nothing.
func (h *helpers) adopter(t *thread, e *event.Event) *scope {
	if e.End > h.reach {
		return nil
	}
	r, n := enclosing(h.steps, e)
	if n == 0 {
		r, n = enclosing(h.tops, e)
	}
	if n != 1 || r.forRequest || e.Kind == event.Range && namesRequest(e) {
		return nil
	}
	step := event.StepName(r.Name)
	if t.steps[step] || e.Kind == event.Range && event.StepName(e.Name) == step {
		return nil
	}
	return r
}

// enclosing returns one of the ranges that contain e, and counts them up to 2.
func enclosing(ranges []*scope, e *event.Event) (found *scope, n int) {
	for _, r := range slices.Backward(ranges) {
		if r.contains(e) {
			if found, n = r, n+1; n == 2 {
				break
			}
		}
	}
	return found, n
}

func namesRequest(r *event.Event) bool {
	for range event.Traceparents(r.Name) {
		return true
	}
	return false
}
