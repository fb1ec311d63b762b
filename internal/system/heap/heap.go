// Package heap holds the Go heap to a budget of memory.
package heap

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	smallestLimit = 128 << 20
	watchPeriod   = 10 * time.Millisecond
)

// Limit tells the garbage collector to keep the process to about budget bytes. It leaves
// room for the program's code and stacks. A user's GOMEMLIMIT stays in force.
func Limit(budget int64) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	debug.SetMemoryLimit(max(budget/16*13, smallestLimit))
}

// CollectOnlyAtLimit turns off collections below the [Limit]. They are wasted on a heap
// that is nearly all live.
func CollectOnlyAtLimit() {
	debug.SetGCPercent(-1)
}

// CollectOften trades processor time for memory: the heap grows by 40% between collections,
// where by default it doubles. A user's GOGC stays in force.
func CollectOften() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
}

// Live collects garbage, and returns the bytes that remain.
func Live() int64 {
	runtime.GC()
	return lastLive()
}

// lastLive returns what the last collection found to be live.
func lastLive() int64 {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	return int64(live[0].Value.Uint64())
}

// Watch returns a context that is cancelled with cause if the live heap outgrows budget.
func Watch(ctx context.Context, budget int64, cause error) (context.Context, context.CancelFunc) {
	// The runtime's figure includes the garbage that was made during the last collection.
	allowed := budget + budget/8

	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		ticks := time.Tick(watchPeriod)
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if lastLive() > allowed {
				cancel(cause)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
