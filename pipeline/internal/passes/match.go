package passes

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/internal/extsort"
	"github.com/kernspan/kernspan/internal/semantics/spelling"
	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/pipeline/internal/dispatch"
)

// lookahead bounds the search for a dispatch with a kernel's grid.
const lookahead = 64

// A pass is the hardware counters of one process in one run of a program. Passes that
// have the same counterNames are ranks of one run.
type pass struct {
	*dispatches
	ownProcess     *event.Process // set if the timeline's kernels are these very dispatches
	matchedProcess *event.Process // the last process of the timeline that took counters from it
	unmatched      int64

	taken []byte // has a bit for each dispatch that a kernel took by its id

	byName     map[string]*queue
	byFunction map[string]*queue // of the dispatches whose name no kernel has in full
}

// A queue is a pass's dispatches of one kernel, in order, as indexes into Merger.byName.
type queue struct {
	number    int64 // the first part of their keys in that table
	next, end int
	front     []int // those before next that no kernel has taken
}

// take removes and returns a pass's record of a kernel, or nil.
func (m *Merger) take(ctx context.Context, p *pass, kernel *event.Event) (*event.Event, error) {
	if p.ownProcess != nil {
		if id := dispatch.ID(kernel); id != 0 {
			return m.takeByID(p, id)
		}
	}
	if m.byName == nil {
		if err := m.sortByName(ctx); err != nil {
			return nil, err
		}
	}
	q := p.byName[kernel.Name]
	if q == nil && len(p.byFunction) > 0 {
		q = p.byFunction[spelling.Function(kernel.Name)]
	}
	if q == nil {
		return nil, nil
	}
	return q.take(m.byName, kernel)
}

func (m *Merger) takeByID(p *pass, id event.Correlation) (*event.Event, error) {
	i, err := m.byDispatch.Find(p.number, int64(id))
	if i < 0 || !p.markTaken(i-p.first) {
		return nil, err
	}
	return m.byDispatch.At(i)
}

// markTaken notes that a kernel takes the pass's nth dispatch, and reports whether it is the first to.
func (p *pass) markTaken(n int) bool {
	if p.taken == nil {
		p.taken = make([]byte, p.count/8+1)
	}
	bit := byte(1) << (n % 8)
	isFirst := p.taken[n/8]&bit == 0
	p.taken[n/8] |= bit
	return isFirst
}

// take removes and returns the next dispatch that has the kernel's grid, or nil.
func (q *queue) take(table *extsort.Table, kernel *event.Event) (*event.Event, error) {
	for k := range lookahead {
		if k == len(q.front) {
			if q.next == q.end {
				break
			}
			q.front = append(q.front, q.next)
			q.next++
		}
		counters, err := table.At(q.front[k])
		if err != nil {
			return nil, err
		}
		if gridsAgree(counters, kernel) {
			q.front = slices.Delete(q.front, k, k+1)
			return counters, nil
		}
	}
	return nil, nil
}

// sortByName puts the dispatches of each pass in queues, by the names of their kernels.
func (m *Merger) sortByName(ctx context.Context) error {
	spool := extsort.NewSpool(m.budget, m.tempDir)
	defer spool.Close()
	var queues []*queue
	var added int64
	enqueue := func(byKey map[string]*queue, key string, e *event.Event) error {
		q := byKey[key]
		if q == nil {
			q = &queue{number: int64(len(queues))}
			byKey[key] = q
			queues = append(queues, q)
		}
		q.end++
		added++
		return spool.Add(ctx, extsort.ByKey(new(*e), q.number, added))
	}
	for _, p := range m.passes {
		p.byName = map[string]*queue{}
		p.byFunction = map[string]*queue{}
		err := m.each(p.dispatches, func(e *event.Event) error {
			if name, ok := m.kernelNames.find(e.Name); ok {
				return enqueue(p.byName, name, e)
			}
			if strings.Contains(e.Name, "<") { // an instance of a template must not match another instance
				return nil
			}
			return enqueue(p.byFunction, spelling.Function(e.Name), e)
		})
		if err != nil {
			return err
		}
	}

	// The queues follow one another in the table.
	var next int
	for _, q := range queues {
		q.next = next
		q.end += next
		next = q.end
	}
	var err error
	m.byName, err = spool.Table(ctx)
	return err
}

// gridsAgree reports whether a dispatch may be the kernel, since ncu's choice of
// launches can have gaps. AMD's counters give a grid's size but not its shape.
func gridsAgree(counters, kernel *event.Event) bool {
	device := counters.Track.Device
	if device == nil || device.Vendor != "NVIDIA" {
		return true
	}
	measured, hasMeasured := counters.Arg(event.ArgGrid)
	launched, hasLaunched := kernel.Arg(event.ArgGrid)
	return !hasMeasured || !hasLaunched || measured == launched
}

// A nameIndex finds the timeline's name for a kernel that another tool named.
type nameIndex struct {
	exact map[string]bool
	byKey map[string]string // by spelling.Key; empty where several names have that key
	cache map[string]string
}

func (x *nameIndex) find(name string) (string, bool) {
	if x.exact[name] {
		return name, true
	}
	if x.byKey == nil {
		x.build()
	}
	found, cached := x.cache[name]
	if !cached {
		// The timeline may have only the function's name.
		found = cmp.Or(x.byKey[spelling.Key(name)], x.byKey[spelling.Function(name)])
		x.cache[name] = found
	}
	return found, found != ""
}

func (x *nameIndex) build() {
	x.byKey = map[string]string{}
	x.cache = map[string]string{}
	for name := range x.exact {
		key := spelling.Key(name)
		if _, taken := x.byKey[key]; taken {
			x.byKey[key] = ""
		} else {
			x.byKey[key] = name
		}
	}
}
