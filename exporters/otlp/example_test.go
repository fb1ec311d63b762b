package otlp_test

import (
	"context"
	"fmt"
	"io"
	"log"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/kernspan/kernspan/exporters/otlp"
	"github.com/kernspan/kernspan/intercept"
	"github.com/kernspan/kernspan/pipeline"
)

// Write a span for each range, as OTLP/JSON lines. Each of the three steps is a trace.
func ExampleNewExporter() {
	ctx := context.Background()
	files, err := intercept.Open(ctx, "../../examples/gpt2-train.json.gz")
	if err != nil {
		log.Fatal(err)
	}
	lines := io.Discard // or a .jsonl file
	exporter := otlp.NewExporter(otlp.NewFile(lines), otlp.Config{Detail: otlp.Summary})
	_, err = pipeline.Run(ctx, pipeline.Config{
		Sources:   []pipeline.Source{files},
		Exporters: []pipeline.Exporter{exporter},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(exporter.Result().Spans, "spans in", exporter.Result().Traces, "traces")
	// Output: 9 spans in 3 traces
}

// Deliver spans, here to an exporter of OpenTelemetry's SDK in place of an Endpoint.
// Only the report tells whether they arrived.
func ExampleNewSender() {
	ctx := context.Background()
	files, err := intercept.Open(ctx, "../../examples/gpt2-train.json.gz")
	if err != nil {
		log.Fatal(err)
	}
	backend := tracetest.NewInMemoryExporter()
	sender, err := otlp.NewSender(ctx, otlp.Delivery{SpanExporter: backend})
	if err != nil {
		log.Fatal(err)
	}
	_, err = pipeline.Run(ctx, pipeline.Config{
		Sources:   []pipeline.Source{files},
		Exporters: []pipeline.Exporter{otlp.NewExporter(sender, otlp.Config{})},
	})
	if err != nil {
		log.Fatal(err)
	}
	report, err := sender.Close()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Delivered, "delivered,", report.Lost, "lost,", len(backend.GetSpans()), "arrived")
	// Output: 8571 delivered, 0 lost, 8571 arrived
}
