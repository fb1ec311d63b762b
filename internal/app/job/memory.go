package job

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/kernspan/kernspan/internal/system/heap"
	"github.com/kernspan/kernspan/pipeline"
)

// DefaultMemory is a job's budget, unless the user gives another.
const DefaultMemory = 256 << 20

// hugeInput is the size on disk from which huge pages may pay. A compressed trace of that size
// holds 100 MB of JSON.
const hugeInput = 4 << 20

// shareForEvents is the part of a budget that the pipeline may fill with events. The rest
// is for buffers and garbage.
func shareForEvents(budget int64) int64 {
	return budget * 5 / 8
}

// leftForEvents is [shareForEvents] for a pass that starts with some bytes held, as by the results
// of an earlier pass over thousands of ranks. A sixteenth of the budget is usual, and is allowed for.
func leftForEvents(budget, held int64) int64 {
	share := shareForEvents(budget)
	excess := max(held-max(budget, DefaultMemory)/16, 0)
	return max(share-excess, share/4, 1)
}

// keepToMemory tunes the garbage collector, and returns a context that is cancelled if the
// live heap outgrows the budget. That catches whatever a reader or an exporter holds which
// the pipeline's own limits do not count. A user who sets GOMEMLIMIT turns all of this off.
func (j *Job) keepToMemory(ctx context.Context) (context.Context, context.CancelFunc) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return ctx, func() {}
	}
	budget := j.options.Memory
	heap.Limit(budget)
	heap.CollectOnlyAtLimit()
	if _, size := j.Inputs.Progress(); size > hugeInput {
		heap.PreferHugePages(shareForEvents(min(budget, DefaultMemory)))
	}
	if j.recording {
		return ctx, func() {}
	}
	return watchHeap(ctx, max(budget, DefaultMemory))
}

func watchHeap(ctx context.Context, budget int64) (context.Context, context.CancelFunc) {
	refusal := &pipeline.LimitError{What: "the trace needs more memory", Limit: fmt.Sprintf("%d MiB", budget>>20)}
	return heap.Watch(ctx, budget, refusal)
}

// explainLimit adds the inputs' names and the remedy to the error of a limit. It returns
// any other error as it is.
func (j *Job) explainLimit(err error) error {
	if limit, ok := errors.AsType[*pipeline.LimitError](err); ok {
		return fmt.Errorf("%s: %w; if the trace is sound, raise --memory", j.inputNames(), limit)
	}
	return err
}
