package stored

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/internal/encoding/pftrace"
)

// A blockError is what went wrong in the block that starts at an offset.
type blockError struct {
	offset int64
	err    error
}

func (e *blockError) Error() string { return fmt.Sprintf("byte %d: %v", e.offset, e.err) }
func (e *blockError) Unwrap() error { return e.err }

func (b *block) fail(err error) error { return &blockError{offset: b.start, err: err} }

func (d *decoder) file(ctx context.Context, f *input.File) error {
	if v := pftrace.FileHeader(f.Head).Version; v > pftrace.Version {
		return fmt.Errorf("a newer kernspan wrote this, in format %d, and this one reads up to %d; upgrade it",
			v, pftrace.Version)
	}
	f.AllowGrowth() // `kernspan record` may still be writing it
	content, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()

	r := fileReader{decoder: d, name: f.Name, blocks: blockReader{r: bufio.NewReader(content)}}
	err = r.read()
	fault, inBlock := errors.AsType[*blockError](err)
	_, refused := errors.AsType[refusal](err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case inBlock && !refused:
		d.w.Problem(emit.Damaged, 1, fmt.Sprintf("%s, byte %d", f.Name, fault.offset))
	case err != nil:
		return err
	}
	d.endPart(f.Name)
	return d.w.Flush()
}

// A fileReader passes the blocks of one file through the decoder and several builders.
type fileReader struct {
	decoder *decoder
	name    string
	blocks  blockReader

	running []*builder // oldest first
	idle    []*builder
}

// read sends the events up to the file's end or its first fault. It returns a *blockError for the fault.
func (r *fileReader) read() error {
	for {
		b := r.blocks.next()
		if errors.Is(b.err, io.EOF) {
			return r.joinUntil(0)
		}
		if err := r.block(b); err != nil {
			return cmp.Or(r.joinUntil(0), err) // an earlier block may be at fault too
		}
	}
}

func (r *fileReader) block(b *block) error {
	switch {
	case b.err != nil:
		return b.fail(b.err)
	case b.header.Version != 0:
		return r.header(b)
	}
	// A block with very many segments takes several rounds.
	for {
		if err := r.follow(b); err != nil {
			return b.fail(err)
		}
		if b.splitter.done() {
			break
		}
		if err := r.joinUntil(0); err != nil {
			return err
		}
		b.splitter.more()
	}
	if b.unusual {
		return r.joinUntil(0) // the next block may need its memory
	}
	return r.joinUntil(workers() - 1)
}

func (r *fileReader) header(b *block) error {
	if err := r.joinUntil(0); err != nil {
		return err
	}
	r.decoder.startPart(b.header.Part, r.name)
	r.blocks.release(b)
	return nil
}

// follow passes a block's segments through the decoder, and starts a builder on those before any fault.
func (r *fileReader) follow(b *block) error {
	segments, err := r.decoder.follow(b.splitter.segments)
	r.start(b, segments)
	if err == nil && b.splitter.broken {
		return errBroken
	}
	return err
}

func (r *fileReader) start(block *block, segments []segment) {
	if len(r.idle) == 0 {
		r.idle = append(r.idle, &builder{args: argReader{w: r.decoder.w.Fork()}})
	}
	b := r.idle[0]
	r.idle = r.idle[1:]
	b.args.stacks = r.decoder.stacks
	b.allLanes = r.decoder.lanes
	b.block = block
	b.segments = segments
	b.built.Go(b.build)
	r.running = append(r.running, b)
}

// joinUntil sends the events of the oldest builders, until at most n are running. After an error,
// it drops the rest.
func (r *fileReader) joinUntil(n int) error {
	for len(r.running) > n {
		b := r.running[0]
		r.running = r.running[1:]
		if err := r.join(b); err != nil {
			r.drop()
			return err
		}
		r.idle = append(r.idle, b)
	}
	return nil
}

func (r *fileReader) join(b *builder) error {
	b.built.Wait()
	for {
		if err := r.decoder.join(b); err != nil {
			return err
		}
		if b.err != nil {
			return b.block.fail(b.err)
		}
		if len(b.segments) == 0 {
			break
		}
		b.build() // it had paused
	}
	if b.block.splitter.done() {
		r.blocks.release(b.block)
	}
	return nil
}

func (r *fileReader) drop() {
	for _, b := range r.running {
		b.built.Wait()
	}
	r.running = nil
}
