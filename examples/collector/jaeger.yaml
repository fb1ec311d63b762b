# Jaeger 2 behind collector.yaml, with its UI at http://127.0.0.1:16686:
#
#   jaeger --config jaeger.yaml
#
# It listens on loopback only, and leaves OTLP's usual ports to a Collector on the
# same machine. Set the JAEGER_* variables to listen elsewhere.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:JAEGER_OTLP_GRPC:-127.0.0.1:14317}
      http:
        endpoint: ${env:JAEGER_OTLP_HTTP:-127.0.0.1:14318}

exporters:
  jaeger_storage_exporter:
    trace_storage: spans

extensions:
  jaeger_storage:
    backends:
      spans:
        # A million spans take about 1 GB, and a restart loses them.
        memory:
          max_traces: 10000
  jaeger_query:
    storage:
      traces: spans
    enable_tracing: false
    http:
      endpoint: ${env:JAEGER_QUERY_HTTP:-127.0.0.1:16686}
    grpc:
      endpoint: ${env:JAEGER_QUERY_GRPC:-127.0.0.1:16685}

service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [jaeger_storage_exporter]
  telemetry:
    logs: {level: warn}
    metrics: {level: none}
