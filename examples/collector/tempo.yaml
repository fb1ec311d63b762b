# UNTESTED: kernspan has not been run against Tempo, nor has this file been loaded.
#
# Grafana Tempo 2 behind collector.yaml:
#
#   tempo -config.file=tempo.yaml -config.expand-env=true
#
# Tempo writes a variable as ${NAME:-default}, without the Collector's "env:". These
# addresses are loopback only; set the TEMPO_* variables to listen elsewhere.
server:
  http_listen_address: ${TEMPO_ADDRESS:-127.0.0.1}
  http_listen_port: 3200
  grpc_listen_address: ${TEMPO_ADDRESS:-127.0.0.1}

distributor:
  receivers:
    otlp:
      protocols:
        grpc:
          endpoint: ${TEMPO_OTLP_GRPC:-127.0.0.1:14317}
        http:
          endpoint: ${TEMPO_OTLP_HTTP:-127.0.0.1:14318}
  # The default of 2048 cuts the longest kernel names.
  max_attribute_bytes: 8192

storage:
  trace:
    backend: local
    local:
      path: ${TEMPO_DATA:-/var/tempo}/blocks
    wal:
      path: ${TEMPO_DATA:-/var/tempo}/wal
      # Search may miss spans that are older than this when they arrive. Open those
      # by id, or send them with --shift-to-now.
      ingestion_time_range_slack: 2m

overrides:
  defaults:
    global:
      # Tempo drops the rest of a larger trace, and may still answer OK. The default
      # is 5 MB; this leaves 4 kB for each of the 5,000 spans of --max-spans.
      max_bytes_per_trace: 20000000
    ingestion:
      # Tempo may refuse more than this with an error that must not be retried. Keep
      # the sum of all nodes' --otlp-rate below it.
      rate_limit_bytes: 15000000
      burst_size_bytes: 20000000
      # Traces still open. kernspan makes one for each step or request.
      max_traces_per_user: 10000
