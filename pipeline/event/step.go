package event

import "strings"

// StepName returns a range's name without its trailing counter, so that
// "ProfilerStep#12" and "ProfilerStep#13", or "batch 7" and "batch 8", are
// repeats of one step. Digits joined to a word, as in "conv1", are no counter.
func StepName(name string) string {
	stem := strings.TrimRight(name, "0123456789")
	step := strings.TrimRight(stem, " #_-:=")
	if stem == name || step == stem || step == "" {
		return name
	}
	return step
}

// IsProfilerStep reports whether e is one of the ranges with which a profiler
// marks the steps of a loop. Such a range is top-level even inside another.
func (e *Event) IsProfilerStep() bool {
	return e.Kind == Range && strings.HasPrefix(e.Name, "ProfilerStep#")
}
