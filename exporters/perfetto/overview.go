package perfetto

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/protos"
)

// overviewCategory keeps the overview's slices out of queries for kernels. Their lanes carry no
// stored track, so no release of kernspan reads them back.
const overviewCategory = "overview"

// overviewUUID is that of the group, and lies above all others.
const overviewUUID = uint64(1) << 52

// gpuRankBits is the room for a GPU's id in the rank of its row among the overview's.
const gpuRankBits = 10

// An overview is the group that shows the GPUs of all ranks.
type overview struct {
	// rankDigits is the width to which ranks are padded, as older viewers order rows by name.
	rankDigits int
}

// newOverview returns nil unless the trace has several ranks. A live trace gets no overview, as
// its processes are unknown while it is written.
func newOverview(trace *event.Trace) *overview {
	if trace.Live {
		return nil
	}
	var ranks []int
	for _, p := range trace.Processes {
		if p.Ranked {
			ranks = append(ranks, p.Rank)
		}
	}
	if len(ranks) == 0 || slices.Min(ranks) == slices.Max(ranks) {
		return nil
	}
	return &overview{rankDigits: len(strconv.Itoa(slices.Max(ranks)))}
}

// addToOverview draws GPU work again, on one row for all the streams of its GPU.
func (p *process) addToOverview(work *event.Event) {
	name := p.file.shortener.nameOf(work)
	p.timeline.begin(p.overviewRow(work.Track.Device), work.Start, work.End, overviewCategory, name)
	p.write(work.Start)
}

func (p *process) overviewRow(d *event.Device) *row {
	r := p.overviewRows[d]
	if r == nil {
		r = &row{newLane: func(int) uint64 { return p.newOverviewLane(d) }}
		p.overviewRows[d] = r
	}
	return r
}

func (p *process) newOverviewLane(d *event.Device) uint64 {
	f := p.file
	if !f.hasOverview {
		f.hasOverview = true
		f.describe(p.sequence, &protos.TrackDescriptor{
			Uuid:          new(overviewUUID),
			Name:          new("All ranks"),
			ChildOrdering: protos.TrackDescriptor_EXPLICIT.Enum(),
		})
	}
	// Sequences are numbered in the order of their processes, which is that of rank.
	order := int32(p.id)<<gpuRankBits + int32(min(max(d.ID, 0), 1<<gpuRankBits-1))
	return f.track(p.sequence, &protos.TrackDescriptor{
		Name:             new(fmt.Sprintf("rank %0*d GPU %d", f.overview.rankDigits, p.rank, d.ID)),
		ParentUuid:       new(overviewUUID),
		SiblingOrderRank: &order,
	})
}
