// Package ncu reads the tables that Nsight Compute prints with `ncu --csv`. The raw page
// has a row for each kernel, and the default page a row for each kernel and metric.
package ncu

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/counters"
	"github.com/kernspan/kernspan/intercept/internal/decode/csvtable"
	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/pipeline/event"
)

// Is reports whether head is the start of a file that Read reads.
func Is(head []byte) bool { return findHeader(head) != nil }

func findHeader(head []byte) *csvtable.Header { return csvtable.Find(head, "kernel", isHeader) }

func isHeader(names []string) bool {
	has := func(name string) bool { return csvtable.Column(names, name) >= 0 }
	isMetric := func(name string) bool { return strings.Contains(name, "__") }
	if !has("ID") || !has("Kernel Name") {
		return false
	}
	return has("Metric Value") || slices.ContainsFunc(names, isMetric)
}

// Read writes a Counters event for each kernel in f.
func Read(ctx context.Context, f *input.File, w *emit.Writer) error {
	return counters.Read(ctx, f, w, layoutOf(f))
}

func layoutOf(f *input.File) counters.Layout {
	return counters.Layout{Header: findHeader(f.Head), Vendor: "NVIDIA", TrackKind: event.Stream, Parse: newParser()}
}

// A page holds the indexes of ncu's columns.
type page struct {
	id, pid, program, kernel, stream, device, grid, block int

	section, name, unit, value int // of the default page

	metrics []metric // of the raw page, by column
}

func newPage(names []string) *page {
	p := &page{
		id:      csvtable.Column(names, "ID"),
		pid:     csvtable.Column(names, "Process ID"),
		program: csvtable.Column(names, "Process Name"),
		kernel:  csvtable.Column(names, "Kernel Name"),
		stream:  csvtable.Column(names, "Stream"),
		device:  csvtable.Column(names, "Device"),
		grid:    csvtable.Column(names, "Grid Size"),
		block:   csvtable.Column(names, "Block Size"),
		section: csvtable.Column(names, "Section Name"),
		name:    csvtable.Column(names, "Metric Name"),
		unit:    csvtable.Column(names, "Metric Unit"),
		value:   csvtable.Column(names, "Metric Value"),
	}
	p.setUnits(&csvtable.Table{Names: names}) // a table with no row, and so with no units
	return p
}

// setUnits takes the raw page's units from the current row.
func (p *page) setUnits(t *csvtable.Table) {
	p.metrics = p.metrics[:0]
	for i, name := range t.Names {
		name = strings.ToValidUTF8(strings.TrimSpace(name), "\uFFFD")
		p.metrics = append(p.metrics, newMetric("", name, t.Cell(i)))
	}
}

func newParser() counters.RowParser {
	var p *page
	return func(t *csvtable.Table) *counters.Dispatch {
		if p == nil {
			p = newPage(t.Names)
		}
		return p.parseRow(t)
	}
}

func (p *page) parseRow(t *csvtable.Table) *counters.Dispatch {
	raw := p.value < 0
	if raw && t.Aligned() && t.Cell(p.id) == "" && t.Cell(p.kernel) == "" {
		p.setUnits(t)
		return nil
	}
	// Rows of the default page stop short of the columns that are for rules.
	complete := len(t.Cells) > p.value
	if raw {
		complete = t.Aligned()
	}
	id, ok := t.Integer(p.id)
	if !ok || !complete || t.Cell(p.kernel) == "" {
		t.Problem(emit.Damaged)
		return nil
	}
	d := &counters.Dispatch{Key: counters.Key{ID: id}, Name: t.Text(p.kernel), Program: t.Text(p.program)}
	d.PID, _ = t.Integer(p.pid)
	d.Track, _ = t.Integer(p.stream)
	d.GPU, _ = t.Integer(p.device)
	addDims(&d.Args, event.ArgGrid, t.Cell(p.grid))
	addDims(&d.Args, event.ArgBlock, t.Cell(p.block))
	if raw {
		d.Kernel = d.Name
		d.Row = t.Row
		for i := range p.metrics {
			p.metrics[i].take(d, t, i)
		}
		return d
	}
	if name := t.Text(p.name); name != "" { // a row with no metric is a rule's advice
		m := newMetric(cmp.Or(t.Cell(p.section), "none"), name, t.Text(p.unit))
		m.take(d, t, p.value)
	}
	return d
}

// addDims adds a size that is written "(256, 1, 1)".
func addDims(args *event.ArgsBuilder, key, cell string) {
	fields := strings.FieldsFunc(cell, func(c rune) bool { return strings.ContainsRune("(), ", c) })
	var sizes [3]int64
	if len(fields) != len(sizes) {
		return
	}
	for i, field := range fields {
		size, err := strconv.ParseInt(field, 10, 64)
		if err != nil {
			return
		}
		sizes[i] = size
	}
	args.Dims(key, event.Dims{X: sizes[0], Y: sizes[1], Z: sizes[2]})
}
