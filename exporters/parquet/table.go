package parquet

import (
	"cmp"
	"encoding/json"
	"io"
	"iter"

	"golang.org/x/sync/errgroup"

	"github.com/kernspan/kernspan/internal/system/panics"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A table is the file being written. It gathers one chunk while it writes the one before.
type table struct {
	processes map[*event.Process]*process // those that have not ended
	numbered  int
	live      bool

	gatherer gatherer
	open     *chunk

	writer  *writer
	closed  *chunk // the one being written
	writing errgroup.Group
}

type process struct {
	*event.Process
	index int
	open  map[event.ID]bool // live ranges, whose rows wait until they end
}

func newTable(w io.Writer, trace *event.Trace, classify func(kernel *event.Event) string) *table {
	t := &table{
		processes: map[*event.Process]*process{},
		live:      trace.Live,
		gatherer:  gatherer{classify: classify},
		open:      newChunk(),
		writer:    newWriter(w),
		closed:    newChunk(),
	}
	if !trace.Live {
		// Number every process now, so that a filter does not change the numbers.
		for _, p := range trace.Processes {
			t.process(p)
		}
	}
	return t
}

func (t *table) process(p *event.Process) *process {
	if t.processes[p] == nil {
		t.processes[p] = &process{Process: p, index: t.numbered, open: map[event.ID]bool{}}
		t.numbered++
	}
	return t.processes[p]
}

// addAll adds every batch. When it returns, nothing is being written.
func (t *table) addAll(batches iter.Seq[*event.Batch]) (err error) {
	defer func() { err = cmp.Or(err, t.writing.Wait()) }()
	for b := range batches {
		if err := t.add(b); err != nil {
			return err
		}
	}
	return t.closeChunk()
}

func (t *table) add(b *event.Batch) error {
	p := t.process(b.Process)
	if b.Last {
		delete(t.processes, b.Process)
	}
	for i := range b.Events {
		e := &b.Events[i]
		switch {
		case e.Kind == event.Range && e.Flags&event.Open != 0:
			p.open[e.ID] = true
			continue
		case e.Kind == event.RangeDone && p.open[e.Parent.ID]:
			e = e.Parent
			delete(p.open, e.ID)
		case e.Kind.IsSignal():
			continue
		}
		t.gatherer.add(t.open, p, e)
		if t.open.full() {
			if err := t.closeChunk(); err != nil {
				return err
			}
		}
	}
	if b.Last && t.live { // a recording may see any number of processes, so no row may keep an ended one
		return t.closeChunk()
	}
	return nil
}

// closeChunk starts to write the open chunk, once the one before it has been written.
func (t *table) closeChunk() error {
	if err := t.writing.Wait(); err != nil {
		return err
	}
	t.open, t.closed = t.closed, t.open
	t.open.reset()
	t.writing.Go(func() error {
		return panics.AsError(func() error { return t.writer.write(t.closed) })
	})
	return nil
}

func (t *table) close(problems *event.Problems) error {
	counts := map[string]int64{}
	for _, p := range problems.List() {
		counts[p.Name] = p.Count
	}
	text, err := json.Marshal(counts)
	if err != nil {
		return err
	}
	t.writer.file.SetKeyValueMetadata(problemsKey, string(text))
	return t.writer.file.Close()
}
