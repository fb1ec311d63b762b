// Package counters turns a CSV table of hardware counters into events. Packages pmc and
// ncu know the columns of AMD's and NVIDIA's tables.
//
// These profilers replay a program, so no table is a timeline: rocprofiler-compute
// averages its timestamps over passes, and ncu gives only durations. Dispatches are
// therefore laid end to end, in their order.
package counters

import (
	"cmp"
	"context"
	"errors"

	"github.com/kernspan/kernspan/intercept/internal/amd"
	"github.com/kernspan/kernspan/intercept/internal/decode/csvtable"
	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/pipeline/event"
)

const (
	// origin is when the first dispatch starts. Time 0 would say that it has none.
	origin = 1000

	// maxDuration, about a day, keeps the sum of durations from overflowing.
	maxDuration = 1e14
)

// A RowParser turns the current row into a dispatch. It returns nil for a row that has none.
type RowParser func(*csvtable.Table) *Dispatch

// A Layout says how to read one file.
type Layout struct {
	Header    *csvtable.Header // nil if the file has none
	Vendor    string
	TrackKind event.TrackKind // what [Dispatch.Track] numbers

	// These are of every GPU, and zero if unknown.
	Architecture string
	Units        int

	Parse RowParser
}

type reader struct {
	Layout
	file    *input.File
	w       *emit.Writer
	kernels amd.Kernels

	processes map[int64]*timeline
}

// A timeline is a process, with the time at which its next dispatch starts.
type timeline struct {
	*event.Process
	now event.Time
}

// Read writes a Counters event for each dispatch in f.
func Read(ctx context.Context, f *input.File, w *emit.Writer, layout Layout) error {
	if layout.Header == nil {
		return errors.New("found no header of pmc_perf.csv or of ncu --csv")
	}
	if layout.Header.Unclear != nil {
		return layout.Header.Unclear
	}
	sorter := emit.NewSorter(w, (*Dispatch).fields)
	defer sorter.Close()
	r := &reader{Layout: layout, file: f, w: w, processes: map[int64]*timeline{}}
	if err := r.scan(ctx, sorter); err != nil {
		return err
	}
	dispatches := joiner{yield: r.add}
	if err := sorter.Drain(dispatches.add); err != nil {
		return err
	}
	return dispatches.flush()
}

// scan gives the file's rows to the sorter. It joins those that it can already, which
// usually leaves one record for each dispatch.
func (r *reader) scan(ctx context.Context, sorter *emit.Sorter[Dispatch]) error {
	content, err := r.file.Open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	rows := joiner{yield: func(d *Dispatch) error {
		sorter.Add(d)
		return nil
	}}
	table := r.Header.Open(content, r.file.Name, r.w)
	for table.Next() {
		d := r.Parse(table)
		if d == nil {
			continue
		}
		d.offset = table.Row
		if err := rows.add(d); err != nil {
			return err
		}
	}
	return cmp.Or(context.Cause(ctx), rows.flush())
}

// A joiner joins the rows of one dispatch that follow one another.
type joiner struct {
	yield   func(*Dispatch) error
	current Dispatch
	started bool
}

func (j *joiner) add(row *Dispatch) error {
	if j.started && row.Key == j.current.Key {
		j.current.merge(row)
		return nil
	}
	err := j.flush()
	j.current = *row
	j.started = true
	return err
}

// flush yields the dispatch of the last row.
func (j *joiner) flush() error {
	if !j.started {
		return nil
	}
	return j.yield(&j.current)
}

// add puts d at the end of its process's timeline.
func (r *reader) add(d *Dispatch) error {
	p := r.processes[d.PID]
	if p == nil {
		p = &timeline{Process: &event.Process{PID: d.PID, Name: d.Program, Saved: r.file.Modified}, now: origin}
		r.processes[d.PID] = p
	}
	start := p.now
	if d.Duration > 0 && d.Duration < maxDuration {
		p.now += event.Time(d.Duration + 0.5)
	}
	device := p.Device(int(d.GPU))
	device.Vendor = r.Vendor
	device.Architecture = r.Architecture
	device.Units = r.Units
	device.Name = cmp.Or(device.Name, d.Model)

	e := event.Event{
		Kind:  event.Counters,
		Name:  r.kernels.Name(r.w, []byte(d.Name)),
		Track: device.Track(r.TrackKind, d.Track),
		Start: start,
		End:   p.now,
	}
	d.addArgs(r.w)
	return r.w.Emit(&e)
}
