package stats

import (
	"maps"
	"math/bits"
	"slices"
)

// Past maxDurations distinct values, a histogram keeps keptBits of each, which is
// exact to 0.2%.
const (
	maxDurations = 1 << 12
	keptBits     = 10
)

// A histogram counts durations. Its zero value is ready.
type histogram struct {
	counts       map[int64]int64 // by bucket
	count, total int64
	rounded      bool
}

func (h *histogram) add(ns int64) {
	if h.counts == nil {
		h.counts = map[int64]int64{}
	}
	if len(h.counts) == maxDurations && !h.rounded {
		h.startRounding()
	}
	h.counts[h.bucket(ns)]++
	h.count++
	h.total += ns
}

func (h *histogram) absorb(later *histogram) {
	if h.counts == nil {
		h.counts = map[int64]int64{}
	}
	if later.rounded && !h.rounded {
		h.startRounding()
	}
	for ns, count := range later.counts {
		h.counts[h.bucket(ns)] += count
	}
	if len(h.counts) > maxDurations && !h.rounded {
		h.startRounding()
	}
	h.count += later.count
	h.total += later.total
}

func (h *histogram) clone() histogram {
	twin := *h
	twin.counts = maps.Clone(h.counts)
	return twin
}

func (h *histogram) startRounding() {
	exact := h.counts
	h.counts = map[int64]int64{}
	h.rounded = true
	for ns, count := range exact {
		h.counts[h.bucket(ns)] += count
	}
}

func (h *histogram) bucket(ns int64) int64 {
	if !h.rounded {
		return ns
	}
	magnitude := uint64(max(ns, -ns))
	droppedBits := max(bits.Len64(magnitude)-keptBits, 0)
	return ns >> droppedBits << droppedBits
}

// quantiles returns the median, and the least duration that 99% do not exceed.
func (h *histogram) quantiles() (median, p99 int64) {
	if h.count == 0 {
		return 0, 0
	}
	buckets := slices.Sorted(maps.Keys(h.counts))
	lowerMiddle := h.nth(buckets, (h.count+1)/2)
	upperMiddle := h.nth(buckets, h.count/2+1)
	median = (lowerMiddle + upperMiddle) / 2
	p99 = h.nth(buckets, (99*h.count+99)/100)
	return median, p99
}

// nth returns the nth shortest duration, counting from 1. The buckets are sorted.
func (h *histogram) nth(buckets []int64, n int64) int64 {
	for _, ns := range buckets {
		n -= h.counts[ns]
		if n <= 0 {
			return ns
		}
	}
	return buckets[len(buckets)-1]
}
