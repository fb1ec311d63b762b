package event_test

import (
	"testing"

	"github.com/kernspan/kernspan/pipeline/event"
)

func TestStepName(t *testing.T) {
	for name, want := range map[string]string{
		"ProfilerStep#12": "ProfilerStep",
		"batch 7":         "batch",
		"iter_003":        "iter",
		"step = 4":        "step",
		"epoch 1 batch 2": "epoch 1 batch",
		"conv1":           "conv1",
		"layer.0":         "layer.0",
		"step#":           "step#",
		"#12":             "#12",
		"12":              "12",
		"":                "",
	} {
		if got := event.StepName(name); got != want {
			t.Errorf("StepName(%q) = %q, want %q", name, got, want)
		}
	}
}
