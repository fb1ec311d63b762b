// Package graphs finds the operators behind the kernels that a graph replays.
//
// While a stream is captured, operators make their launches and nothing runs. When the graph is
// replayed, the kernels run under one launch and no operator. No trace says which capture became
// which graph, so a replay is matched by its nodes: on one stream, the nth launch is the nth node.
//
// A [Log] keeps each distinct capture and replay once and matches them at the end, so they may
// come in either order and from different processes.
package graphs

import (
	"hash/maphash"

	"github.com/kernspan/kernspan/internal/container/memo"
	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/pipeline/event"
)

// maxNodes bounds the nodes of the distinct captures, and those of the distinct replays.
const maxNodes = 1 << 17

// A Log follows captures, replays and eager launches. Its zero value is ready.
type Log struct {
	processes map[*event.Process]*process

	roles     memo.Map[callRole]
	roleCount int

	captures     []*capture
	knownCapture map[uint64]bool // by their hashes
	captureNodes int
	lostCapture  bool // one was not kept

	graphs     []*Graph
	graphByKey map[uint64]*Graph
	graphNodes int
	unkept     Graph         // counts the replays that found no room, and has no nodes
	spareWork  []event.Event // the buffer of the replay that ended last

	eager eagerRuns
}

// A process holds what is under way in one traced process.
type process struct {
	openCaptures int
	capture      *capture // nil if none is open, or if it cannot be used
	replays      []*replay

	captured, replayed bool
}

// Wants reports whether [Log.Add] reads the events of a kind.
func Wants(kind event.Kind) bool {
	return kind == event.Call || kind == event.CallDone || kind.IsWork()
}

// Add takes the next event of a process.
func (l *Log) Add(e *event.Event) {
	switch {
	case e.Kind == event.Call:
		l.addCall(e)
	case e.Kind == event.CallDone:
		l.endReplayOf(e.Parent)
	case e.Kind == event.Graph: // it was recorded whole, and has no kernels to explain
	case semantics.ReplaysGraph(e):
		l.addReplayed(e)
	case e.Kind == event.Kernel:
		l.eager.add(e)
	}
}

// Finish says that no event of a process follows.
func (l *Log) Finish(traced *event.Process) {
	p := l.process(traced)
	for len(p.replays) > 0 {
		l.endReplay(p, 0)
	}
	p.capture = nil
}

// Absorb takes over the log of later processes, which have finished.
func (l *Log) Absorb(later *Log) {
	for traced, p := range later.processes {
		*l.process(traced) = *p
	}
	for _, each := range later.captures {
		l.keepCapture(each)
	}
	l.lostCapture = l.lostCapture || later.lostCapture
	for _, each := range later.graphs {
		l.absorbGraph(each)
	}
	l.unkept.absorb(&later.unkept)
	for _, run := range later.eager.inOrder {
		l.eager.keep(run)
	}
}

// OnlyCaptures reports whether a process is there to explain the graphs of others: it captures
// graphs, and only other processes replay any.
func (l *Log) OnlyCaptures(traced *event.Process) bool {
	p := l.processes[traced]
	return p != nil && p.captured && !p.replayed && len(l.graphs) > 0
}

func (l *Log) process(traced *event.Process) *process {
	p := l.processes[traced]
	if p == nil {
		if l.processes == nil {
			l.processes = map[*event.Process]*process{}
		}
		p = new(process)
		l.processes[traced] = p
	}
	return p
}

// Captures, replays and eager runs are told apart by 64-bit hashes, which decide no order.
var seed = maphash.MakeSeed()

// hashAfter returns the hash of a sequence that continues with value.
func hashAfter[T comparable](before uint64, value T) uint64 {
	const prime = 1<<40 + 0x1b3
	return before*prime + maphash.Comparable(seed, value)
}

// hashOperator returns the hash of an operator's name and inputs.
func hashOperator(op *event.Event) uint64 {
	return hashAfter(hashAfter(0, op.Name), op.Args)
}

// hashWork returns the hash of a sequence that continues with a kernel, a copy or a memset. It passes
// over a grid in Extra: that comes from the launch, so the same kernel lacks it in a replay.
func hashWork(before uint64, work *event.Event) uint64 {
	grid, _ := work.Args.Get(event.ArgGrid)
	return hashAfter(hashAfter(before, work.Name), grid.Text)
}
