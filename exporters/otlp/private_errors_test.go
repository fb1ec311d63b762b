package otlp

import (
	"testing"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/kernspan/kernspan/internal/testkit/tracetest"
)

// errorFor returns the error that OpenTelemetry's own client makes of an answer.
func errorFor(t *testing.T, protocol string, answer tracetest.Answer) error {
	t.Helper()
	endpoint := &tracetest.Endpoint{
		Protocol: protocol,
		Answer:   func(tracetest.Request) tracetest.Answer { return answer },
	}
	endpoint.Start(t)
	c, err := newClient(t.Context(), &Delivery{Endpoint: endpoint.URL, Protocol: protocol})
	if err != nil {
		t.Fatal(err)
	}
	defer c.stop()

	span := &tracepb.Span{TraceId: []byte("0123456789abcdef"), SpanId: []byte("01234567"), Name: "span"}
	scope := &tracepb.ScopeSpans{Spans: []*tracepb.Span{span}}
	return c.UploadTraces(t.Context(), []*tracepb.ResourceSpans{{ScopeSpans: []*tracepb.ScopeSpans{scope}}})
}

func TestPrivateThrottleField(t *testing.T) {
	const want = 7 * time.Second
	err := errorFor(t, "http/protobuf", tracetest.Answer{HTTP: 429, RetryAfter: want})
	if got, ok := httpRetryAfter(err); !ok || got != want {
		t.Errorf("httpRetryAfter(%#v) = %v, %t, want %v: has otlptracehttp changed its error?", err, got, ok, want)
	}

	err = errorFor(t, "http/protobuf", tracetest.Answer{HTTP: 400})
	if _, ok := httpRetryAfter(err); ok {
		t.Errorf("httpRetryAfter(%#v) would retry a bad request", err)
	}
}

func TestPrivateRejectedItemsField(t *testing.T) {
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		err := errorFor(t, protocol, tracetest.Answer{Rejected: 1})
		if got, ok := rejectedItems(err); !ok || got != 1 {
			t.Errorf("rejectedItems(%#v) = %d, %t, want 1: has the %s client changed its error?",
				err, got, ok, protocol)
		}
	}
}
