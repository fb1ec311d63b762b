"""Read what kernspan and floor.c say on stderr that they recorded."""

import re
from dataclasses import dataclass

from jobs import Job


@dataclass(frozen=True)
class Tally:
    kernels: int
    linked: int
    linkable: int
    warnings: dict[str, int]

    @property
    def dropped(self) -> int:
        return sum(n for w, n in self.warnings.items() if re.search("drop|lost", w))

    def __str__(self) -> str:
        warnings = "".join(f", {w} ({n:,})" for w, n in self.warnings.items())
        linked = f"linked {self.linked:,} of {self.linkable:,}"
        return f"{self.kernels:,} kernels, {linked}{warnings}"


def number(digits: str) -> int:
    return int(digits.replace(",", ""))


def kernspan_tally(job: Job) -> Tally:
    text = job.stderr()
    closing = re.search(
        r"kernspan: recorded .*?([\d,]+) kernels?\b.*linked ([\d,]+) of ([\d,]+)", text
    )
    if not closing:
        raise job.failure("has no closing line that counts kernels")
    kernels, linked, linkable = map(number, closing.groups())
    warnings = re.findall(r"kernspan: warning: (\w+) \(([\d,]+)\)", text)
    return Tally(kernels, linked, linkable, {w: number(n) for w, n in warnings})


def floor_kernels(job: Job) -> int:
    kernels = sum(map(int, re.findall(r"floor: kernels=(\d+)", job.stderr())))
    if not kernels:
        raise job.failure("counted no kernels")
    return kernels
