// Package rocpd reads the SQLite databases that rocprofv3 writes.
package rocpd

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/amd/rocm"
	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/decode/sqlite"
	"github.com/kernspan/kernspan/intercept/internal/emit"
)

// tablePrefix starts the name of every table. A recording's uuid ends it.
const tablePrefix = "rocpd_"

const regionTable = "region"

// recordTables lists the other tables of records that are read.
var recordTables = map[string]func(*recording, *scan) error{
	"sample":          (*recording).readSamples,
	"kernel_dispatch": (*recording).readKernels,
	"memory_copy":     (*recording).readCopies,
	"memory_allocate": (*recording).readMemory,
	pcSampleTable:     (*recording).readPCSamples,
}

// lookupTables are, with the info_ tables, those that only describe records.
var lookupTables = []string{
	"metadata", "string", "event", "track", "timestamp", "call_stack", "line_info", "blob_event", "disassembly_data",
}

// Is reports whether db is a rocpd database. The files of rocmProfileData
// have the same prefix on other tables, and are not.
func Is(db *sqlite.DB) bool { return len(suffixes(db)) > 0 }

// suffixes returns how the table names of each recording in db end. A merged
// database has several.
func suffixes(db *sqlite.DB) (list []string) {
	for _, table := range db.Tables() {
		if suffix, ok := strings.CutPrefix(table, tablePrefix+"info_process"); ok {
			list = append(list, suffix)
		}
	}
	return list
}

// Read reads db, which was opened from f.
func Read(ctx context.Context, db *sqlite.DB, f *input.File, w *emit.Writer) error {
	progress := sqlite.NewProgress(ctx, f)
	var recordings []*recording
	for _, suffix := range suffixes(db) {
		rec := &recording{
			Sink:        rocm.NewSink(w, f.Name),
			db:          db,
			file:        f,
			suffix:      suffix,
			machine:     rocm.NewMachine(),
			processes:   map[int64]*rocm.Process{},
			threads:     map[int64]int64{},
			symbols:     map[int64]rocm.Symbol{},
			categories:  map[int64][]byte{},
			counterKeys: map[int64]string{},
			detailRows:  map[string]int64{},
			progress:    progress,
		}
		if err := rec.survey(); err != nil {
			return err
		}
		recordings = append(recordings, rec)
	}
	for i, rec := range recordings {
		recordings[i] = nil // its caches go when it has been read
		if err := rec.read(); err != nil {
			return err
		}
	}
	f.SetDone(1)
	return context.Cause(ctx)
}

// A recording is one set of tables. Its maps are by row id. None of them grows
// with the length of the run.
type recording struct {
	*rocm.Sink
	db     *sqlite.DB
	file   *input.File
	suffix string

	machine   *rocm.Machine
	processes map[int64]*rocm.Process
	threads   map[int64]int64
	symbols   map[int64]rocm.Symbol
	strings   *sqlite.Strings[[]byte]

	categories map[int64][]byte // empty before schema 4

	counterKeys map[int64]string
	detailRows  map[string]int64 // by table, how many rows have yet to be read
	pagings     *rocm.Pagings

	tables   []string // those that have records to read
	progress *sqlite.Progress
}

func (rec *recording) table(name string) string { return tablePrefix + name + rec.suffix }

func (rec *recording) read() error {
	rec.pagings = rocm.NewPagings(rec.Writer)
	defer rec.pagings.Close()
	steps := []func() error{
		rec.readAgents, rec.readProcesses, rec.readThreads, rec.readSymbols, rec.readCounterNames, rec.readCategories,
	}
	for _, read := range steps {
		if err := read(); err != nil {
			return err
		}
	}
	tables := rec.tables
	if i := slices.Index(tables, pcSampleTable); i >= 0 {
		// PC samples are read last, when the GPUs of their kernels are known.
		tables = append(slices.Delete(tables, i, i+1), pcSampleTable)
		for _, p := range rec.processes {
			p.ExpectSamples()
		}
	}
	rec.strings = sqlite.NewStrings[[]byte](rec.db, rec.table("string"), "string")
	if err := cmp.Or(rec.readTables(tables), rec.strings.Close()); err != nil {
		return err
	}
	return rec.finish()
}

// readTables reads the tables of records. It prepares the scan of regions first, so that
// the order of that long table and of its arguments is checked while the others are read.
func (rec *recording) readTables(tables []string) error {
	regions := rec.newScan(regionTable)
	readRegions := rec.hostReader(regions, regions.Column("name_id"))
	for _, name := range tables {
		read := readRegions
		if name != regionTable {
			read = func() error { return recordTables[name](rec, rec.newScan(name)) }
		}
		if err := read(); err != nil {
			return err
		}
	}
	return nil
}

// survey finds the tables that have records to read, and counts the records of
// the others as unsupported.
func (rec *recording) survey() error {
	for _, table := range rec.db.Tables() {
		name := strings.TrimSuffix(strings.TrimPrefix(table, tablePrefix), rec.suffix)
		if rec.table(name) != table || strings.HasPrefix(name, "info_") || slices.Contains(lookupTables, name) {
			continue
		}
		var n int64
		var err error
		switch {
		case name == "arg":
			rec.detailRows[name], err = rec.db.Estimate(table)
		case name == "pmc_event":
			rec.detailRows[name], err = rec.db.Count(table)
		case recordTables[name] == nil && name != regionTable:
			n, err = rec.db.Count(table)
			rec.CountUnsupported("table "+tablePrefix+name, n)
		default:
			var filled bool
			filled, err = rec.progress.Expect(rec.db, table)
			if filled {
				rec.tables = append(rec.tables, name)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
