package intercept

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/amd/rocm"
)

// ErrNoTrace matches the error of [OpenSet] for files that nobody would take for a trace, such
// as logs. It also matches that of [Files.Read] for another program's database or JSON.
var ErrNoTrace = errors.New("no GPU trace")

// SetOf returns a path that is equal for the files which a profiler writes as one trace: the
// CSV files and the other formats of a rocprofv3 run, the files of a thread trace, a report
// and its export, or a file and its packed copy. It goes by the name alone.
func SetOf(path string) string {
	const threadTrace = "ui_output_"
	path = contentPath(path)
	folder := filepath.Dir(path)
	name := filepath.Base(path)
	extension := strings.ToLower(filepath.Ext(name))
	switch {
	case strings.HasPrefix(filepath.Base(folder), threadTrace):
		return folder
	case strings.HasPrefix(name, "stats_"+threadTrace):
		return filepath.Join(folder, strings.TrimSuffix(strings.TrimPrefix(name, "stats_"), ".csv"))
	case extension == ".csv", extension == ".tsv", strings.Contains("_"+name, "_results."):
		return rocm.Run(path)
	}
	return path
}

// OpenSet is [Open] for regular files that were found and not named. As in a folder, it passes
// over those that are no traces. It fails if any may be a trace and cannot be read.
func OpenSet(ctx context.Context, paths ...string) (*Files, error) {
	found := newFinder()
	var firstRefusal error
	for _, path := range paths {
		_, err := found.file(ctx, path, false)
		if err != nil && mayBeTrace(path, err) {
			return nil, err
		}
		firstRefusal = cmp.Or(firstRefusal, err)
	}
	files, err := found.files()
	if err != nil {
		return nil, noTraceError{reason: err}
	}
	if traces, _, _ := files.Holds(); !traces {
		return nil, noTraceError{reason: cmp.Or(firstRefusal, ErrNoTrace)}
	}
	return files, nil
}

// A noTraceError has the text of its reason, and matches [ErrNoTrace].
type noTraceError struct {
	reason error
}

func (e noTraceError) Error() string { return e.reason.Error() }

func (e noTraceError) Unwrap() []error { return []error{e.reason, ErrNoTrace} }
