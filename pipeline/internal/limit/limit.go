// Package limit refuses a trace with too much of something that cannot go to disk,
// or that nests too deep.
package limit

import (
	"fmt"
	"math"

	"github.com/kernspan/kernspan/internal/container/minheap"
	"github.com/kernspan/kernspan/internal/render/human"
	"github.com/kernspan/kernspan/pipeline/event"
)

// DefaultMemory is the budget for ordering events, unless the user gives another.
const DefaultMemory = 160 << 20

// The limits with the default memory. Each is about as much as fits in it, in the
// stages and exporters that follow.
const (
	maxEventBytes      = 4 << 20
	maxKernelNameBytes = 32 << 20
	maxProcesses       = 20_000
	maxTracks          = 300_000 // 1,024 ranks with nearly 300 each
	maxProcessTracks   = 100_000
	maxOpen            = 100_000
)

// maxDepth bounds time and not memory: exporters walk up an event's parents. Only
// a loop that leaves a range open at each turn comes near it.
const maxDepth = 10_000

// An Error says which limit a trace has passed.
type Error struct {
	What  string
	Limit string
}

func (e *Error) Error() string { return e.What + " than the limit of " + e.Limit }

// A Scale is the factor on every limit.
type Scale float64

// Unlimited returns the scale at which no limit is ever passed.
func Unlimited() Scale { return Scale(math.Inf(1)) }

// ScaleFor returns the scale for a budget of memory. Limits grow with the budget
// past its default, and never shrink.
func ScaleFor(memory int64) Scale { return max(Scale(memory)/DefaultMemory, 1) }

func (s Scale) exceeded(n, limit int64) bool { return n > limit && Scale(n) > Scale(limit)*s }

func (s Scale) tooMany(what string, limit int64) error {
	return &Error{What: what, Limit: human.Number(int64(Scale(limit) * s))}
}

func (s Scale) tooLarge(what string, limit int64) error {
	return &Error{What: what, Limit: fmt.Sprintf("%.0f MiB", Scale(limit>>20)*s)}
}

// CheckDepth checks how many spans of a thread lie inside one another.
func (s Scale) CheckDepth(depth int) error {
	if s.exceeded(int64(depth), maxDepth) {
		return s.tooMany("a thread has more ranges, operators and calls inside one another", maxDepth)
	}
	return nil
}

// An OpenCount samples one event in 1<<sampleBits.
const sampleBits = 6

// An OpenCount estimates how many of a process's events are in progress, from a sample.
type OpenCount struct {
	Scale Scale

	phase    uint64
	ends     minheap.Heap[struct{}] // of the sampled events in progress
	estimate int64
}

// Add takes each event of the process, in order of time.
func (c *OpenCount) Add(e *event.Event) error {
	// The step is the golden ratio, so that no program's loop keeps step with the sample.
	c.phase += 0x9e3779b97f4a7c15
	if c.phase>>(64-sampleBits) != 0 {
		return nil
	}
	return c.addSample(e)
}

func (c *OpenCount) addSample(e *event.Event) error {
	c.ends.Push(e.End, struct{}{})
	c.estimate += 1 << sampleBits
	for c.ends.Due(e.Start) {
		c.ends.Pop()
		c.estimate -= 1 << sampleBits
	}
	if c.Scale.exceeded(c.estimate, maxOpen) {
		return c.Scale.tooMany("a process has more ranges, calls and kernels open at once", maxOpen)
	}
	return nil
}
