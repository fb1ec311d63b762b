package stats

import (
	"maps"

	"github.com/kernspan/kernspan/pipeline/event"
)

// An Owner says which process a row is about.
type Owner struct {
	Rank int   `json:"rank"` // or, outside a distributed job, the process's place in the trace
	PID  int64 `json:"pid"`
}

// A process is what every collector knows about a traced process.
type process struct {
	Owner
	traced    *event.Process
	index     int        // its place in the trace
	watermark event.Time // of its previous batch

	// steadyFrom is when its warm-up ended. The stepCollector sets it before the other
	// collectors finish or report.
	steadyFrom event.Time

	// stepEnds is when each of its steady steps was done, in order. It is set along with
	// steadyFrom, and dropped once the process has finished.
	stepEnds []event.Time
}

// A processList numbers the processes in order of their first batch.
type processList struct {
	first   int // the place of the first in the trace
	known   map[*event.Process]*process
	inOrder []*process
}

func (l *processList) find(traced *event.Process) *process {
	if p := l.known[traced]; p != nil {
		return p
	}
	index := l.first + len(l.inOrder)
	p := &process{Owner: Owner{Rank: index, PID: traced.PID}, traced: traced, index: index, steadyFrom: noWarmUp}
	if traced.Ranked {
		p.Rank = traced.Rank
	}
	if l.known == nil {
		l.known = map[*event.Process]*process{}
	}
	l.known[traced] = p
	l.inOrder = append(l.inOrder, p)
	return p
}

// perProcess holds a collector's state for each process. Its zero value is ready.
type perProcess[T any] struct {
	states map[*process]*T

	// Nearly every event is of the same process as the one before.
	latest      *process
	latestState *T
}

// of returns the state of p, which starts as the zero T.
func (pp *perProcess[T]) of(p *process) *T {
	if pp.latest != p {
		pp.turnTo(p)
	}
	return pp.latestState
}

func (pp *perProcess[T]) turnTo(p *process) {
	if pp.states == nil {
		pp.states = map[*process]*T{}
	}
	if pp.states[p] == nil {
		pp.states[p] = new(T)
	}
	pp.latest = p
	pp.latestState = pp.states[p]
}

// peek returns a copy of the state of p, and does not make one if it has none.
func (pp *perProcess[T]) peek(p *process) (state T) {
	if kept := pp.states[p]; kept != nil {
		state = *kept
	}
	return state
}

// drop forgets the state of p.
func (pp *perProcess[T]) drop(p *process) {
	delete(pp.states, p)
	pp.latest = nil
	pp.latestState = nil
}

// absorb takes over the states of other processes.
func (pp *perProcess[T]) absorb(later *perProcess[T]) {
	if pp.states == nil {
		pp.states = map[*process]*T{}
	}
	maps.Copy(pp.states, later.states)
}
