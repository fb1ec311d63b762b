package stored

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/zlib"

	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/internal/encoding/pftrace"
	"github.com/kernspan/kernspan/internal/encoding/wire"
)

// Our blocks unpack to half a megabyte and one more event, which is well within
// usualBlockBytes. No block, packed or not, may reach past maxBlockBytes.
const (
	maxBlockBytes   = 64 << 20
	usualBlockBytes = 1 << 20

	// usualRatio is far more than our blocks are compressed. It keeps a small file's buffers small.
	usualRatio = 64
)

// maxWorkers bounds the memory of the blocks that are unpacked at once, and of those that are built.
const maxWorkers = 8

func workers() int { return min(runtime.GOMAXPROCS(0)+1, maxWorkers) }

// A block is one of the file's outer packets: a header, or other packets compressed together.
type block struct {
	header   pftrace.Header // zero unless the block is one
	splitter splitter

	start, end int64 // in the file
	err        error

	outer    []byte
	packed   []byte // within outer
	unpacked []byte
	unusual  bool      // prepare could not unpack it, as it is large, dense or damaged
	unpacker io.Reader // of zlib; nil until it has been needed
	prepared sync.WaitGroup
}

// A blockReader reads a file's blocks in order. It unpacks and splits the next few on other goroutines.
type blockReader struct {
	r      *bufio.Reader
	offset int64
	ended  bool // at the file's end, or at damage

	ahead      []*block // oldest first
	aheadBytes int      // of their outer packets
	idle       []*block

	total int64        // unpacked so far
	large bytes.Buffer // for the unusual blocks, which are unpacked one at a time
}

// next returns the next block. After the last, it returns one whose err is io.EOF.
// An unusual block is valid only until the next call.
func (r *blockReader) next() *block {
	for !r.ended && len(r.ahead) < workers() && r.aheadBytes < maxWorkers*usualBlockBytes {
		r.readAhead()
	}
	b := r.ahead[0]
	r.ahead = r.ahead[1:]
	r.aheadBytes -= len(b.outer)
	b.prepared.Wait()
	if b.err == nil {
		b.err = r.finish(b)
	}
	return b
}

// release lets r use a block's memory again.
func (r *blockReader) release(b *block) {
	if len(b.outer) <= usualBlockBytes {
		r.idle = append(r.idle, b)
	}
}

func (r *blockReader) readAhead() {
	b := new(block)
	if last := len(r.idle) - 1; last >= 0 {
		b = r.idle[last]
		r.idle = r.idle[:last]
	}
	b.start = r.offset
	b.err = r.readOuter(b)
	b.end = r.offset
	r.ahead = append(r.ahead, b)
	r.aheadBytes += len(b.outer)
	r.ended = b.err != nil
	if !r.ended {
		b.prepared.Go(b.prepare)
	}
}

func (r *blockReader) readOuter(b *block) error {
	tag, err := r.r.ReadByte()
	if err != nil {
		return err
	}
	size, err := binary.ReadUvarint(r.r)
	if err != nil || tag != packetTag || size > maxBlockBytes {
		return errBroken
	}
	b.outer = slices.Grow(b.outer[:0], int(size))[:size]
	if _, err := io.ReadFull(r.r, b.outer); err != nil {
		return errBroken
	}
	r.offset += int64(len(wire.Head(nil, pftrace.TracePacket, int(size)))) + int64(size)
	return nil
}

// prepare unpacks and splits a usual block.
func (b *block) prepare() {
	b.header = pftrace.ReadHeader(b.outer)
	b.unpacked = b.unpacked[:0]
	b.unusual = false
	if field := wire.Read(b.outer); field.Next() && field.Number == pftrace.PacketCompressed {
		b.packed = field.Bytes
		b.unusual = !b.unpack()
	}
	b.splitter.start(b.unpacked)
}

// unpack reports whether the block is whole, and fits the room that a usual one takes.
func (b *block) unpack() bool {
	if len(b.packed) > usualBlockBytes || b.startUnpacking() != nil {
		return false
	}
	room := min(usualBlockBytes, usualRatio*len(b.packed))
	content := bytes.NewBuffer(slices.Grow(b.unpacked, room+bytes.MinRead))
	if _, err := io.CopyN(content, b.unpacker, int64(room)); !errors.Is(err, io.EOF) {
		return false
	}
	b.unpacked = content.Bytes()
	return true
}

func (b *block) startUnpacking() (err error) {
	packed := bytes.NewReader(b.packed)
	if used, ok := b.unpacker.(zlib.Resetter); ok {
		return used.Reset(packed, nil)
	}
	b.unpacker, err = zlib.NewReader(packed)
	return err
}

// finish unpacks an unusual block, and holds the file to the limits.
func (r *blockReader) finish(b *block) error {
	size := len(b.unpacked)
	if b.unusual {
		if err := r.unpackLarge(b.packed); err != nil {
			return err
		}
		size = r.large.Len()
		b.splitter.start(r.large.Bytes())
	}
	r.total += int64(size)
	if input.TooDense(b.end, r.total) {
		return refusal(fmt.Sprintf("the blocks unpack to more than the limit of %d times their size", input.MaxRatio))
	}
	return nil
}

// unpackLarge fills r.large with a block of any size within the limit.
func (r *blockReader) unpackLarge(packed []byte) error {
	const doublingLimit = 4 << 20
	content, err := zlib.NewReader(bytes.NewReader(packed))
	if err != nil {
		return errBroken
	}
	r.large.Reset()
	_, err = io.CopyN(&r.large, content, doublingLimit)
	if err == nil {
		r.large.Grow(maxBlockBytes) // at once, as doubling would take four times the limit
		_, err = io.CopyN(&r.large, content, maxBlockBytes-doublingLimit)
	}
	switch {
	case err == nil:
		return refusal(fmt.Sprintf("a block unpacks to the limit of %d MiB or more", maxBlockBytes>>20))
	case errors.Is(err, io.EOF):
		return nil
	}
	return errBroken
}
