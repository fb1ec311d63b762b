package predict

import (
	"slices"

	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/pipeline/event"
)

// returnCall adds the end of a call that may have waited for the GPU.
func (b *builder) returnCall(i int32) {
	c := &b.calls[i]
	own := dependency{from: b.lastMoment[c.thread], usual: wakeLatency, host: true}
	if b.fanout[i] > 1 {
		own.usual += event.Time(b.fanout[i]) * graphNodeCost
	}
	b.deps = append(b.deps, own)
	copied, blocks := b.blocking[i]
	switch {
	case blocks:
		b.depend(b.workNode[copied], wakeLatency, false)
	case isQuery(c.order):
		b.awaitPolled(i)
	case c.order == semantics.SyncsDevice, c.order == semantics.SyncsEvent, c.order == semantics.SyncsStream:
		b.awaitSynced(c, c.end+wakeLatency)
		explainsEnd := func(d dependency) bool { return b.slack(d, c.end) <= maxClockError }
		if !slices.ContainsFunc(b.deps, explainsEnd) {
			b.awaitSynced(c, c.end+maxClockError)
		}
	default:
		b.awaitRoomInQueue(i)
	}
	// A call that returns long after the GPU has finished, as a free can, was working itself.
	for k, d := range b.deps {
		if !isQuery(c.order) && b.slack(d, c.end) > maxClockError {
			b.deps[k].host = true
		}
	}
	b.addOnThread(c.thread, c.end)
}

// awaitSynced depends on the work that a synchronisation waited for, which had ended by endedBy.
func (b *builder) awaitSynced(c *call, endedBy event.Time) {
	switch c.order {
	case semantics.SyncsDevice:
		b.awaitStreams(c.start, endedBy, wakeLatency, false)
	case semantics.SyncsStream:
		b.awaitSyncedStream(c, endedBy)
	default:
		for _, n := range b.eventWork(c, endedBy) {
			b.depend(n, wakeLatency, true)
		}
	}
}

// eventWork is endedWork for the work before the event which c waits for. Traces seldom
// name the event, and a host that stays ahead of the GPU waits for an earlier one than its
// last. So on each stream it is taken to be the latest event that was reached by endedBy.
func (b *builder) eventWork(c *call, endedBy event.Time) []int32 {
	if c.record != none {
		return b.endedWork(b.calls[c.record].start, endedBy)
	}
	recordedBefore, _ := slices.BinarySearch(b.recordTimes, c.start+1)
	if recordedBefore == 0 {
		return b.endedWork(c.start, endedBy)
	}
	const mostAhead = 256
	recent := b.recordTimes[max(recordedBefore-mostAhead, 0):recordedBefore]
	b.awaited = b.awaited[:0]
	for _, stream := range b.major {
		for _, recorded := range slices.Backward(recent) {
			w := b.lastLaunched(stream, recorded)
			if w == none {
				break
			}
			if b.works[w].end <= endedBy {
				b.awaited = append(b.awaited, b.workNode[w])
				break
			}
		}
	}
	b.awaited = b.appendMinorWork(b.awaited, recent[len(recent)-1], endedBy)
	return b.awaited
}

// awaitSyncedStream depends on the stream that c synchronises. If the trace does not name
// it, c is taken to wait for the stream that got work last, and for work that just ended.
func (b *builder) awaitSyncedStream(c *call, endedBy event.Time) {
	stream := c.stream
	inferred := stream == none
	if inferred {
		stream = b.lastStreamOf(c)
		b.awaitLatest(c.end, maxEffectDelay, wakeLatency)
	}
	if stream != none {
		b.depend(b.endedOn(int(stream), c.start, endedBy), wakeLatency, inferred)
	}
}

// lastStreamOf returns the stream that got work last before c, or none.
func (b *builder) lastStreamOf(c *call) int32 {
	n := b.launchedBefore(c.start)
	if n == 0 {
		return none
	}
	return b.works[b.byLaunch[n-1]].stream
}

// awaitRoomInQueue makes a call that blocked on the GPU's queue depend on the work whose
// end made room. A shorter queue can be full too, so there the evidence must be stronger.
func (b *builder) awaitRoomInQueue(i int32) {
	c := &b.calls[i]
	duration := c.end - c.start
	unblocked := maxEffectDelay + 3*graphNodeCost*event.Time(b.fanout[i])
	backlog := b.queued - int(b.fanout[i])
	switch {
	case backlog >= fullQueue && duration > unblocked:
		b.awaitLatest(c.end, duration, wakeLatency)
	case backlog >= shortQueue && duration > 10*unblocked:
		b.awaitLatest(c.end, maxEffectDelay, wakeLatency)
	}
}

// findPauses lists the host's pauses that could be waits for the GPU: work ended during
// the pause, and then either the pause soon ended or the GPU stayed busy.
func (b *builder) findPauses() {
	var busyUntil event.Time
	for i, n := range b.g.nodes {
		if n.name != none {
			busyUntil = max(busyUntil, n.at)
			continue
		}
		binding, ok := b.g.bindingEdge(i)
		if !ok || !binding.host || binding.lag < minPause {
			continue
		}
		ended := b.endedBy(n.at)
		if ended == 0 {
			continue
		}
		w := b.byEnd[ended-1]
		rest := n.at - b.works[w].end
		couldWait := 3*rest <= binding.lag || busyUntil > n.at && rest < binding.lag
		if couldWait && int(b.workNode[w]) < i {
			b.g.pauses = append(b.g.pauses, pause{node: int32(i), work: b.workNode[w], rest: rest})
		}
	}
}
