package nsys

import (
	"cmp"
	"math"
	"strings"

	"github.com/kernspan/kernspan/pipeline/event"
)

const gaugeTable = "GPU_METRICS"

// sharedGauges gives the gauge for each of Nsight's metrics that every source of gauges has.
// The keys are in lower case, as releases differ in that.
var sharedGauges = map[string]string{
	"gpc clock frequency":     event.GaugeClock,
	"sm active":               event.GaugeSMActive,
	"sms active":              event.GaugeSMActive,
	"compute warps in flight": event.GaugeOccupancy,
	"tensor active":           event.GaugeTensorActive,
}

// A metric says how the samples of one of Nsight's metrics become gauges.
type metric struct {
	name, unit string
	isClock    bool // its samples are in Hz, though its name says MHz
	isDRAM     bool // it is the reading or the writing half of the memory's activity
	bits       int  // of the counter, which some releases export as if it had a sign
	gpu        *sampledGPU
}

// newMetric parses a title such as "SMs Active [Throughput %]". Older releases give no unit.
func newMetric(title string) *metric {
	name, unit, _ := strings.Cut(strings.TrimSuffix(title, "]"), " [")
	lower := strings.ToLower(name)
	m := &metric{name: cmp.Or(sharedGauges[lower], name), bits: 32}
	isDRAM := strings.HasPrefix(lower, "dram read ") || strings.HasPrefix(lower, "dram write ")
	switch {
	case strings.HasSuffix(lower, " clock frequency"):
		m.unit = "MHz"
		m.isClock = true
	case unit == "Throughput %", unit == "" && (isDRAM || sharedGauges[lower] != ""):
		m.unit = "%"
		m.isDRAM = isDRAM
	default:
		m.name = title
		m.unit = cmp.Or(unit, "raw")
	}
	return m
}

func (m *metric) value(sample float64) float64 {
	if sample < 0 {
		sample += math.Ldexp(1, m.bits)
	}
	if m.isClock {
		return math.Round(sample/1e5) / 10
	}
	return sample
}

// A sampledGPU is a GPU of the machine, which any number of processes may use.
type sampledGPU struct {
	tracks []*event.Track // one in each of those processes

	// The latest sample of either half of the memory's activity.
	half      *metric
	halfAt    event.Time
	halfValue float64
}

// A metricKey is a metric of one GPU. The type's lowest 8 bits are the GPU's id, and its highest
// 16 are the machine.
type metricKey struct{ typeID, metricID int64 }

func (k metricKey) gpu() numbering {
	return numbering{scope: globalID(k.typeID).process().machine(), number: k.typeID & 0xff}
}

// readGauges gives each sample to the processes that use its GPU. A sample is the mean over the
// period that begins at its time.
func (r *reader) readGauges() error {
	metrics, err := r.readMetrics()
	if err != nil {
		return err
	}
	q := r.db.Select(gaugeTable)
	timestamp := q.Column("timestamp")
	typeID := q.Column("typeId")
	metricID := q.Column("metricId")
	sample := q.Column("value")
	return q.Each(func() error {
		m := metrics[metricKey{typeID: typeID.Int(), metricID: metricID.Int()}]
		if m == nil || len(m.gpu.tracks) == 0 || timestamp.Null() || sample.Null() {
			r.leftOut[gaugeTable]++
		} else {
			r.addSample(m, event.Time(timestamp.Int()), m.value(sample.Float()))
		}
		return cmp.Or(r.w.Pace(), r.progress.Advance())
	})
}

// addSample adds m's gauge, and the memory's activity once both its halves are there. The rows of
// one time lie together in the table.
func (r *reader) addSample(m *metric, at event.Time, value float64) {
	gpu := m.gpu
	r.addGauge(gpu, at, m.name, m.unit, value)
	if !m.isDRAM {
		return
	}
	if gpu.half != nil && gpu.half != m && gpu.halfAt == at {
		r.addGauge(gpu, at, event.GaugeMemoryActive, m.unit, min(100, gpu.halfValue+value))
	}
	gpu.half = m
	gpu.halfAt = at
	gpu.halfValue = value
}

func (r *reader) addGauge(gpu *sampledGPU, at event.Time, name, unit string, value float64) {
	for _, track := range gpu.tracks {
		r.w.Args.Text(event.ArgUnit, unit)
		r.w.Extra.Float(event.ArgValue, value)
		r.w.Add(&event.Event{Kind: event.Gauge, Name: name, Track: track, Start: at, End: at})
	}
}

func (r *reader) readMetrics() (map[metricKey]*metric, error) {
	users, err := r.readGPUUsers()
	if err != nil {
		return nil, err
	}
	metrics := map[metricKey]*metric{}
	gpus := map[numbering]*sampledGPU{}
	q := r.db.Select("TARGET_INFO_GPU_METRICS")
	typeID := q.Column("typeId")
	metricID := q.Column("metricId")
	title := q.Column("metricName")
	q.Where("%v <> ''", title)
	q.OrderBy(title)
	err = q.Each(func() error {
		key := metricKey{typeID: typeID.Int(), metricID: metricID.Int()}
		if gpus[key.gpu()] == nil {
			gpus[key.gpu()] = &sampledGPU{tracks: r.gaugeTracks(key.gpu(), users)}
		}
		metrics[key] = newMetric(title.Text())
		metrics[key].gpu = gpus[key.gpu()]
		return nil
	})
	if err != nil {
		return nil, err
	}
	return metrics, r.readMetricSizes(metrics)
}

func (r *reader) readMetricSizes(metrics map[metricKey]*metric) error {
	q := r.db.Select("GENERIC_EVENT_TYPE_FIELDS")
	typeID := q.Column("typeId")
	field := q.Column("fieldIdx")
	size := q.Column("size")
	q.Where("%v BETWEEN 1 AND 8", size)
	q.OrderBy(size)
	return q.Each(func() error {
		if m := metrics[metricKey{typeID: typeID.Int(), metricID: field.Int()}]; m != nil {
			m.bits = 8 * int(size.Int())
		}
		return nil
	})
}

// gaugeTracks returns the tracks for a GPU's gauges. In a report with no GPU work at all, they are
// those of a process that stands for the machine.
func (r *reader) gaugeTracks(gpu numbering, users map[numbering][]deviceKey) (tracks []*event.Track) {
	devices := users[gpu]
	if len(users) == 0 {
		machine := processKey(gpu.scope << idBits)
		r.process(machine).Name = "GPU metrics"
		devices = []deviceKey{{process: machine, ordinal: gpu.number}}
	}
	for _, device := range devices {
		tracks = append(tracks, r.gpuTrack(device, event.Gauges, 0))
	}
	return tracks
}
