package counters

import (
	"slices"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/amd"
	"github.com/kernspan/kernspan/intercept/internal/csvtable"
)

func findHeader(head []byte) *csvtable.Header {
	return csvtable.Find(head, "kernel", func(names []string) bool { return isNCU(names) || isPMC(names) })
}

// counter reads a counter's value. An empty cell is no problem: its pass
// did not see the dispatch.
func counter(t *csvtable.Table, i int) (float64, bool) {
	v, ok := t.Number(i)
	if !ok && t.Cell(i) != "" {
		t.Problem(unreadable)
	}
	return v, ok
}

// isPMC tells pmc_perf.csv from rocprofv3's tables, which have a dispatch's fields
// too, but no column that is named after a counter.
func isPMC(names []string) bool {
	has := func(f amd.Field) bool {
		return slices.ContainsFunc(names, func(name string) bool { return amd.FieldOf(name) == f })
	}
	return slices.ContainsFunc(names, counterName.MatchString) && has(amd.Kernel) && has(amd.Dispatch)
}

func isNCU(names []string) bool {
	return csvtable.Column(names, "ID") >= 0 && csvtable.Column(names, "Kernel Name") >= 0 &&
		(csvtable.Column(names, "Metric Value") >= 0 || slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, "__") }))
}
