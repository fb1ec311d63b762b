package stats

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kernspan/kernspan/internal/semantics/classes"
	"github.com/kernspan/kernspan/internal/semantics/graphs"
	"github.com/kernspan/kernspan/pipeline/event"
)

// Replays is the replays of graphs that were matched with their captures, or refused, for one reason.
type Replays struct {
	Status string `json:"status"`
	Count  int64  `json:"count"`
	Graphs int64  `json:"graphs"` // the different ones among them
	GPUNS  int64  `json:"gpu_ns"`
	Reason string `json:"reason"`
}

// The values of [Replays.Status].
const (
	MatchConfirmed = "confirmed"
	MatchGuessed   = "guessed"
	MatchRefused   = "refused"
)

func statusOf(match *graphs.Match) string {
	switch {
	case !match.Found():
		return MatchRefused
	case match.Reason == graphs.ByOrder:
		return MatchGuessed
	}
	return MatchConfirmed
}

// A graphCollector finds the captures of replayed graphs. A capture may come after its replays, so
// the other collectors count a replay as they find it, and move it to its operators when they report.
type graphCollector struct {
	classifier *classes.Classifier
	log        graphs.Log
}

func (*graphCollector) wants(kind event.Kind) bool { return graphs.Wants(kind) }

func (c *graphCollector) add(_ *process, e *event.Event) { c.log.Add(e) }

func (c *graphCollector) finish(p *process) { c.log.Finish(p.traced) }

func (c *graphCollector) absorb(other collector) { c.log.Absorb(&other.(*graphCollector).log) }

func (c *graphCollector) report(s *snapshot) {
	s.onlyCaptures = c.log.OnlyCaptures
	s.Replays = []Replays{}
	for _, match := range c.log.Matches(c.classifier) {
		if match.Found() {
			s.matchedGraphs = append(s.matchedGraphs, match)
		}
		row := s.replaysFor(match.Reason)
		row.Status = statusOf(&match)
		row.Count += match.Replays
		row.Graphs++
		row.GPUNS += match.NS
	}
	slices.SortFunc(s.Replays, func(a, b Replays) int {
		return cmp.Or(cmp.Compare(b.GPUNS, a.GPUNS), cmp.Compare(a.Reason, b.Reason))
	})
}

// replaysFor finds the row for a reason, or adds it.
func (s *Stats) replaysFor(reason graphs.Reason) *Replays {
	at := slices.IndexFunc(s.Replays, func(r Replays) bool { return r.Reason == string(reason) })
	if at < 0 {
		at = len(s.Replays)
		s.Replays = append(s.Replays, Replays{Reason: string(reason)})
	}
	return &s.Replays[at]
}

// hintAtCaptures says how to get the operators of replays, if a tenth of the GPU's work lacks them.
// It reports whether that much does.
func hintAtCaptures(s *snapshot, allWorkNS int64) bool {
	at := slices.IndexFunc(s.Replays, func(r Replays) bool { return r.Status == MatchRefused })
	if at < 0 || 10*s.Replays[at].GPUNS < allWorkNS {
		return false
	}
	how := "profile %s with torch.profiler's record_shapes=True"
	if s.recordsPython {
		how = "record %s with --operators"
	}
	advice := "graph replays lack operators: " + how + ", and give that trace too"
	switch graphs.Reason(s.Replays[at].Reason) {
	case graphs.NoCapture, graphs.OtherNodes, graphs.OtherKernels:
		s.hint(fmt.Sprintf(advice, "the graphs' capture"))
	case graphs.Ambiguous:
		s.hint(fmt.Sprintf(advice, "each graph's warm-up and capture"))
	default: // no option of the profiler helps
	}
	return true
}
