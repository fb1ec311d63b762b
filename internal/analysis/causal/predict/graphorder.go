package predict

import (
	"slices"

	"github.com/kernspan/kernspan/internal/container/minheap"
)

// maxIdleStreams is how many streams a graph's node depends on one by one.
const maxIdleStreams = 8

// A graphOrder keeps the nodes of CUDA and HIP graphs in the order in which they ran, as the
// trace does not record their dependencies.
type graphOrder struct {
	running minheap.Heap[int32] // the works of graphs, by their ends
	threads []threadGraphs
	place   []int32 // each stream's index in a threadGraphs.idle, or none
}

// threadGraphs holds what has ended of the graphs that one thread launched.
type threadGraphs struct {
	idle  []int32 // the streams whose last work is among it
	ended []int32 // nodes that together stand for all of it
}

// launchesGraph takes any call with more than one GPU activity for a graph launch.
func (b *builder) launchesGraph(call int32) bool { return call != none && b.fanout[call] > 1 }

// graphsOf returns the graphs of the thread that launched w.
func (b *builder) graphsOf(w *work) *threadGraphs { return &b.order.threads[b.calls[w.call].thread] }

// awaitGraph makes w depend on each stream's last work, if that has ended and belongs to a
// graph that w's thread launched. If those are many, w depends instead on one join of all
// the work of those graphs that has ended.
func (b *builder) awaitGraph(w *work) {
	for b.order.running.Due(w.start) {
		_, ended := b.order.running.Pop()
		b.endGraphWork(ended)
	}
	graphs := b.graphsOf(w)
	if len(graphs.idle) > maxIdleStreams {
		all := b.join(graphs.ended...)
		graphs.ended = append(graphs.ended[:0], all)
		b.depend(all, streamLatency, true)
		return
	}
	streams := append(make([]int32, 0, maxIdleStreams), graphs.idle...)
	slices.Sort(streams)
	for _, stream := range streams {
		i := b.lastRun[stream]
		if other := &b.works[i]; other.end <= w.start && (b.launchesGraph(w.call) || other.call < w.call) {
			b.depend(b.workNode[i], streamLatency, true)
		}
	}
}

func (b *builder) endGraphWork(i int32) {
	w := &b.works[i]
	graphs := b.graphsOf(w)
	if n := b.workNode[i]; len(graphs.ended) > 0 && b.g.follows(n, graphs.ended[0]) {
		graphs.ended[0] = n // so work that runs in turn needs no join
	} else {
		graphs.ended = append(graphs.ended, n)
	}
	if b.lastRun[w.stream] == i {
		b.order.place[w.stream] = int32(len(graphs.idle))
		graphs.idle = append(graphs.idle, w.stream)
	}
}

// leaveIdle is called before a stream's last work is replaced.
func (b *builder) leaveIdle(stream int32) {
	place := b.order.place[stream]
	if place == none {
		return
	}
	graphs := b.graphsOf(&b.works[b.lastRun[stream]])
	last := len(graphs.idle) - 1
	moved := graphs.idle[last]
	graphs.idle[place] = moved
	graphs.idle = graphs.idle[:last]
	b.order.place[moved] = place
	b.order.place[stream] = none
}
