"""Check `kernspan lucky` against ncu run directly, and against ncu on every kernel."""

import argparse
import contextlib
import csv
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jobs import Failure, Job
from toolkit import PROGRAMS, find_tool, python

TIMEOUT = 120

# How far lucky may be from ncu, in percent of a unit's peak. The two measure
# different runs, at clocks that are left free.
TOLERANCE = 5

# lucky's keys, and the labels on ncu's own page.
LABELS = {
    "occupancy_pct": "Achieved Occupancy",
    "memory_pct": "Memory Throughput",
    "compute_pct": "Compute (SM) Throughput",
}
NCU = ["ncu", "--clock-control", "none"]
SECTIONS = ["--section", "SpeedOfLight", "--section", "Occupancy"]

# What limits.cu was written to show, by a part of each kernel's name.
LIMITS = {
    "churn<1,": "memory",
    "churn<512,": "compute",
    "lonely": "small grid",
    "thin": "low occupancy",
    "stalled": "latency",
}

Kernel = dict[str, Any]
Launch = dict[str, float]


def run(log: Path, command: Sequence[str]) -> tuple[Job, float]:
    start = time.monotonic()
    job = Job(log, command)
    try:
        job.wait(start + TIMEOUT)
    finally:
        job.stop()
    return job, time.monotonic() - start


def words(name: str) -> str:
    """Return what c++filt and kernspan agree on in a name."""
    return " ".join(re.findall(r"\w+", re.sub(r"(?<=lambda)\d+|#\d+", "", name)))


def directly(
    log: Path, program: list[str], kernels: list[Kernel]
) -> dict[str, list[Launch]]:
    """Return ncu's first launches by name, chosen and read without kernspan."""
    heads = (re.sub(r"\(anonymous namespace\)|^void ", "", k["name"]) for k in kernels)
    longest = (max(re.findall(r"\w+", h.split("(")[0]), key=len) for h in heads)
    choice = f"::regex:{'|'.join(longest)}:^[1-4]$"
    flags = ["--kernel-name-base", "mangled", "--kernel-id", choice]
    flags += ["--print-kernel-base", "mangled"]
    job, _ = run(
        log, [*NCU, *SECTIONS, *flags, "--csv", "--print-units", "base", *program]
    )
    launches: dict[tuple[str, str], Launch] = {}
    for row in csv.DictReader(x for x in job.stdout().splitlines() if x[:1] == '"'):
        if row["Metric Name"] in ["Duration", *LABELS.values()]:
            launch = launches.setdefault((row["ID"], row["Kernel Name"]), {})
            launch[row["Metric Name"]] = float(row["Metric Value"].replace(",", ""))
    by_name: dict[str, list[Launch]] = {}
    for (_, symbol), launch in launches.items():
        name = subprocess.check_output(["c++filt", "-r", symbol], text=True)
        by_name.setdefault(words(name), []).append(launch)
    return by_name


def compare(kernels: list[Kernel], direct: dict[str, list[Launch]]) -> list[str]:
    """Print lucky's figures beside ncu's, and return the disagreements."""
    wrong = []
    print("  occupancy      memory     compute  (lucky/ncu)")
    for k in kernels:
        name = re.sub(r"(\w+|\(anonymous namespace\))::|^void ", "", k["name"])[:60]
        measured = k.get("measured_launches", 0)
        launches = direct.get(words(k["name"]), [])[:measured]
        if not launches:
            wrong.append(f"{name}: lucky or ncu has no counters")
            continue
        total = sum(x["Duration"] for x in launches)
        for key, label in LABELS.items():
            theirs = sum(x[label] * x["Duration"] for x in launches) / total
            print(f"{k[key]:6.1f}/{theirs:<5.1f}", end="")
            if abs(k[key] - theirs) > TOLERANCE:
                wrong.append(f"{name}: {key} is {k[key]}, but {theirs:.1f} by ncu")
        print(f" {k['measured']} launches, {k['limit']}: {name}")
        for part, limit in LIMITS.items():
            if name.startswith(part) and k["limit"] != limit:
                wrong.append(f"{name}: the limit is {k['limit']}, not {limit}")
    return wrong


def time_all(log: Path, program: list[str], launches: int, cap: float) -> float:
    """Return ncu's seconds for every launch; past the cap, at the pace it had."""
    start = time.monotonic()
    job = Job(log, [*NCU, *SECTIONS, *program])

    def done() -> int:
        return job.stdout().count("==PROF== Profiling")

    try:
        job.until(start + TIMEOUT, lambda: done() > 1)  # the first sets ncu up
        first, before = time.monotonic(), done()
        with contextlib.suppress(Failure):
            job.until(first + cap, lambda: not job.running())
        if not job.running():
            job.wait(first + cap)
            return time.monotonic() - start
        now, count = time.monotonic(), done()
    finally:
        job.stop()
    print(f"ncu was stopped after {now - start:.1f} s, at {count} of {launches}")
    return now - start + (launches - count) * (now - first) / max(count - before, 1)


def check(kernspan: str, stem: Path, program: list[str], cap: float) -> list[str]:
    print(f"== {stem.name}")
    trace = f"{stem}.pftrace"
    command = [kernspan, "lucky", "--json", "-o", trace, "--", *program]
    job, seconds = run(Path(f"{stem}-lucky"), command)
    kernels = json.loads(job.stdout())["kernels"]
    wrong = compare(kernels, directly(Path(f"{stem}-ncu"), program, kernels))
    job, _ = run(Path(f"{stem}-stats"), [kernspan, "stats", "--json", trace])
    launches = json.loads(job.stdout())["kernels"]
    whole = time_all(Path(f"{stem}-all"), program, launches, cap)
    print(f"lucky {seconds:.1f} s, ncu on all {whole:.0f} s: {whole / seconds:.1f}x")
    return wrong


def build_limits(folder: Path) -> list[str]:
    program, source = str(folder / "limits"), str(PROGRAMS / "limits.cu")
    nvcc = find_tool("nvcc") or "nvcc"
    run(folder / "nvcc", [nvcc, "-O2", "-arch=native", "-o", program, source])
    return [program]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernspan", help="the binary to check")
    parser.add_argument("--only", choices=["limits", "gpt2"])
    parser.add_argument("--logs", type=Path, help="keep logs and traces in this folder")
    parser.add_argument(
        "--cap", type=float, default=30, help="seconds for ncu to profile every kernel"
    )
    args = parser.parse_args()
    subprocess.run(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"])
    wrong = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.logs or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for name in [args.only] if args.only else ["limits", "gpt2"]:
            try:
                gpt2 = python("gpt2.py", "launch-bound")
                program = gpt2 if name == "gpt2" else build_limits(folder)
                wrong += check(args.kernspan, folder / name, program, args.cap)
            except Failure as failure:
                wrong.append(str(failure))
    sys.exit("\n".join(wrong) or None)


if __name__ == "__main__":
    main()
