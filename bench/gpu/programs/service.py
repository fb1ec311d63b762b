"""Serve GET /N on a loopback port, which it prints, by launching N kernels."""

from http.server import BaseHTTPRequestHandler, HTTPServer

import torch

x = torch.empty(1024, device="cuda")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        torch.cuda.nvtx.range_push(f"generate {self.headers['traceparent']}")
        for _ in range(int(self.path.lstrip("/"))):
            x.add_(1)
        torch.cuda.synchronize()
        torch.cuda.nvtx.range_pop()
        self.send_response(204)
        self.end_headers()


x.add_(1)  # loads the kernel, which no request should wait for
torch.cuda.synchronize()
with HTTPServer(("127.0.0.1", 0), Handler) as server:
    print(server.server_port, flush=True)
    server.serve_forever()
