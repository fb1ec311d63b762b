package predict

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kernspan/kernspan/intercept"
	"github.com/kernspan/kernspan/internal/testkit/synthetic"
)

func generated(t *testing.T, shape synthetic.Shape, kernels int) *intercept.Files {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace.json")
	if err := shape.Write(path, kernels); err != nil {
		t.Fatal(err)
	}
	files, err := intercept.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// An edge for each stream would make hundreds for each node here.
func TestEdgesGrowWithTheNodesAndNotTheStreams(t *testing.T) {
	const streams = 500
	for name, tt := range map[string]struct {
		shape        synthetic.Shape
		edgesPerNode int64
	}{
		"graphs in turn":      {synthetic.Graphs(streams, false), 4},
		"graphs side by side": {synthetic.Graphs(streams, true), 4},
		"device syncs":        {synthetic.Waits("cudaDeviceSynchronize"), 7},
		"events":              {synthetic.Waits("cudaEventRecord", "cudaStreamWaitEvent", "cudaEventSynchronize"), 12},
		"threads":             {synthetic.Threads, 7},
	} {
		p := newPredictor()
		if _, err := run(t, p, generated(t, tt.shape, 2*streams)); err != nil {
			t.Fatal(err)
		}
		g := p.graphs[0]
		if nodes := int64(len(g.nodes)); g.edgeCount > tt.edgesPerNode*nodes || 3*g.joins > nodes {
			t.Errorf("%s: %d nodes have %d edges and %d joins", name, nodes, g.edgeCount, g.joins)
		}
	}
}

// One kernel of 80 ms is on the stream with the least work, and 39 streams have two of 35 ms.
// The wait lasts at least as long as those, however short the one becomes.
func TestWaitForManyStreams(t *testing.T) {
	const streams = 40
	for name, tt := range map[string]struct {
		graph bool
		wait  string
	}{
		"device sync": {wait: "api cudaDeviceSynchronize 2..80"},
		"event sync":  {wait: "api cudaEventRecord 1..1; api cudaEventSynchronize 2..80"},
		"stream wait": {wait: `api cudaEventRecord 1..1; api cudaStreamWaitEvent 2..2
			api launch 3..3 id=999; kernel last 80..81 id=999 stream=99; api cudaStreamSynchronize 4..81`},
		"graph": {graph: true, wait: `api launch 3..3 id=999; kernel last 80..81 id=999 stream=99
			api cudaStreamSynchronize 4..81`},
	} {
		lines := []string{"range s 0..100"}
		id := 0
		launch := func(kernel string, stream int) {
			if id == 0 || !tt.graph {
				id++
				lines = append(lines, fmt.Sprintf("api launch 0..0 id=%d", id))
			}
			lines = append(lines, fmt.Sprintf("kernel %s id=%d stream=%d", kernel, id, stream))
		}
		launch("long 0..80", streams)
		for stream := 1; stream < streams; stream++ {
			launch("short 0..35", stream)
			launch("short 35..70", stream)
		}
		lines = append(lines, tt.wait)
		r := predict(t, repeated(t, strings.Join(lines, "\n")))
		if long, short := at50(t, r, "long"), at50(t, r, "short"); math.Abs(long-10) > 0.1 || short > 0.1 {
			t.Errorf("%s: halving long gains %v and short %v, want 10 and 0", name, long, short)
		}
	}
}

func TestWaitsCountAgainstTheBudget(t *testing.T) {
	const kernels = 2000
	for streams, wantRefusal := range map[int]bool{1: false, maxIdleStreams: true} {
		p := newPredictor()
		p.Memory = kernels * eventBytes * 3 / 2
		_, err := run(t, p, generated(t, synthetic.Graphs(streams, false), kernels))
		if refused := err != nil && strings.Contains(err.Error(), "waits between streams"); refused != wantRefusal {
			t.Errorf("on %d streams the error is %v", streams, err)
		}
	}
}
