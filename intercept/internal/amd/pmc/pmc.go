// Package pmc reads AMD's tables of hardware counters: those of rocprofiler-compute, such
// as pmc_perf.csv, and those of the older rocprof.
package pmc

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/amd"
	"github.com/kernspan/kernspan/intercept/internal/counters"
	"github.com/kernspan/kernspan/intercept/internal/decode/csvtable"
	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/pipeline/event"
)

// Is reports whether head is the start of a file that Read reads.
func Is(head []byte) bool { return findHeader(head) != nil }

// IsOlderTimes reports whether head starts a results.csv of rocprof v1 that has no counters.
func IsOlderTimes(head []byte) bool {
	hasOnlyTimes := func(names []string) bool { return isOlderRocprof(names) && !isHeader(names) }
	return csvtable.Locate(head, "queue-index", hasOnlyTimes) != nil
}

func findHeader(head []byte) *csvtable.Header { return csvtable.Find(head, "kernel", isHeader) }

// isHeader tells these tables from rocprofv3's, which have a dispatch's fields too, but
// no column that is named after a counter, and an Agent_Id in place of a GPU_ID.
func isHeader(names []string) bool {
	has := func(f amd.Field) bool {
		return slices.ContainsFunc(names, func(name string) bool { return amd.FieldOf(name) == f })
	}
	switch {
	case !has(amd.Kernel) || !has(amd.Dispatch):
		return false
	case slices.ContainsFunc(names, counterName.MatchString):
		return true
	case isOlderRocprof(names) && has(amd.Counter):
		return true
	}
	return csvtable.Column(names, "GPU ID") >= 0 && csvtable.Column(names, "Counter Value") >= 0
}

func isOlderRocprof(names []string) bool {
	return csvtable.Column(names, "queue-index", "queue index") >= 0
}

// Read writes a Counters event for each dispatch in f.
func Read(ctx context.Context, f *input.File, w *emit.Writer) error {
	return counters.Read(ctx, f, w, layoutOf(ctx, f))
}

func layoutOf(ctx context.Context, f *input.File) counters.Layout {
	var gpu system
	if !f.IsPipe() {
		gpu = readSystem(ctx, f.Name)
	}
	p := &parser{system: gpu}
	return counters.Layout{
		Header:       findHeader(f.Head),
		Vendor:       "AMD",
		Architecture: gpu.architecture,
		Units:        gpu.units,
		TrackKind:    event.Queue,
		Parse:        p.parseRow,
	}
}

// A parser knows which column holds what, once it has seen a row.
type parser struct {
	system   system
	fields   [amd.Fields]int
	counters []*counter

	// The newer rocprofiler-compute has a row for each counter, with these two columns.
	nameAt, valueAt int
}

func (p *parser) parseRow(t *csvtable.Table) *counters.Dispatch {
	if p.counters == nil {
		p.fields, p.counters = classifyColumns(t.Names)
		p.nameAt = csvtable.Column(t.Names, "Counter Name")
		p.valueAt = csvtable.Column(t.Names, "Counter Value")
	}
	field := func(f amd.Field) (int64, bool) { return t.Integer(p.fields[f]) }
	id, ok := field(amd.Dispatch)
	if !ok || !t.Aligned() || t.Cell(p.fields[amd.Kernel]) == "" {
		t.Problem(emit.Damaged)
		return nil
	}
	name := t.Text(p.fields[amd.Kernel])
	d := &counters.Dispatch{Key: counters.Key{ID: id, Kernel: name, Row: t.Row}, Name: name, Model: p.system.model}
	d.PID, _ = field(amd.PID)
	d.Track, _ = field(amd.Queue)
	d.GPU, ok = field(amd.GPU)
	if !ok { // "Agent 2"
		agent := t.Cell(p.fields[amd.GPU])
		number := agent[strings.LastIndexByte(agent, ' ')+1:]
		d.GPU, _ = strconv.ParseInt(number, 10, 32)
	}
	start, hasStart := field(amd.Start)
	end, hasEnd := field(amd.End)
	if hasStart && hasEnd && !rounded(t.Cell(p.fields[amd.End])) {
		d.Duration = float64(end - start)
	}
	amd.Resources(&d.Args, field)
	d.Args = append(d.Args, p.system.args...)

	if p.valueAt >= 0 {
		d.Row = 0 // the rows that share an id are one dispatch
		if v, ok := counters.ReadValue(t, p.valueAt); ok {
			d.Values = []counters.Value{{Key: event.CounterPrefix + t.Text(p.nameAt), Number: v}}
		}
		return d
	}
	d.Values = make([]counters.Value, 0, len(p.counters))
	for _, c := range p.counters {
		if v, ok := c.value(t); ok {
			d.Values = append(d.Values, counters.Value{Key: c.key, Number: v})
		}
	}
	return d
}

// rounded reports whether a timestamp has lost digits, like 8.1097E+14.
func rounded(cell string) bool {
	const enough = 14
	i := strings.IndexAny(cell, "eE")
	return 0 <= i && i < enough
}
