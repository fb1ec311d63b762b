package otlp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// maxLineBytes is far above the lines that we or the Collector write.
const maxLineBytes = 32 << 20

// Resend reads OTLP/JSON lines, as a [File] writes them, and gives their spans to
// a destination unchanged. It returns how many there were. It stops at a bad line,
// which the error names.
func Resend(ctx context.Context, lines io.Reader, to Destination) (spans int64, err error) {
	scanner := bufio.NewScanner(lines)
	scanner.Buffer(nil, maxLineBytes)
	number := 1
	for ; scanner.Scan(); number++ {
		if len(bytes.TrimSpace(scanner.Bytes())) == 0 {
			continue
		}
		requests, err := parseLine(scanner.Bytes(), to.requestBytes())
		if err != nil {
			return spans, fmt.Errorf("line %d is no OTLP/JSON: %w", number, err)
		}
		for _, r := range requests {
			if err := to.take(ctx, r); err != nil {
				return spans, err
			}
			spans += r.count
		}
	}
	if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
		return spans, fmt.Errorf("line %d is longer than %d MiB", number, maxLineBytes>>20)
	} else if err != nil {
		return spans, fmt.Errorf("line %d: %w", number, err)
	}
	return spans, nil
}

// parseLine returns a line's spans in requests of at most limit bytes.
func parseLine(line []byte, limit int) (requests []*request, err error) {
	var data tracepb.TracesData
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: 100}).Unmarshal(line, &data); err != nil {
		return nil, err
	}
	if data.ResourceSpans == nil {
		return nil, errors.New(`it has no "resourceSpans"`)
	}
	marshal := func(m proto.Message) []byte {
		b, marshalErr := proto.Marshal(m)
		err = errors.Join(err, marshalErr)
		return b
	}
	for _, resource := range data.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			var r *request
			for _, span := range scope.GetSpans() {
				if !mendIDs(span) {
					return nil, fmt.Errorf("the span %.60q has an id that is not hex digits, 32 for a trace and 16 for a span", span.GetName())
				}
				encoded := marshal(span)
				if r == nil || !r.fits(encoded, limit) {
					r = &request{
						resource: marshal(resource.GetResource()), resourceSchema: marshal(&tracepb.ResourceSpans{SchemaUrl: resource.GetSchemaUrl()}),
						scope: marshal(scope.GetScope()), scopeSchema: marshal(&tracepb.ScopeSpans{SchemaUrl: scope.GetSchemaUrl()}),
					}
					requests = append(requests, r)
				}
				r.add(encoded)
			}
		}
	}
	return requests, err
}

// mendIDs reads a span's ids again as hex: protojson took them for base64.
func mendIDs(span *tracepb.Span) bool {
	ok := true
	mend := func(id *[]byte, size int) {
		var err error
		*id, err = hex.DecodeString(base64.StdEncoding.EncodeToString(*id))
		ok = ok && err == nil && len(*id) == size
	}
	mend(&span.TraceId, 16)
	mend(&span.SpanId, 8)
	if len(span.ParentSpanId) > 0 {
		mend(&span.ParentSpanId, 8)
	}
	for _, link := range span.GetLinks() {
		mend(&link.TraceId, 16)
		mend(&link.SpanId, 8)
	}
	return ok
}
