package otlp

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/kernspan/kernspan/internal/testkit/tracetest"
)

// savedLine returns one line of a file, with a span of each name.
func savedLine(scope string, names ...string) string {
	var spans []string
	for i, name := range names {
		spans = append(spans, fmt.Sprintf(`{"traceId":"%032x","spanId":"%016x","name":%q}`, 1, i+1, name))
	}
	const format = `{"resourceSpans":[{"resource":{},"scopeSpans":[{"scope":{"name":%q},"spans":[%s],` +
		`"schemaUrl":"https://a.invalid/1"}],"schemaUrl":"https://a.invalid/2"}]}` + "\n"
	return fmt.Sprintf(format, scope, strings.Join(spans, ","))
}

// resendTo returns the report of a resend, and the lines that it saved.
func resendTo(t *testing.T, e *tracetest.Endpoint, lines string) (Report, string) {
	t.Helper()
	s := newShipment(t, deliveryTo(e))
	if _, err := Resend(t.Context(), strings.NewReader(lines), s.Sender); err != nil {
		t.Fatal(err)
	}
	r, err := s.Close()
	if err != nil {
		t.Fatal(err)
	}
	return r, s.saved.String()
}

// refuseOver gives an answer to the requests that have more than limit bytes.
func refuseOver(limit int, a tracetest.Answer) func(tracetest.Request) tracetest.Answer {
	return func(r tracetest.Request) tracetest.Answer {
		if r.Bytes > limit {
			return a
		}
		return tracetest.Answer{}
	}
}

var tooLarge = tracetest.Answer{HTTP: 413, GRPC: codes.ResourceExhausted}

func TestRequestsKeepToTheLimit(t *testing.T) {
	// A large scope comes on top of a full request, and in JSON each bracket takes six bytes.
	line := savedLine(strings.Repeat("s", 50_000), slices.Repeat([]string{strings.Repeat("<", 10_000)}, 110)...)
	forProtocols(t, func(t *testing.T, protocol string) {
		t.Helper()
		e := (&tracetest.Endpoint{Protocol: protocol}).Start(t)
		if r, _ := resendTo(t, e, line); r.Delivered != 110 || len(e.Taken()) != 110 {
			t.Errorf("want 110 spans delivered, not %d: %+v", len(e.Taken()), r)
		}
		for _, r := range e.Requests() {
			if r.Bytes > maxMessageBytes {
				t.Errorf("a request has %d bytes", r.Bytes)
			}
		}
	})
}

func TestRequestThatIsTooLargeIsSplit(t *testing.T) {
	for _, answer := range []tracetest.Answer{
		tooLarge,
		{HTTP: 400, GRPC: codes.OutOfRange, Message: "request body too large"},
	} {
		forProtocols(t, func(t *testing.T, protocol string) {
			t.Helper()
			e := (&tracetest.Endpoint{Protocol: protocol, Answer: refuseOver(2000, answer)}).Start(t)
			wantAllDelivered(t, sendTo(t, e, deliveryTo(e)))
			if len(e.Taken()) != 201 || !slices.ContainsFunc(e.Requests(), isOver(2000)) {
				t.Errorf("want a refusal and 201 spans taken, not %d", len(e.Taken()))
			}
		})
	}
}

func isOver(limit int) func(tracetest.Request) bool {
	return func(r tracetest.Request) bool { return r.Bytes > limit }
}

func TestSpanThatIsTooLargeIsCounted(t *testing.T) {
	for name, size := range map[string]int{"for the endpoint": 5000, "for kernspan": maxRequestBytes} {
		t.Run(name, func(t *testing.T) {
			forProtocols(t, func(t *testing.T, protocol string) {
				t.Helper()
				large := strings.Repeat("k", size)
				e := (&tracetest.Endpoint{Protocol: protocol, Answer: refuseOver(2000, tooLarge)}).Start(t)
				r, saved := resendTo(t, e, savedLine("scope", large, "a", "b", "c"))
				if r.Delivered != 3 || r.Saved != 1 || r.TooLarge != 1 || !strings.Contains(r.Cause, "single span") {
					t.Errorf("want 3 spans delivered and 1 too large: %+v", r)
				}
				if saved != savedLine("scope", large) {
					t.Errorf("the span was saved as %.300s", saved)
				}
				if slices.ContainsFunc(e.Requests(), isOver(maxRequestBytes)) {
					t.Error("a request passed the limit")
				}
			})
		})
	}
}

func TestEndpointThatRefusesEverySizeGetsFewRequests(t *testing.T) {
	e := (&tracetest.Endpoint{Answer: always(tooLarge)}).Start(t)
	line := savedLine("scope", slices.Repeat([]string{"a"}, 1024)...)
	if r, saved := resendTo(t, e, line); r.TooLarge != 1024 || saved != line || len(e.Requests()) != 11 {
		t.Errorf("want the line saved whole after 11 requests, not %d: %+v", len(e.Requests()), r)
	}
}

func TestSavedLinesKeepToTheLimit(t *testing.T) {
	e := (&tracetest.Endpoint{Answer: always(tracetest.Answer{HTTP: 403})}).Start(t)
	_, saved := resendTo(t, e, savedLine("scope", slices.Repeat([]string{strings.Repeat(`"`, 10_000)}, 100)...))
	for line := range strings.Lines(saved) {
		if len(line) > maxRequestBytes {
			t.Errorf("a line has %d bytes", len(line))
		}
	}
	if spans := tracetest.ReadSpans(t, []byte(saved)); len(spans) != 100 {
		t.Errorf("%d spans were saved, want 100", len(spans))
	}
}

func TestRateCountsTheBytesOfJSON(t *testing.T) {
	line := savedLine("scope", slices.Repeat([]string{"gemm<float, 4>(Params&)"}, 100)...)
	e := (&tracetest.Endpoint{Protocol: "http/json"}).Start(t)
	resendTo(t, e, line)
	requests, err := parseLine([]byte(line), maxRequestBytes)
	if err != nil {
		t.Fatal(err)
	}
	counted := (&client{isJSON: true}).sentBytes(requests[0].appendTo(nil))
	if sent := e.Requests()[0].Bytes; counted < sent*99/100 || counted > sent*101/100 {
		t.Errorf("%d bytes were sent, and %d counted", sent, counted)
	}
}

func FuzzSplitRequest(f *testing.F) {
	f.Add([]byte(savedLine("scope", "a", "b")))
	f.Fuzz(func(t *testing.T, line []byte) {
		requests, _ := parseLine(line, fullRequestBytes)
		for _, r := range requests {
			message := r.appendTo(nil)
			envelope, spans := parseRequest(message)
			if int64(len(spans)) != r.count || !bytes.Equal(envelope.with(spans), message) {
				t.Errorf("a request of %d spans came apart into %d, or did not go back together", r.count, len(spans))
			}
		}
	})
}
