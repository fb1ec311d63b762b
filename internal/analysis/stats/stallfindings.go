package stats

import (
	"fmt"
	"slices"
	"time"

	"github.com/kernspan/kernspan/internal/render/human"
	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/pipeline/event"
)

// stallCauses are the causes that each get a host_stalls finding.
var stallCauses = []semantics.IdleCause{
	semantics.HostWork, semantics.Sleep, semantics.ThreadWait, semantics.Checkpoint,
	semantics.DataLoader, semantics.Compile, semantics.GarbageCollection,
}

// stallWords says what the host does in each kind of stall.
var stallWords = [semantics.IdleCauses]string{
	semantics.HostWork:          "waiting for the host",
	semantics.Sleep:             "sleeping",
	semantics.ThreadWait:        "waiting for a lock, a queue or a socket",
	semantics.Checkpoint:        "writing a checkpoint",
	semantics.DataLoader:        "waiting for the DataLoader",
	semantics.Compile:           "compiling or loading kernels",
	semantics.GarbageCollection: "collecting garbage",
}

// A stall is the time that went to one of the stallCauses.
type stall struct {
	sum
	stepHits
}

// stepHits says how a stall is spread over the steady steps of the processes that have it.
type stepHits struct {
	steps int64
	hit   int64 // the steps that have at least half of an even share
	hitNS int64 // the time in those
}

// add takes the log of one process's stalls.
func (h *stepHits) add(p *process, log *steadyLog) {
	if len(p.stepEnds) == 0 || len(log.entries) == 0 {
		return
	}
	byStep := make([]int64, len(p.stepEnds))
	var totalNS int64
	for _, entry := range log.entries {
		// A gap starts about when a step ends, so its middle tells better which step it is in.
		step, _ := slices.BinarySearch(p.stepEnds, entry.at+event.Time(entry.ns/2))
		if entry.at >= p.steadyFrom && step < len(byStep) {
			byStep[step] += entry.ns
			totalNS += entry.ns
		}
	}
	h.steps += int64(len(byStep))
	for _, ns := range byStep {
		if ns > 0 && ns >= totalNS/int64(2*len(byStep)) {
			h.hit++
			h.hitNS += ns
		}
	}
}

func (h *stepHits) absorb(later stepHits) {
	h.steps += later.steps
	h.hit += later.hit
	h.hitNS += later.hitNS
}

// inEachStep reports whether nearly all steps have the stall, and most of it lies in them.
func (s stall) inEachStep() bool { return s.hit > 1 && 5*s.hit >= 4*s.steps && 2*s.hitNS > s.ns }

// hostStall reports one cause of stalls. Its share is of the whole steady time, as a median
// step would hide a stall that comes in every tenth.
func hostStall(s *snapshot, cause semantics.IdleCause) *Finding {
	// In a loop of this many steps, even one stall is not a late part of the warm-up.
	const longLoop = 10

	found := s.evidence.stalls[cause]
	place := s.placeOf(cause)
	c := suspect{
		kind:     "host_stalls",
		cost:     found.sum,
		minCount: 2,
		minPct:   10,
		remedy:   remedyFor(cause, place.where),
		cause:    cause.String(),
		where:    place.where,
	}
	switch {
	case cause == semantics.HostWork && !isLine(place.where): // with no known remedy, only more is worth reporting
		c.minCount = 3
		c.minPct = 20
	case cause == semantics.Checkpoint && found.steps > 0 && found.hit == 0: // the result is saved after the loop
		return nil
	case found.steps >= longLoop && found.hit > 0:
		c.minCount = 1
	}
	f := s.weigh(c)
	if f != nil {
		f.Evidence = found.describe(Percent(found.ns, s.evidence.spansNS), stallWords[cause]+place.String())
	}
	return f
}

// describe returns the evidence of a stall that has pct of the steady time.
func (s stall) describe(pct float64, doing string) string {
	switch {
	case s.inEachStep():
		return fmt.Sprintf("%.0f%% of each step: %s", pct, doing)
	case 2*s.hitNS > s.ns:
		return fmt.Sprintf("%.0f%% of the time: %s, for %s in %s of %s steps",
			pct, doing, human.Nanos(s.hitNS/s.hit), human.Number(s.hit), human.Number(s.steps))
	}
	return fmt.Sprintf("%.0f%% of the time: %s", pct, doing)
}

// slowWarmUp reports a run that compiles for longer than it then works.
func slowWarmUp(s *snapshot) *Finding {
	const least = int64(2 * time.Second)

	compilingNS := totalOf(s.evidence.warmUpCompiling).ns
	if compilingNS < least {
		return nil
	}
	place := mainPlaceOf(s.evidence.warmUpCompiling)
	return s.weigh(suspect{
		kind:     "slow_warm_up",
		wholeRun: true,
		cost:     sum{ns: compilingNS},
		minPct:   50,
		evidence: "the warm-up was " + stallWords[semantics.Compile] + place.String(),
		remedy: "keep the compiler's cache between runs (TORCHINDUCTOR_CACHE_DIR, JAX_COMPILATION_CACHE_DIR), " +
			"or compile only the repeated block; a longer run pays this only once",
		cause: semantics.Compile.String(),
		where: place.where,
	})
}
