package kineto

import "testing"

func TestDevicePropertiesMayBeText(t *testing.T) {
	r := mustRead(t, `{"schemaVersion": 1, "deviceProperties": [
		{"id": "0", "name": "NVIDIA A100", "computeMajor": "8", "computeMinor": 0, "numSms": "108"}],
		"traceEvents": [{"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 5, "tid": 5, "ts": 1},
		{"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": 2, "dur": 1}]}`)
	if d := r.Events[1].Track.Device; d.Architecture != "sm_80" || d.Units != 108 {
		t.Errorf("got %+v", d)
	}
}
