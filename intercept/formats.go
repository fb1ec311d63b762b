package intercept

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/kernspan/kernspan/intercept/internal/amd/att"
	"github.com/kernspan/kernspan/intercept/internal/amd/pmc"
	"github.com/kernspan/kernspan/intercept/internal/amd/roccsv"
	"github.com/kernspan/kernspan/intercept/internal/amd/rocjson"
	"github.com/kernspan/kernspan/intercept/internal/amd/rocpd"
	"github.com/kernspan/kernspan/intercept/internal/amd/rocpftrace"
	"github.com/kernspan/kernspan/intercept/internal/amd/rocprofv1"
	"github.com/kernspan/kernspan/intercept/internal/amd/rpd"
	"github.com/kernspan/kernspan/intercept/internal/amd/sdkjson"
	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/decode/sqlite"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/intercept/internal/framework/jax"
	"github.com/kernspan/kernspan/intercept/internal/framework/kineto"
	"github.com/kernspan/kernspan/intercept/internal/framework/xplane"
	"github.com/kernspan/kernspan/intercept/internal/nvidia/ncu"
	"github.com/kernspan/kernspan/intercept/internal/nvidia/nsys"
	"github.com/kernspan/kernspan/intercept/internal/nvidia/report"
	"github.com/kernspan/kernspan/intercept/internal/stored"
	"github.com/kernspan/kernspan/internal/analysis/causal/measured"
	"github.com/kernspan/kernspan/internal/render/human"
)

// A format is a kind of file that we read.
type format struct {
	is   func(head []byte) bool
	read func(context.Context, *input.File, *emit.Writer) error

	// richness ranks the formats in which one run may be there. Only the richest is read.
	richness int

	// A report has a tool, which exports it to another format.
	tool     *report.Tool
	exported *format

	experiments bool // the file holds a causal profiler's experiments, and is no trace
}

func (f *format) isTrace() bool { return f != spanLines && !f.experiments }

var (
	ownTrace   = &format{is: stored.Is, read: stored.Read}
	spanLines  = &format{is: regexp.MustCompile(`^\s*\{\s*"resourceSpans"`).Match, read: refuseSpans}
	rocprofCSV = &format{is: roccsv.Is, richness: 2} // read as a set
	chromeJSON = &format{is: kineto.Is, read: kineto.Read}
	xlaJSON    = &format{is: jax.Is, read: jax.Read}
	xlaPlanes  = &format{is: xplane.Is, read: xplane.Read, richness: 1}
	database   = &format{is: sqlite.Is, read: readDatabase, richness: 4}
	ncuCSV     = &format{is: ncu.Is, read: ncu.Read}

	// reports rank below their exports, which are quicker to read.
	reports = []*format{
		{tool: report.Systems, exported: database, richness: -1},
		{tool: report.Compute, exported: ncuCSV, richness: -1},
	}

	// threadTotals is what remains of a thread trace without its folder.
	threadTotals = &format{is: func(head []byte) bool { return att.IsCode(head) || att.IsStatistics(head) }}

	// formats are tried in this order.
	formats = []*format{
		ownTrace,
		xlaPlanes,
		database,
		spanLines,
		{is: measured.IsJSON, read: refuseExperiments, richness: 2, experiments: true},
		{is: measured.IsCoz, read: refuseExperiments, richness: 1, experiments: true},
		{is: rocjson.Is, read: rocjson.Read, richness: 3},
		{is: sdkjson.Is, read: sdkjson.Read, richness: 3},
		xlaJSON,
		chromeJSON,
		{is: rocpftrace.Is, read: rocpftrace.Read, richness: 1},
		ncuCSV,
		{is: pmc.Is, read: pmc.Read},
		rocprofCSV,
		threadTotals,
	}

	// databases are the formats of SQLite files, tried in this order.
	databases = []struct {
		is   func(*sqlite.DB) bool
		read func(context.Context, *sqlite.DB, *input.File, *emit.Writer) error
	}{
		{is: nsys.Is, read: nsys.Read},
		{is: rpd.Is, read: rpd.Read},
		{is: rocpd.Is, read: rocpd.Read},
		{is: rocprofv1.Is, read: rocprofv1.Read},
	}
)

const known = "kernspan reads PyTorch's, JAX's and TensorFlow's traces, the files of rocprofv3 " +
	"and Nsight, and more: see kernspan --help"

var (
	errEmpty   = errors.New("the file is empty; check that the profiler finished writing it")
	errUnknown = errors.New("this is no trace in a known format; " + known)
	errNoCode  = errors.New("this is part of a thread trace whose code.json is missing or broken; " +
		"copy the whole ui_output_* folder")
)

// A byproductError refuses a file that a profiler writes beside its trace, and names the
// file to use.
type byproductError string

func (e byproductError) Error() string { return string(e) }

// recognise tells f's format, or else what it is and what to do about it.
func recognise(f *input.File) (*format, error) {
	starts := func(magic string) bool { return bytes.HasPrefix(f.Head, []byte(magic)) }
	switch {
	case len(bytes.TrimSpace(f.Head)) == 0:
		return nil, errEmpty
	case starts("{") && bytes.Contains(f.Head, []byte(`"BeginNs"`)):
		return nil, byproductError("this JSON of rocprof v1 has no correlation ids; use the .db file beside it")
	case starts("version https://git-lfs."):
		return nil, errors.New("this is a Git LFS pointer and not the trace itself; run `git lfs pull`")
	case att.IsRaw(f.Name):
		return nil, att.RawError(f.Name)
	case starts("\xfd7zXZ"), starts("BZh"), starts("PK\x03\x04"), isTar(f.Head): // xz, bzip2, zip, tar
		return nil, errors.New("this is an archive, or packed with something other than gzip or zstd; unpack it first")
	}
	for _, format := range reports {
		if format.tool.Wrote(f) {
			_, err := format.tool.Find(f)
			return format, err
		}
	}
	for _, format := range formats {
		if format.is(f.Head) {
			return format, nil
		}
	}
	if strings.HasSuffix(input.Unpacked(f.Name), xplane.Extension) { // its reader says what is wrong
		return xlaPlanes, nil
	}
	if pmc.IsOlderTimes(f.Head) {
		return nil, byproductError("this CSV of rocprof v1 has neither calls nor counters; " +
			"use the .db file or the pmc_perf.csv beside it")
	}
	if att.IsPart(f.Name) && strings.HasPrefix(filepath.Base(filepath.Dir(f.Name)), "ui_output_") {
		return nil, errNoCode
	}
	return nil, otherTool(f)
}

func isTar(head []byte) bool {
	const magicAt, magic = 257, "ustar"
	return len(head) > magicAt+len(magic) && bytes.HasPrefix(head[magicAt:], []byte(magic))
}

// unreadable adds the remedy to an error from opening the named file.
func unreadable(name string, err error) error {
	target, notLink := os.Readlink(name)
	switch {
	case notLink == nil && errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("this is a dangling link to %s; restore its target or remove it", human.Shell(target))
	case errors.Is(err, syscall.ELOOP):
		return fmt.Errorf("%w; remove the link that leads to itself", err)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w; check the path", err)
	case errors.Is(err, input.ErrWindow):
		return err
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; make it readable with chmod, or run as its owner", err)
	}
	return fmt.Errorf("%w; copy or export it again", err)
}

func (r *run) read(ctx context.Context, w *emit.Writer) error {
	if r.format == ownTrace && len(r.files) > 1 {
		return stored.ReadParts(ctx, r.files, w)
	}
	for _, f := range r.files {
		if err := f.Recall(ctx); err != nil {
			return err
		}
		defer f.Shelve()
	}
	if r.format == rocprofCSV {
		return roccsv.Read(ctx, r.files, w)
	}
	if r.format.tool != nil {
		return r.format.readReport(ctx, r.files[0], w)
	}
	return r.format.read(ctx, r.files[0], w)
}

func (f *format) readReport(ctx context.Context, file *input.File, w *emit.Writer) error {
	return f.tool.Read(ctx, file, func(export *input.File) error {
		if !f.exported.is(export.Head) {
			return report.ExportError("its export holds no records; check that the profiler captured a kernel")
		}
		return f.exported.read(ctx, export, w)
	})
}

func refuseSpans(context.Context, *input.File, *emit.Writer) error {
	return errors.New("these are finished OTLP spans and no trace; " +
		"send them, on their own, with `kernspan convert FILE --otlp`")
}

func refuseExperiments(_ context.Context, f *input.File, _ *emit.Writer) error {
	name := "-"
	if !f.IsPipe() {
		name = human.Shell(f.Name)
	}
	return fmt.Errorf("these are a causal profiler's experiments and no trace; run `kernspan causal %s`", name)
}

func readDatabase(ctx context.Context, f *input.File, w *emit.Writer) (err error) {
	db, err := sqlite.Open(ctx, f)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	for _, d := range databases {
		if d.is(db) {
			return sqlite.Contain(func() error { return d.read(ctx, db, f, w) })
		}
	}
	return otherDatabase(db)
}
