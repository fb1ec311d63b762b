"""Time long-lived workers in short turns, so that all of them meet the same noise.

A worker is a command that takes `--turns ORDERS REPLIES`, two named pipes. For each
line `LEAD TIMED` in ORDERS it works for LEAD seconds, then for TIMED seconds more, and
writes to REPLIES the mean seconds that a unit of work took in the second part. It
exits when ORDERS closes.
"""

import os
import select
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from jobs import Failure, Job

# A tracer flushes in the background, a few times a second. The lead-in gives it a
# backlog, so that the timed part meets the flushes of a steady run. The pause lets
# it finish before the next worker starts.
LEAD, TIMED, PAUSE = 0.25, 0.5, 0.3

START_TIMEOUT, TURN_TIMEOUT = 120, 20


class Worker:
    def __init__(self, name: str, log: Path, command: Sequence[str]) -> None:
        self.name = name
        self.times: list[float] = []  # one for each round
        self.failure: Failure | None = None
        pipes = [f"{log}.orders", f"{log}.replies"]
        for pipe in pipes:
            os.mkfifo(pipe)
        # Opening for both reading and writing does not wait for the other end.
        self._orders, self._replies = (
            os.fdopen(os.open(pipe, os.O_RDWR), "r+b", buffering=0) for pipe in pipes
        )
        self.job = Job(log, [*command, "--turns", *pipes])

    def turn(self, deadline: float) -> float:
        self._orders.write(f"{LEAD} {TIMED}\n".encode())
        self.job.until(deadline, lambda: select.select([self._replies], [], [], 0.1)[0])
        return float(self._replies.readline())

    def dismiss(self) -> None:
        """Let the worker exit."""
        self._orders.close()

    def stop(self) -> None:
        self.dismiss()
        self.job.stop()
        self._replies.close()


def play(workers: Sequence[Worker], deadline: float | None = None) -> None:
    """Give each a turn, which must end by the deadline. One that fails drops out."""
    for worker in workers:
        if worker.failure:
            continue
        try:
            limit = max(deadline or 0, time.monotonic() + TURN_TIMEOUT)
            worker.times.append(worker.turn(limit))
        except Failure as failure:
            worker.failure = failure
            worker.stop()
            print(f"{worker.name} drops out: {failure}", flush=True)
        time.sleep(PAUSE)


def warm_up(workers: Sequence[Worker]) -> None:
    """Wait for the workers to start, and let each load its kernels."""
    play(workers, time.monotonic() + START_TIMEOUT)
    for worker in workers:
        worker.times.clear()


def rounds(workers: list[Worker], seconds: float) -> Iterator[int]:
    """Play rounds for that long, and yield the count after each.

    The order rotates and changes direction, so that no worker always follows the
    same one, while neighbours in the list stay close in time.
    """
    end, played = time.monotonic() + seconds, 0
    while time.monotonic() < end and not all(w.failure for w in workers):
        first = played % len(workers)
        order = workers[first:] + workers[:first]
        play(order[::-1] if played % 2 else order)
        played += 1
        yield played
