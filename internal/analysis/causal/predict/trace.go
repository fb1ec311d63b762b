package predict

import (
	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/internal/semantics/steps"
	"github.com/kernspan/kernspan/pipeline/event"
)

// none stands for an index or a nameID where there is none.
const none = -1

// A process is what a replay needs of one process's events. Each list is in the order
// of delivery, and the entries refer to each other by index.
type process struct {
	calls   []call
	works   []work
	ranges  []span
	threads []thread
	streams map[*event.Track]int32
	polls   map[int32]*poll // by the call that stands for them
	loops   []*steps.Loop   // one for each of the Predictor's finders, or nil

	workCount   int
	unlinked    int   // how many works have no call
	earlyStarts int64 // how many kernels started early, and waited for the one before

	// These go when the process ends.
	trackers  []*steps.Tracker // one for each finder
	lastToEnd map[int32]int32  // each stream's work that ends last
	threadOf  map[*event.Track]int32
	callOf    map[event.ID]int32          // the calls whose work or syncs are still to come
	rangeOf   map[event.ID]int32          // the ranges that are not done yet
	records   map[event.Correlation]int32 // the calls that record a GPU event
}

// A call is an API call that launches work, or an outermost one that waits or records
// an event. All other calls count as time on the host.
type call struct {
	start, end event.Time
	thread     int32
	order      semantics.Order
	events     uint32 // how many events its thread had recorded
	pending    uint32 // how many of its GPU activities and syncs are still to come

	// These are none unless the trace has a sync record for the call.
	stream int32 // the stream that waits or is waited for
	record int32 // the call that recorded the awaited event
}

// A work is a GPU activity: a kernel, a copy, a memset or a graph.
type work struct {
	start, end event.Time
	id         event.ID
	name       nameID
	stream     int32
	call       int32 // its launch, or none
	within     int32 // the innermost range around its launch, or none
	kind       event.Kind
	blocks     bool // it is a copy that its call waits for
}

// A span is a range.
type span struct {
	start, end event.Time
	name       nameID
	thread     int32
	outer      int32 // the range around it, or none
	id         event.ID
	events     uint32 // how many events its thread had recorded at its start
	isStep     bool
}

type thread struct {
	helper   bool // it works while another waits for it, as PyTorch's backward thread does
	launches bool
	lastCall int32  // or none
	events   uint32 // how many operators, calls and ranges it has recorded
}

func newProcess() *process {
	return &process{
		streams:   map[*event.Track]int32{},
		polls:     map[int32]*poll{},
		lastToEnd: map[int32]int32{},
		threadOf:  map[*event.Track]int32{},
		callOf:    map[event.ID]int32{},
		rangeOf:   map[event.ID]int32{},
		records:   map[event.Correlation]int32{},
	}
}

// size returns how many events p holds. A thread or a stream counts as one.
func (p *process) size() int64 {
	return int64(len(p.calls) + len(p.works) + len(p.ranges) + len(p.threads) + len(p.streams))
}

// finish follows the last event.
func (p *process) finish() {
	for _, tracker := range p.trackers {
		p.loops = append(p.loops, tracker.Loop())
	}
	p.trackers = nil
	p.lastToEnd = nil
	p.threadOf = nil
	p.callOf = nil
	p.rangeOf = nil
	p.records = nil
}

// release frees the events, once the process has its graph.
func (p *process) release() {
	p.calls = nil
	p.works = nil
	p.ranges = nil
	p.polls = nil
}

func (p *process) add(e *event.Event, n *names) {
	for _, tracker := range p.trackers {
		tracker.Add(e)
	}
	if e.Kind == event.Op || e.Kind == event.Call || e.Kind == event.Range {
		i := p.thread(e)
		p.threads[i].events++
	}
	switch {
	case e.Kind == event.RangeDone:
		delete(p.rangeOf, e.Parent.ID)
	case e.Kind == event.Range:
		p.addRange(e, n)
	case semantics.IsBackwardNode(e):
		i := p.thread(e)
		p.threads[i].helper = true
	case e.Kind == event.Call && (e.Fanout > 0 || isOutermost(e)):
		id := n.id(e.Name)
		p.addCall(e, n.orders[id])
	case e.Track.Device != nil && !e.Kind.InKernel() && e.Kind != event.Gauge:
		p.addGPU(e, n)
	}
}

func isOutermost(call *event.Event) bool { return call.Parent == nil || call.Parent.Kind != event.Call }

// thread returns the index of e's thread, and adds the thread if it is new.
func (p *process) thread(e *event.Event) int32 {
	i, ok := p.threadOf[e.Track]
	if !ok {
		i = int32(len(p.threads))
		p.threadOf[e.Track] = i
		p.threads = append(p.threads, thread{lastCall: none, helper: semantics.IsBackwardThread(e.Track.Name)})
	}
	return i
}

// stream returns the index of a stream, and adds the stream if it is new.
func (p *process) stream(t *event.Track) int32 {
	i, ok := p.streams[t]
	if !ok {
		i = int32(len(p.streams))
		p.streams[t] = i
	}
	return i
}

// within returns the index of the innermost range around e, or none.
func (p *process) within(e *event.Event) int32 {
	if r := e.Enclosing(event.Range); r != nil {
		if i, ok := p.rangeOf[r.ID]; ok {
			return i
		}
	}
	return none
}

func (p *process) addRange(e *event.Event, n *names) {
	t := p.thread(e)
	p.rangeOf[e.ID] = int32(len(p.ranges))
	p.ranges = append(p.ranges, span{
		start:  e.Start,
		end:    e.End,
		name:   n.id(semantics.RangeGroup(e.Name)),
		thread: t,
		events: p.threads[t].events,
		outer:  p.within(e),
		id:     e.ID,
	})
}

func (p *process) addCall(e *event.Event, order semantics.Order) {
	if e.Fanout == 0 && isQuery(order) {
		p.addQuery(e, order)
		return
	}
	if isQuery(order) { // work is attributed to it, so it counts as a launch
		order = semantics.NoOrder
	}
	if order == semantics.NoOrder && e.Fanout == 0 {
		return
	}
	i := p.appendCall(e, order)
	if e.Joined > 0 {
		p.callOf[e.ID] = i
	}
	if order == semantics.RecordsEvent {
		p.records[e.Correlation] = i
	}
}

// appendCall adds a call to its thread, and returns its index.
func (p *process) appendCall(e *event.Event, order semantics.Order) int32 {
	i := p.thread(e)
	t := &p.threads[i]
	t.lastCall = int32(len(p.calls))
	t.launches = t.launches || e.Fanout > 0
	p.calls = append(p.calls, call{
		start:   e.Start,
		end:     e.End,
		thread:  i,
		order:   order,
		events:  t.events,
		pending: e.Joined,
		stream:  none,
		record:  none,
	})
	return t.lastCall
}

func (p *process) addGPU(e *event.Event, n *names) {
	c := p.claimCall(e)
	switch {
	case e.Kind.IsWork():
		p.addWork(e, n.id(e.Name), c)
	case e.Kind == event.Sync && c != none:
		p.addSync(e, &p.calls[c])
	}
}

// claimCall returns the index of the call behind e, or none. It takes the call out of
// callOf if e is the last event that it was waiting for.
func (p *process) claimCall(e *event.Event) int32 {
	if e.Parent == nil {
		return none
	}
	i, ok := p.callOf[e.Parent.ID]
	if !ok {
		return none
	}
	p.calls[i].pending--
	if p.calls[i].pending == 0 {
		delete(p.callOf, e.Parent.ID)
	}
	return i
}

func (p *process) addWork(e *event.Event, name nameID, launch int32) {
	w := work{
		start:  e.Start,
		end:    e.End,
		id:     e.ID,
		name:   name,
		stream: p.stream(e.Track),
		call:   launch,
		within: p.within(e),
		kind:   e.Kind,
	}
	if launch == none {
		p.unlinked++
	} else if c := &p.calls[launch]; c.order == semantics.Copies && e.End <= c.end {
		w.blocks = semantics.BlocksItsCall(e)
	}
	if last, ok := p.lastToEnd[w.stream]; !ok || w.end >= p.works[last].end {
		if ok {
			p.dropEarlyStart(&w, &p.works[last])
		}
		p.lastToEnd[w.stream] = int32(len(p.works))
	}
	p.works = append(p.works, w)
	p.workCount++
}

// dropEarlyStart makes a kernel start when the one before it on its stream ends. With
// programmatic dependent launch it starts sooner, and then waits for that one's result.
func (p *process) dropEarlyStart(w, before *work) {
	if w.kind == event.Kernel && before.kind == event.Kernel && w.start < before.end {
		w.start = before.end
		p.earlyStarts++
	}
}

// addSync gives a call the stream and the event that its sync record names.
func (p *process) addSync(e *event.Event, c *call) {
	if e.Track.Kind == event.Stream {
		c.stream = p.stream(e.Track)
	}
	id, _ := e.Arg(event.ArgWaitRecord)
	if record, ok := p.records[event.Correlation(id.Int)]; ok {
		c.record = record
	}
}
