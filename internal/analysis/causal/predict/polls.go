package predict

import (
	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/pipeline/event"
)

// minQueries is the fewest queries in a row that are taken for polling. Allocators and
// libraries ask once or twice, and go on whatever the answer.
const minQueries = 3

// A poll is a thread's queries of an event or a stream, with no launch or wait between
// them. One call stands for them all, from the start of the first to the end of the last.
type poll struct {
	queries    int
	longestGap event.Time
	lastStart  event.Time
	within     int32 // the range around the queries
}

func isQuery(order semantics.Order) bool {
	return order == semantics.QueriesEvent || order == semantics.QueriesStream
}

// addQuery adds a query to its thread's open poll, or opens one.
func (p *process) addQuery(e *event.Event, order semantics.Order) {
	t := p.thread(e)
	last := p.threads[t].lastCall
	open := p.polls[last]
	if open == nil || open.within != p.within(e) {
		i := p.appendCall(e, order)
		p.polls[i] = &poll{queries: 1, lastStart: e.Start, within: p.within(e)}
		return
	}
	c := &p.calls[last]
	gap := e.Start - c.end
	if open.queries == 2 && open.longestGap > 10*gap { // other work followed the first query
		c.start = open.lastStart
		open.queries = 1
		open.longestGap = 0
	}
	c.end = max(c.end, e.End)
	open.queries++
	open.longestGap = max(open.longestGap, gap)
	open.lastStart = e.Start
	p.threads[t].events-- // what a query costs is part of the wait
}

// isIdleQuery reports whether a call is made of queries that hold up no launch: too few or
// too irregular to be polling, or on a thread that only watches, as NCCL's watchdog does.
func (p *process) isIdleQuery(i int32) bool {
	c := &p.calls[i]
	if !isQuery(c.order) {
		return false
	}
	queries := p.polls[i]
	regular := 4*queries.longestGap <= 3*(c.end-c.start)
	return queries.queries < minQueries || !regular || !p.threads[c.thread].launches
}

// awaitPolled makes the end of a poll depend on the work that it asked about. If no such
// work ended during the last queries, the thread was waiting for something else.
func (b *builder) awaitPolled(i int32) {
	c := &b.calls[i]
	var awaited []int32
	if c.order == semantics.QueriesEvent {
		awaited = b.eventWork(c, c.end+wakeLatency)
	} else {
		awaited = b.endedWork(c.start, c.end+wakeLatency)
	}
	lastQueries := c.end - 2*b.polls[i].longestGap - maxEffectDelay
	for _, n := range awaited {
		if n != none && b.g.nodes[n].at >= lastQueries {
			b.depend(n, wakeLatency, true)
		}
	}
}
