"""Check capture in windows: what it costs, and that it survives many of them.

KERNSPAN_CYCLES sets how many windows the check "cycles" makes.
"""

import json
import math
import os
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

from checking import Run
from jobs import Job
from tallies import kernspan_tally
from toolkit import python

WORKLOADS = ["gpt2", "decode"]
WINDOW = 0.3  # seconds. A turn with a window is twice as long, so it has the detach too
SETTLED = 0.1  # by then the window's steps are free of the attach
TURN = 0.2
ROUNDS = 12

CYCLE_FLAGS = ["--every", "45ms", "--duration", "25ms"]
CYCLE_SECONDS = 130


class Worker:
    """A process of windowed.py."""

    def __init__(self, run: Run, name: str, start: Callable[[list[str]], Job]) -> None:
        orders, replies = run.scratch / f"{name}.orders", run.kept / f"{name}.replies"
        os.mkfifo(orders)
        replies.write_text("")
        self.orders = os.open(orders, os.O_RDWR)  # which does not wait for a reader
        self.replies = run.cleanup.enter_context(replies.open())
        self.job = start(python("windowed.py", str(orders), str(replies)))
        self.deadline = run.deadline
        self.detaches = 0

    def reply(self) -> Any:
        line = ""

        def is_whole() -> bool:
            nonlocal line
            line += self.replies.readline()
            return line.endswith("\n")

        self.job.until(self.deadline, is_whole)
        return json.loads(line)

    def turn(self, workload: str, seconds: float, window: bool = False) -> list[float]:
        """Return when each step of a turn ended."""
        os.write(self.orders, f"{workload} {seconds} {window}\n".encode())
        reply = self.reply()
        self.detaches = reply["detaches"]
        return list(reply["ends"])

    def step_time(self, workload: str) -> float:
        ends = self.turn(workload, TURN)
        return ends[-1] / len(ends)

    def finish(self) -> None:
        os.close(self.orders)
        self.job.wait(self.deadline)


def mean_and_error(values: Sequence[float]) -> tuple[float, float]:
    return statistics.mean(values), statistics.stdev(values) / math.sqrt(len(values))


def time_windows(run: Run, name: str, ours: Worker, twin: Worker, never: Any) -> str:
    """Each round is a turn with a window, then one without, and one of the twin's."""
    losses, slowdowns, edges, ratios = [], [], [], []
    before = ours.step_time(name)
    for _ in range(ROUNDS):
        ends = ours.turn(name, 2 * WINDOW, window=True)
        after = ours.step_time(name)
        ratios.append(after / twin.step_time(name))
        control = (before + after) / 2
        before = after
        lost = ends[-1] - len(ends) * control
        inside = [end for end in ends if SETTLED < end < WINDOW]
        if len(inside) < 2:
            run.faults.append(f"{name}: a window had no steps: {ends[:20]}")
            continue
        slowdown = (inside[-1] - inside[0]) / (len(inside) - 1) / control
        lost_a_second = 1 - 1 / slowdown
        slowdowns.append(slowdown)
        edges.append(lost - WINDOW * lost_a_second)
        losses.append(100 * (edges[-1] + lost_a_second) / 60)

    loss, loss_error = mean_and_error(losses)
    run.require(loss + 2 * loss_error < 1, f"{name} may lose 1% or more")
    # The twin takes out the machine's drift, and the first rounds its own difference.
    detached, detached_error = mean_and_error(ratios)
    fresh, fresh_error = mean_and_error(never)
    ratio = detached / fresh
    error = ratio * math.hypot(detached_error / detached, fresh_error / fresh)
    run.require(ratio - 3 * error < 1.01, f"{name} stays slower after a detach")
    return (
        f"\n     {name}: {1e3 * before:.2f} ms a step, "
        f"{statistics.mean(slowdowns):.3f} times that in a window; "
        f"attach and detach cost {1e3 * statistics.mean(edges):.0f} ms; "
        f"1 s in 60 loses {loss:.2f}% ± {2 * loss_error:.2f}; "
        f"detached over never attached {ratio:.3f} ± {2 * error:.3f}"
    )


def time_first_window(ours: Worker) -> str:
    """Run on until the first detach, as a slow attach may outlast the window."""
    start = time.monotonic()
    ends = ours.turn("gpt2", 2 * WINDOW, window=True)
    while not ours.detaches:
        ends += [ends[-1] + end for end in ours.turn("gpt2", TURN)]
    longest = max(b - a for a, b in zip([0, *ends], ends, strict=False))
    return (
        f"the first detach came within {time.monotonic() - start:.1f} s, "
        f"and the longest step before it took {1e3 * longest:.0f} ms"
    )


def one_in_sixty(run: Run) -> str:
    """With 1 s in 60, GPT-2 and a decode loop lose under 1% (± two standard errors)."""
    flags = ["-o", str(run.trace), "--paused", "--duration", f"{WINDOW}s"]
    ours = Worker(run, "windows", lambda command: run.record(command, *flags))
    twin = Worker(run, "twin", lambda command: run.start("twin", command))
    ours.reply()
    twin.reply()
    never = {
        name: [ours.step_time(name) / twin.step_time(name) for _ in range(ROUNDS)]
        for name in WORKLOADS
    }
    first_window = time_first_window(ours)
    figures = [time_windows(run, name, ours, twin, never[name]) for name in WORKLOADS]
    ours.finish()
    twin.finish()
    run.expect("detaches", ours.detaches, 1 + ROUNDS * len(WORKLOADS))
    tally = kernspan_tally(ours.job)
    run.expect("dropped", tally.dropped, 0)
    return f"{tally}; {first_window}{''.join(figures)}"


def count_of(rows: Any, name: str) -> int:
    return sum(row["count"] for row in rows if row["name"].startswith(name))


def cycles(run: Run) -> str:
    """2,000 windows, with graphs, threads, forks and rests: all is right and linked."""
    wanted = int(os.environ.get("KERNSPAN_CYCLES", "2000"))
    command = [run.builds.cycles(), str(wanted), str(CYCLE_SECONDS)]
    job, stats = run.summarise(command, *CYCLE_FLAGS)
    result = json.loads(job.stdout())
    run.require(result["cycles"] >= wanted, f"only {result['cycles']} detaches")
    run.expect("wrong results", result["wrong"], 0)

    windows = stats["windows"]
    (run.kept / "cycles.windows.json").write_text(json.dumps(windows))
    linked = sum(window["linked"] > 0 for window in windows)
    run.require(linked >= 0.95 * wanted, f"only {linked} windows have linked work")
    # Work that is launched while capture is being switched has no call.
    edges = sorted(window["work"] - window["linked"] for window in windows)
    broken = sum(w["work"] > 40 and 2 * w["linked"] < w["work"] for w in windows)
    run.expect("windows whose work is mostly unlinked", broken, 0)
    replays = count_of(stats["calls"], "cudaGraphLaunch")
    nodes = count_of(stats["top_kernels"], "node")
    run.require(nodes >= 0.995 * result["nodes"] * replays, "replays lack kernels")
    tally = kernspan_tally(job)
    faults = {p: n for p, n in stats["problems"].items() if "unlinked" not in p}
    run.expect("problems", faults, {})
    return (
        f"{result}; {linked} of {len(windows)} windows have linked work; unlinked in "
        f"a window: median {edges[len(edges) // 2]}, most {edges[-1]}; "
        f"{nodes:,} nodes of {replays:,} replays; {tally}; {stats['problems']}"
    )
