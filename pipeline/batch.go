package pipeline

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/kernspan/kernspan/pipeline/event"
)

const batchEvents = 512

// A batch is an [event.Batch] that is used again once all its readers are done.
type batch struct {
	event.Batch
	readers atomic.Int32
}

var batchPool = sync.Pool{New: func() any { return new(batch) }}

func newBatch(p *event.Process) *batch {
	b := batchPool.Get().(*batch)
	b.Batch = event.Batch{Events: b.Events[:0], Process: p}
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
func receive(ctx context.Context, in <-chan *batch) iter.Seq[*event.Batch] {
	return func(yield func(*event.Batch) bool) {
		for more := true; more && ctx.Err() == nil; {
			select {
			case b, ok := <-in:
				if !ok {
					return
				}
				if more = yield(&b.Batch); b.readers.Add(-1) == 0 {
					batchPool.Put(b)
				}
			case <-ctx.Done():
			}
		}
	}
}
