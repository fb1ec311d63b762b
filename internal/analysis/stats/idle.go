package stats

import (
	"cmp"
	"time"

	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/pipeline/event"
)

const (
	// launchGap is the most that a GPU takes between two activities that are both
	// queued on one stream. A longer gap there is a wait for something else.
	launchGap = event.Time(30 * time.Microsecond)

	// shortStall is the time before a launch past which the host was busy with something
	// other than launching.
	shortStall = event.Time(time.Millisecond)

	// sampledStall is the time in samples of one gap that is a stall at their lines, even after a wait.
	// Less may be samples that fell between two launches.
	sampledStall = event.Time(2 * time.Millisecond)

	// longStall is the gap that neither a wait before it nor a slow launch explains.
	longStall = event.Time(5 * time.Millisecond)
)

// An idleCollector says why the GPUs stood idle. It follows the host's threads itself,
// and the gpuCollector gives it the gaps.
type idleCollector struct {
	roles     callRoles
	places    *places
	processes perProcess[processIdle]
	causes    causeSums

	hasOperators, hasFrames bool
	hasStacks               bool // which only record takes
}

type processIdle struct {
	host     hostThreads
	lastWait hostWait
	causes   map[*event.Device]idleCauses
}

// A hostWait is a call that may have blocked the host until the GPU had finished.
type hostWait struct {
	where      string
	start, end event.Time
}

// idleCauses is one GPU's idle time, as in [GPU].
type idleCauses struct {
	hostLate, streamWait, launchGap event.Time
}

// A gap is a time in which a process had no work on a GPU.
type gap struct {
	start         event.Time
	previousTrack *event.Track // of the work before it
	next          *event.Event // the work that ends it
}

func (*idleCollector) wants(kind event.Kind) bool {
	return kind == event.Call || kind == event.Op || kind == event.Range || kind == event.Python || kind.IsWork()
}

func (c *idleCollector) add(p *process, e *event.Event) {
	state := c.processes.of(p)
	if e.Kind.IsWork() {
		c.addStallsWork(p, e)
		state.host.busyUntil = max(state.host.busyUntil, e.End)
		return
	}
	c.hasOperators = c.hasOperators || e.Kind == event.Op
	c.hasFrames = c.hasFrames || e.Kind == event.Python
	c.hasStacks = c.hasStacks || e.HasStack()
	thread := state.host.add(e, c.places)

	isLongCall := e.Kind == event.Call && e.End-e.Start > launchGap
	if isLongCall && e.End > state.lastWait.end && c.roles.of(e.Name).MayWait {
		state.lastWait = hostWait{where: cmp.Or(thread.current().where, e.Name), start: e.Start, end: e.End}
	}
}

// addStallsWork counts the copies that a checkpoint waits for, and the kernels that a compiler tries
// out, as a part of that stall. The GPU is not idle then, but the loop stands still.
func (c *idleCollector) addStallsWork(p *process, work *event.Event) {
	if !work.Linked() || c.causes.divert != nil {
		return
	}
	stack := c.places.stackOf(work.Parent)
	if stack == nil {
		return
	}
	saves := stack.cause == semantics.Checkpoint && work.Kind == event.Copy && semantics.BlocksItsCall(work)
	if !saves && stack.cause != semantics.Compile {
		return
	}
	host := &c.processes.of(p).host
	start := max(work.Start, host.busyUntil)
	if start < work.End && host.trains(work.Parent.Track) {
		c.causes.late[stack.cause].add(p, "", start, int64(work.End-start))
	}
}

// addGap divides a gap among its causes. Without a launch, the cause is unknown.
func (c *idleCollector) addGap(p *process, g gap) {
	length := g.next.Start - g.start
	if !g.next.Linked() {
		c.causes.add(p, g, share{activity: activity{where: NoLaunch}, length: length})
		return
	}
	launch := g.next.Parent
	late := min(max(launch.End-g.start, 0), length) // until the launch returned
	queued := length - late

	state := c.processes.of(p)
	device := g.next.Track.Device
	causes := state.causes[device]
	causes.hostLate += late
	changedStream := g.next.Track != g.previousTrack
	if queued > launchGap || (late == 0 && changedStream) {
		causes.streamWait += queued
	} else {
		causes.launchGap += queued
	}
	if state.causes == nil {
		state.causes = map[*event.Device]idleCauses{}
	}
	state.causes[device] = causes

	if late > 0 {
		stack := c.places.stackOf(launch)
		c.causes.addLate(p, g, state.blameHost(g, late, stack), stack)
	}
	switch {
	case queued > launchGap:
		c.causes.add(p, g, share{activity: activity{where: c.places.of(launch)}, length: queued})
	case queued > 0:
		c.causes.add(p, g, share{activity: activity{cause: semantics.Launching, where: Dispatch}, length: queued})
	}
}

// blameHost divides the start of a gap, for which the host was late, by what the launching thread did.
// The time that no name explains gets its cause from its length, and from a wait right before it.
// The stack is the launch's, or nil.
func (state *processIdle) blameHost(g gap, late event.Time, stack *stackFacts) []share {
	launch := g.next.Parent
	shares := state.host.during(launch.Track, g.start, g.start+late)
	if stack != nil {
		blameStacks(shares, stack)
	}
	unnamed := unnamedTime(shares, false) + unnamedTime(shares, true)
	inLaunch := max(g.start+late-max(launch.Start, g.start), 0)
	afterWait := state.lastWait.caused(g)
	for i := range shares {
		s := &shares[i]
		switch {
		case s.cause != semantics.UnknownCause:
		case unnamed > longStall:
			s.cause = semantics.HostWork
		case afterWait:
			s.activity = activity{cause: semantics.Sync, where: state.lastWait.where}
		case unnamed-inLaunch > shortStall:
			s.cause = semantics.HostWork
		default:
			s.cause = semantics.Launching
		}
	}
	return sumShares(shares)
}

// blameStacks fills in what a recording's stacks say of a gap. Time that was not sampled is taken to
// have led up to the launch, unless it is too long for that.
func blameStacks(shares []share, launch *stackFacts) {
	stalled := unnamedTime(shares, true) > sampledStall
	leadsToLaunch := unnamedTime(shares, false) <= longStall || launch.inBackward
	for i := range shares {
		s := &shares[i]
		if s.where == "" && launch.inBackward { // the samples of autograd's threads lack the caller's frames
			s.where = launch.where
		}
		switch {
		case s.cause != semantics.UnknownCause:
		case s.sampled && stalled:
			s.cause = semantics.HostWork
		case !s.sampled && leadsToLaunch:
			s.cause = launch.cause
			s.where = cmp.Or(launch.where, s.where)
		}
	}
}

// unnamedTime returns the time of the shares without a cause that were sampled, or that were not.
func unnamedTime(shares []share, sampled bool) event.Time {
	var total event.Time
	for _, s := range shares {
		if s.cause == semantics.UnknownCause && s.sampled == sampled {
			total += s.length
		}
	}
	return total
}

// caused reports whether the host waited until the GPU ran out of work, and launched
// the next work only afterwards.
func (w hostWait) caused(g gap) bool {
	beganWhileBusy := w.start < g.start-launchGap
	lastedUntilIdle := g.start <= w.end+launchGap
	launchedAfter := w.end <= g.next.Parent.Start
	return beganWhileBusy && lastedUntilIdle && launchedAfter
}

// explain divides a row's IdleNS among the causes. Work that is stamped before its
// launch is delivered late, and may have filled a gap that was already counted, so
// no cause gets more than what is left.
func (c *idleCollector) explain(p *process, device *event.Device, row *GPU) {
	causes := c.processes.of(p).causes[device]
	left := row.IdleNS

	row.LaunchGapNS = min(int64(causes.launchGap), left)
	left -= row.LaunchGapNS

	row.StreamWaitNS = min(int64(causes.streamWait), left)
	left -= row.StreamWaitNS

	row.HostLateNS = min(int64(causes.hostLate), left)
	row.UnknownNS = left - row.HostLateNS
}

func (c *idleCollector) finish(p *process) {
	c.causes.finish(p)
	state := c.processes.of(p)
	*state = processIdle{causes: state.causes}
}

func (c *idleCollector) absorb(other collector) {
	later := other.(*idleCollector)
	c.processes.absorb(&later.processes)
	c.causes.absorb(&later.causes)
	c.hasOperators = c.hasOperators || later.hasOperators
	c.hasFrames = c.hasFrames || later.hasFrames
	c.hasStacks = c.hasStacks || later.hasStacks
}

func (c *idleCollector) report(s *snapshot) {
	c.causes.report(s)
	s.recordsPython = c.hasStacks

	const notablePct = 10
	needsPlaceNS := s.evidence.afterWaits.ns
	for _, cause := range stallCauses {
		needsPlaceNS += s.evidence.stalls[cause].ns
	}
	if c.hasOperators && !c.hasFrames && !c.hasStacks && Percent(needsPlaceNS, s.evidence.spansNS) >= notablePct {
		s.hint("the Python lines behind the idle time need stacks: profile with with_stack=True")
	}
}
