package roccsv

import (
	"cmp"

	"github.com/kernspan/kernspan/intercept/internal/amd/rocm"
	"github.com/kernspan/kernspan/intercept/internal/emit"
)

// A counterTable gathers the rows of counter_collection, one for each dispatch
// and counter, which may come in any order.
type counterTable struct {
	owners  []owner
	numbers map[owner]int64 // in owners

	latest dispatchRows // goes to the sorter once a row is of another dispatch
	sorter *emit.Sorter[dispatchRows]
}

// An owner is the scope of a dispatch id.
type owner struct {
	process *rocm.Process
	pid     int64
}

// dispatchRows are rows of one dispatch. The row on the given line describes it.
type dispatchRows struct {
	rocm.Record
	owner  int64 // in counterTable.owners
	kernel string
	line   int
	values []rocm.CounterValue // one for each row
}

func (d *dispatchRows) fields(f *emit.Fields) {
	f.Key(&d.Dispatch, &d.owner)
	f.Name(&d.kernel)
	d.Numbers(f)
	emit.Number(f, &d.line)
	emit.List(f, &d.values, func(v *rocm.CounterValue, f *emit.Fields) {
		emit.Text(f, &v.Key)
		f.Float(&v.Value)
	})
}

// has reports whether d has rows, and they are of the given dispatch.
func (d *dispatchRows) has(owner, dispatch int64) bool {
	return len(d.values) > 0 && d.owner == owner && d.Dispatch == dispatch
}

// yieldsTo reports whether a row with the given times and line is to describe the dispatch
// in place of d's. Its rows normally agree. If they do not, the earliest that has times wins.
func (d *dispatchRows) yieldsTo(start, end int64, line int) bool {
	switch {
	case start == 0:
		return d.Start == 0 && line < d.line
	case d.Start == 0:
		return true
	}
	return cmp.Or(cmp.Compare(start, d.Start), cmp.Compare(end, d.End), cmp.Compare(line, d.line)) < 0
}

// merge adds further rows of the same dispatch.
func (d *dispatchRows) merge(more *dispatchRows) {
	values := d.values
	if len(values) == 0 || d.yieldsTo(more.Start, more.End, more.line) {
		*d = *more
	}
	values = append(values, more.values...)
	d.values = values
}

func newCounterTable(w *emit.Writer) *counterTable {
	return &counterTable{numbers: map[owner]int64{}, sorter: emit.NewSorter(w, (*dispatchRows).fields)}
}

// number returns the index of an owner, which it adds if it is new.
func (t *counterTable) number(o owner) int64 {
	n, ok := t.numbers[o]
	if !ok {
		n = int64(len(t.owners))
		t.numbers[o] = n
		t.owners = append(t.owners, o)
	}
	return n
}

// holdLatest moves the latest rows to the sorter.
func (t *counterTable) holdLatest() {
	if len(t.latest.values) > 0 {
		t.sorter.Add(&t.latest)
		t.latest.values = t.latest.values[:0]
	}
}

func (s *set) addCounter(row *rows) {
	value, ok := row.counterValue()
	if !ok {
		row.reject(row.line)
		return
	}
	t := s.counterTable
	pid := row.number(colProcess)
	process := s.countedProcess(row, pid)
	number := t.number(owner{process: process, pid: pid})
	d := &t.latest
	if !d.has(number, row.number(colDispatch)) {
		t.holdLatest()
	}
	start, end := row.number(colStart), row.number(colEnd)
	if len(d.values) == 0 || d.yieldsTo(start, end, row.line) {
		d.Record = rocm.Record{
			Start:       start,
			End:         end,
			Correlation: row.number(colCorrelation),
			Stream:      row.number(colStream),
			Agent:       row.agent(colAgent, process.Machine),
		}
		row.readDispatch(&d.Record)
		d.owner = number
		d.kernel = s.Intern(d.Name)
		d.line = row.line
	}
	d.values = append(d.values, rocm.CounterValue{Key: s.CounterKey(row.cell(colCounter)), Value: value})
}

// countedProcess returns the process of a row of counters: the one that the rest
// of the set is about, and by its pid if there are several or none.
func (s *set) countedProcess(row *rows, pid int64) *rocm.Process {
	ses := s.session(row)
	if p := ses.processes[pid]; p != nil {
		return p
	}
	if p := ses.fallback; p != nil && len(ses.processes) <= 1 {
		if len(ses.processes) == 0 && pid != 0 && (!ses.pidFromCounters || pid < p.PID) {
			p.PID = pid
			ses.pidFromCounters = true
		}
		return p
	}
	p := s.newProcess(ses, cmp.Or(pid, pidInName(s.newest.Name)))
	ses.processes[pid] = p
	return p
}

// finishCounters adds an event for each dispatch.
func (s *set) finishCounters() error {
	t := s.counterTable
	t.holdLatest()
	var d dispatchRows
	var name []byte
	add := func() error {
		if len(d.values) == 0 {
			return nil
		}
		name = append(name[:0], d.kernel...)
		d.Name = name
		d.Process = t.owners[d.owner].process
		s.AddCounters(&d.Record, d.values)
		d.values = d.values[:0]
		return s.Pace()
	}
	err := t.sorter.Drain(func(rows *dispatchRows) (err error) {
		if !d.has(rows.owner, rows.Dispatch) {
			err = add()
		}
		d.merge(rows)
		return err
	})
	if err != nil {
		return err
	}
	return add()
}
