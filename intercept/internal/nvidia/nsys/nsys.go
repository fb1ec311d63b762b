// Package nsys reads the SQLite export of an Nsight Systems report.
//
// Each kind of record has a table, in no particular order. Any table may be
// missing and columns differ between releases, so everything goes by name.
package nsys

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/decode/sqlite"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/intercept/internal/nvidia"
	"github.com/kernspan/kernspan/pipeline/event"
)

const (
	callTable         = "CUPTI_ACTIVITY_KIND_RUNTIME"
	kernelTable       = "CUPTI_ACTIVITY_KIND_KERNEL"
	copyTable         = "CUPTI_ACTIVITY_KIND_MEMCPY"
	memsetTable       = "CUPTI_ACTIVITY_KIND_MEMSET"
	graphTable        = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"
	syncTable         = "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION"
	cudaEventTable    = "CUPTI_ACTIVITY_KIND_CUDA_EVENT"
	nvtxTable         = "NVTX_EVENTS"
	overheadTable     = "PROFILER_OVERHEAD"
	cudaOverheadTable = "CUPTI_ACTIVITY_KIND_OVERHEAD" // lazy loading and the like, in newer releases
	diagnosticTable   = "DIAGNOSTIC_EVENT"
	stringTable       = "StringIds"
)

// eventTables are the tables whose rows become events.
var eventTables = []string{
	callTable, kernelTable, copyTable, memsetTable, graphTable, syncTable, nvtxTable, overheadTable, cudaOverheadTable,
	allocationTable, gpuFaultTable, cpuFaultTable, gaugeTable,
}

var warned = event.Problem{
	Name: "profiler_warnings",
	Help: "Nsight Systems logged warnings or errors, so records may be missing; see the report's Diagnostics Summary",
}

// Is reports whether Nsight Systems wrote db. The CUPTI tables prove nothing, as
// nvprof has them too.
func Is(db *sqlite.DB) bool {
	return slices.ContainsFunc([]string{stringTable, "META_DATA_EXPORT", "EXPORT_META_DATA"}, db.Has)
}

type reader struct {
	db      *sqlite.DB
	file    *input.File
	w       *emit.Writer
	strings *sqlite.Strings[string]
	namer   nvidia.Namer

	processes map[processKey]*event.Process
	threads   map[globalID]*event.Track
	gpuTracks map[gpuTrackKey]*event.Track

	progress *sqlite.Progress
	epoch    event.Time       // the session's start on the wall clock, or 0
	latest   event.Time       // of all that was read so far
	leftOut  map[string]int64 // rows, by table
}

// Read writes the events of db, which was opened from f.
func Read(ctx context.Context, db *sqlite.DB, f *input.File, w *emit.Writer) error {
	r := &reader{
		db:        db,
		file:      f,
		w:         w,
		strings:   sqlite.NewStrings[string](db, stringTable, "value"),
		namer:     nvidia.Namer{Interner: w},
		progress:  sqlite.NewProgress(ctx, f),
		processes: map[processKey]*event.Process{},
		threads:   map[globalID]*event.Track{},
		gpuTracks: map[gpuTrackKey]*event.Track{},
		leftOut:   map[string]int64{},
	}
	for _, step := range []func() error{
		r.expectRows, r.readEpoch,
		r.readCalls, r.readKernels, r.readCopies, r.readMemsets, r.readGraphs, r.readSyncs,
		r.readAllocations, r.readGPUFaults, r.readCPUFaults,
		r.readNVTX,      // an open range ends after all of the above
		r.readOverheads, // only of the processes seen by now
		r.readGauges,    // likewise
		r.readClock, r.nameProcesses, r.nameHosts, r.readRanks, r.nameThreads, r.nameDevices, r.nameStreams,
		r.countLeftOut, r.countWarnings,
	} {
		if err := step(); err != nil {
			return cmp.Or(r.strings.Close(), err)
		}
	}
	f.SetDone(1)
	return r.strings.Close()
}

func (r *reader) expectRows() error {
	for _, table := range eventTables {
		if _, err := r.progress.Expect(r.db, table); err != nil {
			return err
		}
	}
	return nil
}

// A scan is a query of a table of events.
type scan struct {
	*sqlite.Query
	place      string // for problems
	start, end sqlite.Column

	// A row has no times if it both starts and ends at one of the untimed values. If
	// startSuffices is set, its start alone decides.
	untimed       []event.Time
	startSuffices bool
}

func (r *reader) scan(table string) *scan {
	q := r.db.Select(table)
	return &scan{Query: q, place: "table " + table, start: q.Column("start"), end: q.Column("end")}
}

// each emits an event for every row of s. It sets the times, and fill the rest.
func (r *reader) each(s *scan, fill func(*event.Event)) error {
	e := new(event.Event)
	return s.Each(func() error {
		if !r.readTimes(s, e, s.end) {
			return nil
		}
		fill(e)
		return r.emit(e)
	})
}

// readTimes resets e to the times of the current row. If the row has none, it counts
// that and returns false.
func (r *reader) readTimes(s *scan, e *event.Event, end sqlite.Column) bool {
	*e = event.Event{Start: event.Time(s.start.Int()), End: event.Time(end.Int())}
	missing := (e.Start == 0 && s.start.Null()) || (e.End == 0 && end.Null())
	untimed := (s.startSuffices || e.End == e.Start) && slices.Contains(s.untimed, e.Start)
	if missing || untimed {
		r.w.Problem(emit.Untimed, 1, s.place)
		return false
	}
	return true
}

func (r *reader) emit(e *event.Event) error {
	r.latest = max(r.latest, e.Start, e.End)
	if err := r.w.Emit(e); err != nil {
		return err
	}
	return r.progress.Advance()
}

// name returns the string whose id is in a column of the current row.
func (r *reader) name(s *scan, id sqlite.Column) string {
	name, ok := r.strings.At(id)
	if !ok {
		r.w.Problem(emit.Unnamed, 1, s.place)
		return "unknown"
	}
	return name
}

// countLeftOut counts the rows that were passed over, and those of every table
// that has times and is not read.
func (r *reader) countLeftOut() error {
	isTime := func(column string) bool {
		return column == "start" || column == "timestamp" || column == "startedAt"
	}
	for _, table := range r.db.Tables() {
		timed := slices.ContainsFunc(r.db.Columns(table), isTime)
		read := slices.ContainsFunc(eventTables, func(t string) bool { return strings.EqualFold(t, table) })
		if !timed || read || isAuxiliary(table) {
			continue
		}
		n, err := r.db.Count(table)
		if err != nil {
			return err
		}
		if n > 0 {
			r.leftOut[table] = n
		}
	}
	place := "table " + strings.Join(slices.Sorted(maps.Keys(r.leftOut)), ", ")
	for _, n := range r.leftOut {
		r.w.Problem(emit.Unsupported, n, place)
	}
	return nil
}

// harmless matches the warnings that even a complete report has: that the program used no
// NVTX, and those about records that we do not read.
var harmless = regexp.MustCompile(`^(No NVTX events` +
	`|(No|Not all) (OpenGL|OS runtime libraries) events` +
	`|Unable to collect CPU` +
	`|Scheduling information is absent)`)

// countWarnings counts the report's warnings and errors. It does not pass their text on,
// as that can quote the program's environment.
func (r *reader) countWarnings() error {
	const warning, failure = 2, 3
	q := r.db.Select(diagnosticTable)
	q.Where("%v IN (%d, %d)", q.Column("severity"), warning, failure)
	text := q.Column("text")
	return q.Each(func() error {
		if !harmless.Match(text.Bytes()) {
			r.w.Problem(warned, 1, "table "+diagnosticTable)
		}
		return nil
	})
}
