package otlp

import (
	"net/http"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"
	metricspb "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	"google.golang.org/protobuf/proto"
)

func exportMetrics(t *testing.T, endpoint http.Handler) error {
	t.Helper()
	exporter, err := NewMetricExporter(t.Context(), Delivery{Endpoint: serve(t, endpoint)})
	if err != nil {
		t.Fatal(err)
	}
	return exporter.Export(t.Context(), &metricdata.ResourceMetrics{Resource: resource.Empty()})
}

func partialSuccess(t *testing.T, rejected int64, message string) http.Handler {
	t.Helper()
	body, err := proto.Marshal(&metricspb.ExportMetricsServiceResponse{
		PartialSuccess: &metricspb.ExportMetricsPartialSuccess{RejectedDataPoints: rejected, ErrorMessage: message},
	})
	if err != nil {
		t.Fatal(err)
	}
	return page(http.StatusOK, protobufType, string(body))
}

func TestMetricsFailOnlyIfPointsAreRejected(t *testing.T) {
	if err := exportMetrics(t, partialSuccess(t, 0, "consider gzip")); err != nil {
		t.Errorf("a mere warning failed the export: %v", err)
	}
	err := exportMetrics(t, partialSuccess(t, 3, "too old"))
	if err == nil || !strings.Contains(err.Error(), "too old (3 metric data points rejected)") {
		t.Errorf("rejected points gave %v", err)
	}
}

func TestMetricErrorsHideTheQueryOfARedirect(t *testing.T) {
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for name, login := range map[string]http.HandlerFunc{
		"form":    page(200, "text/html", "<html>Sign in</html>"),
		"hang-up": hangUp,
		"refusal": page(500, "", ""),
	} {
		for _, status := range []int{302, 307} {
			proxy := http.NewServeMux()
			proxy.Handle("/", http.RedirectHandler("/login?token=secret", status))
			proxy.Handle("/login", login)
			if err := exportMetrics(t, proxy); err == nil || strings.Contains(err.Error(), "secret") {
				t.Errorf("%d to a %s gave %v", status, name, err)
			}
		}
	}
}
