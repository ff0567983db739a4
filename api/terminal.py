"""What the command line shows. Users' text is never read as markup or as control codes."""

import math
import secrets
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from adaptnet.environment.errors import RunError
from adaptnet.orchestrator.run import Progress

if TYPE_CHECKING:
    import xarray as xr

    from adaptnet.analysis.result import Result
    from adaptnet.analysis.sweep_result import Sweep

_LOG_EVERY_S = 10.0


class TerminalProgress(Progress):
    """A bar on a terminal, and occasional lines in a log."""

    def __init__(self, unit: str) -> None:
        self._console, self._unit, self._logged_s = Console(stderr=True), unit, -math.inf
        self.bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TimeRemainingColumn(),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._task = self.bar.add_task("Reading the scenario", total=None)

    def status(self, text: str) -> None:
        self.bar.update(self._task, description=text)
        if self.bar.disable:
            self._console.out(text, highlight=False)

    def advance(self, done: int, total: int) -> None:
        text = f"{done:,} of {total:,} {self._unit}"
        self.bar.update(self._task, description=text, completed=done, total=total)
        if done == total or time.monotonic() > self._logged_s + _LOG_EVERY_S:
            self._logged_s = time.monotonic()
            self.status(text)


@contextmanager
def running(folder: Path | None, unit: str = "rounds") -> Iterator[Progress]:
    shown = TerminalProgress(unit)
    try:
        with shown.bar:
            yield shown
    except KeyboardInterrupt:
        resumable = folder is not None and any(folder.glob("checkpoint-*"))
        hint = f" To go on: adaptnet resume {shlex.quote(str(folder))}" if resumable else ""
        raise RunError(f"interrupted.{hint}") from None


def fresh_folder(source: str) -> Path:
    return Path(
        "runs", f"{Path(source).stem}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    )


def show_result(result: "Result", folder: Path) -> None:
    sizes = result.data.sizes
    counts = ", ".join(
        f"{sizes[name]:,} {name}{'s' * (sizes[name] != 1)}" for name in ("agent", "round", "trial")
    )
    _say(f"{counts} ({result.data.attrs['engine']})")
    _show_table(result.summary())
    _say(*result.findings(), f"Report: {folder / 'report.html'}")


def show_sweep(sweep: "Sweep", folder: Path) -> None:
    _say(f"{sweep.default_score} in each cell:")
    _show_table(sweep.table())
    _say(*sweep.findings(), f"Results and figures: {folder}")


def show_prediction(theory: "xr.Dataset") -> None:
    import numpy as np

    table = theory.drop_dims([d for d in theory.dims if d != "algorithm"]).to_dataframe()
    levels = ["steady_msd", "series_msd", "first_order_msd", "steady_emse", "excess_risk"]
    with np.errstate(divide="ignore"):
        shown = (10 * np.log10(table[levels])).add_suffix("_db")
    shown = shown.join(table[["convergence_rate", "mu_s", "sampled_min", "sampled_max"]])
    shown["stable"] = table["stable"].map({1: "yes", 0: "no"})
    _show_table(shown.dropna(axis=1, how="all"))
    if np.isfinite(connectivity := float(theory["algebraic_connectivity"])):
        _say(f"Algebraic connectivity: {connectivity:.4g}")
    for name, row in table.iterrows():
        _say(*[f"{name}: an approximation ({row.approximation})."] * bool(row.approximation))
        _say(*[f"{name}: {row.why_not}"] * bool(row.why_not))


def _show_table(frame: Any) -> None:
    """In as many parts as the terminal's width needs, so that no number is cut short."""
    console = Console(highlight=False)
    names = [_plain(name) for name in frame.index]
    room = console.width - max(map(len, [*names, "algorithm"])) - 2
    parts: list[list[tuple[str, list[str]]]] = []
    used = room
    for heading in frame.columns:
        title = _plain(heading).replace("_db", " (dB)").replace("_", " ")
        cells = [_number(value, str(heading)) for value in frame[heading]]
        width = max(map(len, [*cells, *title.split(), ""])) + 3
        if used + width > room:
            parts, used = [*parts, []], 0
        parts[-1].append((title, cells))
        used += width
    for part in parts:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        table.add_column(Text(_plain(frame.index.name or "")), overflow="fold")
        for title, _ in part:
            table.add_column(Text("\n".join(title.split())), justify="right", no_wrap=True)
        for row in zip(names, *(cells for _, cells in part), strict=True):
            table.add_row(*map(Text, row))
        console.print("", table, "")


def _number(value: Any, heading: str) -> str:
    if isinstance(value, str):
        return _plain(value)
    if math.isnan(value):
        return "-"
    if heading.endswith("_db"):
        return f"{value:.2f}"
    return (
        f"{value:,.0f}"
        if 1000 <= abs(value) < 1e12
        else f"{value:.{6 if 0.99 < value < 1.01 else 4}g}"
    )


def _say(*lines: str) -> None:
    for line in lines:
        print("\n".join(map(_plain, line.splitlines())))


def _plain(text: object) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))
