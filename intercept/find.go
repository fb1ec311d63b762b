package intercept

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/amd/att"
	"github.com/kernspan/kernspan/intercept/internal/amd/roccsv"
	"github.com/kernspan/kernspan/intercept/internal/amd/rocm"
	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/intercept/internal/framework/kineto"
	"github.com/kernspan/kernspan/intercept/internal/framework/xplane"
	"github.com/kernspan/kernspan/intercept/internal/nvidia/report"
	"github.com/kernspan/kernspan/internal/encoding/pftrace"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A finder sorts the files that the user names, or that folders hold, into runs.
type finder struct {
	taken        fileMap[*run]   // the traces found, so that none counts twice
	refused      fileMap[bool]   // the files of refusals
	traceFolders map[string]*run // those of thread traces, by name
	byStem       map[string]*run // see runStem
	runs         []*run
	threadTraces []*att.Capture
	refusals     []error // of files in folders that may be traces we cannot read
}

func newFinder() *finder {
	return &finder{
		taken:        newFileMap[*run](),
		refused:      newFileMap[bool](),
		traceFolders: map[string]*run{},
		byStem:       map[string]*run{},
	}
}

// input takes in a file or a folder that the user named.
func (f *finder) input(ctx context.Context, name string) error {
	if info, err := os.Stat(name); err == nil && info.IsDir() && name != input.Stdin {
		return f.folder(ctx, name)
	}
	_, err := f.file(ctx, name, true)
	return err
}

// file takes in a file, which the user named or which lies in a folder. It returns the file as
// a run of its own, also if it was taken in before.
func (f *finder) file(ctx context.Context, name string, named bool) (*run, error) {
	if att.IsPart(name) {
		if r := f.threadTrace(ctx, filepath.Dir(name)); r != nil {
			return r, nil
		}
	}
	id := identify(name)
	if r := f.taken.get(id); r != nil {
		return r, nil
	}
	file, err := input.Look(ctx, name)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("%s: %w", name, unreadable(name, err)))
	}
	format, err := recognise(file)
	if format == spanLines && !named { // most likely our own output
		err = errUnknown
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	r := &run{
		format:       format,
		files:        []*input.File{file},
		named:        named,
		noRecords:    format == rocprofCSV && !roccsv.HasRecords(file.Head),
		part:         pftrace.FileHeader(file.Head).Part,
		mayBeForeign: format == chromeJSON && !kineto.HasOwnWords(file.Head),
	}
	f.taken.set(id, r)
	if format == threadTotals {
		f.threadTraces = append(f.threadTraces, att.Totals(file))
		return r, nil
	}
	f.add(r, placeOf(name))
	file.Shelve()
	return r, nil
}

// threadTrace takes in the thread trace in dir. It returns a run that stands for it, or nil if
// there is none.
func (f *finder) threadTrace(ctx context.Context, dir string) *run {
	if r := f.traceFolders[dir]; r != nil {
		return r
	}
	capture := att.Folder(ctx, dir)
	if capture == nil {
		return nil
	}
	id := identify(capture.File().Name)
	r := f.taken.get(id)
	if r == nil {
		r = &run{format: threadTotals}
		f.taken.set(id, r)
		f.threadTraces = append(f.threadTraces, capture)
	}
	f.traceFolders[dir] = r
	return r
}

// add takes in a run of one file. If another file of that run is known, CSV files join
// it as a set, and otherwise the richer format stays.
func (f *finder) add(r *run, path string) {
	stem := runStem(r, path)
	file := r.files[0]
	isCopy := func(other *input.File) bool { return contentPath(placeOf(other.Name)) == contentPath(path) }
	switch old := f.byStem[stem]; {
	case old != nil && old.format == rocprofCSV && r.format == rocprofCSV:
		if !slices.ContainsFunc(old.files, isCopy) {
			old.files = append(old.files, file)
			old.noRecords = old.noRecords && r.noRecords
		}
	case old == nil, old.format == r.format && !isCopy(old.files[0]):
		f.byStem[stem] = r
		f.runs = append(f.runs, r)
	case r.format.richness > old.format.richness:
		*old = *r
	}
}

// xlaJSONExtension ends the name of the JSON that XLA's profiler exports beside each xplane.pb.
const xlaJSONExtension = ".trace.json"

// contentPath is equal for a file, its packed copy and its export.
func contentPath(path string) string {
	if host, ok := strings.CutSuffix(input.Unpacked(path), xplane.Extension); ok {
		return host + xlaJSONExtension
	}
	export, _ := report.ExportPath(path)
	return export
}

// placeOf returns a file's name in its real folder. The name stays even if it is a link's: it
// says which run the file belongs to, while the target may be named by a hash.
func placeOf(name string) string {
	return filepath.Join(realPath(filepath.Dir(name)), filepath.Base(name))
}

// runStem returns the part of a file's path that the other files of its run share.
func runStem(r *run, path string) string {
	ranked := r.format.richness > 0
	switch {
	case r.format.tool != nil:
		return runStem(&run{format: r.format.exported}, contentPath(path))
	case r.format == xlaPlanes, r.format == xlaJSON:
		return contentPath(path)
	case r.format.experiments: // a .coz file repeats the .json beside it
		stem := strings.TrimSuffix(input.Unpacked(path), ".coz")
		return "experiments " + strings.TrimSuffix(stem, ".json")
	case r.format == rocprofCSV, ranked && strings.Contains(filepath.Base(path), "_results."):
		return rocm.Run(path)
	case ranked || !r.named:
		return input.Unpacked(path)
	}
	return path
}

// folder takes in every trace under dir, except for hidden files and folders.
func (f *finder) folder(ctx context.Context, dir string) error {
	paths, err := filesUnder(ctx, dir)
	if err != nil {
		return err
	}
	runsBefore := len(f.runs)
	var found []*run
	var firstRefusal error
	for _, path := range slices.DeleteFunc(paths, repeatsXLATrace) {
		r, err := f.file(ctx, path, false)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil:
			found = append(found, r)
		case mayBeTrace(path, err):
			f.refuse(path, err)
			firstRefusal = cmp.Or(firstRefusal, err)
		}
	}
	if len(found) == 0 {
		return cmp.Or(firstRefusal, fmt.Errorf("%s: the folder holds no trace; %s", dir, known))
	}

	// A .pftrace of ours that lies beside other traces was most likely made from them.
	isOwn := func(r *run) bool { return r.format == ownTrace }
	isOther := func(r *run) bool { return !isOwn(r) && r.format.isTrace() && !r.isForeign(ctx) }
	if slices.ContainsFunc(found, isOwn) && slices.ContainsFunc(found, isOther) {
		others := slices.DeleteFunc(f.runs[runsBefore:], isOwn)
		f.runs = f.runs[:runsBefore+len(others)]
	}
	return nil
}

// repeatsXLATrace reports whether path is the copy that JAX makes of a host's trace for Perfetto.
func repeatsXLATrace(path string) bool {
	isCopy := filepath.Base(input.Unpacked(path)) == "perfetto_trace.json"
	return isCopy && (hasSibling(path, xlaJSONExtension) || hasSibling(path, xplane.Extension))
}

// refuse notes, once for each file, why it is skipped.
func (f *finder) refuse(path string, reason error) {
	if id := identify(path); !f.refused.get(id) {
		f.refused.set(id, true)
		f.refusals = append(f.refusals, reason)
	}
}

// isForeign reports whether Read will refuse r as another producer's. If r's head leaves that
// open, isForeign reads r and drops its events.
func (r *run) isForeign(ctx context.Context) bool {
	if !r.mayBeForeign || r.files[0].IsPipe() {
		return false
	}
	out := make(chan *event.Batch)
	var err error
	go func() {
		defer close(out)
		err = r.read(ctx, emit.NewWriter(ctx, out, new(event.Problems)))
	}()
	for range out { //nolint:revive // only the error is wanted
	}
	return isForeign(err)
}

// mayBeTrace reports whether the user would miss a file in a folder that failed with
// err. Nobody misses a log, or a report whose export lies beside it.
func mayBeTrace(path string, err error) bool {
	if export, isReport := report.ExportPath(path); isReport {
		return !slices.ContainsFunc([]string{export, export + ".gz", export + ".zst"}, exists)
	}
	if att.IsRaw(path) {
		return att.Decoded(path) == ""
	}
	if tool, ok := errors.AsType[*toolError](err); ok {
		return !tool.hasTwin(path)
	}
	if errors.Is(err, errEmpty) {
		return slices.Contains([]string{".json", ".csv", ".db", ".sqlite"}, filepath.Ext(input.Unpacked(path)))
	}
	_, byproduct := errors.AsType[byproductError](err)
	return !byproduct && !errors.Is(err, errUnknown)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// files returns what was found, less the CSV files that only describe a run or
// repeat a thread trace.
func (f *finder) files() (*Files, error) {
	runs := slices.DeleteFunc(slices.Clone(f.runs), func(r *run) bool { return r.noRecords })
	traces := slices.DeleteFunc(slices.Clone(f.threadTraces), func(c *att.Capture) bool {
		return slices.ContainsFunc(f.threadTraces, c.Repeats)
	})
	if len(runs)+len(traces) == 0 && len(f.runs) > 0 {
		return nil, fmt.Errorf("%s: this is a summary with no records; name the *_trace.csv files, or their folder",
			f.runs[0].files[0].Name)
	}
	return &Files{runs: runs, threadTraces: traces, skipped: f.refusals}, nil
}
