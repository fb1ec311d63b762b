package stats

import (
	"cmp"
	"slices"

	"github.com/kernspan/kernspan/internal/semantics"
)

// The places of idle time that is not the host's.
const (
	NoLaunch = "(no launch)" // the trace lacks the launch of the work after the gap
	Dispatch = "(dispatch)"  // the GPU was about to start work that was queued
)

// An IdleCause is the GPUs' idle time that has one cause and one place, after the warm-up.
type IdleCause struct {
	Cause   string `json:"cause"`
	Where   string `json:"where"` // a Python line, an operator, a range or a call; empty if the trace has none
	Count   int64  `json:"count"` // of the gaps that it has a part in
	TotalNS int64  `json:"total_ns"`
}

// IdleByCause returns the idle time of each cause, the largest first. Where and Count are those of
// the cause's largest row.
func (s *Stats) IdleByCause() []IdleCause {
	var causes []IdleCause
	for _, row := range s.IdleCauses {
		if i := slices.IndexFunc(causes, func(c IdleCause) bool { return c.Cause == row.Cause }); i >= 0 {
			causes[i].TotalNS += row.TotalNS
		} else {
			causes = append(causes, row)
		}
	}
	slices.SortFunc(causes, compareIdle)
	return causes
}

func compareIdle(a, b IdleCause) int {
	return cmp.Or(cmp.Compare(b.TotalNS, a.TotalNS), cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Where, b.Where))
}

// causeSums adds up the parts of gaps. The zero value is ready.
type causeSums struct {
	byPlace [semantics.IdleCauses]steadySums

	// late has only the time for which the host was late, and counts a gap once for each cause.
	// It also has the GPU work that is a part of a stall.
	late [semantics.IdleCauses]steadySums

	// hits counts, in the processes that have ended, the steps that each of the stallCauses held up.
	hits [semantics.IdleCauses]stepHits

	launchers steadySums  // the late time of Launching, by the callers of the launch
	compiling byName[sum] // by place, with the warm-up

	// divert, if set, takes each share, and nothing is added up here.
	divert func(gap, share)
}

func (c *causeSums) add(p *process, g gap, s share) {
	if c.divert != nil {
		c.divert(g, s)
		return
	}
	c.byPlace[s.cause].add(p, s.where, g.start, int64(s.length))
}

// addLate adds the shares of one gap for which the host was late. The stack is the launch's, or nil.
func (c *causeSums) addLate(p *process, g gap, shares []share, stack *stackFacts) {
	if c.divert != nil {
		for _, s := range shares {
			c.divert(g, s)
		}
		return
	}
	var lateNS [semantics.IdleCauses]int64
	for _, s := range shares {
		c.add(p, g, s)
		if s.cause == semantics.Compile {
			c.compiling.row(s.where).ns += int64(s.length)
		}
		lateNS[s.cause] += int64(s.length)
	}
	for cause, ns := range lateNS {
		if ns > 0 {
			c.late[cause].add(p, "", g.start, ns)
		}
	}
	if stack != nil && lateNS[semantics.Launching] > 0 {
		c.launchers.add(p, stack.callers, g.start, lateNS[semantics.Launching])
	}
}

func (c *causeSums) finish(p *process) {
	for _, cause := range stallCauses {
		c.hits[cause].add(p, c.late[cause].logOf(p))
	}
	c.launchers.finish(p)
	for cause := range semantics.IdleCauses {
		c.byPlace[cause].finish(p)
		c.late[cause].finish(p)
	}
}

func (c *causeSums) absorb(later *causeSums) {
	for cause := range semantics.IdleCauses {
		c.byPlace[cause].absorb(&later.byPlace[cause])
		c.late[cause].absorb(&later.late[cause])
		c.hits[cause].absorb(later.hits[cause])
	}
	c.launchers.absorb(&later.launchers)
	c.compiling.absorb(later.compiling, (*sum).add)
}

func (c *causeSums) report(s *snapshot) {
	s.evidence.launchGaps = c.late[semantics.Launching].total(s.processes).sum
	s.evidence.afterWaits = c.late[semantics.Sync].total(s.processes).sum
	s.evidence.allocating = c.late[semantics.Allocation].total(s.processes).sum
	s.evidence.launcher = commonCaller(c.launchers.sums(s.processes), s.evidence.launchGaps.ns)
	for cause := range semantics.IdleCauses {
		s.evidence.idle[cause] = c.byPlace[cause].sums(s.processes)
	}
	for _, cause := range stallCauses {
		found := stall{sum: c.late[cause].total(s.processes).sum, stepHits: c.hits[cause]}
		for _, p := range s.processes {
			found.stepHits.add(p, c.late[cause].logOf(p))
		}
		s.evidence.stalls[cause] = found
	}
	s.evidence.warmUpCompiling = c.compiling.clone(func(all sum) sum { return all })
	for where, steady := range s.evidence.idle[semantics.Compile] {
		s.evidence.warmUpCompiling.row(where).ns -= steady.ns
	}
	reportIdleCauses(s)
}

// reportIdleCauses makes the table, in which the causes that share a word are one.
func reportIdleCauses(s *snapshot) {
	sums := map[IdleCause]sum{} // by a row's cause and place
	for cause := range semantics.IdleCauses {
		for where, total := range s.evidence.idle[cause] {
			key := IdleCause{Cause: cause.String(), Where: where}
			sums[key] = sum{count: sums[key].count + total.count, ns: sums[key].ns + total.ns}
		}
	}
	var rows []IdleCause
	for row, total := range sums {
		row.Count = total.count
		row.TotalNS = total.ns
		rows = append(rows, row)
	}
	slices.SortFunc(rows, compareIdle)

	// Work that is delivered late may have filled a gap, so the rows get no more than the GPUs' idle time.
	var leftNS int64
	for _, g := range s.GPUs {
		leftNS += g.IdleNS
	}
	s.IdleCauses = []IdleCause{}
	for _, row := range rows {
		row.TotalNS = min(row.TotalNS, leftNS)
		leftNS -= row.TotalNS
		if row.TotalNS > 0 {
			s.IdleCauses = append(s.IdleCauses, row)
		}
	}
}
