package stats

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/internal/semantics/flops"
	"github.com/kernspan/kernspan/pipeline/event"
)

// Rates is how fast an operator's arithmetic ran. What is not known is nil.
type Rates struct {
	FLOPs   *float64 `json:"flops" table:"optional"` // of all its runs
	TFLOPS  *float64 `json:"tflops" table:"optional"`
	TBPerS  *float64 `json:"tb_per_s" table:"optional"`
	PeakPct *float64 `json:"peak_pct" table:"optional"` // TFLOPS as a share of the GPU's peak for the type
}

// arithmetic is what the runs of one operator and shape had to do.
type arithmetic struct {
	byType    map[flops.Type]*flops.Cost
	unaligned bool
	unknown   bool // some run has no cost, so the others say nothing of the row's time
	usesTF32  bool

	device       *event.Device
	mixedDevices bool // of different models
}

// A costBook gives each run of an operator its cost, once.
type costBook struct {
	costs   map[costKey]*flops.Cost // nil where the inputs do not tell
	kernels map[string]kernelFacts

	// counted has the latest operators whose cost was added. Their kernels may interleave.
	counted [16]*event.Event
	next    int
}

// kernelFacts are what a kernel's name tells.
type kernelFacts struct {
	operands flops.Type
	usesTF32 bool
}

type costKey struct {
	operator string
	args     event.Args
}

// add adds the cost of a kernel's operator to a row, for each of some runs, if this is the
// operator's first kernel.
func (b *costBook) add(a *arithmetic, launcher, kernel *event.Event, runs int64) {
	source := flops.Source(launcher)
	if source == nil {
		a.unknown = true
		return
	}
	cost := b.costOf(source)
	if cost == nil {
		a.unknown = true
		return
	}
	if cost.LacksType() {
		typed := cost.As(b.factsOf(kernel.Name).operands)
		cost = &typed
	}
	a.usesTF32 = a.usesTF32 || cost.Type == flops.FP32 && b.factsOf(kernel.Name).usesTF32
	if slices.Contains(b.counted[:], source) {
		return
	}
	b.counted[b.next] = source
	b.next = (b.next + 1) % len(b.counted)
	a.add(cost, runs, kernel.Track.Device)
}

func (b *costBook) costOf(op *event.Event) *flops.Cost {
	if cost, ok := b.costs[costKey{operator: op.Name, args: op.Args}]; ok {
		return cost
	}
	if b.costs == nil || len(b.costs) == MaxNames {
		b.costs = map[costKey]*flops.Cost{}
	}
	var known *flops.Cost
	if cost, ok := flops.Of(op); ok {
		known = &cost
	}
	b.costs[costKey{operator: strings.Clone(op.Name), args: event.Args(strings.Clone(string(op.Args)))}] = known
	return known
}

func (b *costBook) factsOf(kernel string) kernelFacts {
	facts, ok := b.kernels[kernel]
	if !ok {
		if b.kernels == nil || len(b.kernels) == MaxNames {
			b.kernels = map[string]kernelFacts{}
		}
		facts = kernelFacts{operands: flops.TypeOfKernel(kernel), usesTF32: flops.UsesTF32(kernel)}
		b.kernels[strings.Clone(kernel)] = facts
	}
	return facts
}

func (a *arithmetic) add(cost *flops.Cost, runs int64, device *event.Device) {
	if a.byType == nil {
		a.byType = map[flops.Type]*flops.Cost{}
		a.device = device
	}
	if a.byType[cost.Type] == nil {
		a.byType[cost.Type] = new(flops.Cost)
	}
	a.byType[cost.Type].FLOPs += float64(runs) * cost.FLOPs
	a.byType[cost.Type].Bytes += float64(runs) * cost.Bytes
	a.unaligned = a.unaligned || cost.Unaligned
	a.mixedDevices = a.mixedDevices || device.Name != a.device.Name
}

func (a *arithmetic) absorb(later *arithmetic) {
	for recorded, cost := range later.byType {
		a.add(&flops.Cost{Type: recorded, FLOPs: cost.FLOPs, Bytes: cost.Bytes}, 1, later.device)
	}
	a.unaligned = a.unaligned || later.unaligned
	a.unknown = a.unknown || later.unknown
	a.usesTF32 = a.usesTF32 || later.usesTF32
	a.mixedDevices = a.mixedDevices || later.mixedDevices
}

func (a *arithmetic) clone() arithmetic {
	cloned := *a
	cloned.byType = maps.Clone(a.byType)
	for recorded, cost := range a.byType {
		cloned.byType[recorded] = new(*cost)
	}
	return cloned
}

// efficiency returns how fast the arithmetic ran in the given time. It reports false if that
// is not known.
func (a *arithmetic) efficiency(gpuNS int64, given flops.Peaks) (Efficiency, bool) {
	if a.unknown || len(a.byType) == 0 || gpuNS <= 0 {
		return Efficiency{}, false
	}
	peaks := given
	if !a.mixedDevices {
		peaks = flops.PeaksOf(a.device).With(given)
	}

	// One TFLOP/s is 1,000 FLOPs in a nanosecond, and likewise for bytes.
	const perNS = 1000
	e := Efficiency{GPUNS: gpuNS, unaligned: a.unaligned}
	var total flops.Cost
	var types []string
	knowsBytes, knowsPeak := true, true
	for _, recorded := range slices.Sorted(maps.Keys(a.byType)) {
		cost := a.byType[recorded]
		used := recorded
		if recorded == flops.FP32 && a.ranAsTF32(cost.FLOPs/perNS/float64(gpuNS), peaks) {
			used = flops.TF32
		}
		types = append(types, string(used))
		total.FLOPs += cost.FLOPs
		total.Bytes += cost.Bytes
		knowsBytes = knowsBytes && cost.Bytes > 0
		if peak := peaks.TFLOPS[used]; peak > 0 {
			e.computeNS += cost.FLOPs / perNS / peak
		} else {
			knowsPeak = false
		}
	}
	e.Type = strings.Join(types, " ")
	e.FLOPs = &total.FLOPs
	e.TFLOPS = new(total.FLOPs / perNS / float64(gpuNS))
	if knowsBytes {
		e.TBPerS = new(total.Bytes / perNS / float64(gpuNS))
	}
	if !knowsPeak {
		return e, true
	}
	e.PeakPct = new(math.Round(1e4*e.computeNS/float64(gpuNS)) / 100)
	e.PeakTFLOPS = new(total.FLOPs / perNS / e.computeNS)
	e.hasTF32 = peaks.TFLOPS[flops.TF32] > 0
	if peaks.TBPerS > 0 {
		e.PeakTBPerS = &peaks.TBPerS
		e.setHeadroom(total.Bytes / perNS / peaks.TBPerS)
	}
	return e, true
}

// ranAsTF32 reports whether floats were multiplied on tensor cores: the kernels' names say so,
// or they ran faster than FP32 can.
func (a *arithmetic) ranAsTF32(tflops float64, peaks flops.Peaks) bool {
	if peaks.TFLOPS[flops.FP32] > 0 && peaks.TFLOPS[flops.TF32] == 0 {
		return false
	}
	return a.usesTF32 || peaks.TFLOPS[flops.FP32] > 0 && tflops > peaks.TFLOPS[flops.FP32]
}
