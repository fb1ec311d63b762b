package stats

import (
	"fmt"
	"strings"

	"github.com/kernspan/kernspan/internal/human"
	"github.com/kernspan/kernspan/pipeline/event"
)

const nameWidth = 64

// Counts returns a line such as "58 API calls, 160 kernels, 8 copies".
func (s *Stats) Counts() string {
	parts := []string{human.Count(s.APICalls, "API call", "API calls"), human.Count(s.Kernels, "kernel", "kernels")}
	optional := func(n int64, one, many string) {
		if n > 0 {
			parts = append(parts, human.Count(n, one, many))
		}
	}
	optional(s.Copies, "copy", "copies")
	optional(s.Memsets, "memset", "memsets")
	optional(s.Graphs, "graph replay", "graph replays")
	optional(s.Migrations, "page migration", "page migrations")
	return strings.Join(parts, ", ")
}

// Text returns the summary for a terminal, with at most top kernels.
func (s *Stats) Text(top int) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Records   %s\n", s.Counts())
	if s.Linkable()+s.Graphs == 0 {
		return b.String() + "The trace holds no GPU work.\n"
	}
	fmt.Fprintf(&b, "Linked    %s of %s kernels, copies and memsets\n", human.Number(s.Linked), human.Number(s.Linkable()))
	fmt.Fprintf(&b, "GPU time  %s busy, %s in kernels, %s from first to last\n",
		human.Nanos(s.BusyNS), human.Nanos(s.KernelNS), human.Nanos(s.SpanNS))
	s.writeMemory(&b)
	if len(s.TopKernels) == 0 {
		return b.String()
	}

	const row = "%9s %7s %9s %9s  %s\n"
	fmt.Fprintf(&b, "\n"+row, "Total", "Share", "Count", "Mean", "Kernel")
	line := func(k Kernel) {
		share := fmt.Sprintf("%.1f%%", 100*float64(k.TotalNS)/float64(max(s.KernelNS, 1)))
		fmt.Fprintf(&b, row, human.Nanos(k.TotalNS), share, human.Number(k.Count), human.Nanos(k.TotalNS/k.Count), k.Name)
	}
	var rest Kernel
	for i, k := range s.TopKernels {
		if i < top {
			k.Name = human.Cut(human.Line(human.KernelName(k.Name)), nameWidth)
			line(k)
		} else {
			rest.Count, rest.TotalNS = rest.Count+k.Count, rest.TotalNS+k.TotalNS
		}
	}
	if rest.Count > 0 {
		rest.Name = "(" + human.Count(int64(len(s.TopKernels)-top), "other", "others") + ")"
		line(rest)
	}
	return b.String()
}

// writeMemory writes a line each on allocations and on paging, where there are any.
func (s *Stats) writeMemory(b *strings.Builder) {
	var peaks, paging []string
	for _, p := range s.Memory {
		if p.GPU != nil {
			peaks = append(peaks, fmt.Sprintf("%s %s on GPU %d", human.Bytes(p.PeakBytes), p.Pool, *p.GPU))
		} else {
			peaks = append(peaks, human.Bytes(p.PeakBytes)+" "+p.Pool)
		}
	}
	for _, t := range s.Traffic {
		switch t.Kind {
		case event.Migration.String():
			paging = append(paging, human.Bytes(t.Bytes)+" "+t.Name)
		case event.Memory.String():
			paging = append(paging, human.Number(t.Count)+" × "+t.Name)
		}
	}
	if len(s.Delayed) > 0 {
		paging = append(paging, "mostly holding up "+human.KernelName(s.Delayed[0].Name))
	}
	writeList(b, "Peak", peaks)
	writeList(b, "Paging", paging)
}

func writeList(b *strings.Builder, title string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(b, "%-9s %s\n", title, human.Cut(human.Line(strings.Join(items, ", ")), 300))
	}
}
