package e2e

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"

	"github.com/kernspan/kernspan/internal/testkit/tracetest"
)

// TestXPlaneAgreesWithItsJSON reads the folder of one JAX run, which has both formats.
func TestXPlaneAgreesWithItsJSON(t *testing.T) {
	t.Parallel()
	folder := tracetest.Shared(t, "traces", "h100", "xplane")
	planes := convert(t, folder)
	planes.checkStats(t, map[string]int64{"kernels": 70, "copies": 20, "linked": 90, "api_calls": 80, "step_count": 10})

	// Only xplane.pb has the pid, the GPU's model and the allocations.
	onlyInPlanes := regexp.MustCompile(`"(pid|model|architecture)":("[^"]*"|\d+)`)
	shared := func(c *conversion) (tables map[string]any) {
		if err := json.Unmarshal(onlyInPlanes.ReplaceAll(c.json, []byte(`"$1":0`)), &tables); err != nil {
			t.Fatal(err)
		}
		return tables
	}
	got := shared(planes)
	for key, want := range shared(convert(t, filepath.Join(folder, "vm.trace.json.gz"))) {
		if key != "memory" && !reflect.DeepEqual(got[key], want) {
			t.Errorf("%s is %v, and in the JSON %v", key, got[key], want)
		}
	}
	if memory := planes.stats.Memory; len(memory) != 1 || memory[0].PeakBytes != 71_307_264 {
		t.Errorf("the memory is %+v", memory)
	}
	tracetest.QueryPerfetto(t, planes.save(t))
}
