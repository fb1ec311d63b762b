# An OpenTelemetry Collector between a kernspan on each node and Jaeger or Tempo:
#
#   otelcol --config collector.yaml
#   kernspan convert trace.json.gz --otlp-endpoint http://COLLECTOR:4318
#
# It listens on loopback only. To take spans from other machines, set COLLECTOR_GRPC
# and COLLECTOR_HTTP to addresses that they can reach. There is no TLS and no
# authentication here, so add both outside a private network.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:COLLECTOR_GRPC:-127.0.0.1:4317}
      http:
        endpoint: ${env:COLLECTOR_HTTP:-127.0.0.1:4318}

processors:
  # Past this the Collector refuses requests, and kernspan sends them again.
  memory_limiter:
    check_interval: 1s
    limit_mib: 1024

exporters:
  otlphttp:
    # Where jaeger.yaml and tempo.yaml listen by default.
    endpoint: ${env:BACKEND_URL:-http://127.0.0.1:14318}
    # With no queue and no batch processor, the Collector answers only once the
    # backend has. So kernspan retries, and saves what the backend cannot take. A
    # queue would acknowledge spans that it may drop later.
    sending_queue:
      enabled: false
    retry_on_failure:
      enabled: false

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlphttp]
  telemetry:
    logs: {level: warn}
    metrics: {level: none}
