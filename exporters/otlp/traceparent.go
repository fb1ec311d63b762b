package otlp

import (
	"context"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/kernspan/kernspan/pipeline/event"
)

// maxLinks is what OpenTelemetry's SDKs allow a span by default.
const maxLinks = 128

// requestsOf returns the distinct spans that a range's text names.
func requestsOf(text string) (requests []trace.SpanContext) {
	for traceparent := range event.Traceparents(text) {
		carrier := propagation.MapCarrier{"traceparent": strings.ToLower(traceparent)}
		r := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
		if r.IsValid() && !slices.ContainsFunc(requests, r.Equal) {
			requests = append(requests, r)
		}
	}
	return requests
}

// plantBatch starts the trace of a range that serves several requests. It is
// kept if any of them is.
func (a *assembler) plantBatch(k key, name string, requests []trace.SpanContext, start event.Time) *node {
	wanted := slices.DeleteFunc(slices.Clone(requests), func(r trace.SpanContext) bool { return !a.wants(r) })
	n := a.plantOwn(k, name, len(wanted) > 0, start)
	n.tree.forRequest, n.requests, n.links = true, requests, slices.Clip(wanted[:min(len(wanted), maxLinks-1)])
	return n
}

// summariseBatch gives each request of a finished batch one span, which links to
// the batch's.
func (a *assembler) summariseBatch(n *node, e *event.Event) {
	if n.part == nil || !n.tree.kept {
		return
	}
	for i, request := range n.requests {
		if !a.wants(request) {
			continue
		}
		k := key(mix(uint64(e.ID))) + keyOf(event.ID(i), variantRequest)
		f := a.foreign.join(request, k)
		a.enc.out.countForeign(f.id)
		if f.room > 0 {
			f.room--
			a.enc.add(a.enc.batchSummary(request, a.seed.span(k), n, e))
		} else {
			batch := *n.totals
			batch.count(e)
			f.fold(request, folds{n.tree.name: &batch})
		}
		a.leaveForeign(f)
	}
}
