#!/usr/bin/env python3
"""Check `kernspan record` on an AMD GPU, and write a report to send back.

It needs ROCm 7 or later, with hipcc. One check needs PyTorch for ROCm in the
Python that runs it, and one needs rocprofv3; each is skipped without.
"""

import platform
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import check_amd as amd
from checking import Check, Run, attempt, new_parser
from toolkit import Builds, rocm_home

SECONDS = 300  # for each check
BACKEND = "--backend", "rocprofiler"

CHECKS: list[Check] = [
    amd.mixed,
    amd.rocprofv3,
    amd.implicit,
    amd.fork,
    amd.streaming,
    amd.sigkill,
    amd.windows,
    amd.hang,
    amd.million,
    amd.pytorch,
]


def machine(kernspan: str) -> str:
    """Return the versions that a reader of the report needs."""
    version = subprocess.check_output([kernspan, "--version"], text=True).strip()
    sdks = [path.name for path in rocm_home().glob("lib/librocprofiler-sdk.so.*")]
    lines = [
        version,
        f"Linux {platform.release()} on {platform.machine()}",
        f"ROCm in {rocm_home().resolve()}, with {max(sdks, default='no SDK')}",
    ]
    return "\n".join(lines)


def main() -> int:
    known = {check.__name__: check for check in CHECKS}
    parser = new_parser(__doc__, CHECKS)
    args = parser.parse_args()
    if not (rocm_home() / "bin/hipcc").exists():
        parser.error("found no hipcc; put it on PATH, or set ROCM_PATH")

    report = [machine(args.kernspan)]
    print(report[0], flush=True)
    verdicts = []
    with tempfile.TemporaryDirectory() as folder:
        scratch, kept = Path(folder), Path(folder, "kernspan-amd")
        kept.mkdir()
        builds = Builds(scratch)
        for name in args.checks or known:
            deadline = time.monotonic() + SECONDS
            run = Run(name, args.kernspan, builds, scratch, kept, deadline, BACKEND)
            verdict, text = attempt(known[name], run)
            print(text, flush=True)
            verdicts.append(verdict)
            report.append(text)
        counts = (f"{verdicts.count(v)} {v}" for v in ("PASS", "FAIL", "SKIP"))
        report.append(", ".join(counts))
        (kept / "report.txt").write_text("\n".join(report) + "\n")
        archive = shutil.make_archive(kept.name, "gztar", scratch, kept.name)
    print(f"{report[-1]}. This report, the logs and the traces are in {archive}")
    return 1 if "FAIL" in verdicts else 0


if __name__ == "__main__":
    sys.exit(main())
