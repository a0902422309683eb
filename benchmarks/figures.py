"""Measurements, their targets, and the Markdown tables that show them.

A figure is a median with its spread. A ratio is taken round by round, between neighbours.
"""

import os
import platform
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

from benchmarks.load import Run


class Figure(list[float]):
    """One measure's value in each round. It formats as `median (lowest to highest)`."""

    @property
    def median(self) -> float:
        return median(self)

    def __truediv__(self, other: "Figure") -> "Figure":
        return Figure(mine / theirs for mine, theirs in zip(self, other, strict=True))

    def __format__(self, spec: str) -> str:
        middle, lowest, highest = (format(pick(self), spec) for pick in (median, min, max))
        return middle if lowest == highest else f"{middle} ({lowest} to {highest})"


class Samples(defaultdict[str, Figure]):
    """Everything measured of one subject, by name."""

    def __init__(self) -> None:
        super().__init__(Figure)

    def add(self, **values: float) -> None:
        for name, value in values.items():
            self[name].append(value)

    def add_run(self, name: str, run: Run) -> None:
        self.add(**{f"{name}.{field}": value for field, value in asdict(run).items()})


@dataclass(frozen=True)
class Verdict:
    """A figure against its target: one line of the table of targets."""

    measure: str
    target: str
    figure: str
    met: bool

    @property
    def cells(self) -> tuple[str, ...]:
        return self.measure, self.target, self.figure, "yes" if self.met else "**no**"


def at_least(measure: str, figure: Figure, floor: float, spec: str = ".2f") -> Verdict:
    return Verdict(measure, f"at least {floor:g}", format(figure, spec), figure.median >= floor)


def at_most(measure: str, figure: Figure, limit: float, spec: str = ".2f") -> Verdict:
    return Verdict(measure, f"at most {limit:g}", format(figure, spec), figure.median <= limit)


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (heads, *rows)]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]])


def hardware() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    processor = model[1] if model else platform.machine()
    return f"{os.cpu_count()} cores of {processor}, Python {platform.python_version()}"
