package predict

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/kernspan/kernspan/internal/semantics/steps"
	"github.com/kernspan/kernspan/pipeline/event"
)

// The usual latencies on current GPUs. The trace does not show the latency of a
// dependency that had slack, so the replay uses these if that dependency comes to bind.
const (
	launchLatency = event.Time(10 * time.Microsecond) // from a call's start to its work's
	streamLatency = event.Time(2 * time.Microsecond)  // from one activity to the next
	wakeLatency   = event.Time(5 * time.Microsecond)  // from work's end to the return of a wait
)

const (
	// maxEffectDelay is how soon one thing must follow another to be taken for its effect.
	maxEffectDelay = event.Time(25 * time.Microsecond)

	// minHandOff is the shortest pause of a thread that is taken for a wait for another thread.
	minHandOff = event.Time(100 * time.Microsecond)

	// minPause is the shortest pause of a thread that is suspected of being a wait for the GPU.
	minPause = event.Time(100 * time.Microsecond)

	// maxClockError is how long after a wait's return the GPU's clock may put the work's end.
	maxClockError = event.Time(200 * time.Microsecond)

	// maxStartDelay is the longest that an idle GPU takes to start work that is ready.
	maxStartDelay = event.Time(500 * time.Microsecond)

	// graphNodeCost is roughly what each node of a graph adds to the call that launches it.
	graphNodeCost = event.Time(time.Microsecond)

	// fullQueue is how many activities wait on a GPU before launches start to block. With
	// large arguments or graphs, as few as shortQueue are taken to be enough.
	fullQueue  = 500
	shortQueue = 16
)

// A builder makes the graph of a process. It turns the moments into nodes, in order.
type builder struct {
	*process
	g    *graph
	loop *steps.Loop // or nil

	// Indexes of the trace, made before the first node.
	launched [][]int32       // each stream's work, in order of launch
	major    []int           // the streams that are not minor
	byLaunch []int32         // all work, in order of launch
	byEnd    []int32         // all work, in order of its end
	fanout   []int32         // how much work each call launched
	blocking map[int32]int32 // the copy that a call waits for
	stepOf   []int32         // the step that each range is or lies in, or none

	// The nodes so far.
	callNode              []int32     // of each call's start
	workNode              []int32     // of each work, or none
	stepStarts            []int32     // of each step's range, or none
	completions           []milestone // by step
	lastMoment            []int32     // each thread's latest, or none
	lastHelper, lastOther int32       // the latest on a helper and on another thread, or none

	lastRun []int32 // each stream's work that ends last so far, or none
	waits   []waits // by thread
	queued  int     // how much work has been launched and has not started

	minor minorWork
	order graphOrder

	eventsSoFar []uint32     // by thread, at its latest node
	recordTimes []event.Time // when any thread recorded an event, in order

	// These are made when a step first needs them.
	nodeStarts, workStarts runningMax

	deps    []dependency // those of the next node
	edges   []edge       // a buffer for a node's edges
	awaited []int32      // a buffer for the nodes that a wait depends on
}

// waits is what a thread has asked streams to wait for.
type waits struct {
	record  event.Time // the start of its latest call that recorded an event
	pending []streamWait
}

// A streamWait is a call that makes a stream wait for an event.
type streamWait struct {
	call   int32
	record event.Time // when the event was recorded
}

// A dependency is an edge whose lag is not settled yet.
type dependency struct {
	from   int32
	usual  event.Time // its longest lag, unless it binds
	host   bool
	events uint16
}

// build makes the graph of a process. It times the steady steps of loop, which may be nil,
// or with whole set all the GPU's work. It gives up, and returns nil, once the graph's
// extraBytes are more than room.
func build(p *process, loop *steps.Loop, whole bool, room int64) *graph {
	b := newBuilder(p, loop)
	b.index()
	b.findSteps()
	moments := p.moments()
	b.g.nodes = make([]node, 0, len(moments)+len(moments)/16) // with room for a usual number of joins
	for _, m := range moments {
		b.addMoment(m)
		if b.g.extraBytes() > room {
			return nil
		}
	}
	b.findPauses()
	switch {
	case loop != nil:
		b.g.stretches = b.stepStretches()
	case whole && len(p.works) > 0:
		b.g.stretches = []stretch{b.workStretch()}
	}
	return b.g
}

func newBuilder(p *process, loop *steps.Loop) *builder {
	return &builder{
		process:     p,
		g:           &graph{},
		loop:        loop,
		launched:    make([][]int32, len(p.streams)),
		fanout:      make([]int32, len(p.calls)),
		blocking:    map[int32]int32{},
		stepOf:      nones(len(p.ranges)),
		callNode:    make([]int32, len(p.calls)),
		workNode:    nones(len(p.works)),
		lastMoment:  nones(len(p.threads)),
		lastHelper:  none,
		lastOther:   none,
		order:       graphOrder{threads: make([]threadGraphs, len(p.threads)), place: nones(len(p.streams))},
		lastRun:     nones(len(p.streams)),
		eventsSoFar: make([]uint32, len(p.threads)),
		waits:       make([]waits, len(p.threads)),
	}
}

func nones(n int) []int32 { return slices.Repeat([]int32{none}, n) }

func (b *builder) index() {
	for i, w := range b.works {
		b.launched[w.stream] = append(b.launched[w.stream], int32(i))
		b.byEnd = append(b.byEnd, int32(i))
		if w.call == none {
			continue
		}
		b.fanout[w.call]++
		if w.blocks {
			b.blocking[w.call] = int32(i)
		}
	}
	for _, stream := range b.launched {
		slices.SortStableFunc(stream, func(i, j int32) int { return cmp.Compare(b.launchTime(i), b.launchTime(j)) })
	}
	b.byLaunch = slices.Clone(b.byEnd)
	slices.SortFunc(b.byLaunch, b.compareLaunches)
	slices.SortStableFunc(b.byEnd, func(i, j int32) int { return cmp.Compare(b.works[i].end, b.works[j].end) })
	b.chooseMajorStreams()
}

// compareLaunches orders works by their launches. Of those launched at once, the first stream's come last.
func (b *builder) compareLaunches(i, j int32) int {
	return cmp.Or(
		cmp.Compare(b.launchTime(i), b.launchTime(j)),
		cmp.Compare(b.works[j].stream, b.works[i].stream),
		cmp.Compare(i, j),
	)
}

// launchedBefore returns how many works were launched before a time.
func (b *builder) launchedBefore(at event.Time) int {
	return sort.Search(len(b.byLaunch), func(i int) bool { return b.launchTime(b.byLaunch[i]) >= at })
}

func (b *builder) addMoment(m moment) {
	switch m.kind {
	case rangeStarts:
		r := &b.ranges[m.index]
		b.stepStarts[b.stepOf[m.index]] = b.onThread(r.thread, m.at, r.events)
	case callStarts:
		b.startCall(m.index)
	case workRuns:
		b.runWork(m.index)
		if within := b.works[m.index].within; within != none {
			b.addToStep(b.stepOf[within], b.workNode[m.index])
		}
	case callReturns:
		b.returnCall(m.index)
	case rangeEnds:
		n := b.onThread(b.ranges[m.index].thread, m.at, 0)
		b.addToStep(b.stepOf[m.index], n)
	}
}

// add adds a node with an edge for each of b.deps, and returns its index. The dependency
// with the least slack binds. It keeps its traced lag, so that a replay with nothing
// changed gives the traced time. The others keep at most their usual lag.
func (b *builder) add(n node) int32 {
	start := n.at - n.duration
	var binding dependency
	if len(b.deps) > 0 {
		binding = slices.MinFunc(b.deps, func(d, e dependency) int {
			return cmp.Compare(b.slack(d, start), b.slack(e, start))
		})
	}
	b.edges = b.edges[:0]
	for _, d := range b.deps {
		lag := start - b.g.nodes[d.from].at
		if d != binding {
			lag = min(lag, d.usual)
		}
		b.edges = append(b.edges, edge{lag: lag, from: d.from, host: d.host, events: d.events})
	}
	b.deps = b.deps[:0]
	return b.g.add(n, b.edges)
}

// join returns a node that is reached when the last of the given ones is. It ignores none,
// and adds a node only if several remain.
func (b *builder) join(nodes ...int32) int32 {
	b.edges = b.edges[:0]
	last := int32(none)
	for _, n := range nodes {
		if n == none {
			continue
		}
		b.edges = append(b.edges, edge{from: n})
		if last == none || b.g.nodes[n].at > b.g.nodes[last].at {
			last = n
		}
	}
	if len(b.edges) < 2 {
		return last
	}
	b.g.joins++
	return b.g.add(node{at: b.g.nodes[last].at, name: none}, b.edges)
}

// slack returns how much later start is than d alone would allow.
func (b *builder) slack(d dependency, start event.Time) event.Time {
	return start - b.g.nodes[d.from].at - d.usual
}

// depend makes the next node depend on a node of another thread or stream, and counts
// that dependency. It ignores none, and a node that is already among b.deps.
func (b *builder) depend(from int32, usual event.Time, inferred bool) {
	if from == none || slices.ContainsFunc(b.deps, func(d dependency) bool { return d.from == from }) {
		return
	}
	b.deps = append(b.deps, dependency{from: from, usual: usual})
	b.g.dependencies++
	if inferred {
		b.g.inferred++
	}
}
