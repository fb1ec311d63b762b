package predict

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/pipeline/event"
)

// onThread adds a node on a thread, after the thread's last one. If the thread has been
// quiet and another ran meanwhile, the node depends on that other thread too: either this
// thread was waiting for a helper, or it is a helper that has been handed work.
// EventsSoFar is how many events the thread had recorded by then, or 0 if that is unknown.
func (b *builder) onThread(thread int32, at event.Time, eventsSoFar uint32) int32 {
	eventsSoFar = max(eventsSoFar, b.eventsSoFar[thread])
	events := uint16(min(eventsSoFar-b.eventsSoFar[thread], math.MaxUint16))
	b.eventsSoFar[thread] = eventsSoFar
	last := b.lastMoment[thread]
	if last != none {
		b.deps = append(b.deps, dependency{from: last, host: true, events: events})
	}
	if last == none || at-b.g.nodes[last].at >= minHandOff {
		if other := b.handOffFrom(thread); other > last {
			b.depend(other, 0, true)
			b.deps[len(b.deps)-1].host = true
		}
	}
	return b.addOnThread(thread, at)
}

// addOnThread adds a thread's next node, with an edge for each of b.deps.
func (b *builder) addOnThread(thread int32, at event.Time) int32 {
	n := b.add(node{at: at, name: none})
	b.lastMoment[thread] = n
	if b.threads[thread].helper {
		b.lastHelper = n
	} else {
		b.lastOther = n
	}
	return n
}

// handOffFrom returns the latest node of the threads that can hand work to this one, or
// none. Helpers and other threads hand work to each other. Any thread can start a new one.
func (b *builder) handOffFrom(thread int32) int32 {
	switch {
	case b.lastMoment[thread] == none:
		return max(b.lastHelper, b.lastOther)
	case b.threads[thread].helper:
		return b.lastOther
	}
	return b.lastHelper
}

func (b *builder) startCall(i int32) {
	c := &b.calls[i]
	b.callNode[i] = b.onThread(c.thread, c.start, c.events)
	b.queued += int(b.fanout[i])
	w := &b.waits[c.thread]
	switch c.order {
	case semantics.RecordsEvent:
		b.recordTimes = append(b.recordTimes, c.start)
		w.record = c.start
	case semantics.WaitsStreamOnEvent:
		w.pending = append(w.pending, streamWait{call: i, record: b.recordTime(c)})
	default:
	}
}

// recordTime returns when the event that c waits for was recorded. If the trace does not
// name the event, it is taken to be the latest that c's thread recorded.
func (b *builder) recordTime(c *call) event.Time {
	if c.record != none {
		return b.calls[c.record].start
	}
	return cmp.Or(b.waits[c.thread].record, c.start)
}

// lastLaunched returns a stream's last work that was launched before a time, or none.
func (b *builder) lastLaunched(stream int, before event.Time) int32 {
	works := b.launched[stream]
	n := sort.Search(len(works), func(i int) bool { return b.launchTime(works[i]) >= before })
	if n == 0 {
		return none
	}
	return works[n-1]
}

// endedOn returns the node of a stream's last work that was launched before launchedBy, or
// none. If that work had not ended by endedBy, it cannot have been awaited, and gives none too.
func (b *builder) endedOn(stream int, launchedBy, endedBy event.Time) int32 {
	if w := b.lastLaunched(stream, launchedBy); w != none && b.works[w].end <= endedBy {
		return b.workNode[w]
	}
	return none
}

// endedWork is endedOn for all streams. The result is valid until the next call.
func (b *builder) endedWork(launchedBy, endedBy event.Time) []int32 {
	b.awaited = b.awaited[:0]
	for _, stream := range b.major {
		b.awaited = append(b.awaited, b.endedOn(stream, launchedBy, endedBy))
	}
	b.awaited = b.appendMinorWork(b.awaited, launchedBy, endedBy)
	return b.awaited
}

// awaitStreams depends on the endedWork. Waits for an event use it too, because traces
// seldom say which stream the event was on.
func (b *builder) awaitStreams(launchedBy, endedBy, usual event.Time, inferred bool) {
	for _, n := range b.endedWork(launchedBy, endedBy) {
		b.depend(n, usual, inferred)
	}
}

// awaitLatest depends on the last work that ended before a time, if at most within before.
func (b *builder) awaitLatest(at, within, usual event.Time) {
	n := b.endedBy(at)
	if n == 0 {
		return
	}
	if latest := b.byEnd[n-1]; at-b.works[latest].end <= within {
		b.depend(b.workNode[latest], usual, true)
	}
}

// runWork adds the node of a GPU activity.
func (b *builder) runWork(i int32) {
	w := &b.works[i]
	if before := b.lastRun[w.stream]; before != none {
		b.deps = append(b.deps, dependency{from: b.workNode[before], usual: streamLatency})
	}
	if w.call != none {
		b.queued--
		launch := dependency{from: b.callNode[w.call], usual: launchLatency}
		// A call that is slow to submit its work, as a large graph's is, spends the host's time.
		launch.host = w.start <= b.calls[w.call].end && b.slack(launch, w.start) > maxEffectDelay
		b.deps = append(b.deps, launch)
		b.awaitEvents(w)
		b.awaitGraph(w)
	}
	explainsStart := func(d dependency) bool { return b.slack(d, w.start) <= maxEffectDelay }
	if !slices.ContainsFunc(b.deps, explainsStart) {
		b.awaitLatest(w.start, maxEffectDelay, streamLatency)
	}
	b.workNode[i] = b.add(node{at: w.end, duration: w.end - w.start, id: w.id, name: w.name})
	if before := b.lastRun[w.stream]; before == none || w.end >= b.works[before].end {
		b.leaveIdle(w.stream)
		b.lastRun[w.stream] = i
	}
	if b.launchesGraph(w.call) {
		b.order.running.Push(w.end, i)
	}
	if b.minor.isMinor[w.stream] {
		b.minor.running.Push(w.end, i)
	}
}

// awaitEvents makes w depend on the events that its stream was told to wait for, since
// the stream's last work was launched. A wait whose stream is unknown applies to every stream.
func (b *builder) awaitEvents(w *work) {
	launch := &b.calls[w.call]
	since := event.Time(0)
	if before := b.lastRun[w.stream]; before != none {
		since = b.launchTime(before)
	}
	pending := b.waits[launch.thread].pending
	n := sort.Search(len(pending), func(i int) bool { return b.calls[pending[i].call].start > launch.start })
	const mostWaits = 16
	for _, wait := range slices.Backward(pending[max(n-mostWaits, 0):n]) {
		c := &b.calls[wait.call]
		if c.start < since {
			break
		}
		if c.stream == none || c.stream == w.stream {
			b.awaitStreams(wait.record, w.start, streamLatency, c.record == none)
		}
	}
}
