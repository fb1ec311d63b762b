package pipeline

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/kernspan/kernspan/pipeline/event"
)

// A batch ends at so many events, or so many bytes of their text.
const (
	batchEvents = 512
	batchBytes  = 1 << 20
)

// A batch is an [event.Batch] that is used again once all its readers are done.
type batch struct {
	event.Batch
	readers atomic.Int32

	// homes, if not empty, is where each event lay while it was ordered. That memory is
	// free now, and spares a parent its allocation. Events from disk have none, as one
	// parent would pin a whole block.
	homes []*event.Event
}

var batchPool = sync.Pool{New: func() any { return new(batch) }}

func newBatch(p *event.Process) *batch {
	b := batchPool.Get().(*batch)
	clear(b.homes)
	b.Batch, b.homes = event.Batch{Events: b.Events[:0], Process: p}, b.homes[:0]
	return b
}

// send gives b up to the readers of all the channels.
func (b *batch) send(ctx context.Context, outs ...chan *batch) error {
	b.readers.Store(int32(len(outs)))
	for _, out := range outs {
		select {
		case out <- b:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// receive yields batches until in is closed or ctx is done.
func receive(ctx context.Context, in <-chan *batch) iter.Seq[*batch] {
	return func(yield func(*batch) bool) {
		for more := true; more && ctx.Err() == nil; {
			select {
			case b, ok := <-in:
				if !ok {
					return
				}
				if more = yield(b); b.readers.Add(-1) == 0 {
					batchPool.Put(b)
				}
			case <-ctx.Done():
			}
		}
	}
}
