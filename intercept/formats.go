package intercept

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/intercept/internal/input"
	"github.com/kernspan/kernspan/intercept/internal/kineto"
	"github.com/kernspan/kernspan/intercept/internal/nsys"
	"github.com/kernspan/kernspan/intercept/internal/rocm"
	"github.com/kernspan/kernspan/intercept/internal/sqlite"
	"github.com/kernspan/kernspan/internal/human"
)

// A format is a kind of file that we read. Where rocprofv3 wrote one run in
// several, the greatest holds the most.
type format int

const (
	spanLines format = iota + 1 // OTLP/JSON, which is no source of events
	kinetoJSON
	rocprofCSV
	rocprofJSON
	database
)

const known = "kernspan reads PyTorch profiler JSON, rocprofv3 CSV, JSON and .db, and Nsight Systems .sqlite"

var (
	errEmpty         = errors.New("the file is empty; check that the profiler finished writing it")
	errUnknown       = errors.New("this is no trace in a known format; " + known)
	errOtherDatabase = errors.New("this SQLite database is neither rocprofv3's nor Nsight Systems'; " + known)
)

var spanLinesStart = regexp.MustCompile(`^\s*\{\s*"resourceSpans"`)

// recognise tells f's format, or else what it is and what to do about it.
func recognise(f *input.File) (format, error) {
	starts := func(magic string) bool { return bytes.HasPrefix(f.Head, []byte(magic)) }
	switch {
	case len(bytes.TrimSpace(f.Head)) == 0:
		return 0, errEmpty
	case sqlite.Is(f.Head):
		return database, nil
	case spanLinesStart.Match(f.Head):
		return spanLines, nil
	case rocm.IsJSON(f.Head):
		return rocprofJSON, nil
	case kineto.Is(f.Head):
		return kinetoJSON, nil
	case starts("NVIDIA Tegra Profiler Report") || strings.HasSuffix(f.Name, ".nsys-rep"):
		return 0, fmt.Errorf("only Nsight Systems can read its own reports; run `nsys export --type sqlite %s` and use the .sqlite file", human.Shell(f.Name))
	case starts("version https://git-lfs."):
		return 0, errors.New("this is a Git LFS pointer and not the trace itself; run `git lfs pull`")
	case starts("\xfd7zXZ"), starts("BZh"), starts("PK\x03\x04"), len(f.Head) > 262 && string(f.Head[257:262]) == "ustar":
		return 0, errors.New("this is an archive, or packed with something other than gzip or zstd; unpack it first")
	case rocm.IsCSV(f.Head):
		return rocprofCSV, nil
	}
	return 0, errUnknown
}

// unreadable adds the remedy to an error from opening a file.
func unreadable(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w; check the path", err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; make it readable with chmod, or run as its owner", err)
	}
	return fmt.Errorf("%w; copy or export it again", err)
}

func (r *run) read(ctx context.Context, w *emit.Writer) error {
	switch f := r.files[0]; r.format {
	case spanLines:
		return errors.New("these are finished OTLP spans and no trace; send them, on their own, with `kernspan convert FILE --otlp`")
	case kinetoJSON:
		return kineto.Read(ctx, f, w)
	case rocprofCSV:
		return rocm.ReadCSV(ctx, r.files, w)
	case rocprofJSON:
		return rocm.ReadJSON(ctx, f, w)
	default:
		return readDatabase(ctx, f, w)
	}
}

func readDatabase(ctx context.Context, f *input.File, w *emit.Writer) (err error) {
	db, err := sqlite.Open(ctx, f)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	switch {
	case nsys.Is(db):
		return nsys.Read(ctx, db, f, w)
	case rocm.IsRocpd(db):
		return rocm.ReadRocpd(ctx, db, f, w)
	}
	return errOtherDatabase
}
