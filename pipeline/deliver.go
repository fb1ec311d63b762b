package pipeline

import (
	"context"

	"github.com/kernspan/kernspan/pipeline/internal/attribute"
	"github.com/kernspan/kernspan/pipeline/internal/batch"
	"github.com/kernspan/kernspan/pipeline/internal/filter"
)

// deliver attributes and filters each batch from in, and sends it to all the exporters'
// queues. It closes those once in is closed.
func deliver(
	ctx context.Context, in queue, exporters []queue, attributes *attribute.Stage, filters *filter.Stage,
) error {
	for correlated := range batch.Receive(ctx, in) {
		b, err := attributes.Apply(correlated)
		if err != nil {
			return err
		}
		filters.Apply(&b.Batch)
		if err := b.Send(ctx, exporters...); err != nil {
			return err
		}
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	for _, out := range exporters {
		close(out)
	}
	return nil
}
