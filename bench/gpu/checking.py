"""What a check is given, and how it is run."""

import argparse
import contextlib
import json
import shutil
import subprocess
import textwrap
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import spans
from jobs import Failure, Job
from toolkit import Builds

STATS_TIMEOUT = 30
MAX_KEPT_BYTES = 16 << 20


class Skip(Exception):
    """A check cannot run on this machine, and this says why."""


@dataclass
class Run:
    """One check's surroundings, and what it has found wrong."""

    name: str
    kernspan: str
    builds: Builds
    scratch: Path
    kept: Path
    deadline: float
    flags: Sequence[str] = ()  # for each of its recordings
    cleanup: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    faults: list[str] = field(default_factory=list)

    @property
    def trace(self) -> Path:
        return self.scratch / f"{self.name}.pftrace"

    def start(self, name: str, command: Sequence[str]) -> Job:
        job = Job(self.kept / name, command)
        self.cleanup.callback(job.stop)
        return job

    def record(self, command: Sequence[str], *flags: str) -> Job:
        flags = flags or ("-o", str(self.trace))
        record = [self.kernspan, "record", *self.flags, *flags]
        return self.start(self.name, [*record, "--", *command])

    def record_spans(
        self, command: Sequence[str], *flags: str, exits: Sequence[int] = (0,)
    ) -> tuple[Job, spans.Spans]:
        path = self.scratch / f"{self.name}.jsonl"
        job = self.record(command, "-o", str(path), "--detail", "all", *flags)
        job.wait(self.deadline, exits)
        if not path.exists():
            raise job.failure("wrote no spans")
        return job, spans.read(path)

    def summarise(self, command: Sequence[str], *flags: str) -> tuple[Job, Any]:
        """Record the command, and return it with what `kernspan stats` says of it."""
        job = self.record(command, "-o", str(self.trace), *flags)
        job.wait(self.deadline)
        stats = [self.kernspan, "stats", "--json", str(self.trace)]
        return job, json.loads(subprocess.check_output(stats, timeout=STATS_TIMEOUT))

    def keep_trace(self) -> None:
        if self.trace.exists() and self.trace.stat().st_size < MAX_KEPT_BYTES:
            shutil.move(self.trace, self.kept / self.trace.name)

    def expect(self, what: str, got: object, want: object) -> None:
        if got != want:
            self.faults.append(f"{what}: got {got}, want {want}")

    def require(self, holds: object, fault: str) -> None:
        if not holds:
            self.faults.append(fault)


# A check returns its figures. Its docstring's first line says what it shows.
Check = Callable[[Run], str]


def new_parser(
    description: str | None, checks: Sequence[Check], groups: Iterable[str] = ()
) -> argparse.ArgumentParser:
    """Return a parser of the binary and the names of checks, or of their groups."""
    names = {check.__name__ for check in checks}.union(groups)

    def program(path: str) -> str:
        if not shutil.which(path):
            raise argparse.ArgumentTypeError(f"{path} is not a program")
        return path

    def check_name(name: str) -> str:
        if name not in names:
            raise argparse.ArgumentTypeError(f"no such check: {name}")
        return name

    parser = argparse.ArgumentParser(
        description=description,
        epilog="\n".join(f"{check.__name__:12} {check.__doc__}" for check in checks),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "kernspan", metavar="KERNSPAN", type=program, help="the binary to check"
    )
    parser.add_argument(
        "checks", metavar="CHECK", nargs="*", type=check_name, help="default: all"
    )
    return parser


def attempt(check: Check, run: Run) -> tuple[str, str]:
    """Run a check, and return PASS, FAIL or SKIP with the lines that report it."""
    start, figures = time.monotonic(), ""
    with run.cleanup:
        try:
            figures = check(run)
        except Skip as why:
            return "SKIP", f"SKIP {run.name}: {why}"
        except Failure as failure:
            run.faults.append(str(failure))
        except Exception as error:  # the other checks still count
            run.faults.append(repr(error))
    run.keep_trace()
    verdict, took = "FAIL" if run.faults else "PASS", time.monotonic() - start
    lines = [f"{verdict} {run.name} ({took:.0f} s): {figures}"]
    lines += [textwrap.indent(fault, "     ") for fault in run.faults]
    return verdict, "\n".join(lines)


def perform(check: Check, run: Run) -> bool:
    verdict, text = attempt(check, run)
    print(text + "\n", end="", flush=True)  # whole, among other threads'
    return verdict == "PASS"
