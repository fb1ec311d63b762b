package rocm

import (
	"cmp"

	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/pipeline/event"
)

var (
	droppedPaging = event.Problem{
		Name: "dropped_paging_events",
		Help: "the GPU's driver dropped page faults, migrations or evictions " +
			"that came faster than the profiler read them",
	}
	unpairedPaging = event.Problem{
		Name: "unpaired_paging_events",
		Help: "page faults, migrations or evictions lack their start or their end, and are shown as instants",
	}
)

// A Paging is something that the kernel's driver, KFD, did about memory. It names
// no thread and no call.
type Paging struct {
	*PagingOperation
	Start, End int64

	source, agent Agent // agent is the GPU, and of a migration the destination
	first, last   int64 // addresses
	status        int64 // the error of a migration, or how many events were dropped
}

// A PagingOperation says what a paging is.
type PagingOperation struct {
	name           string // the SDK's, after the name of its kind
	kind           pagingKind
	phase          Phase
	cause, outcome string
}

type pagingKind uint8

const (
	migration pagingKind = iota
	fault
	eviction
	postponement
	unmapping
	dropping
)

var pagingNames = [...]string{
	fault:        "Page fault",
	eviction:     "Queue eviction",
	postponement: "Queue restore postponed",
	unmapping:    "Unmap from GPU",
}

// A Phase says which part of a span a record is. The numbers are the SDK's.
type Phase uint8

// The phases.
const (
	Whole Phase = iota
	Begins
	Ends
)

// AddWholePaging adds a paging whose start and end the SDK has paired. The Address of r is
// its first, and the Status an error or a count of dropped events.
func (s *Sink) AddWholePaging(r *Record, lastAddress int64) {
	operation := NamedOperation(r.Name)
	if operation == nil {
		s.CountUnsupported(string(r.Name), 1)
		return
	}
	g := &Paging{
		PagingOperation: operation,
		Start:           r.Start,
		End:             r.End,
		source:          r.Source,
		agent:           r.Agent,
		first:           r.Address,
		last:            lastAddress,
		status:          r.Status,
	}
	s.addPaging(r.Process, g, g)
}

// addUnpaired adds a start that has no end, or an end that has no start, as an instant.
func (s *Sink) addUnpaired(p *Process, g *Paging) {
	s.Count(unpairedPaging)
	s.addPaging(p, g, g)
}

// addPaging adds the span from g's start to last's end.
func (s *Sink) addPaging(p *Process, g, last *Paging) {
	if g.kind == dropping {
		s.Problem(droppedPaging, max(g.status, 1), s.Place)
		return
	}
	e := event.Event{
		Kind:  event.Memory,
		Name:  pagingNames[g.kind],
		Start: event.Time(g.Start),
		End:   event.Time(last.End),
	}
	if size := g.last - g.first; size > 0 && g.last != 0 {
		s.Args.Int(event.ArgBytes, size+size&1) // some releases give the last byte, and others the one after
	}
	on := g.agent
	if g.kind == migration {
		e.Kind = event.Migration
		switch {
		case g.source.IsGPU() && g.agent.IsGPU():
			e.Name = "Migration DtoD"
			s.Args.Int("from device", int64(g.source.Index))
			s.Args.Int("to device", int64(g.agent.Index))
		case g.source.IsGPU():
			e.Name = "Migration DtoH"
			on = g.source
		case g.agent.IsGPU():
			e.Name = "Migration HtoD"
		default:
			e.Name = "Migration HtoH"
		}
	}
	e.Track = s.gpuTrack(p, on, event.Migrations, 0)
	if cause := cmp.Or(g.cause, last.cause); cause != "" {
		s.Args.Text("cause", cause)
	}
	if last.outcome != "" {
		s.Args.Text("outcome", last.outcome)
	}
	emit.NonZero(&s.Args, "error code", last.status)
	s.Address(g.first)
	s.Add(&e)
}
