package sdkjson

import (
	"github.com/kernspan/kernspan/intercept/internal/amd/rocm"
	"github.com/kernspan/kernspan/intercept/internal/amd/rocm/jsonrecord"
	"github.com/kernspan/kernspan/intercept/internal/emit"
)

// A rangeKey is what the call that ends a range shares with the one that began it:
// a thread's stack, or the id of a range that any thread may end.
type rangeKey struct {
	stacked bool
	id      int64
}

// addMarkers turns calls of ROCTx into marks and ranges. Unlike rocprofv3, the
// SDK's tool may record the two ends of a range as two calls.
func (r *run) addMarkers(p *jsonrecord.Parser) error {
	open := map[rangeKey][]*heldRecord{}
	begin := func(key rangeKey, h *heldRecord) { open[key] = append(open[key], new(*h)) }
	end := func(key rangeKey, h *heldRecord) {
		stack := open[key]
		if len(stack) == 0 {
			p.AddCall() // it ended nothing
			return
		}
		open[key] = stack[:len(stack)-1]
		if len(stack) == 1 && !key.stacked {
			delete(open, key)
		}
		r.addMarker(p, stack[len(stack)-1], h.end)
	}
	err := r.markers.Drain(func(h *heldRecord) error {
		r.restore(p, h)
		switch string(p.Kinds.Operation(h.kind, h.operation)) {
		case "roctxMarkA":
			r.addMarker(p, h, h.start)
		case "roctxThreadRangeA", "roctxProcessRangeA":
			r.addMarker(p, h, h.end)
		case "roctxRangePushA":
			begin(rangeKey{stacked: true, id: h.thread}, h)
		case "roctxRangePop":
			end(rangeKey{stacked: true, id: h.thread}, h)
		case "roctxRangeStartA":
			begin(rangeKey{id: h.result}, h)
		case "roctxRangeStop":
			id, _ := h.args.Get("id")
			end(rangeKey{id: id.Int}, h)
		default:
			p.AddCall()
		}
		return p.Pace()
	})
	if err != nil {
		return err
	}
	for _, stack := range open {
		for _, h := range stack {
			p.Count(emit.Unended)
			r.addMarker(p, h, r.end)
		}
	}
	return nil
}

func (r *run) addMarker(p *jsonrecord.Parser, h *heldRecord, end int64) {
	r.restore(p, h)
	r.name = append(r.name[:0], h.message...)
	p.Current.Name = r.name
	p.Current.End = end
	if h.message == "" {
		p.Current.Name = p.OperationName()
	}
	p.AddHost(&p.Current.Record, rocm.MarkerDomain)
}
