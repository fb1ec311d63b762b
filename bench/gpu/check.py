#!/usr/bin/env python3
"""Check `kernspan record` on an NVIDIA GPU, and print PASS or FAIL for each check.

It needs nvcc, and PyTorch, transformers and JAX in the Python that runs it.
The word "python" stands for all checks from "loader" on, which need no nvcc.
"""

import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import check_causes as causes
import check_cuda as cuda
import check_gauges as gauges
import check_hangs as hangs
import check_requests as requests
import check_unchanged as hooks
import check_windows as windows
from checking import Check, Run, new_parser, perform
from toolkit import Builds

# The checks of what a recording knows about Python. The word "python" chooses them all.
PYTHON: list[Check] = [
    causes.loader,
    causes.collector,
    causes.checkpoint,
    causes.recompile,
    causes.generate,
    causes.healthy,
    causes.operators,
    causes.workers,
    requests.current_span,
]

# A stage's checks run at once, each with that many seconds. Those that depend on
# speed come later, with the machine to themselves.
STAGES: list[tuple[float, list[Check]]] = [
    (80, [cuda.mixed, cuda.pytorch, cuda.jax, cuda.torchrun, cuda.contention]),
    (30, [cuda.million]),
    (45, [gauges.gpu_metrics]),
    (30, [cuda.request, cuda.sigkill]),
    (60, [hangs.hang, hangs.hang_killed, hangs.hang_in_graph, hangs.hang_at_exit]),
    (40, [hangs.hang_after_window]),
    (100, PYTHON),
    (100, [hooks.unchanged, hooks.steps_and_threads]),
    (100, [windows.one_in_sixty]),
    (180, [windows.cycles]),
]


def main() -> int:
    known = [check for _, checks in STAGES for check in checks]
    parser = new_parser(__doc__, known, groups=["python"])
    parser.add_argument(
        "--keep",
        metavar="DIR",
        default=os.environ.get("OUT"),
        help="keep the logs and the recordings under 16 MiB here (default: $OUT)",
    )
    args = parser.parse_intermixed_args()
    if "python" in args.checks:
        args.checks += [check.__name__ for check in PYTHON]

    results = []
    with tempfile.TemporaryDirectory() as folder:
        scratch, kept = Path(folder), Path(args.keep or f"{folder}/kept")
        kept.mkdir(parents=True, exist_ok=True)
        builds = Builds(scratch)
        for seconds, checks in STAGES:
            chosen = [c for c in checks if not args.checks or c.__name__ in args.checks]
            deadline = time.monotonic() + seconds
            runs = [
                Run(c.__name__, args.kernspan, builds, scratch, kept, deadline)
                for c in chosen
            ]
            with ThreadPoolExecutor(len(checks)) as pool:
                results += list(pool.map(perform, chosen, runs))
    print(f"{sum(results)} of {len(results)} passed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
