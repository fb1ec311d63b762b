package stats

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/kernspan/kernspan/pipeline/event"
)

const (
	// maxGauges bounds the gauges of one GPU.
	maxGauges = 64

	// maxReadingAge is how long a reading holds if no other follows, as at the end of a capture window.
	maxReadingAge = event.Time(time.Second)
)

// A Gauge is the readings of one quantity on a GPU that a process used. They are of the whole GPU.
type Gauge struct {
	Owner
	GPU      int      `json:"gpu"`
	Name     string   `json:"name"`
	Unit     string   `json:"unit"`
	BusyMean *float64 `json:"busy_mean"` // over the time in which the process's kernels ran, if any did
	Mean     float64  `json:"mean"`
	Min      float64  `json:"min"`
	Max      float64  `json:"max"`
	Readings int64    `json:"readings"`
}

// A gaugeCollector sums up the GPUs' gauges, and sets them against the time in which kernels ran.
type gaugeCollector struct {
	gpus perProcess[map[*event.Device]*gaugedGPU]
}

// A gaugedGPU is one device of one process.
type gaugedGPU struct {
	gauges      map[string]*readings
	lastReading event.Time

	busyUntil event.Time // the latest end of a kernel
	counted   event.Time // busy time before this has been counted
	busyNS    int64      // since the last reading

	throttling throttling
}

// readings are those of one gauge.
type readings struct {
	unit               string
	last               float64
	count              int64
	sum, least, most   float64
	busyNS, busyWeight float64 // the weight sums each value times its busy time
}

func (*gaugeCollector) wants(kind event.Kind) bool {
	return kind == event.Gauge || kind == event.Kernel || kind == event.Graph
}

func (c *gaugeCollector) add(p *process, e *event.Event) {
	gpus := c.gpus.of(p)
	gpu := (*gpus)[e.Track.Device]
	if gpu == nil {
		if *gpus == nil {
			*gpus = map[*event.Device]*gaugedGPU{}
		}
		gpu = &gaugedGPU{}
		(*gpus)[e.Track.Device] = gpu
	}
	gpu.countBusyTime(e.Start)
	if e.Kind != event.Gauge {
		gpu.busyUntil = max(gpu.busyUntil, e.End)
		return
	}
	gpu.settleBusyTime()
	gpu.addReading(e)
}

func (g *gaugedGPU) countBusyTime(now event.Time) {
	end := min(now, g.busyUntil, g.lastReading+maxReadingAge)
	if g.gauges != nil && end > g.counted {
		g.busyNS += int64(end - g.counted)
	}
	g.counted = max(g.counted, now)
}

// settleBusyTime gives the busy time since the last reading to the values that held during it.
func (g *gaugedGPU) settleBusyTime() {
	if g.busyNS == 0 {
		return
	}
	for _, r := range g.gauges {
		r.busyNS += float64(g.busyNS)
		r.busyWeight += r.last * float64(g.busyNS)
	}
	g.throttling.add(g, g.busyNS)
	g.busyNS = 0
}

func (g *gaugedGPU) addReading(e *event.Event) {
	value := e.GaugeValue()
	if !(math.Abs(value) < math.MaxInt64) { // a damaged file may even have NaN
		return
	}
	r := g.gauges[e.Name]
	if r == nil {
		if len(g.gauges) == maxGauges {
			return
		}
		if g.gauges == nil {
			g.gauges = map[string]*readings{}
		}
		unit, _ := e.Args.Get(event.ArgUnit)
		r = &readings{unit: strings.Clone(unit.Text), least: value, most: value}
		g.gauges[strings.Clone(e.Name)] = r
	}
	r.last = value
	r.count++
	r.sum += value
	r.least = min(r.least, value)
	r.most = max(r.most, value)
	g.lastReading = max(g.lastReading, e.Start)
}

// last returns the latest value of a gauge, or 0 if it has had none.
func (g *gaugedGPU) last(name string) float64 {
	if r := g.gauges[name]; r != nil {
		return r.last
	}
	return 0
}

func (c *gaugeCollector) absorb(other collector) { c.gpus.absorb(&other.(*gaugeCollector).gpus) }

func (c *gaugeCollector) report(s *snapshot) {
	byID := func(a, b *event.Device) int { return cmp.Compare(a.ID, b.ID) }
	s.Gauges = []Gauge{}
	for _, p := range s.processes {
		gpus := *c.gpus.of(p)
		for _, device := range slices.SortedFunc(maps.Keys(gpus), byID) {
			gpu := gpus[device]
			for _, name := range slices.Sorted(maps.Keys(gpu.gauges)) {
				s.Gauges = append(s.Gauges, gpu.gauges[name].row(p, device, name))
			}
			s.evidence.throttled = append(s.evidence.throttled, gpu.throttled(p, device)...)
		}
	}
}

func (r *readings) row(p *process, device *event.Device, name string) Gauge {
	round := func(v float64) float64 { return math.Round(100*v) / 100 }
	row := Gauge{
		Owner:    p.Owner,
		GPU:      device.ID,
		Name:     name,
		Unit:     r.unit,
		Mean:     round(r.sum / float64(r.count)),
		Min:      r.least,
		Max:      r.most,
		Readings: r.count,
	}
	if r.busyNS > 0 {
		row.BusyMean = new(round(r.busyWeight / r.busyNS))
	}
	return row
}
