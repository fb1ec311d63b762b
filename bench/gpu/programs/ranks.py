"""A worker for torchrun: rank 0 launches 100 kernels, rank 1 200, all on one GPU."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")  # NCCL refuses two ranks on one GPU
x = torch.empty(1024, device="cuda:0")
for _ in range(100 * (dist.get_rank() + 1)):
    x.add_(1)
torch.cuda.synchronize()
dist.all_reduce(torch.ones(1))
dist.destroy_process_group()
