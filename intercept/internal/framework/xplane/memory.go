package xplane

import (
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/framework/xla"
	"github.com/kernspan/kernspan/pipeline/event"
)

// describeMemory turns a record of a GPU's main allocator, such as "GPU_0_bfc", into a Memory
// event. Those of the other allocators become marks, and keep their arguments.
func (r *reader) describeMemory(e *event.Event) {
	stats := event.Args(r.w.Args)
	allocator, _ := stats.Get("allocator_name")
	number, isGPUs := strings.CutPrefix(allocator.Text, "GPU_")
	gpu := xla.LeadingInt(number, -1)
	size, hasSize := stats.Get("allocation_bytes")
	if !isGPUs || gpu < 0 || !hasSize {
		e.Kind = event.Mark
		return
	}
	e.Kind = event.Memory
	e.Correlation = 0
	if e.Name == "MemoryAllocation" {
		e.Name = event.NameAllocate
	} else {
		e.Name = event.NameFree
		size.Int = -size.Int
	}
	r.w.DropArgs()
	r.w.Args.Text(event.ArgPool, event.PoolFramework)
	r.w.Args.Int(event.ArgGPU, gpu)
	r.w.Extra.Int(event.ArgBytes, size.Int)
	if inUse, ok := stats.Get("bytes_allocated"); ok {
		r.w.Extra.Int(event.ArgInUse, inUse.Int)
	}
	address, _ := stats.Get("addr")
	r.w.Address(address.Int)
}
