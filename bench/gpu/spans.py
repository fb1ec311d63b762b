"""Read OTLP/JSON spans, from a file or as an endpoint."""

import gzip
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Span:
    trace: str
    id: str
    parent: str
    name: str
    kind: str
    attributes: dict[str, str]  # its own and its resource's


class Spans:
    """A set of spans, to which other threads may add."""

    def __init__(self) -> None:
        self._by_id: dict[tuple[str, str], Span] = {}

    def add(self, request: bytes) -> None:
        for group in json.loads(request).get("resourceSpans", []):
            resource = attributes(group.get("resource", {}))
            for scope in group.get("scopeSpans", []):
                for encoded in scope.get("spans", []):
                    span = decode(encoded, resource)
                    self._by_id[span.trace, span.id] = span

    def of_kind(self, *kinds: str) -> list[Span]:
        return [span for span in self._by_id.copy().values() if span.kind in kinds]

    def parent(self, span: Span) -> Span | None:
        return self._by_id.get((span.trace, span.parent))

    def launch(self, work: Span) -> Span | None:
        """Return the call that GPU work hangs from."""
        call = self.parent(work)
        return call if call and call.kind == "api" else None

    def enclosing_range(self, work: Span) -> Span | None:
        """Return the innermost range around the launch of GPU work."""
        span = self.launch(work)
        while span and span.kind != "range":
            span = self.parent(span)
        return span


def decode(span: dict[str, Any], resource: dict[str, str]) -> Span:
    keys = "traceId", "spanId", "parentSpanId"  # OTLP allows hex in either case
    trace, own, parent = (span.get(key, "").lower() for key in keys)
    merged = resource | attributes(span)
    return Span(trace, own, parent, span["name"], merged["gpu.kind"], merged)


def attributes(owner: dict[str, Any]) -> dict[str, str]:
    pairs = owner.get("attributes", [])
    return {p["key"]: str(value) for p in pairs for value in p["value"].values()}


def read(path: Path) -> Spans:
    spans = Spans()
    for line in path.read_bytes().splitlines():
        spans.add(line)
    return spans


@contextmanager
def endpoint(spans: Spans) -> Iterator[str]:
    """Serve OTLP/HTTP on a loopback port, adding to spans. Yield its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            packed = self.headers["Content-Encoding"] == "gzip"
            spans.add(gzip.decompress(body) if packed else body)
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"{}")

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
