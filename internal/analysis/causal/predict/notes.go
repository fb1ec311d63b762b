package predict

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/kernspan/kernspan/internal/analysis/causal"
	"github.com/kernspan/kernspan/internal/render/human"
	"github.com/kernspan/kernspan/internal/semantics/steps"
)

// doubtedAt is the speedup, in percent, at which the readings of a trace are compared.
const doubtedAt = 50

// doubts are the readings that a trace cannot rule out, each with the reason.
var doubts = []struct {
	reading reading
	reason  string
}{
	{
		reading: pausesWait,
		reason: "the host pauses while GPU work ends, and the trace cannot show whether it works or waits, " +
			"as by spinning on pinned memory or on another thread. If it waits",
	},
	{
		reading: withoutProfiler,
		reason: "the profiler slows the host, which may be what holds the GPU back. " +
			"Without 2 µs for each recorded operator and call",
	},
}

// disagree reports whether two gains, in percent, would lead a reader to different choices.
func disagree(a, b float64) bool {
	difference := math.Abs(a - b)
	return difference > 2 || difference > 0.5 && difference > max(a, b)/2
}

// doubt marks the curves whose gain depends on how the trace is read, and returns a note
// for each reading that matters. The curves must be in the order of selections.
func (p *Predictor) doubt(ctx context.Context, curves []causal.Curve, selections []*selection) []string {
	var notes []string
	var times scratch
	for _, d := range doubts {
		unchanged := p.elapsed(scenario{reading: d.reading}, &times)
		var count int64
		var example string
		var widest float64
		for i, s := range selections {
			if ctx.Err() != nil {
				return nil
			}
			changed := p.elapsed(scenario{selection: s, factor: 1 - doubtedAt/100.0, reading: d.reading}, &times)
			other := gain(unchanged, changed)
			shown, _, _ := curves[i].At(doubtedAt)
			if !disagree(shown, other) {
				continue
			}
			curves[i].Uncertain = true
			count++
			if difference := math.Abs(other - shown); example == "" || !s.host && difference > widest {
				widest = difference
				name := causal.ShortNames([]string{s.name})[s.name]
				example = fmt.Sprintf("halving %s gains %.1f%%, not %.1f%%", name, other, shown)
			}
		}
		if count > 0 {
			subject := human.Count(count, "curve is", "curves are")
			notes = append(notes, fmt.Sprintf("%s uncertain: %s, %s", subject, d.reason, example))
		}
	}
	return notes
}

// doubtUnlinked says how much GPU work has no launch. If most has none and the gaps matter,
// it marks every curve: nothing shows whether the host or the GPU sets the pace.
func (p *Predictor) doubtUnlinked(curves []causal.Curve, path *pathTimes) []string {
	var unlinked, works int64
	for _, proc := range p.processes {
		unlinked += int64(proc.unlinked)
		works += int64(proc.workCount)
	}
	if unlinked == 0 {
		return nil
	}
	note := fmt.Sprintf("%s of %s GPU activities have no launch, so the gaps before them stay as they are",
		human.Number(unlinked), human.Number(works))
	if 2*unlinked > works && 10*path.latency > path.total() {
		note += ". That makes every curve uncertain"
		doubtAll(curves)
	}
	return []string{note}
}

// doubtUnexplained marks every curve if the GPU spends much of the critical path waiting
// for something that the trace lacks.
func doubtUnexplained(curves []causal.Curve, path *pathTimes) []string {
	if 10*path.unexplained <= path.total() {
		return nil
	}
	doubtAll(curves)
	return []string{fmt.Sprintf("every curve is uncertain: for %.0f%% of the critical path the GPU waits for "+
		"something that the trace lacks, such as earlier work or another process, and that wait keeps its length",
		pct(path.unexplained, path.total()))}
}

// doubtRanks marks every curve if communication is much of the critical path. A collective
// also lasts while it waits for the other ranks, and a replay does not change that wait.
func doubtRanks(curves []causal.Curve) []string {
	const leastPct = 10
	i := slices.IndexFunc(curves, func(c causal.Curve) bool { return c.Selection == allComm })
	if i < 0 || *curves[i].CriticalPct <= leastPct {
		return nil
	}
	doubtAll(curves)
	return []string{fmt.Sprintf("every curve is uncertain: %.0f%% of the critical path is communication, "+
		"which may be a wait for a slower rank; stats says which rank is awaited", *curves[i].CriticalPct)}
}

func doubtAll(curves []causal.Curve) {
	for i := range curves {
		curves[i].Uncertain = true
	}
}

// notes says what the reader must know of the progress point.
func (point *progress) notes() []string {
	var notes []string
	switch point.source {
	case steps.FromLaunches:
		notes = append(notes, "the step is inferred from repetition in the launches; --range chooses another")
	case steps.FromMarker:
		notes = append(notes, "that range only marks the step, which runs from one of its completions to the next")
	case steps.FromRange:
	default:
		return []string{"nothing repeats, so the gains are of the time from the first GPU activity to the last"}
	}
	var total int64
	for _, period := range point.periods {
		total += period
	}
	mean := total / int64(len(point.periods))
	if median := steps.Median(point.periods); 10*max(mean-median, median-mean) > median {
		note := fmt.Sprintf("the steps are uneven: their median is %s, and the gains are of their mean, %s",
			human.Nanos(median), human.Nanos(mean))
		notes = append(notes, note)
	}
	return notes
}

// limits says what the replay assumes.
func (p *Predictor) limits(replay *causal.Replay) []string {
	notes := []string{
		fmt.Sprintf("these are predictions from a replay of the trace, "+
			"in which %s of %s dependencies between streams, threads and waits are inferred",
			human.Number(replay.Inferred), human.Number(replay.Dependencies)),
		"the replay cannot see contention between kernels, changes of clock speed, or locks between threads",
	}
	var early int64
	for _, proc := range p.processes {
		early += proc.earlyStarts
	}
	if early > 0 {
		notes = append(notes, human.Count(early, "kernel starts", "kernels start")+
			" before the one ahead on the stream has ended; that time is taken for a wait, and is not sped up")
	}
	if len(p.processes) > 1 {
		notes = append(notes, "each process is replayed alone: a collective keeps its length, "+
			"although much of that may be a wait for another rank")
	}
	return notes
}
