package stats_test

import (
	"encoding/json"
	"testing"

	"github.com/kernspan/kernspan/internal/stats"
	"github.com/kernspan/kernspan/internal/tracetest"
	"github.com/kernspan/kernspan/pipeline"
	"github.com/kernspan/kernspan/pipeline/event"
)

func sum(t *testing.T, records tracetest.Records) *stats.Stats {
	t.Helper()
	s := new(stats.Stats)
	if _, err := pipeline.Run(t.Context(), pipeline.Config{Sources: []pipeline.Source{records}, Exporters: []pipeline.Exporter{s}}); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestSummary(t *testing.T) {
	for _, tt := range []struct{ name, in, json, text string }{
		{
			name: "no GPU work",
			in:   "api malloc 0..5",
			json: `{"api_calls":1,"kernels":0,"copies":0,"memsets":0,"graphs":0,"migrations":0,"linked":0,` +
				`"kernel_ns":0,"busy_ns":0,"span_ns":0,"top_kernels":[],"memory":[],"traffic":[],"delayed":[],"problems":{}}`,
			text: `
Records   1 API call, 0 kernels
The trace holds no GPU work.
`,
		},
		{
			name: "every kind",
			in: `api launch 0..5 id=1; kernel gemm 10..30 id=1; kernel gemm 20..40 id=1 stream=2; kernel relu 10..15 id=1 gpu=1
				kernel add 10..15 id=2; copy up 50..60 id=1; memset fill 60..61 id=1; graph whole 70..80 id=1
				migration pages 0..200 bytes=4096; sync wait 0..300 id=1`,
			json: `{"api_calls":1,"kernels":4,"copies":1,"memsets":1,"graphs":1,"migrations":1,"linked":5,` +
				`"kernel_ns":50,"busy_ns":56,"span_ns":70,"top_kernels":[{"name":"gemm","count":2,"total_ns":40},` +
				`{"name":"add","count":1,"total_ns":5},{"name":"relu","count":1,"total_ns":5}],"memory":[],` +
				`"traffic":[{"kind":"migration","name":"pages","count":1,"bytes":4096,"total_ns":200},{"kind":"copy","name":"up","count":1,"bytes":0,"total_ns":10}],` +
				`"delayed":[{"name":"launch","count":1,"total_ns":200}],"problems":{"unlinked_call_missing":1}}`,
			text: `
Records   1 API call, 4 kernels, 1 copy, 1 memset, 1 graph replay, 1 page migration
Linked    5 of 6 kernels, copies and memsets
GPU time  56 ns busy, 50 ns in kernels, 70 ns from first to last
Paging    4.10 kB pages, mostly holding up launch

    Total   Share     Count      Mean  Kernel
    40 ns   80.0%         2     20 ns  gemm
    10 ns   20.0%         2      5 ns  (2 others)
`,
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := sum(t, tracetest.Parse(t, tt.in))
			if got, err := json.Marshal(s); string(got) != tt.json {
				t.Errorf("JSON (%v):\n got %s\nwant %s", err, got, tt.json)
			}
			if got := "\n" + s.Text(1); got != tt.text {
				t.Errorf("Text:%s\nwant:%s", got, tt.text)
			}
		})
	}
}

// Busy time forgets what is behind the watermark, yet work may come out of order.
func TestBusyTimeAcrossBatches(t *testing.T) {
	records := tracetest.Random(1, 5000)
	tick := records[len(records)-1].Start
	for _, r := range records {
		if r.End > r.Start {
			tick = min(tick, r.End-r.Start)
		}
	}
	type moment struct {
		pid    int64
		device int
		at     event.Time
	}
	busy := map[moment]bool{}
	for _, r := range records {
		for at := r.Start; at < r.End && r.Kind.IsWork(); at += tick {
			busy[moment{r.PID, r.Device, at}] = true
		}
	}
	if got, want := sum(t, records).BusyNS, int64(len(busy))*int64(tick); got != want {
		t.Errorf("BusyNS = %d, want %d", got, want)
	}
}
