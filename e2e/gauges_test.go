package e2e

import (
	"testing"

	"github.com/kernspan/kernspan/internal/testkit/tracetest"
)

func TestNsightGPUMetricsAreCounterTracks(t *testing.T) {
	t.Parallel()
	const metrics, samples = 22, 1754
	c := convert(t, tracetest.Shared(t, "traces", "h100", "gpu-metrics.sqlite.gz"))
	var tracks []struct {
		Name        string
		Samples     int
		Least, Most float64
	}
	tracetest.QueryPerfetto(t, c.save(t), tracetest.Query{Rows: &tracks, SQL: `
		select name, count(*) as samples, min(value) as least, max(value) as most
		from counter join counter_track t on t.id = track_id where name not glob '*GB/s' group by t.id`})
	if len(tracks) != metrics+1 { // the memory's activity is the sum of two
		t.Errorf("Perfetto has %d tracks: %+v", len(tracks), tracks)
	}
	want := map[string]float64{
		"GPU 0 SM activity": 48, "GPU 0 SM occupancy": 9, "GPU 0 tensor activity": 0,
		"GPU 0 memory activity": 14, "GPU 0 core clock": 1980.1, "GPU 0 PCIe RX Throughput": 72,
	}
	for _, track := range tracks {
		most, checked := want[track.Name]
		if track.Samples != samples || track.Least < 0 || checked && track.Most != most {
			t.Errorf("got %+v, want %d samples up to %v", track, samples, most)
		}
		delete(want, track.Name)
	}
	if len(want) > 0 {
		t.Errorf("Perfetto lacks the tracks %v", want)
	}
}
