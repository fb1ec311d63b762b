package input

import (
	"context"
	"io"
	"sync"
)

const (
	aheadBlocks     = 3
	aheadBlockBytes = 256 << 10
)

// buffers holds those that are not in use, as a cluster has thousands of files.
var buffers = sync.Pool{New: func() any { return new([aheadBlockBytes]byte) }}

// An ahead reads on a goroutine of its own, so that decompression overlaps
// parsing and a blocked read can be abandoned.
type ahead struct {
	ctx    context.Context
	cancel context.CancelFunc
	blocks chan block // read, and waiting for Read
	block  block      // the one that Read is handing out
}

type block struct {
	buffer *[aheadBlockBytes]byte
	unread []byte
	err    error
}

// readAhead returns r's content. The goroutine closes r when it ends.
func readAhead(ctx context.Context, r io.ReadCloser) io.ReadCloser {
	ctx, cancel := context.WithCancel(ctx)
	a := &ahead{ctx: ctx, cancel: cancel, blocks: make(chan block, aheadBlocks)}
	go a.run(r)
	return a
}

func (a *ahead) run(r io.ReadCloser) {
	defer r.Close()
	var err error
	for err == nil && a.ctx.Err() == nil {
		buffer := buffers.Get().(*[aheadBlockBytes]byte)
		n := 0
		for n < aheadBlockBytes/2 && err == nil && a.ctx.Err() == nil {
			var got int
			got, err = r.Read(buffer[n:])
			n += got
		}
		select {
		case a.blocks <- block{buffer: buffer, unread: buffer[:n], err: err}:
		case <-a.ctx.Done():
		}
	}
}

func (a *ahead) Read(p []byte) (int, error) {
	for len(a.block.unread) == 0 {
		if a.block.buffer != nil {
			buffers.Put(a.block.buffer)
			a.block.buffer = nil
		}
		if a.block.err != nil {
			return 0, a.block.err
		}
		select {
		case a.block = <-a.blocks:
		case <-a.ctx.Done():
			a.block = block{err: context.Cause(a.ctx)}
		}
	}
	n := copy(p, a.block.unread)
	a.block.unread = a.block.unread[n:]
	return n, nil
}

func (a *ahead) Close() error {
	a.cancel()
	return nil
}
