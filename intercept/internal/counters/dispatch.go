package counters

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/amd"
	"github.com/kernspan/kernspan/intercept/internal/decode/csvtable"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/pipeline/event"
)

var (
	uncollected = event.Problem{
		Name:     "uncollected_counters",
		Severity: event.Notice,
		Help:     "counter values are n/a, as the profiler could not collect them on this GPU or for this kernel",
	}
	unreadable = event.Problem{
		Name: "unreadable_counters",
		Help: "counter values that are no number were left out; the file may have been edited",
	}
)

// A Key orders dispatches, and is equal for the rows of one.
type Key struct {
	ID, PID int64

	// Where each row is a dispatch, these tell apart the rows that share an id.
	Kernel string
	Row    int64
}

// A Dispatch is one kernel's run, or as much of it as one row tells.
type Dispatch struct {
	Key
	Name     string // of the kernel
	Program  string
	Model    string // of the GPU
	GPU      int64
	Track    int64   // the queue or stream
	Duration float64 // nanoseconds; 0 if unknown
	Args     event.ArgsBuilder
	Values   []Value

	offset int64 // of its first row in the file
}

// A Value is what one hardware counter counted in a dispatch.
type Value struct {
	Key    string // starts with event.CounterPrefix
	Number float64
}

// fields sorts dispatches by their keys, and the rows of one as they are in the file.
func (d *Dispatch) fields(f *emit.Fields) {
	f.Key(&d.ID, &d.PID)
	f.Name(&d.Kernel)
	f.Ints(&d.Row, &d.offset, &d.GPU, &d.Track)
	f.Float(&d.Duration)
	emit.Text(f, &d.Name)
	emit.Text(f, &d.Program)
	emit.Text(f, &d.Model)
	emit.Text(f, &d.Args)
	emit.List(f, &d.Values, func(v *Value, f *emit.Fields) {
		emit.Text(f, &v.Key)
		f.Float(&v.Number)
	})
}

// merge adds another row of the same dispatch. Where the rows differ, the greater
// value wins, so that their order does not matter.
func (d *Dispatch) merge(row *Dispatch) {
	d.Duration = max(d.Duration, row.Duration)
	d.Name = max(d.Name, row.Name)
	d.Model = max(d.Model, row.Model)
	d.Args = append(d.Args, row.Args...)
	d.Values = append(d.Values, row.Values...)
}

// addArgs gives the next event d's arguments and counters, in order of key and each once.
func (d *Dispatch) addArgs(w *emit.Writer) {
	args := slices.SortedFunc(event.Args(d.Args).All(), func(a, b event.Arg) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Int, b.Int))
	})
	args = slices.CompactFunc(args, func(a, b event.Arg) bool { return a.Key == b.Key })
	for _, a := range args {
		w.Args.Add(a)
	}
	w.Extra.Int(event.ArgDispatch, d.ID)

	slices.SortFunc(d.Values, func(a, b Value) int {
		return cmp.Or(strings.Compare(a.Key, b.Key), cmp.Compare(a.Number, b.Number))
	})
	values := slices.CompactFunc(d.Values, func(a, b Value) bool { return a.Key == b.Key })
	for _, v := range values {
		amd.AddCounter(&w.Extra, v.Key, v.Number)
	}
}

// ReadValue reads a counter's value from cell i of the current row. An empty cell is
// no problem: the counter's pass did not see the dispatch.
func ReadValue(t *csvtable.Table, i int) (float64, bool) {
	v, ok := t.Number(i)
	if strings.EqualFold(t.Cell(i), "n/a") {
		t.Problem(uncollected)
	} else if !ok && t.Cell(i) != "" {
		t.Problem(unreadable)
	}
	return v, ok
}
