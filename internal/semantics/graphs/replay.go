package graphs

import (
	"slices"

	"github.com/kernspan/kernspan/pipeline/event"
)

// A Graph is all the replays that ran the same work in the same order.
type Graph struct {
	Replays int64
	NS      int64 // of all their work
	Nodes   []Node

	key            uint64
	severalStreams bool
}

// A Node is one kernel, copy or memset of a graph.
type Node struct {
	Work event.Event // in the first replay
	NS   int64       // in all replays
}

// A replay is a graph's launch whose work is still coming.
type replay struct {
	launch *event.Event
	work   []event.Event // the first maxNodes
	count  int
	ns     int64

	hash           uint64
	severalStreams bool
}

// maxOpenReplays bounds the replays that a process has under way.
const maxOpenReplays = 64

func (l *Log) addReplayed(work *event.Event) {
	p := l.process(work.Track.Process)
	p.replayed = true
	at := p.indexOf(work.Parent)
	if at < 0 {
		if len(p.replays) == maxOpenReplays {
			l.endReplay(p, 0)
		}
		at = len(p.replays)
		p.replays = append(p.replays, l.beginReplay(work.Parent))
	}
	r := p.replays[at]
	r.add(work)
	if r.launch.Flags&event.Open == 0 && r.count >= int(r.launch.Fanout) {
		l.endReplay(p, at)
	}
}

func (p *process) indexOf(launch *event.Event) int {
	return slices.IndexFunc(p.replays, func(r *replay) bool { return r.launch.ID == launch.ID })
}

func (l *Log) beginReplay(launch *event.Event) *replay {
	r := &replay{launch: launch, work: l.spareWork}
	l.spareWork = nil
	if op := launch.Enclosing(event.Op); op != nil {
		r.hash = hashOperator(op) // the first replay stands for all, also in what lies around its launch
	}
	return r
}

func (r *replay) add(work *event.Event) {
	r.count++
	r.ns += int64(work.Duration())
	if len(r.work) < maxNodes {
		r.work = append(r.work, *work)
	}
	r.severalStreams = r.severalStreams || work.Track != r.work[0].Track
	r.hash = hashWork(r.hash, work)
}

func (l *Log) endReplayOf(launch *event.Event) {
	p := l.process(launch.Track.Process)
	if at := p.indexOf(launch); at >= 0 {
		l.endReplay(p, at)
	}
}

// endReplay adds one of a process's open replays to its graph.
func (l *Log) endReplay(p *process, at int) {
	r := p.replays[at]
	p.replays = slices.Delete(p.replays, at, at+1)
	g := l.graphOf(r)
	g.Replays++
	g.NS += r.ns
	for i := range g.Nodes {
		g.Nodes[i].NS += int64(r.work[i].Duration())
	}
	l.spareWork = r.work[:0]
}

// graphOf finds the graph of a replay, or adds it.
func (l *Log) graphOf(r *replay) *Graph {
	key := r.hash
	if r.severalStreams { // its branches interleave differently each time
		key = hashAfter(0, r.count)
	}
	if g := l.graphByKey[key]; g != nil {
		return g
	}
	if l.graphNodes+r.count > maxNodes {
		return &l.unkept
	}
	g := &Graph{Nodes: make([]Node, r.count), key: key, severalStreams: r.severalStreams}
	for i, work := range r.work {
		g.Nodes[i].Work = work
	}
	l.keepGraph(g)
	return g
}

func (l *Log) keepGraph(g *Graph) {
	if l.graphByKey == nil {
		l.graphByKey = map[uint64]*Graph{}
	}
	l.graphByKey[g.key] = g
	l.graphs = append(l.graphs, g)
	l.graphNodes += len(g.Nodes)
}

// absorbGraph takes over the replays of a graph in another log.
func (l *Log) absorbGraph(more *Graph) {
	switch g := l.graphByKey[more.key]; {
	case g != nil:
		g.absorb(more)
	case l.graphNodes+len(more.Nodes) > maxNodes:
		l.unkept.absorb(more)
	default:
		l.keepGraph(more)
	}
}

func (g *Graph) absorb(more *Graph) {
	g.Replays += more.Replays
	g.NS += more.NS
	for i := range g.Nodes {
		g.Nodes[i].NS += more.Nodes[i].NS
	}
}
