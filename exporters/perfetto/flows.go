package perfetto

import (
	"strconv"
	"strings"

	"github.com/kernspan/kernspan/internal/encoding/pftrace"
	"github.com/kernspan/kernspan/pipeline/event"
)

// processFlowShift puts a process's number in the id of a flow.
const processFlowShift = 40

// flowIDs are the ids, from next up to end, that a call has started and its work has
// yet to end. Each GPU event gets its own: with one id for all of a graph's kernels,
// Perfetto would draw a chain through them rather than an arrow to each.
type flowIDs struct{ next, end uint64 }

// startLaunchFlows starts an arrow for each GPU event of the call being written.
func (p *process) startLaunchFlows(call *event.Event) {
	count := uint64(max(call.Fanout, 1)) // an Open call expects one
	ids := flowIDs{next: p.file.flows + 1, end: p.file.flows + 1 + count}
	p.file.flows += count
	p.launches[call.ID] = ids
	for id := ids.next; id < ids.end; id++ {
		p.flow(pftrace.EventFlow, id)
	}
}

// ensureLaunchFlow starts one more arrow if a live call has used up its own. The call
// has been written already, so the arrow starts from a new instant inside it.
func (p *process) ensureLaunchFlow(call *event.Event) {
	if _, ok := p.launches[call.ID]; ok {
		return
	}
	p.begin(pftrace.TypeInstant, p.thread(call.Track), "link", call.Name)
	p.file.flows++
	id := p.file.flows
	p.launches[call.ID] = flowIDs{next: id, end: id + 1}
	p.flow(pftrace.EventFlow, id)
	p.writeAbsolute(call.Start)
}

// endLaunchFlow ends the next arrow of e's call on e, the GPU work being written.
func (p *process) endLaunchFlow(e *event.Event) {
	ids, ok := p.launches[e.Parent.ID]
	if !ok {
		return
	}
	if early := e.Parent.Start - e.Start; early > 0 {
		// Perfetto would drop an arrow that ends before it starts. With neither
		// end marked as the last, it draws one from the earlier to the later.
		p.flow(pftrace.EventFlow, ids.next)
		p.intArg("ns before its launch", int64(early))
	} else {
		p.flow(pftrace.EventFlowEnding, ids.next)
	}
	ids.next++
	if ids.next == ids.end {
		delete(p.launches, e.Parent.ID)
	} else {
		p.launches[e.Parent.ID] = ids
	}
}

// numberedFlow returns the id of a flow whose two ends share a number within the
// process. class is pftrace.PairFlow or pftrace.WaitFlow.
func (p *process) numberedFlow(class, number uint64) uint64 {
	return class | p.id<<processFlowShift | number&pftrace.PairMask
}

// addPairFlow adds op's end of the arrow from a forward operator to its backward one.
func (p *process) addPairFlow(op *event.Event) {
	id := p.numberedFlow(pftrace.PairFlow, uint64(op.Correlation))
	if op.Flags&event.Forward != 0 {
		p.flow(pftrace.EventFlow, id)
	} else if op.Flags&event.Backward != 0 {
		p.flow(pftrace.EventFlowEnding, id)
	}
}

// startWaitFlow starts the arrow from a memory instruction to the wait for it.
func (p *process) startWaitFlow(access int64) {
	p.accesses[access] = true
	p.flow(pftrace.EventFlow, p.numberedFlow(pftrace.WaitFlow, uint64(access)))
}

// endWaitFlows ends the arrows from the memory instructions that an event.ArgAwaits
// lists, except those that a filter dropped.
func (p *process) endWaitFlows(awaits string) {
	for number := range strings.SplitSeq(awaits, " ") {
		access, _ := strconv.ParseInt(number, 10, 64) // a failure gives 0, which numbers no access
		if p.accesses[access] {
			delete(p.accesses, access)
			p.flow(pftrace.EventFlowEnding, p.numberedFlow(pftrace.WaitFlow, uint64(access)))
		}
	}
}
