package rocpd

import (
	"github.com/kernspan/kernspan/intercept/internal/amd/rocm"
	"github.com/kernspan/kernspan/intercept/internal/decode/jsonscan"
	"github.com/kernspan/kernspan/intercept/internal/emit"
)

// addPaging holds a region that the driver recorded, and reports whether it is a known
// kind of paging. The region's name says which, and extra has the details as JSON.
func (rec *recording) addPaging(r *rocm.Record, extra []byte) bool {
	g := rocm.PagingRecord{Machine: rec.machine, ByNode: true}
	g.PagingOperation = rocm.NamedOperation(r.Name)
	if g.PagingOperation == nil {
		return false
	}
	rec.detailRows["pmc_event"]-- // that table has a row that repeats its size
	c := jsonscan.NewCursor(extra)
	g.Read(c)
	if c.Err() != nil {
		rec.Count(emit.Damaged)
		return true
	}
	g.Start, g.End = r.Start, r.End
	rec.pagings.Add(r.Process, g.Paging)
	return true
}

// finish adds what was held, and counts the counters that were no kernel's.
func (rec *recording) finish() error {
	rec.CountUnsupported("table "+tablePrefix+"pmc_event", max(rec.detailRows["pmc_event"], 0))
	return rec.AddPagings(rec.pagings)
}
