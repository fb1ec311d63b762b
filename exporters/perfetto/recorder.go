package perfetto

import (
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/kernspan/kernspan/internal/encoding/pftrace"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A Recorder writes a long live trace as several files, each of which opens on
// its own. Rotated files also read back together, as one trace. Set Create, and
// either RotateBytes or KeepLast. It is a pipeline.Exporter.
type Recorder struct {
	// Create starts the next file. Final is set for a flight recorder's last.
	Create func(final bool) (io.WriteCloser, error)

	// RotateBytes is the size after which a file ends and the next begins.
	RotateBytes int64

	// KeepLast makes a flight recorder: it holds this much of the trace in memory,
	// and writes that to a file for each value from Save, and when the trace ends.
	KeepLast time.Duration
	Save     <-chan struct{}
}

// Export writes the trace. It closes every file that Create starts.
func (r *Recorder) Export(ctx context.Context, trace *event.Trace, batches iter.Seq[*event.Batch]) error {
	rotates := r.RotateBytes > 0
	keepsLast := r.KeepLast > 0
	if r.Create == nil || rotates == keepsLast {
		return errors.New("a perfetto.Recorder needs Create, and either RotateBytes or KeepLast")
	}
	f := newFile(trace)
	f.out = newOutput(io.Discard)
	f.descriptors = &descriptors{bySequence: map[uint64][]byte{}}
	var err error
	if keepsLast {
		err = r.keepLast(f, batches)
	} else {
		err = r.rotate(f, batches)
	}
	return errors.Join(err, f.out.close(), context.Cause(ctx))
}

func (r *Recorder) rotate(f *file, batches iter.Seq[*event.Batch]) (err error) {
	// Blocks that are being compressed do not count towards the size yet, so keep them small.
	f.out.blockBytes = int(min(r.RotateBytes/4, blockBytes))
	part := pftrace.Part{Run: 1 + rand.Uint64N(math.MaxUint64)}
	var w io.WriteCloser
	for b := range batches {
		// A full file ends only when the next begins, so that one is open for the last problems.
		if w != nil && len(b.Events) > 0 && f.out.written.Load() >= r.RotateBytes {
			if err := f.endFile(w); err != nil || f.out.failed() {
				return err
			}
			w = nil
		}
		if w == nil && len(b.Events) > 0 {
			w, err = r.Create(false)
			if err != nil {
				return err
			}
			part.Number++
			f.descriptors.stretch++
			f.forgetBefore(f.descriptors.stretch)
			f.beginFile(w, part)
			f.resetSequences()
		}
		f.add(b)
		if f.out.failed() {
			break
		}
	}
	if w == nil {
		return nil
	}
	return f.endFile(w)
}

// beginFile starts a file with the tracks that are still in use.
func (f *file) beginFile(w io.Writer, part pftrace.Part) {
	f.out.switchTo(w)
	f.out.part = part
	f.out.packets = f.descriptors.appendTo(f.out.packets)
	f.out.endPacket()
}

// endFile ends every slice, writes the live ranges that are still open without an end,
// and closes w.
func (f *file) endFile(w io.Closer) error {
	f.writeOpenEnds()
	for _, p := range f.inOrder() {
		for _, id := range slices.Sorted(maps.Keys(p.openRanges)) {
			r := p.openRanges[id]
			l := p.row(r.Track, unendedRanges).lane(r.Start, r.Start)
			p.begin(pftrace.TypeBegin, l.uuid, r.Kind.String(), r.Name)
			p.writeAbsolute(r.Start)
		}
	}
	f.writeProblems()
	f.out.switchTo(io.Discard)
	f.start = never
	return w.Close()
}

func (f *file) resetSequences() {
	for _, p := range f.inOrder() {
		p.reset()
	}
}
