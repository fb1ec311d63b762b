package metrics

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/kernspan/kernspan/pipeline/event"
)

// kernel makes an event of text such as "ns=10 gpu=MI210 TCC_HIT=3".
func kernel(text string) *event.Event {
	device := new(event.Process).Device(0)
	e := &event.Event{Kind: event.Kernel, Track: device.Track(event.Queue, 0)}
	var args event.ArgsBuilder
	for word := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(word, "=")
		switch v, _ := strconv.ParseFloat(value, 64); key {
		case "ns":
			e.End = event.Time(v)
		case "gpu":
			device.Name = value
		case ArgArchitecture:
			args.Text(key, value)
		case "CUs":
			args.Int(ArgComputeUnits, int64(v))
		case ArgXCDs:
			args.Int(key, int64(v))
		default:
			args.Float(event.CounterPrefix+key, v)
		}
	}
	e.Extra = event.Args(args)
	return e
}

func show(list []Metric) string {
	var words []string
	for _, m := range list {
		words = append(words, fmt.Sprintf("%s %.4g%s", m.Name, m.Value, m.Unit))
	}
	return strings.Join(words, "; ")
}

func TestDerive(t *testing.T) {
	for _, tt := range []struct{ name, kernels, want string }{
		{"nothing", "ns=5", ""},
		{"ratio of sums", "TCC_HIT=1 TCC_MISS=0; TCC_HIT_sum=9 TCC_MISS_sum=90", "L2 hit rate 10%"},
		{"only whole inputs", "GL2C_HIT=1 GL2C_MISS=3; GL2C_HIT=500", "L2 hit rate 25%"},
		{"zero divisor", "TCC_HIT=0 TCC_MISS=0", ""},
		{"sizes given", "CUs=2 XCDs=2 gpu=MI300X GRBM_GUI_ACTIVE=200 SQ_WAVE_CYCLES=800", "occupancy 50%"},
		{"sizes by model", "gpu=MI300X GRBM_GUI_ACTIVE=8 SQ_ACTIVE_INST_VALU=152", "VALU busy 50%"},
		{"sizes by architecture", "architecture=gfx950 CUs=256 GRBM_GUI_ACTIVE=8 SQ_WAVE_CYCLES=1024", "occupancy 50%"},
		{"another shape", "architecture=gfx1100 CUs=2 XCDs=1 GRBM_GUI_ACTIVE=8 SQ_WAVE_CYCLES=8", ""},
		{"sizes unknown", "gpu=Radeon GRBM_GUI_ACTIVE=8 SQ_WAVE_CYCLES=152", ""},
		{
			"kibibytes",
			"ns=1e9 FETCH_SIZE=1 WRITE_SIZE=2",
			"bytes read 1024bytes; bytes written 2048bytes; bytes moved 3072bytes; memory bandwidth 3072bytes/s",
		},
		{
			"requests",
			"TCC_EA_RDREQ=3 TCC_EA_RDREQ_32B=1; TCC_EA0_RDREQ=2 TCC_EA0_RDREQ_32B=0 TCC_BUBBLE=2",
			"bytes read 416bytes",
		},
		{"no small requests", "TCC_EA0_RDREQ=3 TCC_BUBBLE=2", "bytes read 320bytes"},
		{"by duration", "ns=30 lts__t_sector_hit_rate.pct=100; ns=10 lts__t_sector_hit_rate.pct=20", "L2 hit rate 80%"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var totals Totals
			for text := range strings.SplitSeq(tt.kernels, ";") {
				totals.Add(kernel(text))
			}
			if got := show(totals.Derive()); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestCountersLeaveOutRatios(t *testing.T) {
	var totals Totals
	for range 2 {
		totals.Add(kernel(
			"SQ_WAVES=2 TCC_HIT_sum=1 TA_BUSY_avr=1 VALUBusy=9 a__b.sum=3 a__b.avg=1 a__b.sum.per_second=1 " +
				"a__b.pct=1 X=NaN"))
	}
	if got, want := fmt.Sprint(totals.Counters()), "map[SQ_WAVES:4 TCC_HIT_sum:2 a__b.sum:6]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
