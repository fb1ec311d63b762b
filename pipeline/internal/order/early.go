package order

import (
	"github.com/kernspan/kernspan/internal/extsort"
	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/pipeline/internal/dispatch"
)

// maxWaiting bounds the events that wait for their kernel. Clocks disagree by
// microseconds, in which far fewer happen.
const maxWaiting = 1 << 16

// earlyKernels are the kernels that are stamped before their launch. Such a kernel is
// given out after its launch, so the events inside it have to wait for it.
type earlyKernels struct {
	waiting map[event.Correlation][]*event.Event // by dispatch id; has a key for each such kernel to come
	count   int                                  // of the waiting events
}

func (k *earlyKernels) expect(kernel *event.Event) {
	if k.waiting == nil {
		k.waiting = map[event.Correlation][]*event.Event{}
	}
	k.waiting[dispatch.ID(kernel)] = nil
}

// kernelsFirst wraps yield, so that it gets each kernel before the events inside it.
func (k *earlyKernels) kernelsFirst(yield func(extsort.Item) error) func(extsort.Item) error {
	if k.waiting == nil {
		return yield
	}
	return func(it extsort.Item) error {
		switch {
		case it.Event.Kind == event.Kernel:
			return k.yieldKernel(it, yield)
		case it.Event.Kind.InKernel() && k.holdBack(it.Event):
			return nil
		}
		return yield(it)
	}
}

// holdBack keeps a copy of e if its kernel is still to come, and reports whether it did.
func (k *earlyKernels) holdBack(e *event.Event) bool {
	waiting, expected := k.waiting[e.Correlation]
	if !expected || k.count >= maxWaiting {
		return false
	}
	k.waiting[e.Correlation] = append(waiting, new(*e))
	k.count++
	return true
}

// yieldKernel yields a kernel, and then the events that have waited for it.
func (k *earlyKernels) yieldKernel(it extsort.Item, yield func(extsort.Item) error) error {
	id := dispatch.ID(it.Event)
	waiting := k.waiting[id]
	delete(k.waiting, id)
	k.count -= len(waiting)
	if err := yield(it); err != nil {
		return err
	}
	for _, e := range waiting {
		it.Event = e
		if err := yield(it); err != nil {
			return err
		}
	}
	return nil
}
