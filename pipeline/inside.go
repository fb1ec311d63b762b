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
