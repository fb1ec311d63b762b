package stats

import (
	"math"
	"regexp"

	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/internal/semantics/classes"
	"github.com/kernspan/kernspan/internal/semantics/collectives"
	"github.com/kernspan/kernspan/internal/semantics/flops"
	"github.com/kernspan/kernspan/internal/semantics/graphs"
	"github.com/kernspan/kernspan/internal/semantics/steps"
	"github.com/kernspan/kernspan/pipeline/event"
)

// Options are what a user can choose about a summary.
type Options struct {
	// Comm, if set, matches more kernels that are communication.
	Comm *regexp.Regexp

	// By ranks what is inside kernels.
	By Measure

	// ClassRules come before the built-in ways of telling a kernel's class.
	ClassRules []classes.Rule

	// Peaks take the place of the rates that are known for the GPU.
	Peaks flops.Peaks

	// IdleOnly keeps to the steps, the GPUs' idle time and the findings about that, which cost little.
	IdleOnly bool
}

// A collector answers one question about a trace.
type collector interface {
	// wants reports whether add should get the events of a kind.
	wants(kind event.Kind) bool

	// add takes the next event of a process.
	add(p *process, e *event.Event)

	// absorb takes over another of its type, whose processes follow its own and have ended.
	absorb(other collector)

	// report writes the answer so far into s. It may read what the collectors before
	// it wrote there. It must not change the collector, nor put into s anything
	// that add will change later.
	report(s *snapshot)
}

// A finisher is a collector that has work to do, or memory to free, when a process ends.
type finisher interface {
	finish(p *process)
}

// A snapshot is a summary in the making.
type snapshot struct {
	Stats
	evidence evidence

	processes []*process // in order of their first batch
	problems  []event.ProblemCount

	// recordsPython says that record made the trace, of a Python program. The idleCollector sets it.
	recordsPython bool

	// The graphCollector sets these two.
	matchedGraphs []graphs.Match
	onlyCaptures  func(*event.Process) bool
}

// hint tells the user how to get a fact that the trace lacks.
func (s *snapshot) hint(text string) { s.Hints = append(s.Hints, text) }

// A glossary remembers what names mean. It serves one Collector at a time, and changes no result.
type glossary struct {
	comm       *collectives.Recogniser
	classifier *classes.Classifier
	roles      callRoles
	places     places
	costs      costBook
	finder     steps.Finder
}

func newGlossary(options Options) *glossary {
	comm := collectives.NewRecogniser(options.Comm)
	return &glossary{comm: comm, classifier: classes.New(comm, options.ClassRules), roles: callRoles{}}
}

// newCollectors returns all collectors, in the order in which they report.
func newCollectors(trace *event.Trace, options Options, known *glossary) []collector {
	comm, classifier := known.comm, known.classifier
	roles, places := known.roles, &known.places
	ranges := &rangeCollector{}
	idle := &idleCollector{roles: roles, places: places}
	stepper := &stepCollector{origin: trace.Start, finder: &known.finder, onRun: ranges.addRun}
	if options.IdleOnly {
		stepper.onRun = func(*process, *event.Event, steps.Run) {}
		return []collector{
			stepper,
			&gpuCollector{idle: idle},
			idle,
		}
	}
	return []collector{
		stepper, // says where the warm-up ends
		&Counts{},
		&graphCollector{classifier: classifier},
		&kernelCollector{classifier: classifier},
		&callCollector{},
		ranges,
		&gpuCollector{idle: idle},
		idle, // reads GPUs
		&windowCollector{origin: trace.Start},
		&lineCollector{lines: &places.lines},
		&copyCollector{places: places},
		&rankCollector{comm: comm, log: newCollectiveLog(trace), origin: trace.Start},
		&operatorCollector{peaks: options.Peaks, costs: &known.costs}, // reads Classes, GPUs and Ranks
		&poolCollector{origin: trace.Start, lines: &places.lines},
		&trafficCollector{},
		&allocationCollector{roles: roles, comm: comm},
		&spillCollector{},
		&gaugeCollector{},
		&counterCollector{},                   // reads TopKernels
		&threadTraceCollector{by: options.By}, // reads TopKernels
	}
}

// A Collector summarises a trace while it passes. It is not safe for concurrent use.
type Collector struct {
	trace   *event.Trace
	options Options

	all    []collector
	byKind [math.MaxUint8 + 1][]collector

	processes processList
	hangs     hangs
}

// NewCollector returns a Collector that has seen nothing of the trace yet.
func NewCollector(trace *event.Trace, options Options) *Collector {
	return newCollector(trace, options, newGlossary(options))
}

func newCollector(trace *event.Trace, options Options, known *glossary) *Collector {
	c := &Collector{trace: trace, options: options, all: newCollectors(trace, options, known)}
	for kind := range event.Kinds() {
		for _, each := range c.all {
			if each.wants(kind) {
				c.byKind[kind] = append(c.byKind[kind], each)
			}
		}
	}
	return c
}

// Add takes the next batch that the pipeline delivers.
func (c *Collector) Add(b *event.Batch) {
	recorded := b
	b = semantics.Credible(b)
	p := c.processes.find(b.Process)
	for i := range b.Events {
		e := &b.Events[i]
		if b != recorded && e.Unfinished() {
			c.addUnfinished(p, &recorded.Events[i])
			continue
		}
		for _, each := range c.byKind[e.Kind] {
			each.add(p, e)
		}
	}
	p.watermark = b.Watermark
	if !b.Last {
		return
	}
	for _, each := range c.all {
		if f, ok := each.(finisher); ok {
			f.finish(p)
		}
	}
	p.stepEnds = nil
}

// Snapshot returns the summary of the batches so far. Later batches do not change it,
// and taking it does not change later snapshots. A range counts once it is done.
func (c *Collector) Snapshot() *Stats {
	s := &snapshot{
		Stats:     Stats{Comm: c.options.Comm, By: c.options.By, Hints: []string{}},
		processes: c.processes.inOrder,
		problems:  c.trace.Problems.List(),

		onlyCaptures: func(*event.Process) bool { return false },
	}
	for _, each := range c.all {
		each.report(s)
	}
	reportLinks(s)
	if s.IsCounterTimeline() {
		s.forgetTimeline()
	}
	s.Findings = findings(s)
	c.hangs.report(&s.Stats)
	s.Advice = advice(s)
	return &s.Stats
}

// addUnfinished takes work that never finished. Only the steps hear of it, to leave out the ranges around it.
func (c *Collector) addUnfinished(p *process, e *event.Event) {
	c.hangs.add(e)
	for _, each := range c.all {
		if stepper, ok := each.(*stepCollector); ok {
			stepper.add(p, e)
		}
	}
}
