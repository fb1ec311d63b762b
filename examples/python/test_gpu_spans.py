"""Runs gpu_spans with the real OpenTelemetry SDK and the real kernspan.

A stand-in for the profiler writes the ranges and launches as PyTorch would.
KERNSPAN names the binary.
"""

import asyncio
import json
import os
import subprocess
import tempfile
import threading
import unittest
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from gpu_spans import batch_range, request_range
from opentelemetry.sdk.trace import TracerProvider, sampling

tracer = TracerProvider(sampler=sampling.ALWAYS_ON).get_tracer("test")


class Profiler:
    def __init__(self):
        self.events = []
        self.clock = count(1_700_000_000_000_000, 10)

    def add(self, cat, name, start, **args):
        self.events.append(
            {"ph": "X", "cat": cat, "name": name, "pid": 1}
            | {"tid": threading.get_native_id(), "args": args}
            | {"ts": start, "dur": next(self.clock) - start}
        )

    @contextmanager
    def range(self, text):
        start = next(self.clock)
        yield
        self.add("user_annotation", text, start)

    def launch(self, kernel):
        start = next(self.clock)
        self.add("cuda_runtime", "cudaLaunchKernel", start, correlation=start)
        self.add("kernel", kernel, start + 5, correlation=start, device=0, stream=7)

    def spans(self):
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "spans.jsonl")
            subprocess.run(
                [os.environ["KERNSPAN"], "convert", "-", "-o", out],
                input=json.dumps({"traceEvents": self.events}).encode(),
                capture_output=True,
                check=True,
            )
            return [
                span
                for line in out.read_text().splitlines()
                for resource in json.loads(line)["resourceSpans"]
                for scope in resource["scopeSpans"]
                for span in scope["spans"]
            ]


def ids(span):
    context = span.get_span_context()
    return f"{context.trace_id:032x}", f"{context.span_id:016x}"


def ancestry(spans, name):
    """Return the names from a span upwards, and the ids of the parent above them."""
    by_id = {span["spanId"]: span for span in spans}
    (span,) = (span for span in spans if span["name"] == name)
    names = [name]
    while span.get("parentSpanId") in by_id:
        span = by_id[span["parentSpanId"]]
        names.append(span["name"])
    return names, (span["traceId"], span.get("parentSpanId"))


class GPUSpans(unittest.TestCase):
    def setUp(self):
        self.gpu = Profiler()

    def serve(self, kernel):
        with request_range("generate", self.gpu.range):
            self.gpu.launch(kernel)

    def test_request(self):
        with tracer.start_as_current_span("POST") as request:
            self.serve("gemm")
        self.assertEqual(
            ancestry(self.gpu.spans(), "gemm"),
            (["gemm", "cudaLaunchKernel", "generate"], ids(request)),
        )

    def test_no_current_span(self):
        self.serve("gemm")
        names, (_, parent) = ancestry(self.gpu.spans(), "gemm")
        self.assertEqual((names[2], parent), ("generate", None))

    def test_unsampled_request(self):
        unsampled = TracerProvider(sampler=sampling.ALWAYS_OFF).get_tracer("test")
        with unsampled.start_as_current_span("POST"):
            self.serve("gemm")
        self.assertEqual(self.gpu.spans(), [])

    def test_batch(self):
        requests = [tracer.start_span("POST") for _ in range(3)]
        with batch_range("decode", requests, self.gpu.range):
            self.gpu.launch("gemm")
        spans = self.gpu.spans()
        names, (batch, parent) = ancestry(spans, "gemm")
        self.assertEqual((names[2], parent), ("decode", None))
        for trace_id, span_id in map(ids, requests):
            (summary,) = (span for span in spans if span["traceId"] == trace_id)
            self.assertEqual(summary["parentSpanId"], span_id)
            self.assertEqual(summary["links"][0]["traceId"], batch)

    def test_asyncio(self):
        async def handle(name):
            with tracer.start_as_current_span("POST") as request:
                await asyncio.sleep(0)
                self.serve(f"{name} on the loop")
                await asyncio.to_thread(self.serve, f"{name} on a thread")
                return request

        async def both():
            return await asyncio.gather(handle("a"), handle("b"))

        requests = asyncio.run(both())
        spans = self.gpu.spans()
        for name, request in zip("ab", requests, strict=True):
            for where in "on the loop", "on a thread":
                self.assertEqual(ancestry(spans, f"{name} {where}")[1], ids(request))


if __name__ == "__main__":
    unittest.main()
