package otlp

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
)

// NewMetricExporter returns an exporter for OpenTelemetry's metrics SDK that finds its endpoint as a
// [Sender] does, but by the _METRICS_ forms of the variables. Of d it reads Endpoint and Protocol.
// Over HTTP it always sends protobuf. It makes one attempt, as the next export of cumulative
// metrics makes up for a failed one. Its errors show no secrets.
func NewMetricExporter(ctx context.Context, d Delivery) (metric.Exporter, error) {
	to, err := metricSignal.newTarget(&d)
	if err != nil {
		return nil, err
	}
	x := &metricExporter{endpoint: to.name(), secrets: metricSignal.headerValues()}
	switch to.protocol {
	case "grpc":
		x.Exporter, err = newGRPCMetricExporter(ctx, to)
	case "", "http/protobuf", "http/json":
		x.Exporter, err = newHTTPMetricExporter(ctx, to)
	default:
		return nil, fmt.Errorf("unknown OTLP protocol %q: use http/protobuf, http/json or grpc", to.protocol)
	}
	if err != nil {
		return nil, fmt.Errorf("set up OTLP to %s: %w", x.endpoint, err)
	}
	return x, nil
}

func newGRPCMetricExporter(ctx context.Context, to *target) (metric.Exporter, error) {
	return otlpmetricgrpc.New(ctx,
		otlpmetricgrpc.WithEndpoint(to.grpcAddress()),
		otlpmetricgrpc.WithTLSCredentials(to.grpcSecurity()),
		otlpmetricgrpc.WithRetry(otlpmetricgrpc.RetryConfig{Enabled: false}),
		otlpmetricgrpc.WithDialOption(reconnect),
	)
}

func newHTTPMetricExporter(ctx context.Context, to *target) (metric.Exporter, error) {
	client := newCheckingClient(to.tls)
	client.Timeout = metricSignal.attemptTimeout()
	return otlpmetrichttp.New(ctx,
		otlpmetrichttp.WithEndpointURL(to.url.String()),
		otlpmetrichttp.WithHTTPClient(client),
		// With a certificate from the environment, the client would refuse an http:// endpoint.
		otlpmetrichttp.WithTLSClientConfig(nil),
		otlpmetrichttp.WithRetry(otlpmetrichttp.RetryConfig{Enabled: false}),
	)
}

// A metricExporter makes the errors of OpenTelemetry's exporter fit to show.
type metricExporter struct {
	metric.Exporter
	endpoint string
	secrets  []string
}

func (x *metricExporter) Export(ctx context.Context, metrics *metricdata.ResourceMetrics) error {
	err := x.Exporter.Export(ctx, metrics)
	// The text of the outermost error is fixed, so classify could not take a redirect's query out of it.
	o := classify(cmp.Or(errors.Unwrap(err), err))
	switch {
	case o.err != nil:
		return x.failure(o.err.Error())
	case o.rejected > 0:
		return x.failure(o.remark)
	default: // a partial success that rejects nothing is only a warning
		return nil
	}
}

func (x *metricExporter) failure(message string) error {
	return errors.New(x.endpoint + ": " + redact(message, x.secrets))
}
