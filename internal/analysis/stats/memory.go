package stats

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A Pool is the allocations in one kind of memory.
type Pool struct {
	Pool        string `json:"pool"`
	GPU         *int64 `json:"gpu"` // nil for the host's
	Allocations int64  `json:"allocations"`
	Frees       int64  `json:"frees"`

	// The peaks are those of any one process. The reserved bytes are what a framework's
	// allocator held, which peaks on its own; they are nil for other pools.
	PeakBytes         int64  `json:"peak_bytes"`
	PeakReservedBytes *int64 `json:"peak_reserved_bytes" table:"optional"`
	PeakAtNS          int64  `json:"peak_at_ns"` // into the trace

	// Owners and Lines each add up to PeakBytes: by operator, and by the user's Python line.
	// Lines is empty for a trace without Python stacks.
	Owners []Holding `json:"owners" table:"-"`
	Lines  []Holding `json:"lines" table:"-"`
}

// A poolCollector says how much of each kind of memory was in use, and who held it at the peak.
type poolCollector struct {
	origin event.Time // the trace's start
	lines  *semantics.UserLines

	pools map[poolKey]*poolState
	heaps perProcess[map[poolKey]*heap]
}

type poolKey struct {
	name string
	gpu  int64 // -1 for the host's
}

type poolState struct {
	Pool

	// atPeak is the heap that is at the pool's peak right now, if any. Its holdings are
	// copied only when it leaves the peak, and not each time that it climbs.
	atPeak *heap
}

func (*poolCollector) wants(kind event.Kind) bool { return kind == event.Memory }

func (c *poolCollector) add(p *process, e *event.Event) {
	name, ok := e.Arg(event.ArgPool)
	if !ok {
		return // a page fault or the like, which is traffic
	}
	key := poolKey{name: name.Text, gpu: -1}
	if gpu, onGPU := e.Arg(event.ArgGPU); onGPU {
		key.gpu = gpu.Int
	}
	pool, heap := c.poolOf(key), c.heapOf(p, key)
	inUse, _ := e.Arg(event.ArgInUse)
	bytes, _ := e.Arg(event.ArgBytes)
	address, _ := e.Arg(event.ArgAddress)

	isPeak := inUse.Int > pool.PeakBytes
	if pool.atPeak == heap && !isPeak {
		pool.leavePeak()
	}
	if bytes.Int > 0 {
		pool.Allocations++
		heap.allocate(address, bytes.Int, c.holderOf(e))
	} else {
		pool.Frees++
		heap.free(address)
	}
	if isPeak {
		pool.PeakBytes = inUse.Int
		pool.PeakAtNS = int64(e.Start - c.origin)
		pool.atPeak = heap
	}
	reserved, _ := e.Arg(event.ArgReserved)
	pool.noteReserved(reserved.Int)
}

func (p *Pool) noteReserved(bytes int64) {
	if bytes > 0 && (p.PeakReservedBytes == nil || bytes > *p.PeakReservedBytes) {
		p.PeakReservedBytes = new(bytes)
	}
}

func (c *poolCollector) holderOf(allocation *event.Event) holder {
	h := holder{operator: NoOperator, line: c.lines.Of(allocation)}
	if op := semantics.OwnerOf(allocation); op != nil {
		h.operator = op.Name
	}
	return h
}

func (c *poolCollector) poolOf(key poolKey) *poolState {
	if pool := c.pools[key]; pool != nil {
		return pool
	}
	key.name = strings.Clone(key.name)
	pool := &poolState{Pool: Pool{Pool: key.name, Owners: []Holding{}, Lines: []Holding{}}}
	if key.gpu >= 0 {
		pool.GPU = new(key.gpu)
	}
	if c.pools == nil {
		c.pools = map[poolKey]*poolState{}
	}
	c.pools[key] = pool
	return pool
}

func (c *poolCollector) heapOf(p *process, key poolKey) *heap {
	heaps := c.heaps.of(p)
	if h := (*heaps)[key]; h != nil {
		return h
	}
	if *heaps == nil {
		*heaps = map[poolKey]*heap{}
	}
	h := newHeap()
	key.name = strings.Clone(key.name)
	(*heaps)[key] = h
	return h
}

func (p *poolState) leavePeak() {
	p.Owners, p.Lines = p.atPeak.holdings(p.PeakBytes)
	p.atPeak = nil
}

func (c *poolCollector) finish(p *process) {
	for key, heap := range c.heaps.peek(p) {
		if pool := c.pools[key]; pool.atPeak == heap {
			pool.leavePeak()
		}
	}
	c.heaps.drop(p)
}

func (c *poolCollector) absorb(other collector) {
	for key, later := range other.(*poolCollector).pools {
		pool := c.poolOf(key)
		pool.Allocations += later.Allocations
		pool.Frees += later.Frees
		if later.PeakReservedBytes != nil {
			pool.noteReserved(*later.PeakReservedBytes)
		}
		if later.PeakBytes > pool.PeakBytes {
			pool.PeakBytes = later.PeakBytes
			pool.PeakAtNS = later.PeakAtNS
			pool.Owners = later.Owners
			pool.Lines = later.Lines
		}
	}
}

func (c *poolCollector) report(s *snapshot) {
	keys := slices.SortedFunc(maps.Keys(c.pools), func(a, b poolKey) int {
		return cmp.Or(cmp.Compare(a.gpu, b.gpu), cmp.Compare(a.name, b.name))
	})
	s.Memory = []Pool{}
	for _, key := range keys {
		pool := *c.pools[key]
		if pool.atPeak != nil {
			pool.leavePeak()
		}
		s.Memory = append(s.Memory, pool.Pool)
	}
}
