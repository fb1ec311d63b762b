package intercept

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kernspan/kernspan/intercept/internal/amd/att"
	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/intercept/internal/nvidia/report"
	"github.com/kernspan/kernspan/internal/system/inturn"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A reading is one pass over the inputs.
type reading struct {
	*Files
	out      chan<- *event.Batch
	problems *event.Problems
	traced   *att.Set

	anyRead      bool
	firstRefusal error
}

// Read reads the inputs, as many at once as Parallel says. Standard input can be read only
// once. It fails if a file has changed since Open.
func (f *Files) Read(ctx context.Context, out chan<- *event.Batch, problems *event.Problems) error {
	ctx, stop := input.Guard(ctx)
	defer stop()
	f.countSkipped(problems)
	for _, stray := range f.strayParts {
		problems.Add(stray.why, 1, stray.name)
	}

	rd := &reading{Files: f, out: out, problems: problems, traced: att.NewSet(f.threadTraces)}
	if err := rd.readRuns(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if !rd.anyRead && rd.firstRefusal != nil && len(f.threadTraces) == 0 {
		if isUnexported(rd.firstRefusal) {
			return rd.firstRefusal
		}
		return noTraceError{reason: rd.firstRefusal}
	}

	w := emit.NewWriter(ctx, out, problems)
	w.Input = len(f.runs)
	options := att.Options{Waves: f.Waves <= States, Instructions: f.Waves == Instructions, MHz: f.ShaderMHz}
	return rd.traced.Read(ctx, w, options)
}

func (rd *reading) readRuns(ctx context.Context) error {
	traces, _, _ := rd.Holds()
	runs := slices.DeleteFunc(slices.Clone(rd.runs), func(r *run) bool {
		return r.format.experiments && !r.named && traces
	})
	parallel := rd.Parallel
	if len(rd.threadTraces) > 0 { // they look for their kernels in one run after another
		parallel = 1
	}
	return inturn.Each(ctx, parallel, slices.Values(runs), func(number int, r *run) inturn.Task {
		return func(turn inturn.Turn) error {
			var own event.Problems
			failure := rd.readRun(turn.Context, r, number, &own)
			if err := turn.Await(); err != nil {
				return err
			}
			return rd.conclude(r, &own, failure)
		}
	})
}

func (rd *reading) readRun(ctx context.Context, r *run, number int, problems *event.Problems) error {
	w := emit.NewWriter(ctx, rd.out, problems)
	w.Input = number
	w.Divert = rd.traced.Watcher(r.files[0].Name)
	if r.format == ownTrace {
		w.Divert = rd.Waves.divert(w.Divert)
	}
	err := r.read(ctx, w)
	if err == nil {
		err = w.Flush()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", r.files[0].Name, err)
	}
	return nil
}

// conclude counts the problems of a run that has been read, and returns its failure unless the
// others can be read without it. The problems of a foreign file are left out with its events.
func (rd *reading) conclude(r *run, own *event.Problems, failure error) error {
	if !isForeign(failure) {
		for _, c := range own.List() {
			rd.problems.Add(c.Problem, c.Count, c.First)
		}
	}
	switch {
	case failure == nil:
		rd.anyRead = true
	case rd.SkipUnreadable:
		rd.problems.Add(skippedFiles, 1, failure.Error())
	case !r.named && (isForeign(failure) || isUnexported(failure)):
		rd.problems.Add(skippedFiles, 1, failure.Error())
		rd.firstRefusal = cmp.Or(rd.firstRefusal, failure)
	default:
		return failure
	}
	return nil
}

func isForeign(err error) bool {
	_, foreign := errors.AsType[emit.ForeignError](err)
	return foreign
}

func isUnexported(err error) bool {
	_, unexported := errors.AsType[report.ExportError](err)
	return unexported
}
