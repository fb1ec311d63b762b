package predict

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/kernspan/kernspan/internal/container/minheap"
	"github.com/kernspan/kernspan/pipeline/event"
)

// majorStreams is how many of a process's streams a wait looks at one by one. They are
// those with the most work.
const majorStreams = 16

// stale marks an entry of minorWork.tree that has to be joined anew.
const stale = -2

// minorWork is the work on all other streams. A wait depends on all of it that was launched
// and has ended in time, through a few joins.
type minorWork struct {
	isMinor []bool              // by stream
	running minheap.Heap[int32] // works, by their ends

	// tree is a segment tree over builder.byLaunch, with its root at 1. An entry is the node
	// that stands for the works below it that have ended, or none, or stale.
	tree []int32
}

// chooseMajorStreams divides the streams into major and minor.
func (b *builder) chooseMajorStreams() {
	streams := make([]int, len(b.launched))
	for i := range streams {
		streams[i] = i
	}
	slices.SortStableFunc(streams, func(s, t int) int { return cmp.Compare(len(b.launched[t]), len(b.launched[s])) })
	b.major = streams[:min(len(streams), majorStreams)]
	slices.Sort(b.major)
	b.minor.isMinor = make([]bool, len(streams))
	for _, stream := range streams[len(b.major):] {
		b.minor.isMinor[stream] = true
	}
}

// appendMinorWork appends nodes that stand for the work on minor streams that was launched
// before launchedBy, and had ended by endedBy.
func (b *builder) appendMinorWork(nodes []int32, launchedBy, endedBy event.Time) []int32 {
	for b.minor.running.Due(endedBy) {
		_, ended := b.minor.running.Pop()
		b.endMinorWork(ended)
	}
	if b.minor.tree == nil {
		return nodes
	}
	leaves := len(b.minor.tree) / 2
	// Each left sibling on the way up from the first later work holds only earlier ones.
	for entry := leaves + b.launchedBefore(launchedBy); entry > 1; entry /= 2 {
		if entry%2 == 1 {
			nodes = b.appendEnded(nodes, entry-1, endedBy)
		}
	}
	return nodes
}

func (b *builder) endMinorWork(i int32) {
	if b.minor.tree == nil {
		b.minor.tree = nones(2 << bits.Len(uint(len(b.works))))
	}
	tree := b.minor.tree
	place, _ := slices.BinarySearchFunc(b.byLaunch, i, b.compareLaunches)
	leaf := len(tree)/2 + place
	tree[leaf] = b.workNode[i]
	for entry := leaf / 2; entry > 0; entry /= 2 {
		tree[entry] = stale
	}
}

// appendEnded appends the node of an entry of the tree. An earlier wait may have looked
// further ahead than endedBy, and then the entry's works that ended too late are left out.
func (b *builder) appendEnded(nodes []int32, entry int, endedBy event.Time) []int32 {
	switch n := b.joinBelow(entry); {
	case n == none:
		return nodes
	case b.g.nodes[n].at <= endedBy:
		return append(nodes, n)
	case 2*entry >= len(b.minor.tree):
		return nodes
	}
	nodes = b.appendEnded(nodes, 2*entry, endedBy)
	return b.appendEnded(nodes, 2*entry+1, endedBy)
}

// joinBelow brings an entry of the tree up to date, and returns it. Near the leaves it joins
// those directly, and leaves the entries between them stale.
func (b *builder) joinBelow(entry int) int32 {
	const mostLeaves = 16
	tree := b.minor.tree
	if tree[entry] != stale {
		return tree[entry]
	}
	if leaves := len(tree) >> bits.Len(uint(entry)); leaves <= mostLeaves {
		tree[entry] = b.join(tree[entry*leaves:][:leaves]...)
	} else {
		tree[entry] = b.join(b.joinBelow(2*entry), b.joinBelow(2*entry+1))
	}
	return tree[entry]
}
