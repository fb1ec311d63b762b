// Package align estimates how far the clocks of a job's hosts are apart.
//
// The ranks of an all-reduce start it whenever they get there, but none can end it
// before the last has started, so they end it together. The difference between
// their recorded ends is then the difference between their clocks.
package align

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/kernspan/kernspan/internal/semantics/collectives"
	"github.com/kernspan/kernspan/pipeline/event"
)

const (
	// For each certainty, a process keeps only its first collectives. Their number is
	// sampleTotal divided among the processes, but no less than minSample and no more
	// than maxSample. For up to 16,384 ranks that takes about 12 MiB for each.
	sampleTotal          = 1 << 18
	minSample, maxSample = 16, 2048
)

// A Collector is a pipeline.Exporter that samples each process's collectives.
type Collector struct {
	ranks []*rank // in the order of the trace's processes
}

// A rank is one process's sample.
type rank struct {
	process *event.Process
	series  []*series
	kept    [certainties]int // how many collectives the series hold
	tries   int              // how often byOrder has been run for it
}

// A series is the collectives of one group on one stream, in order of their end times.
type series struct {
	certainty certainty
	group     collectives.Group
	stream    *event.Track
	list      []collective
	numbered  bool // each has a number of its own, unlike the replays of a graph
}

type collective struct {
	start, end event.Time
	signature  collectives.Signature
	number     collectives.Number
}

// certainty says whether the ranks of a collective end it together.
type certainty int

const (
	sure   certainty = iota
	likely           // its kernel serves several operations, and the trace does not say which
	never            // point to point, rooted, or no collective

	certainties = never // the number of certainties that are sampled
)

// Export reads the trace, which must not be live.
func (c *Collector) Export(ctx context.Context, trace *event.Trace, batches iter.Seq[*event.Batch]) error {
	ranks := map[*event.Process]*rank{}
	for _, p := range trace.Processes {
		ranks[p] = &rank{process: p}
		c.ranks = append(c.ranks, ranks[p])
	}
	share := sampleTotal / max(len(ranks), 1)
	limit := min(max(share, minSample), maxSample)
	comm := collectives.NewRecogniser(nil)
	for b := range batches {
		r := ranks[b.Process]
		for i := range b.Events {
			if e := &b.Events[i]; comm.IsCommunication(e) && !e.Impossible() {
				r.add(e, comm.Describe(e), limit)
			}
		}
	}
	for _, r := range c.ranks {
		r.sort()
	}
	return context.Cause(ctx)
}

// sort orders each series by end time, and puts the longest series first.
func (r *rank) sort() {
	for _, s := range r.series {
		slices.SortStableFunc(s.list, func(a, b collective) int { return cmp.Compare(a.end, b.end) })
		s.numbered = haveOwnNumbers(s.list)
	}
	slices.SortStableFunc(r.series, func(a, b *series) int { return cmp.Compare(len(b.list), len(a.list)) })
}

// add samples a communication kernel, unless r already has limit of its certainty.
func (r *rank) add(kernel *event.Event, c collectives.Collective, limit int) {
	certainty := certaintyOf(c.Kind)
	if certainty == never || c.Group.Size == 1 || r.kept[certainty] == limit {
		return
	}
	r.kept[certainty]++
	s := r.seriesOf(certainty, c.Group, kernel.Track)
	sample := collective{start: kernel.Start, end: kernel.End, signature: c.Signature(), number: c.Number}
	s.list = append(s.list, sample)
}

// seriesOf returns one of r's series, and adds it if it is new.
func (r *rank) seriesOf(c certainty, group collectives.Group, stream *event.Track) *series {
	for _, s := range r.series {
		if s.certainty == c && s.group == group && s.stream == stream {
			return s
		}
	}
	s := &series{certainty: c, group: group, stream: stream}
	r.series = append(r.series, s)
	return s
}

func certaintyOf(kind collectives.Kind) certainty {
	switch {
	case kind.EndsTogether():
		return sure
	case kind == collectives.SendRecv || kind == collectives.Unknown:
		return likely // SendRecv also runs all-to-all, and RCCL has one kernel for everything
	default:
		return never
	}
}
