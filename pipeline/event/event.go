// Package event is kernspan's one model of a trace. Every reader produces
// these types and every exporter consumes them; the package knows no vendor
// and no output format, and imports only the standard library.
//
// Times are integer nanoseconds. A later release may add kinds, flags and
// fields, so skip what you do not know, and name the fields of a literal.
package event

import (
	"iter"
	"strings"
	"time"
)

// Time is a count of nanoseconds. A source gives times on its own clock. The
// pipeline adds [Process.Epoch], so exporters see Unix time wherever
// [Process.WallClock] is set.
type Time int64

// Correlation is the id that ties GPU work to the host call behind it. It is
// unique within one process only. Zero means none.
type Correlation uint64

// ID numbers the events of one process from 1, in the order of delivery. It
// depends on the trace's content alone, not on the order of its records.
type ID uint64

// An Event is one thing that happened on a thread or a GPU. Its strings are
// immutable and shared, so it is cheap to copy.
type Event struct {
	Start, End Time // equal for an instant
	Name       string
	Track      *Track

	// Args holds the arguments that repeat from event to event, such as shapes
	// and grid sizes, and is interned whole. Extra holds the few that do not,
	// such as sequence numbers and addresses.
	Args, Extra Args

	// Correlation is a call's own id, and on GPU work the id of its call. A
	// range has one where GPU work may name it in place of a call. On an
	// operator it is the id that the Forward and Backward halves share.
	Correlation Correlation

	// Ancestor is the id of the traced call that this call ran inside, where
	// the source records it. On GPU work the pipeline sets it to the id of the
	// outermost call.
	Ancestor Correlation

	Kind  Kind
	Flags Flags

	// The pipeline sets the remaining fields.

	// Joined counts the events that will follow with this one as their Parent
	// by correlation id. Fanout counts the GPU work among them.
	Joined, Fanout uint32

	ID ID

	// Parent is the call behind GPU work or a sync, and otherwise the innermost
	// call, operator or range around the event. It was delivered earlier.
	// Frame is the innermost Python frame around a host event. Both stay valid
	// for as long as they are held, and must not be changed.
	Parent, Frame *Event
}

// Duration returns the time from e's start to its end.
func (e *Event) Duration() time.Duration { return time.Duration(e.End - e.Start) }

// Contains reports whether inner lies within e in time. An instant at e's very
// end follows e.
func (e *Event) Contains(inner *Event) bool {
	return e.Start <= inner.Start && inner.Start < e.End && inner.End <= e.End
}

// Linked reports whether e is GPU work that was joined to its host call.
func (e *Event) Linked() bool {
	return e.Kind.IsWork() && e.Parent != nil && e.Parent.Kind == Call
}

// Enclosing returns the nearest of e's ancestors that has the given kind, or nil.
func (e *Event) Enclosing(kind Kind) *Event {
	p := e.Parent
	for p != nil && p.Kind != kind {
		p = p.Parent
	}
	return p
}

// AllArgs yields e.Args and then e.Extra.
func (e *Event) AllArgs() iter.Seq[Arg] {
	return func(yield func(Arg) bool) {
		for _, args := range [...]Args{e.Args, e.Extra} {
			for a := range args.All() {
				if !yield(a) {
					return
				}
			}
		}
	}
}

// Arg returns e's argument with the given key.
func (e *Event) Arg(key string) (Arg, bool) {
	if a, ok := e.Args.Get(key); ok {
		return a, true
	}
	return e.Extra.Get(key)
}

// Counters yields the names and values of e's hardware counters.
func (e *Event) Counters() iter.Seq2[string, float64] {
	return func(yield func(string, float64) bool) {
		for a := range e.Extra.All() {
			if name, ok := strings.CutPrefix(a.Key, CounterPrefix); ok && !yield(name, a.Float+float64(a.Int)) {
				return
			}
		}
	}
}

// Kind says what an event is. Of two events with the same times, the one with
// the lower kind encloses the other. The numbers may change between releases;
// the words of [Kind.String] do not.
type Kind uint8

// The kinds of event.
const (
	Range     Kind = iota + 1 // a span that the user named: record_function, NVTX, ROCTx
	Python                    // a Python frame
	Op                        // a framework operator
	Call                      // a call of a GPU runtime or driver
	Mark                      // an instant that the user named
	Memory                    // an allocation, a free, a page fault or an eviction
	Overhead                  // time that the profiler itself took
	Graph                     // a graph replay, recorded whole
	Kernel                    // a kernel's run
	Copy                      // a copy that the program asked for
	Memset                    // a fill of device memory
	Migration                 // pages that the driver moved on demand
	Sync                      // a wait for a stream, an event or a device

	// What happened inside a kernel. Correlation is the kernel's ArgDispatch, and
	// Parent the kernel, where the trace has it. All but a Sample have an ArgCycle.

	Wave        // a traced wave, from launch to retirement
	WaveState   // a stretch of a wave's life: "idle", "exec", "wait" or "stall"
	Instruction // one execution of an instruction, which is its name
	ShaderData  // a value that a wave wrote into its trace
	Level       // a counter's ArgValue from this instant on
	Sample      // where a PC sample found a wave; the instruction is its name

	// Pairing goes from a source to the pipeline only. It gives its Correlation
	// and its Forward or Backward flag to the operator that starts at the same
	// time on the same thread.
	Pairing

	// Counters goes from a source to the pipeline only. It is one dispatch as a
	// counter profiler saw it, shaped like a Kernel, with ArgDispatch and the
	// counters in Extra. If its own process has kernels, it joins the one with its
	// dispatch id; otherwise another run's, by name and occurrence. Where there is
	// no kernel at all it becomes one, so Start and End are its best known times.
	Counters

	// Label goes from a live source to the pipeline only. It gives its Name to its
	// Track, unless events of that track have been delivered already.
	Label

	// RangeEnd goes from a live source to the pipeline only. It ends, at its own
	// time, the Open range that has its Correlation.
	RangeEnd

	// CallDone goes from the pipeline to exporters only. It says that no more work
	// is expected of its Parent, an Open call.
	CallDone

	// RangeDone goes from the pipeline to exporters only. It says that its
	// Parent, a range, has ended and that everything under it, GPU work
	// included, has been delivered. Inner ranges are done before outer ones.
	RangeDone
)

var kindWords = [...]string{
	Range: "range", Python: "python", Op: "op", Call: "api", Mark: "mark",
	Memory: "memory", Overhead: "overhead", Graph: "graph", Kernel: "kernel",
	Copy: "copy", Memset: "memset", Migration: "migration", Sync: "sync",
	Wave: "wave", WaveState: "wave_state", Instruction: "instruction", ShaderData: "shader_data", Level: "level", Sample: "pc_sample",
	Pairing: "pairing", Counters: "counters", Label: "label", RangeEnd: "range_end", CallDone: "call_done", RangeDone: "range_done",
}

// String returns the word for k in every output.
func (k Kind) String() string {
	if k == 0 || int(k) >= len(kindWords) {
		return "unknown"
	}
	return kindWords[k]
}

// IsWork reports whether k is GPU work that a host call launches.
func (k Kind) IsWork() bool { return Graph <= k && k <= Memset }

// InKernel reports whether k is something that happens inside a kernel.
func (k Kind) InKernel() bool { return Wave <= k && k <= Sample }

// Flags are the yes-or-no facts about an event.
type Flags uint8

// The flags of an event.
const (
	Failed   Flags = 1 << iota // a call that returned an error
	Forward                    // the forward half of a pair of operators
	Backward                   // the backward half
	Inferred                   // Parent is a range on another thread, chosen by time alone

	// Open marks what is not over yet in a live trace. A source gives an open
	// range a Correlation for its RangeEnd; exporters learn its End from the Parent
	// of its RangeDone. An open call may get more work than its Fanout says.
	Open

	// A live source says which calls are worth waiting for.
	LaunchesOne  // a kernel, a copy or a memset
	LaunchesMany // a graph, or a batch of copies
)
