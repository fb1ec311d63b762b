"""Launch a kernel every 10 ms, printing the time after each, then die by SIGKILL."""

import os
import signal
import time

import torch

x = torch.empty(1024, device="cuda")
for _ in range(320):
    time.sleep(0.01)
    x.add_(1)
    torch.cuda.synchronize()
    print(time.monotonic(), flush=True)
os.kill(os.getpid(), signal.SIGKILL)
