package stats

import (
	"cmp"
	"slices"

	"github.com/kernspan/kernspan/internal/semantics/steps"
	"github.com/kernspan/kernspan/pipeline/event"
)

const (
	// maxSteps bounds the steps that are listed one by one.
	maxSteps = 1 << 16

	// maxPeriods bounds the periods that are kept of all processes. Each further process
	// is represented by its median.
	maxPeriods = 1 << 20
)

// Loop is the step that the program repeats.
type Loop struct {
	// Step is the step's name, or empty if nothing repeats. StepCount is how often one
	// process ran it at the most, and WarmUpSteps how many of those came before the steady
	// state.
	Step        string `json:"step"`
	StepCount   int64  `json:"step_count"`
	WarmUpSteps int64  `json:"warm_up_steps"`

	// StepNS is the median period of the steady steps, and StepMeanNS the mean.
	StepNS     int64 `json:"step_ns"`
	StepMeanNS int64 `json:"step_mean_ns"`

	StepInferred bool `json:"step_inferred"` // from the launches, as no range names it

	Detail LoopDetail `json:"-"`
}

// LoopDetail is what the text and a comparison need to know beyond the JSON.
type LoopDetail struct {
	Source steps.Source

	// WholeSteps is StepCount without the steps that are empty or cut short.
	WholeSteps int64

	// HasPeriod is false if no two steps followed each other, so StepNS is a step's time.
	// QueueUnseen then says that this time rests on a guess about the GPU's queue.
	HasPeriod   bool
	QueueUnseen bool

	Work     steps.Work // of a mean steady step
	AllGPUNS int64      // of all steps in all processes
}

// Uneven reports whether the periods differ so much that their median does not say how
// fast the program runs.
func (l *Loop) Uneven() bool {
	difference := max(l.StepMeanNS-l.StepNS, l.StepNS-l.StepMeanNS)
	return 5*difference > l.StepNS
}

// partialStep is the State of a step that is empty or cut short.
const partialStep = "partial"

// A Step is one turn of the program's loop.
type Step struct {
	Owner
	Name       string `json:"name"`
	StartNS    int64  `json:"start_ns"`    // into the trace
	DurationNS int64  `json:"duration_ns"` // from when it could start
	HostNS     int64  `json:"host_ns"`
	GPUNS      int64  `json:"gpu_ns"`
	Kernels    int64  `json:"kernels"`
	LatencyNS  int64  `json:"latency_ns"` // from its start on the host
	PeriodNS   *int64 `json:"period_ns"`  // since the step before it ended; nil for the first
	State      string `json:"state"`      // steady, warm_up or partial
}

// A stepCollector says what the program's step is, and what it costs. It gives each
// finished range to the rangeCollector.
type stepCollector struct {
	origin event.Time // the trace's start
	onRun  func(p *process, r *event.Event, run steps.Run)
	finder *steps.Finder

	trackers perProcess[*steps.Tracker] // of the processes that have not ended
	loops    perProcess[*processLoop]   // of those that have

	keptRows, keptPeriods int
}

// A processLoop is what a summary needs of one process's [steps.Loop].
type processLoop struct {
	steps.Loop // without its Steps

	rows        []Step
	periods     []int64
	hasPeriod   bool
	queueUnseen bool

	warmUp, partial, steady int64
	steadyWork              steps.Work
	gpuNS                   int64
}

func (*stepCollector) wants(kind event.Kind) bool {
	return kind.IsWork() || kind == event.Call || kind == event.RangeDone
}

func (c *stepCollector) add(p *process, e *event.Event) {
	tracker := c.trackers.of(p)
	if *tracker == nil {
		*tracker = c.finder.Track(e.Track.Process)
	}
	if run, ok := (*tracker).Add(e); ok {
		c.onRun(p, e.Parent, run)
	}
}

// finish keeps the little that is needed of a process that has ended.
func (c *stepCollector) finish(p *process) {
	loop := c.loopOf(p)
	c.trackers.drop(p)
	c.keep(p, loop)
}

func (c *stepCollector) keep(p *process, loop *processLoop) {
	*c.loops.of(p) = loop
	if loop == nil {
		return
	}
	if c.keptRows > maxSteps {
		loop.rows = nil
	}
	if c.keptPeriods > maxPeriods {
		loop.periods = []int64{steps.Median(loop.periods)}
	}
	c.keptRows += len(loop.rows)
	c.keptPeriods += len(loop.periods)
}

// loopOf returns the loop of a process so far, or nil. It sets where p's warm-up ends.
func (c *stepCollector) loopOf(p *process) *processLoop {
	tracker := c.trackers.peek(p)
	if tracker == nil {
		return *c.loops.of(p)
	}
	p.steadyFrom = noWarmUp
	p.stepEnds = nil
	found := tracker.Loop()
	if found == nil {
		return nil
	}
	if found.HasWork {
		p.steadyFrom = found.SteadyFrom
	}
	loop := &processLoop{Loop: *found}
	loop.Steps = nil
	loop.periods, loop.hasPeriod = found.Periods()
	for i := range found.Steps {
		step := &found.Steps[i]
		loop.add(step, p.Owner, c.origin)
		if found.HasWork && !step.WarmUp && !step.Partial {
			p.stepEnds = append(p.stepEnds, step.Done)
		}
	}
	return loop
}

func (l *processLoop) add(s *steps.Step, owner Owner, origin event.Time) {
	row := Step{
		Owner:      owner,
		Name:       s.Name,
		StartNS:    int64(s.Start - origin),
		DurationNS: s.Time(),
		HostNS:     int64(s.End - s.Start),
		GPUNS:      s.Work.NS,
		Kernels:    s.Work.Kernels,
		LatencyNS:  s.Latency(),
	}
	if s.Previous >= 0 {
		row.PeriodNS = new(s.Period)
	}
	switch {
	case s.Partial:
		row.State = partialStep
		l.partial++
	case s.WarmUp:
		row.State = "warm_up"
		l.warmUp++
	default:
		row.State = "steady"
		l.steady++
		l.steadyWork.Add(s.Work)
		l.queueUnseen = l.queueUnseen || s.QueueUnseen
	}
	l.gpuNS += s.Work.NS
	l.rows = append(l.rows, row)
}

func (c *stepCollector) absorb(other collector) {
	later := other.(*stepCollector)
	for p, loop := range later.loops.states {
		c.keep(p, *loop)
	}
}

func (c *stepCollector) report(s *snapshot) {
	var loops []*processLoop
	var votes []*steps.Loop
	for _, p := range s.processes {
		if loop := c.loopOf(p); loop != nil {
			loops = append(loops, loop)
			votes = append(votes, &loop.Loop)
		}
	}
	name := steps.Common(votes)
	loops = slices.DeleteFunc(loops, func(l *processLoop) bool { return l.Name != name })

	s.Steps = []Step{}
	for _, loop := range loops {
		s.Steps = append(s.Steps, loop.rows...)
	}
	s.Steps = s.Steps[:min(len(s.Steps), maxSteps)]
	slices.SortStableFunc(s.Steps, func(a, b Step) int {
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.StartNS, b.StartNS))
	})
	if len(loops) > 0 {
		s.Loop = combine(loops)
	}
	reportPhases(s)
}

// combine sums up the processes that have the same step.
func combine(loops []*processLoop) Loop {
	first := loops[0]
	all := Loop{Step: first.Name, StepInferred: first.Source == steps.FromLaunches}
	detail := &all.Detail
	detail.Source = first.Source
	detail.HasPeriod = slices.ContainsFunc(loops, func(l *processLoop) bool { return l.hasPeriod })

	var periods []int64
	var steady int64
	var work steps.Work
	for _, l := range loops {
		all.StepCount = max(all.StepCount, l.Count)
		all.WarmUpSteps = max(all.WarmUpSteps, l.warmUp)
		detail.WholeSteps = max(detail.WholeSteps, l.Count-l.partial)
		detail.QueueUnseen = detail.QueueUnseen || l.queueUnseen && !detail.HasPeriod
		detail.AllGPUNS += l.gpuNS
		if l.hasPeriod == detail.HasPeriod {
			periods = append(periods, l.periods...)
		}
		steady += l.steady
		work.Add(l.steadyWork)
	}
	detail.Work = steps.Work{NS: work.NS / steady, Count: work.Count / steady, Kernels: work.Kernels / steady}

	var total int64
	for _, period := range periods {
		total += period
	}
	all.StepMeanNS = total / int64(len(periods))
	all.StepNS = steps.Median(periods)
	return all
}
