package metrics

import (
	"math"

	"github.com/kernspan/kernspan/internal/semantics/instinct"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A GPU is the size of a device. What is not known is NaN.
type GPU struct {
	Units     float64 // compute units, or multiprocessors
	Dies      float64 // XCDs
	Bandwidth float64 // of its memory, in bytes per second

	Architecture string // empty if unknown

	// Parts are the Instinct GPUs that it may be.
	Parts instinct.Parts
}

// GPUOf returns the GPU that ran a kernel. What the run that counted it says of its GPU, in
// the kernel's arguments, comes before what the trace says.
func GPUOf(e *event.Event) GPU { return describe(e).gpu() }

// A description is what a kernel says of its GPU.
type description struct {
	device event.Device
	dies   int
}

func describe(e *event.Event) description {
	var device event.Device
	if e.Track != nil && e.Track.Device != nil {
		device = *e.Track.Device
	}
	var dies int
	for a := range e.AllArgs() {
		switch {
		case a.Key == ArgArchitecture:
			device.Architecture = a.Text
		case a.Key == ArgComputeUnits && a.Int > 0:
			device.Units = int(a.Int)
		case a.Key == ArgXCDs && a.Int > 0:
			dies = int(a.Int)
		}
	}
	return description{device: device, dies: dies}
}

func (d description) gpu() GPU {
	parts := instinct.PartsOf(&d.device)
	common := parts.Common()
	return GPU{
		Units:     firstPositive(float64(d.device.Units), float64(common.Units)),
		Dies:      firstPositive(float64(d.dies), float64(common.Dies)),
		Bandwidth: firstPositive(1e12 * common.TBPerS),

		Architecture: instinct.ArchitectureOf(&d.device),
		Parts:        parts,
	}
}

// firstPositive returns the first value above zero, or NaN.
func firstPositive(values ...float64) float64 {
	for _, v := range values {
		if v > 0 {
			return v
		}
	}
	return math.NaN()
}
