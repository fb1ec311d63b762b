package causal

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kernspan/kernspan/internal/human"
)

// The lengths of a short name, and of what is added to tell it from another.
const shortLength, hintLength = 64, 28

var sourceLine = regexp.MustCompile(`[^/\\]+:\d+( \(latency\))?$`)

// ShortNames maps kernels, functions and source lines to short names that are safe
// to print and differ from each other.
func ShortNames(names []string) map[string]string {
	alike := map[string][]string{} // each sorted, so that the closest are neighbours
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		short := sourceLine.FindString(name)
		if short == "" {
			short = human.KernelName(name)
		}
		short = human.Cut(human.Line(short), shortLength)
		alike[short] = append(alike[short], name)
	}
	shortNames := map[string]string{}
	for short, group := range alike {
		seen := map[string]int{}
		for i, name := range group {
			label := short
			if len(group) > 1 {
				label += hint(group, i)
			}
			if seen[label]++; seen[label] > 1 {
				label += " #" + strconv.Itoa(seen[label])
			}
			shortNames[name] = label
		}
	}
	return shortNames
}

// hint returns the part where the ith of some sorted names leaves its closest.
func hint(names []string, i int) string {
	name, shared := names[i], 0
	for _, other := range slices.Concat(names[max(i-1, 0):i], names[i+1:min(i+2, len(names))]) {
		n := 0
		for n < min(len(name), len(other)) && name[n] == other[n] {
			n++
		}
		shared = max(shared, n)
	}
	if shared == len(name) {
		return ""
	}
	from := max(strings.LastIndexAny(name[:shared], " <(:/_")+1, shared-hintLength/2)
	return " [" + human.Cut(human.Line(name[from:]), hintLength) + "]"
}

// ShortNames returns the short names of the selections and of the critical path's parts.
func (r *Result) ShortNames() map[string]string {
	var names []string
	for _, c := range r.Curves {
		names = append(names, c.Selection)
	}
	if r.Replay != nil {
		for _, s := range r.Replay.CriticalPath {
			names = append(names, s.Name)
		}
	}
	return ShortNames(names)
}

// ProgressPoints returns the curves' progress points, in order and each once.
func (r *Result) ProgressPoints() (names []string) {
	for _, c := range r.Curves {
		names = append(names, c.Progress())
	}
	slices.Sort(names)
	return slices.Compact(names)
}
