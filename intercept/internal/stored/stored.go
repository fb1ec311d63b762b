// Package stored reads kernspan's own .pftrace files back, without loss: the same
// events give the same statistics, the same spans and the same file.
//
// A file is a row of compressed blocks, and nearly all the work on each is done on other cores:
//
//   - The blockReader unpacks it, and a splitter cuts it into segments.
//   - The decoder, in the order of the file, gives each segment its clock and its interned strings.
//   - A builder makes its events.
//   - The decoder, again in order, pairs the slices that cross blocks, and sends the events.
package stored

import (
	"context"
	"errors"
	"fmt"

	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/internal/encoding/pftrace"
)

var errBroken = errors.New("this is not what kernspan writes")

// A refusal is an error that fails the whole read. After any other error, Read keeps the
// blocks before it.
type refusal string

func (r refusal) Error() string { return string(r) }

// Is reports whether head starts with the packet that gives our format's version.
func Is(head []byte) bool { return pftrace.FileHeader(head).Version != 0 }

// Read reads a trace. If it is cut short or damaged, Read keeps the blocks before the damage.
func Read(ctx context.Context, f *input.File, w *emit.Writer) error {
	d := newDecoder(w)
	if err := d.file(ctx, f); err != nil {
		return err
	}
	d.endRun()
	return nil
}

// ReadParts reads the parts of a rotated recording, which must be in order, as one trace.
// The files may be shelved.
func ReadParts(ctx context.Context, parts []*input.File, w *emit.Writer) error {
	d := newDecoder(w)
	for _, f := range parts {
		if err := f.Recall(ctx); err != nil {
			return err
		}
		err := d.file(ctx, f)
		f.Shelve()
		if err != nil {
			return fmt.Errorf("in the part %s: %w", f.Name, err)
		}
	}
	d.endRun()
	return nil
}
