package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/kernspan/kernspan/pipeline"
)

const (
	defaultMemory = 256 << 20
	hugeInput     = 32 << 20 // bytes on disk from which huge pages pay
)

// heapLimit leaves room in memory for the program's code and stacks.
func heapLimit(memory int64) int64 { return max(memory/16*13, 128<<20) }

// keepToMemory tunes the collector, and returns a context that is cancelled if what
// cannot be collected outgrows --memory. That is the net under the stated limits, for
// whatever a reader or an exporter holds that they do not count.
func (j *job) keepToMemory(ctx context.Context) (context.Context, context.CancelFunc) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return ctx, func() {}
	}
	debug.SetMemoryLimit(heapLimit(j.memory))
	debug.SetGCPercent(-1) // nearly all is live, so collecting below the limit is wasted
	if _, size := j.inputs.Progress(); size > hugeInput {
		preferHugePages(min(j.memory, defaultMemory) * 5 / 8)
	}
	if j.unlimited {
		return ctx, func() {}
	}
	return watchHeap(ctx, max(j.memory, defaultMemory))
}

func watchHeap(ctx context.Context, memory int64) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		for tick := time.Tick(10 * time.Millisecond); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			// The figure includes the garbage that was made during the last collection.
			if metrics.Read(live); int64(live[0].Value.Uint64()) > memory+memory/8 {
				cancel(&pipeline.LimitError{What: "the trace needs more memory", Limit: fmt.Sprintf("%d MiB", memory>>20)})
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// explainLimit adds the inputs and the remedy to a refusal.
func (j *job) explainLimit(err error) error {
	if limit, ok := errors.AsType[*pipeline.LimitError](err); ok {
		return fmt.Errorf("%s: %w; if the trace is sound, raise --memory", j.names(), limit)
	}
	return err
}
