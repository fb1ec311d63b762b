package stats

import "github.com/kernspan/kernspan/internal/semantics"

// evidence is what the collectors report for the findings, beyond the tables. It is
// of the steady state, unless its name says otherwise.
type evidence struct {
	// spansNS is the GPUs' spans summed, each from the end of its warm-up to its last work.
	spansNS int64

	// The GPUs' idle time for which the host was late, by what the host was doing.
	launchGaps sum
	stalls     [semantics.IdleCauses]stall // of the stallCauses
	afterWaits sum
	allocating sum

	// launcher is the user's line under which most of the launchGaps lie, if stacks were recorded.
	launcher string

	// idle is all idle time, by cause and place.
	idle [semantics.IdleCauses]byName[sum]

	// warmUpCompiling is the idle time for compiling that came before the steady state, by place.
	warmUpCompiling byName[sum]

	copies copyEvidence

	pageable    sum      // copies
	allocations sum      // calls that allocated or freed between kernels
	spills      namedSum // kernels that use scratch or local memory

	throttled []throttledGPU // of the whole run

	late    lateRank
	exposed []exposedRow
}

// A sum is how often something happened, and how long it took altogether.
type sum struct {
	count, ns int64
}

func (s *sum) add(more *sum) {
	s.count += more.count
	s.ns += more.ns
}

// A namedSum is a sum over many names, and the name that has the most time.
type namedSum struct {
	sum
	mostly string
}

func totalOf(sums byName[sum]) namedSum {
	var total namedSum
	var most *sum
	for name, s := range sums {
		total.count += s.count
		total.ns += s.ns
		if most == nil || s.ns > most.ns || (s.ns == most.ns && name < total.mostly) {
			most = s
			total.mostly = name
		}
	}
	return total
}
