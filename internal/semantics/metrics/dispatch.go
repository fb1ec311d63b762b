package metrics

import (
	"math"
	"strings"

	"github.com/kernspan/kernspan/pipeline/event"
)

// A dispatch holds the inputs of the formulas. What is not known is NaN, which
// spreads to every result that needs it.
type dispatch struct {
	values  map[string]float64 // by name, less any "_sum"
	seconds float64
	weight  float64 // nanoseconds, and at least one
	GPU
	described *description // where GPU is from
}

// load takes e's inputs, and reports whether it has any counter.
func (d *dispatch) load(e *event.Event) bool {
	for a := range e.Extra.All() {
		if name, v, ok := counter(a); ok {
			d.set(name, v)
		}
	}
	if len(d.values) == 0 {
		return false
	}
	d.weight = max(float64(e.Duration()), 1)
	d.seconds = math.NaN()
	if e.Duration() > 0 {
		d.seconds = e.Duration().Seconds()
	}
	if described := describe(e); d.described == nil || *d.described != described {
		d.described = new(described)
		d.GPU = described.gpu()
	}
	return true
}

// set takes a counter. Of one that comes with and without "_sum", the sum counts.
func (d *dispatch) set(name string, v float64) {
	if d.values == nil {
		d.values = map[string]float64{}
	}
	name, isSum := strings.CutSuffix(name, "_sum")
	if _, known := d.values[name]; isSum || !known {
		d.values[name] = v
	}
}

// get returns the first of the named counters that d has, with or without "_sum".
func (d *dispatch) get(names ...string) float64 {
	for _, name := range names {
		if v, ok := d.values[name]; ok {
			return v
		}
	}
	return math.NaN()
}

// unitCycles returns the cycles for which the GPU was active, times its compute
// units. Each XCD counts those cycles, so their sum is divided first.
func (d *dispatch) unitCycles() float64 {
	if d.Architecture != "" && !strings.HasPrefix(d.Architecture, "gfx9") {
		return math.NaN() // its units have another shape than the formulas take
	}
	return d.get("GRBM_GUI_ACTIVE") / d.Dies * d.Units
}

// firstKnown returns the first value that is not NaN.
func firstKnown(values ...float64) float64 {
	for _, v := range values {
		if !math.IsNaN(v) {
			return v
		}
	}
	return math.NaN()
}

const kibibyte = 1024

// bytesRead returns the bytes that the L2 cache fetched from memory. AMD's
// requests are for 64 bytes unless counted as for 32 or, since MI300, for 128.
func (d *dispatch) bytesRead() float64 {
	requests := d.get("TCC_EA0_RDREQ", "TCC_EA_RDREQ")
	of32 := d.get("TCC_EA0_RDREQ_32B", "TCC_EA_RDREQ_32B")
	of128 := d.get("TCC_EA0_RDREQ_128B", "TCC_BUBBLE")
	if math.IsNaN(d.get("TCC_EA0_RDREQ")) { // a GPU before MI300
		of128 = 0
	} else {
		// Requests for 32 bytes are rare, and a pass has room for only four TCC
		// counters, so a profile may leave them out.
		of32 = firstKnown(of32, 0)
	}
	of64 := requests - of32 - of128
	return firstKnown(
		d.get("dram__bytes_read.sum"),
		kibibyte*d.get("FETCH_SIZE", "FetchSize"),
		32*of32+128*of128+64*of64,
	)
}

// bytesWritten returns the bytes that the L2 cache wrote to memory. AMD's requests are
// for 32 bytes unless counted as for 64.
func (d *dispatch) bytesWritten() float64 {
	requests := d.get("TCC_EA0_WRREQ", "TCC_EA_WRREQ")
	of64 := d.get("TCC_EA0_WRREQ_64B", "TCC_EA_WRREQ_64B")
	of32 := requests - of64
	return firstKnown(
		d.get("dram__bytes_write.sum"),
		kibibyte*d.get("WRITE_SIZE", "WriteSize"),
		64*of64+32*of32,
	)
}

func (d *dispatch) bytesMoved() float64 {
	return firstKnown(
		d.get("dram__bytes.sum"),
		d.bytesRead()+d.bytesWritten(),
		d.get("dram__bytes.sum.per_second")*d.seconds,
	)
}
