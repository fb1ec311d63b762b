// Package predict draws causal curves from one GPU trace. It rebuilds the trace's
// dependencies as a graph, and replays that with one selection sped up at a time.
//
// Unlike the other analyses it holds the whole trace, and fails rather than outgrow
// [Predictor.Memory].
package predict

import (
	"context"
	"fmt"
	"iter"
	"regexp"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kernspan/kernspan/internal/analysis/causal"
	"github.com/kernspan/kernspan/internal/render/human"
	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/internal/semantics/steps"
	"github.com/kernspan/kernspan/pipeline/event"
)

// The names of the selections that are not a single kernel.
const (
	allCopies = "all copies"
	allComm   = "all communication"
)

// eventBytes is the memory needed for each call, GPU activity and range.
const eventBytes = 200

// remedy is for a trace that does not fit in memory.
const remedy = "raise --memory, or take a part with --from and --to"

// maxWorkers bounds the replays that run at once. Each holds a time for every node.
const maxWorkers = 4

// A Predictor takes in a trace, as a pipeline.Exporter, and then predicts.
type Predictor struct {
	// Range names the progress point. A counter or a traceparent in a range's name is
	// ignored. If no range has that name, RangePattern chooses. With neither, the progress
	// point is the program's step, or else the whole trace.
	Range        string
	RangePattern *regexp.Regexp

	// Kernels is how many kernels get a curve, those with the most time first.
	Kernels int

	// IsComm reports whether an event is a kernel that communicates.
	IsComm func(*event.Event) bool

	// Memory is the budget in bytes. Each event that is kept counts as eventBytes, and
	// dependencies on many streams as what they take.
	Memory int64

	names     names
	finders   []*steps.Finder
	processes []*process
	graphs    []*graph
	selected  []*selection
	held      int64 // how many events the processes have

	counterTimeline bool // the kernels come from a counter profile
}

// Export keeps what the replay needs of a trace.
func (p *Predictor) Export(ctx context.Context, trace *event.Trace, batches iter.Seq[*event.Batch]) error {
	byProcess := map[*event.Process]*process{}
	p.finders = p.newFinders()
	for b := range semantics.AllCredible(batches) {
		proc := byProcess[b.Process]
		if proc == nil {
			proc = newProcess()
			for _, finder := range p.finders {
				proc.trackers = append(proc.trackers, finder.Track(b.Process))
			}
			byProcess[b.Process] = proc
			p.processes = append(p.processes, proc)
		}
		before := proc.size()
		for i := range b.Events {
			e := &b.Events[i]
			proc.add(e, &p.names)
			if p.IsComm(e) {
				id := p.names.id(e.Name)
				p.names.communicates[id] = true
			}
		}
		if b.Last {
			proc.finish()
		}
		p.held += proc.size() - before
		if p.held*eventBytes > p.Memory {
			return fmt.Errorf("a replay needs %d bytes for each call, GPU activity and range, "+
				"and this trace has more than the %s that fit in %s; %s",
				eventBytes, human.Number(p.Memory/eventBytes), human.Bytes(p.Memory), remedy)
		}
	}
	isCounterTimeline := func(c event.ProblemCount) bool { return c.Name == semantics.CounterTimeline }
	p.counterTimeline = slices.ContainsFunc(trace.Problems.List(), isCounterTimeline)
	return context.Cause(ctx)
}

// Predict replays the trace. It can be called once.
func (p *Predictor) Predict(ctx context.Context) (*causal.Result, error) {
	point, err := p.findProgress()
	if err != nil {
		return nil, err
	}
	r := &causal.Result{
		Predicted: true,
		Curves:    []causal.Curve{},
		Replay:    &causal.Replay{CriticalPath: []causal.Share{}},
	}
	if p.counterTimeline {
		r.Notes = []string{"the kernels come from a counter profile, which does not show what waits for what; " +
			"add a kernel trace of the same program"}
		return r, nil
	}
	p.selected = p.selections()
	var works int
	room := p.roomForWaits()
	for i, proc := range p.processes {
		proc.works = slices.Clone(proc.works) // frees the room that is left
		g := build(proc, point.loops[i], point.source == 0, room)
		if g == nil {
			return nil, fmt.Errorf("a replay of this trace's waits between streams does not fit in %s; %s",
				human.Bytes(p.Memory), remedy)
		}
		room -= g.extraBytes()
		p.graphs = append(p.graphs, g)
		r.Replay.Dependencies += g.dependencies
		r.Replay.Inferred += g.inferred
		works += proc.workCount
		proc.release()
	}
	if works == 0 {
		r.Notes = []string{"the trace holds no GPU work, so there is nothing to speed up; " +
			"record it with GPU activity on"}
		return r, nil
	}
	traced := p.elapsed(scenario{}, new(scratch))
	r.Replay.BaselineNS = steps.Median(point.periods)
	if point.source == 0 {
		r.Replay.BaselineNS = int64(traced) / int64(p.processesWithWork())
	}
	if traced <= 0 {
		r.Notes = []string{"the progress point takes no time, so no speedup can be measured on it; " +
			"choose another with --range"}
		return r, nil
	}

	r.Curves, err = p.curves(ctx, p.selected, point.name, traced)
	if err != nil {
		return nil, err
	}
	path := p.criticalPath()
	p.shareCriticalPath(r, p.selected, path)
	r.Notes = slices.Concat(
		p.doubt(ctx, r.Curves, p.selected),
		p.doubtUnlinked(r.Curves, path),
		doubtUnexplained(r.Curves, path),
		doubtRanks(r.Curves),
		point.notes(),
		p.limits(r.Replay),
	)
	r.Rank()
	return r, context.Cause(ctx)
}

// roomForWaits returns how many extraBytes the graphs may have: what the events leave of the
// heap's share of the budget. A few waits on many streams always fit.
func (p *Predictor) roomForWaits() int64 {
	return max(p.Memory/4*3-p.held*eventBytes, p.Memory/64)
}

func (p *Predictor) processesWithWork() (count int) {
	for _, proc := range p.processes {
		if proc.workCount > 0 {
			count++
		}
	}
	return count
}

// curves returns the curve of each selection, in the same order.
func (p *Predictor) curves(
	ctx context.Context, selections []*selection, pointName string, traced event.Time,
) ([]causal.Curve, error) {
	curves := make([]causal.Curve, len(selections))
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(min(runtime.GOMAXPROCS(0), maxWorkers))
	for i, s := range selections {
		g.Go(func() error {
			points := p.points(ctx, s, traced)
			curves[i] = causal.Curve{
				Selection:     s.name,
				ProgressPoint: pointName,
				Points:        points,
				Impact:        causal.Round(causal.Impact(points)),
			}
			return context.Cause(ctx)
		})
	}
	err := g.Wait()
	return curves, err
}

// points replays the trace with s faster by 10, 20, … 100%. It stops early if ctx is done.
func (p *Predictor) points(ctx context.Context, s *selection, traced event.Time) []causal.Point {
	points := []causal.Point{{SpeedupPct: 0, ProgramSpeedupPct: 0}}
	var times scratch
	for speedup := 10.0; speedup <= 100 && ctx.Err() == nil; speedup += 10 {
		changed := p.elapsed(scenario{selection: s, factor: 1 - speedup/100}, &times)
		points = append(points, causal.Point{SpeedupPct: speedup, ProgramSpeedupPct: gain(traced, changed)})
	}
	return points
}

// gain returns the percentage of time that is saved. A speedup makes nothing end later, but
// a stretch's start can move further than its end. That is no slowdown, so the gain is 0.
func gain(before, after event.Time) float64 {
	return causal.Round(max(100*float64(before-after)/float64(max(before, 1)), 0))
}

// elapsed returns the time that all the steady steps take in a scenario. Their sum is what
// the user waits for; a median would miss a stall that only some of them have.
func (p *Predictor) elapsed(s scenario, buf *scratch) event.Time {
	var total event.Time
	for _, g := range p.graphs {
		total += g.elapsed(s, buf)
	}
	return total
}
