package job

import (
	"context"
	"time"

	"github.com/kernspan/kernspan/internal/analysis/align"
	"github.com/kernspan/kernspan/internal/app/console"
	"github.com/kernspan/kernspan/pipeline"
)

// alignClocks reads the inputs for their collectives, and returns how far to shift each
// process. It applies no filter, so that every selection gets the same offsets.
func (j *Job) alignClocks(ctx context.Context) (shift func(process int) time.Duration, err error) {
	var collectives align.Collector
	config := pipeline.Config{Exporters: []pipeline.Exporter{&collectives}}
	trace, err := j.pass(ctx, config)
	if err != nil {
		return nil, err
	}

	ctx, stop := j.keepToMemory(ctx)
	defer stop()
	alignment, err := collectives.Align(ctx)
	if err != nil {
		return nil, j.explainLimit(err)
	}
	for _, line := range alignment.Report() {
		console.Say("align: %s", line)
	}

	// Only the shifts are kept, as the alignment holds every process of this pass.
	shifts := map[int]time.Duration{}
	for process := range trace.Processes {
		shifts[process] = alignment.Shift(process)
	}
	return func(process int) time.Duration { return shifts[process] }, nil
}
