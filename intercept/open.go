// Package intercept turns what GPU profilers wrote, or a running GPU program, into
// sources for the pipeline.
//
// [Open] recognises an input by its content, plain, gzip or zstd: XLA's xplane.pb; PyTorch's and JAX's
// JSON; rocprofv3's CSV, JSON, rocpd, Perfetto files and thread traces; the files of
// rocprofiler-sdk, rpd and rocprof v1; Nsight Systems' SQLite; hardware counters; and
// kernspan's own .pftrace. It runs nsys or ncu to export their reports. Inputs are only
// read, times are never altered, and every record that is skipped or repaired is counted
// as an [event.Problem].
package intercept

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/kernspan/kernspan/intercept/internal/amd/att"
	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/internal/encoding/pftrace"
	"github.com/kernspan/kernspan/pipeline/event"
)

var skippedFiles = event.Problem{
	Name: "skipped_files",
	Help: "files in a folder look like traces but cannot be read; name one on its own to see why",
}

// Files is a set of inputs that make one trace. It is a pipeline.Source.
type Files struct {
	// Waves says which of a thread trace's events to read. Its totals are always read.
	Waves WaveDetail

	// ShaderMHz is the clock rate of thread traces that do not give theirs. The default
	// is 2000.
	ShaderMHz float64

	// SkipUnreadable makes Read go on past a file that fails, and count it as skipped_files.
	// The events that the file gave until then stay.
	SkipUnreadable bool

	// Parallel is how many files Read may read at once. The default is 1.
	Parallel int

	runs         []*run
	threadTraces []*att.Capture
	skipped      []error // each names a file and the reason
	strayParts   []strayPart
}

// WaveDetail is how much of a thread trace goes on the timeline.
type WaveDetail int

// The levels of detail, from most to least.
const (
	Instructions WaveDetail = iota // everything
	States                         // waves, their states and counters
	NoWaves                        // only PC samples
)

// leavesOut reports whether events of a kind are more detail than d.
func (d WaveDetail) leavesOut(kind event.Kind) bool {
	switch d {
	case States:
		return kind == event.Instruction
	case NoWaves:
		return kind.InKernel() && kind != event.Sample
	default:
		return false
	}
}

// divert returns an [emit.Writer.Divert] that drops what d leaves out, and offers the
// other events to next, which may be nil.
func (d WaveDetail) divert(next func(event.Event) bool) func(event.Event) bool {
	return func(e event.Event) bool {
		if d.leavesOut(e.Kind) {
			return true
		}
		return next != nil && next(e)
	}
}

// A run is the files that are read together: one, a set of CSV files, or the parts of
// a rotated recording.
type run struct {
	format    *format
	files     []*input.File
	named     bool // by the user, and not just found in a folder
	noRecords bool // its CSV files only describe the run

	part         pftrace.Part
	mayBeForeign bool // it is Chrome JSON, and its head does not say whose
}

// Open looks at the named inputs: files, folders, or "-" for standard input. In a
// folder it takes every trace at any depth, and a run that is there in several
// formats once. It follows links, and takes a file once however many names lead to it.
func Open(ctx context.Context, names ...string) (*Files, error) {
	found := newFinder()
	for _, name := range names {
		if err := found.input(ctx, name); err != nil {
			return nil, err
		}
	}
	files, err := found.files()
	if err != nil {
		return nil, err
	}
	files.joinParts()
	return files, nil
}

func (f *Files) countSkipped(problems *event.Problems) {
	for _, reason := range f.skipped {
		problems.Add(skippedFiles, 1, reason.Error())
	}
}

// Holds reports what is among the inputs: traces, finished spans as OTLP/JSON lines,
// and the experiments of Coz or the ROCm Systems Profiler. Read takes only traces. It
// fails on the others, except for experiments that lie in a folder beside traces.
func (f *Files) Holds() (traces, spans, experiments bool) {
	traces = len(f.threadTraces) > 0
	for _, r := range f.runs {
		switch {
		case r.format == spanLines:
			spans = true
		case r.format.experiments:
			experiments = true
		default:
			traces = true
		}
	}
	return traces, spans, experiments
}

// EachOther calls read with the name and the unpacked content of each input that is no
// trace, and adds the name to its error. Like Read, it counts the files that Open
// passed over.
func (f *Files) EachOther(
	ctx context.Context, problems *event.Problems, read func(name string, content io.Reader) error,
) error {
	ctx, stop := input.Guard(ctx)
	defer stop()
	f.countSkipped(problems)
	for _, r := range f.runs {
		if r.format.isTrace() {
			continue
		}
		content, err := r.files[0].Open(ctx)
		if err == nil {
			err = errors.Join(read(r.files[0].Name, content), content.Close())
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", r.files[0].Name, err)
		}
	}
	return nil
}

// Names returns the names of the files that Read reads.
func (f *Files) Names() []string {
	var names []string
	for _, file := range f.files() {
		names = append(names, file.Name)
	}
	return names
}

func (f *Files) files() (files []*input.File) {
	for _, r := range f.runs {
		files = append(files, r.files...)
	}
	for _, c := range f.threadTraces {
		files = append(files, c.File())
	}
	return files
}

// Progress returns how many bytes on disk Read has got through, and how many
// there are. The total leaves out pipes. It is safe to call during Read.
func (f *Files) Progress() (done, total int64) {
	for _, file := range f.files() {
		done += file.Done()
		total += file.Size
	}
	return done, total
}
