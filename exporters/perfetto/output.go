package perfetto

import (
	"bytes"
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zlib"

	"github.com/kernspan/kernspan/internal/encoding/pftrace"
	"github.com/kernspan/kernspan/internal/encoding/wire"
)

const (
	// blockBytes of packets are compressed together. Perfetto asks that the
	// result stay under 512 KB.
	blockBytes = 448 << 10

	// compression is the zlib level with the best balance of size and time on PyTorch traces.
	compression = 2

	maxCompressors = 8
)

// An output compresses blocks of packets on several goroutines and writes them
// in order.
type output struct {
	packets []byte // the open block, to append to

	blockBytes int
	written    atomic.Int64 // to w

	w       io.Writer
	part    pftrace.Part   // for the header of w
	queued  sync.WaitGroup // blocks that have not been written yet
	ordered chan *block    // blocks being compressed, in the order in which to write them
	writing sync.WaitGroup
	err     atomic.Pointer[error]
}

type block struct {
	packets []byte
	packed  bytes.Buffer
	zlib    *zlib.Writer
	done    sync.WaitGroup
}

// blocks holds those that are not in use.
var blocks = sync.Pool{New: func() any { return new(block) }}

func newOutput(w io.Writer) *output {
	waiting := min(runtime.GOMAXPROCS(0), maxCompressors) - 1 // one more is being written, and one queued
	o := &output{w: w, blockBytes: blockBytes, ordered: make(chan *block, waiting)}
	o.writing.Go(o.write)
	return o
}

// endPacket must follow each whole packet appended to o.packets.
func (o *output) endPacket() {
	if len(o.packets) >= o.blockBytes {
		o.flush()
	}
}

// flush starts to compress the open block. It waits if enough blocks are under way.
func (o *output) flush() {
	if len(o.packets) == 0 {
		return
	}
	b := blocks.Get().(*block)
	b.packets, o.packets = o.packets, b.packets[:0] // swap the buffers
	b.done.Go(b.compress)
	o.queued.Add(1)
	o.ordered <- b
}

// addCompressed writes all packets so far, and then a packet that holds a compressed block.
func (o *output) addCompressed(packet []byte) {
	o.wait()
	o.writePacket(packet)
}

// wait returns once every packet so far has been written.
func (o *output) wait() {
	o.flush()
	o.queued.Wait()
}

// switchTo writes all packets so far, and sends later ones to w.
func (o *output) switchTo(w io.Writer) {
	o.wait()
	o.w = w
	o.written.Store(0)
}

// compress cannot fail: the level is valid and it writes to memory.
func (b *block) compress() {
	b.packed.Reset()
	if b.zlib == nil {
		b.zlib, _ = zlib.NewWriterLevel(&b.packed, compression)
	}
	b.zlib.Reset(&b.packed)
	_, _ = b.zlib.Write(b.packets)
	_ = b.zlib.Close()
}

// write runs on its own goroutine. It writes each compressed block as one packet.
func (o *output) write() {
	var field, packet []byte
	for b := range o.ordered {
		b.done.Wait()
		field = wire.Bytes(field[:0], pftrace.PacketCompressed, b.packed.Bytes())
		blocks.Put(b)
		packet = wire.Bytes(packet[:0], pftrace.TracePacket, field)
		o.writePacket(packet)
		o.queued.Done()
	}
}

// writePacket writes a packet, after the header if it is a file's first.
func (o *output) writePacket(packet []byte) {
	_, inSection := o.w.(*section)
	if o.written.Load() == 0 && !o.inMemory() && !inSection {
		packet = append(pftrace.AppendHeader(nil, o.part), packet...)
	}
	if !o.failed() {
		if _, err := o.w.Write(packet); err != nil {
			o.err.Store(&err)
		}
	}
	o.written.Add(int64(len(packet)))
}

// inMemory reports whether o writes to a flight recorder's segment, and not to a file.
func (o *output) inMemory() bool {
	_, ok := o.w.(*segment)
	return ok
}

func (o *output) failed() bool { return o.err.Load() != nil }

// failure returns the first error, or nil.
func (o *output) failure() error {
	if o.failed() {
		return *o.err.Load()
	}
	return nil
}

// close writes what is left and returns the first error.
func (o *output) close() error {
	o.flush()
	close(o.ordered)
	o.writing.Wait()
	return o.failure()
}
