package rocm

import (
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A Symbol is what all runs of one kernel share.
type Symbol struct {
	Name      []byte
	Registers Registers
}

// A Record is one of rocprofv3's records in any format. What the format does not
// give is zero.
type Record struct {
	Process               *Process
	Start, End            int64
	Correlation, Ancestor int64
	Thread, Queue, Stream int64

	// Name is a function, a marker's text, a kernel, or an operation such as
	// MEMORY_COPY_HOST_TO_DEVICE. It need only last until the record is added.
	Name []byte

	Status int64 // what a call that failed returned
	ToolID int64 // the external correlation id, which is shown and never joined on

	Agent  Agent // of a copy, the destination
	Source Agent

	Bytes, Address int64

	Alias           []byte // what --kernel-rename calls the kernel
	Dispatch        int64
	Grid, Workgroup [3]int64 // both in work-items
	Shared, Scratch int64
	Registers       Registers

	Graph, GraphNode int64
}

// Numbers lists, for an [emit.Sorter], all of r's fields but its process and its texts.
func (r *Record) Numbers(f *emit.Fields) {
	f.Ints(&r.Start, &r.End, &r.Correlation, &r.Ancestor, &r.Thread, &r.Queue, &r.Stream, &r.Status, &r.ToolID)
	r.Agent.fields(f)
	r.Source.fields(f)
	f.Ints(&r.Bytes, &r.Address, &r.Dispatch, &r.Shared, &r.Scratch, &r.Graph, &r.GraphNode)
	for i := range r.Grid {
		f.Ints(&r.Grid[i], &r.Workgroup[i])
	}
	f.Ints(&r.Registers.Vector, &r.Registers.Accumulation, &r.Registers.Scalar)
}

// Registers counts the registers of each kind that a kernel uses.
type Registers struct{ Vector, Accumulation, Scalar int64 }

func (r *Record) event(kind event.Kind, track *event.Track) event.Event {
	return event.Event{
		Kind:        kind,
		Track:       track,
		Start:       event.Time(r.Start),
		End:         event.Time(r.End),
		Correlation: event.Correlation(r.Correlation),
	}
}
