package pipeline

import "github.com/kernspan/kernspan/pipeline/event"

// recentKernels is how many kernels may start before the last thing that happened
// inside an earlier one. A GPU runs at most a few hundred at once.
const recentKernels = 1 << 12

// dispatches finds the kernel that a wave or a sample names, among the recent ones.
type dispatches struct {
	newer, older map[event.Correlation]*event.Event
}

func (d *dispatches) add(kernel *event.Event) {
	if d.newer == nil || len(d.newer) == recentKernels {
		d.older, d.newer = d.newer, map[event.Correlation]*event.Event{}
	}
	if id := dispatchID(kernel); id != 0 {
		d.newer[event.Correlation(id)] = new(*kernel)
	}
}

func (d *dispatches) find(id event.Correlation) *event.Event {
	if d == nil {
		return nil
	}
	if kernel := d.newer[id]; kernel != nil {
		return kernel
	}
	return d.older[id]
}

// maxWaiting bounds the events that wait for their kernel. Clocks disagree by
// microseconds, in which far fewer happen.
const maxWaiting = 1 << 16

// A waitingRoom holds what happened inside kernels that are stamped before their launch,
// since such a kernel comes only after the launch.
type waitingRoom struct {
	byDispatch map[event.Correlation][]*event.Event // has a key for each such kernel to come
	events     int
}

func (w *waitingRoom) expect(kernel *event.Event) {
	if w.byDispatch == nil {
		w.byDispatch = map[event.Correlation][]*event.Event{}
	}
	w.byDispatch[event.Correlation(dispatchID(kernel))] = nil
}

// before returns yield with each kernel ahead of what is inside it.
func (w *waitingRoom) before(yield func(item) error) func(item) error {
	if w.byDispatch == nil {
		return yield
	}
	return func(it item) error {
		e := it.event
		if waiting, late := w.byDispatch[e.Correlation]; late && e.Kind.InKernel() && w.events < maxWaiting {
			w.byDispatch[e.Correlation], w.events = append(waiting, new(*e)), w.events+1
			return nil
		}
		if e.Kind != event.Kernel {
			return yield(it)
		}
		id := event.Correlation(dispatchID(e))
		waiting, err := w.byDispatch[id], yield(it)
		delete(w.byDispatch, id)
		w.events -= len(waiting)
		for i := 0; i < len(waiting) && err == nil; i++ {
			it.event = waiting[i]
			err = yield(it)
		}
		return err
	}
}
