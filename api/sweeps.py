"""A scenario run over a grid of settings."""

from collections.abc import Container, Iterator, Mapping
from contextlib import ExitStack
from itertools import product
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from adaptnet.analysis.sweep_cells import cell_of, failed_cell, joined
from adaptnet.analysis.sweep_result import Sweep
from adaptnet.base.blas import one_thread
from adaptnet.base.errors import RunError, ScenarioError, blame
from adaptnet.orchestrator.planning.overrides import overridden
from adaptnet.orchestrator.planning.scenario import Engine, Scenario
from adaptnet.orchestrator.planning.setup import Setup, require_samples, set_up
from adaptnet.orchestrator.progress import Progress
from adaptnet.orchestrator.run import Run
from adaptnet.orchestrator.storage.saving import Stamps, changed_file, stamps_of
from adaptnet.runs import finish
from adaptnet.scenarios import EngineLike, ScenarioLike, naming, read_table, scenario
from adaptnet.sweep_folder import SweepFolder

MAX_CELLS = 100_000


def sweep(
    source: ScenarioLike,
    grid: Mapping[str, Any] | None = None,
    engine: EngineLike = None,
    out: str | PathLike[str] | None = None,
    changes: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Sweep:
    """Run every combination of the values in `grid` and in the scenario's own [sweep] table.

    With `out`, finished cells are kept there and skipped on a rerun. A cell that fails is listed
    in the result and does not stop the others. On Ray each cell is a task, unless `actors` is set.
    A sweep over `seed` is an ensemble of networks, which its tables and figures pool.

    >>> sweep("intruder", {"data.dim": [2, 5]}).table().shape
    (2, 2)
    """
    progress = progress or Progress()
    with naming(source), ExitStack() as held:
        table, folder = read_table(source)
        changes = dict(changes or {})
        axes = _axes(table.pop("sweep", {}), grid or {}, changes)
        cells: dict[int, xr.Dataset] = {}
        scenarios: dict[int, Scenario] = {}
        for number, values in enumerate(product(*axes.values())):
            try:
                parsed = Scenario.parse(
                    overridden(table, changes | dict(zip(axes, values, strict=True))), folder=folder
                )
                scenarios[number] = scenario(parsed, engine=engine)
            except ScenarioError as error:
                cells[number] = failed_cell(error)
        held.enter_context(one_thread())  # theory's matrices are small
        total = len(cells) + len(scenarios)
        kept = held.enter_context(SweepFolder.claim(Path(out))) if out and scenarios else None
        for number, cell in _cells(scenarios, kept, progress):
            cells[number] = cell
            progress.advance(len(cells), total)
        if all(cell.attrs.get("bad_input") for cell in cells.values()):
            raise ScenarioError(cells[0].attrs["error"])
        result = Sweep(joined(axes, [cells[number] for number in range(total)]))
        if kept:
            kept.write(result)
        return result


def _axes(own: Any, given: Mapping[str, Any], fixed: Container[str]) -> dict[str, list[Any]]:
    def flattened(table: Any, prefix: str) -> Iterator[tuple[str, list[Any]]]:
        if isinstance(table, Mapping):  # TOML reads an unquoted a.b as a table
            for key, value in table.items():
                yield from flattened(value, f"{prefix}.{key}".lstrip("."))
        elif isinstance(table, list | tuple | range | np.ndarray) and len(table):
            yield prefix, table.tolist() if isinstance(table, np.ndarray) else list(table)
        else:
            raise ScenarioError(f"expected a list of values, found {table!r:.60}.", prefix)

    with blame("sweep"):
        axes = dict(flattened(own, "")) | dict(flattened(given, ""))
        axes = {key: values for key, values in axes.items() if key not in fixed}
        if not axes:
            raise ScenarioError('nothing varies. Add a [sweep] table, or --vary "data.dim=[2, 5]".')
        if (cells := prod(map(len, axes.values()))) > MAX_CELLS:
            raise ScenarioError(f"has {cells:,} cells, over the limit of {MAX_CELLS:,}.")
    return axes


def _cells(
    scenarios: dict[int, Scenario], kept: SweepFolder | None, progress: Progress
) -> Iterator[tuple[int, xr.Dataset]]:
    """First those that the folder holds, and then the others as they finish."""
    stamps = stamps_of(list(scenarios.values()))  # before any file is hashed or read
    names, missing = {}, {}
    for number, each in scenarios.items():
        names[number] = kept.name_of(each) if kept else ""
        if kept and (cell := kept.find(names[number])) is not None:
            yield number, cell
        else:
            missing[number] = each
    for number, cell in _run_cells(missing, stamps, progress) if missing else ():
        if kept and "error" not in cell.attrs:
            cell.attrs["cell"] = names[number]
            kept.keep(names[number], cell)
        yield number, cell


def _run_cells(
    scenarios: dict[int, Scenario], stamps: Stamps, progress: Progress
) -> Iterator[tuple[int, xr.Dataset]]:
    engine = next(iter(scenarios.values())).engine
    refused: list[tuple[int, xr.Dataset]] = []

    def setups(where: Engine | None) -> Iterator[tuple[int, Setup]]:
        for number, each in scenarios.items():
            try:
                yield (
                    number,
                    _set_up(each.model_copy(update={"engine": where or each.engine}), stamps),
                )
            except ScenarioError as error:
                refused.append((number, failed_cell(error)))

    if engine.kind != "local" and not engine.actors:
        from adaptnet.orchestrator.engines.jobs import run_jobs

        for number, outcome in run_jobs(run_cell, setups(Engine(threads=1)), engine, progress):
            yield number, failed_cell(outcome) if isinstance(outcome, Exception) else outcome
    else:
        with ExitStack() as held:
            if engine.actors:
                from adaptnet.orchestrator.engines.ray_runtime import hold_ray

                held.enter_context(hold_ray(engine.address))
            yield from ((number, run_cell(setup)) for number, setup in setups(None))
    yield from refused


def _set_up(cell: Scenario, stamps: Stamps) -> Setup:
    """All cells must see the files as they were when the sweep began."""
    setup = require_samples(set_up(cell))
    if path := changed_file({path: stamps[path] for path in setup.stamps}):
        raise ScenarioError(f"{path} has changed since the sweep began. Run the sweep again.")
    return setup


def run_cell(setup: Setup, progress: Progress | None = None) -> xr.Dataset:
    try:
        result = finish(Run(setup, progress))
        return cell_of(result.data, result.theory)
    except (ScenarioError, RunError, MemoryError) as error:
        return failed_cell(error)
