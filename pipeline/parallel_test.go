package pipeline_test

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/kernspan/kernspan/exporters/perfetto"
	"github.com/kernspan/kernspan/pipeline"
	"github.com/kernspan/kernspan/pipeline/event"
)

// ranks returns processes whose events are more than their channels hold, the last rank first.
func ranks(count int) eventList {
	var events eventList
	for rank := count - 1; rank >= 0; rank-- {
		p := &event.Process{Rank: rank, Ranked: true}
		for at := range event.Time(15_000) {
			events = append(events, markIn(p, at))
		}
	}
	return events
}

// rankOrder is a plain exporter that notes the rank of each stretch of batches.
type rankOrder struct{ ranks []int }

func (o *rankOrder) Export(ctx context.Context, _ *event.Trace, batches iter.Seq[*event.Batch]) error {
	for b := range batches {
		o.ranks = slices.Compact(append(o.ranks, b.Process.Rank))
	}
	return context.Cause(ctx)
}

// backwards reads the last process to its end before it begins the first.
type backwards struct {
	rankOrder
}

func (b *backwards) ExportParallel(
	ctx context.Context, trace *event.Trace, _ int, processes iter.Seq[iter.Seq[*event.Batch]],
) error {
	var all []iter.Seq[*event.Batch]
	for batches := range processes {
		all = append(all, batches)
		if len(all) == len(trace.Processes) {
			break
		}
	}
	for _, batches := range slices.Backward(all) {
		if err := b.Export(ctx, trace, batches); err != nil {
			return err
		}
	}
	return nil
}

func TestProcessesPassSideBySide(t *testing.T) {
	for parallel, want := range map[int][]int{0: {0, 1, 2}, 3: {2, 1, 0}} {
		synctest.Test(t, func(t *testing.T) { // which turns a deadlock into a failure
			var got backwards
			cfg := pipeline.Config{Sources: []pipeline.Source{ranks(3)}, Exporters: []pipeline.Exporter{&got}}
			cfg.Parallel = parallel
			if _, err := pipeline.Run(t.Context(), cfg); err != nil || !slices.Equal(got.ranks, want) {
				t.Errorf("with Parallel %d, got ranks %v and %v", parallel, got.ranks, err)
			}
		})
	}
}

type brokenDisk struct{}

var errDisk = errors.New("the disk is broken")

func (brokenDisk) Write([]byte) (int, error) { return 0, errDisk }

func TestParallelAndPlainExportersShareARun(t *testing.T) {
	for disk, want := range map[io.Writer]error{io.Discard: nil, brokenDisk{}: errDisk} {
		var plain rankOrder
		stopsEarly := afterOneBatch(func() error { return nil })
		_, err := pipeline.Run(t.Context(), pipeline.Config{
			Sources:   []pipeline.Source{ranks(5)},
			Exporters: []pipeline.Exporter{perfetto.NewExporter(disk), &plain, stopsEarly},
			Parallel:  3,
			Memory:    1 << 20,
			TempDir:   t.TempDir(),
		})
		if !errors.Is(err, want) || err == nil && !slices.Equal(plain.ranks, []int{0, 1, 2, 3, 4}) {
			t.Errorf("got ranks %v and %v, want %v", plain.ranks, err, want)
		}
	}
}
