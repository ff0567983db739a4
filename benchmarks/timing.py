"""Clocks, and the tables that the sections print."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

BASELINES = Path(__file__).parent / "baselines"


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def side_by_side(*works: Callable[[], object], repeats: int = 3) -> list[float]:
    """Each one's median time. They take turns, so that a slow spell of the machine hits all."""
    return [
        median(times) for times in zip(*(map(seconds, works) for _ in range(repeats)), strict=True)
    ]


class Finished(NamedTuple):
    lines: list[tuple[float, str]]  # what it printed, and when

    def time_of(self, text: str) -> float:
        return next(when for when, line in self.lines if text in line)

    @property
    def reply(self) -> Any:
        return json.loads(next(line for _, line in self.lines if line[0] in "[{"))


def python(*arguments: object, **environment: str) -> Finished:
    """Run a new Python process to its end."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert process.stdout
    lines = [(time.perf_counter() - began, line) for line in process.stdout]
    if process.wait():
        raise RuntimeError("".join(line for _, line in lines))
    return Finished(lines)


def command(*arguments: object, **environment: str) -> Finished:
    return python("-m", "adaptnet", *arguments, **environment)


def heading(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" + "|--:" * (len(titles) - 1) + "|")


def row(*cells: object) -> None:
    print("|", " | ".join(map(_spelled, cells)), "|", flush=True)


def _spelled(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:,.0f}" if cell >= 99.95 else f"{cell:#.3g}"
