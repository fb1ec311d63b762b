package nsys_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kernspan/kernspan/intercept/internal/readertest"
	"github.com/kernspan/kernspan/pipeline/event"
)

const (
	metricNames = "TARGET_INFO_GPU_METRICS(typeId, metricId, metricName)"
	samples     = "GPU_METRICS(timestamp, typeId, metricId, value)"
)

func gauges(r *readertest.Result) string {
	var lines []string
	for _, e := range r.Events {
		if e.Kind == event.Gauge {
			unit, _ := e.Arg(event.ArgUnit)
			lines = append(lines, fmt.Sprintf("pid %d gpu%d at %d: %s = %v %s\n",
				e.Track.Process.PID, e.Track.Device.ID, e.Start, e.Name, e.GaugeValue(), unit.Text))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "") + places(r)
}

func TestGaugeNamesAndValues(t *testing.T) {
	check(t, gauges, `
		pid 0 gpu0 at 5: Compute Warps in Flight [Avg] = 8.532304e+06 Avg
		pid 0 gpu0 at 5: DRAM Read Bandwidth = 30 %
		pid 0 gpu0 at 5: DRAM Write Bandwidth = 12 %
		pid 0 gpu0 at 5: SM activity = 48 %
		pid 0 gpu0 at 5: SM occupancy = 9 %
		pid 0 gpu0 at 5: core clock = 2520 MHz
		pid 0 gpu0 at 5: memory activity = 42 %
		pid 0 gpu0 at 9: DRAM Read Bandwidth = 7 %
		unsupported_records=1 table GPU_METRICS`,
		table{metricNames, "$M, 0, 'GPC Clock Frequency [MHz]'", "$M, 1, 'SM Active'",
			"$M, 2, 'Compute Warps in Flight [Throughput %]'", "$M, 3, 'Compute Warps in Flight [Avg]'",
			"$M, 4, 'DRAM Read Bandwidth [Throughput %]'", "$M, 5, 'DRAM Write Bandwidth [Throughput %]'"},
		table{"GENERIC_EVENT_TYPE_FIELDS(typeId, fieldIdx, size)", "$M, 3, 3"},
		table{samples, "5, $M, 0, 2520000000 - (1<<32)", "5, $M, 1, 48", "5, $M, 2, 9", "5, $M, 3, -8244912",
			"5, $M, 4, 30", "5, $M, 5, 12", "9, $M, 4, 7", "9, $M, 99, 1"})
}

func TestGaugesGoToTheProcessesOfTheirGPU(t *testing.T) {
	check(t, gauges, `
		pid 10 gpu0 at 5: tensor activity = 22 %
		pid 20 gpu0 at 5: tensor activity = 11 %
		pid 20 gpu1 at 5: tensor activity = 22 %
		unsupported_records=1 table GPU_METRICS`,
		table{"$CUPTI_MEMSET" + shared + ")", "1, 2, $A, 0, 7, 1", "1, 2, $B, 0, 7, 1", "1, 2, $B, 1, 7, 2"},
		table{"TARGET_INFO_CUDA_DEVICE(pid, cudaId, gpuId)", "10, 0, 2"},
		table{"TARGET_INFO_GPU(vmId, id, cuDevice)", "$M, 0, 2", "$M, 1, 0", "$M, 2, 1"},
		table{metricNames, "$M, 0, 'Tensor Active'", "$M+1, 0, 'Tensor Active'", "$M+2, 0, 'Tensor Active'"},
		table{samples, "5, $M, 0, 0", "5, $M+1, 0, 11", "5, $M+2, 0, 22"})
}
