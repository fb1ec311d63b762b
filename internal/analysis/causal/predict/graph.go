package predict

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/kernspan/kernspan/pipeline/event"
)

const blockNodes = 1 << 10

// A graph holds the dependencies of one process. A node starts as soon as all its edges
// allow. Every edge points to an earlier node, so a replay is one pass over the nodes.
type graph struct {
	nodes []node

	// edges has a list for each blockNodes nodes, so that it grows without being copied. The edges
	// are grouped by the node that they delay, in the order of the nodes.
	edges [][]edge

	stretches []stretch // what a replay times
	pauses    []pause   // in the order of their nodes

	dependencies, inferred int64
	edgeCount, joins       int64
	critical               []event.ID // the GPU work on the critical path, sorted
}

// A node is a moment on a thread, the end of a GPU activity, or a join. A join is reached
// when the last of some activities ends, so that one edge can stand for all of them.
type node struct {
	at       event.Time // as traced
	duration event.Time // of the activity, which starts when the edges allow
	id       event.ID
	name     nameID // of the activity; none for another node
	edgesEnd int32  // where its edges end in its list of graph.edges; the next node's start there
}

// An edge says that a node starts no sooner than lag after another.
type edge struct {
	lag  event.Time
	from int32
	host bool // the lag is host time, which the selection "host time" shortens

	events uint16 // how many events the profiler recorded on the thread during the lag
}

// A pause is host time that may really be a wait which makes no call.
type pause struct {
	node int32      // where it ends
	work int32      // the node of the last activity that ended during it
	rest event.Time // from that activity's end to its own
}

func (g *graph) edgesOf(i int) []edge {
	edges := g.edges[i/blockNodes][:g.nodes[i].edgesEnd]
	if i%blockNodes == 0 {
		return edges
	}
	return edges[g.nodes[i-1].edgesEnd:]
}

// follows reports whether an edge keeps a node from starting before an earlier one is reached.
func (g *graph) follows(n, earlier int32) bool {
	return slices.ContainsFunc(g.edgesOf(int(n)), func(e edge) bool { return e.from == earlier && e.lag >= 0 })
}

// add adds a node with its edges, and returns its index.
func (g *graph) add(n node, edges []edge) int32 {
	block := len(g.nodes) / blockNodes
	if block == len(g.edges) {
		g.edges = append(g.edges, nil)
	}
	g.edges[block] = append(g.edges[block], edges...)
	g.edgeCount += int64(len(edges))
	n.edgesEnd = int32(len(g.edges[block]))
	g.nodes = append(g.nodes, n)
	if len(g.nodes)%blockNodes == 0 {
		g.edges[block] = slices.Clone(g.edges[block]) // frees the room that is left
	}
	return int32(len(g.nodes) - 1)
}

// extraBytes returns the memory that g needs beyond eventBytes for each event. That
// includes two edges for each node, and no join.
func (g *graph) extraBytes() int64 {
	const edgeBytes = int64(unsafe.Sizeof(edge{}))
	// A join counts as two nodes, as the nodes are copied when they grow.
	const joinBytes = int64(2*unsafe.Sizeof(node{}) + maxWorkers*unsafe.Sizeof(event.Time(0)))
	included := 2 * (int64(len(g.nodes)) - g.joins)
	return max(g.edgeCount-included, 0)*edgeBytes + g.joins*joinBytes
}

// bindingEdge returns the edge that set a node's traced start, if it has any.
func (g *graph) bindingEdge(i int) (edge, bool) {
	edges := g.edgesOf(i)
	if len(edges) == 0 {
		return edge{}, false
	}
	return slices.MaxFunc(edges, g.compareEdges), true
}

// compareEdges orders edges by the start that they allow, and then by their nodes' times.
func (g *graph) compareEdges(e, f edge) int {
	eAt, fAt := g.nodes[e.from].at, g.nodes[f.from].at
	return cmp.Or(cmp.Compare(eAt+e.lag, fAt+f.lag), cmp.Compare(eAt, fAt))
}
