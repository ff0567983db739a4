"""Tables of signals and of samples."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from adaptnet.base.errors import ScenarioError
from adaptnet.base.values import Numbers
from adaptnet.environment.data.sensor_log import SensorLog, pooled, screened
from adaptnet.environment.files.arrays import holds_arrays
from adaptnet.environment.files.contents import Content, content_of
from adaptnet.environment.files.grid import CellGrid
from adaptnet.environment.files.headings import Clues
from adaptnet.environment.files.layouts import COLUMNS, LONG, ROWS, Way, chosen_way, keys_of
from adaptnet.environment.files.options import (
    DataColumns,
    FileFormat,
    Layout,
    SampleColumns,
    SignalColumns,
)
from adaptnet.environment.files.questions import question
from adaptnet.environment.files.roles import AGENT_WORDS, Roles, named_in
from adaptnet.environment.files.stored_readings import stored_samples, stored_signals
from adaptnet.environment.files.time_columns import TIME_WORDS, TimedRoles, naming_keys
from adaptnet.environment.files.times import times_in
from adaptnet.environment.files.timetable import timetable
from adaptnet.environment.network.names import fold, some

_INPUT_WORDS = ("x", "value", "reading")
_TARGET_WORDS = ("d", "target", "y")
_REGRESSOR = re.compile(r"u[ _\[]?(\d*)\]?")
_AMOUNT = re.compile(r"\W*\d[\d.,]*(\W\D{0,5}|[.,]\d+\D{1,5})|[$€£]\s*\d[\d.,]*")

_Read = tuple[SensorLog, dict[str, object]]  # and the keys in `columns` that say what was read


def read_signals(
    source: Any, style: FileFormat, columns: SignalColumns, layout: Layout | None, agents: Numbers
) -> SensorLog:
    """`source` is a path or a DataFrame. `agents` holds the network's names, or is empty."""
    if holds_arrays(source):
        return stored_signals(source, columns, layout, agents).timed(style)
    roles = TimedRoles(_grid(source, style, columns, agents), columns, agents)
    dated = _dated_headings(roles)
    way = chosen_way(roles, layout or (ROWS if dated else None), dated | _span(roles, ()))
    if way.layout == LONG:
        log, keys = _long_signals(roles, way)
    elif way.layout == ROWS:
        log, keys = _row_per_agent(roles, way, dated)
    else:
        log, keys = _column_per_agent(roles, way)
    decisions = {"layout": way.layout, "columns": keys_of(way, roles) | keys}
    return replace(log, decisions=decisions | {"format": {"headings": bool(roles.grid.headings)}})


def read_samples(
    source: Any, style: FileFormat, columns: SampleColumns, agents: Numbers
) -> SensorLog:
    if holds_arrays(source):
        return stored_samples(source, columns).timed(style)
    grid = _grid(source, style, columns, agents)
    named = Roles(grid, naming_keys(columns))
    inputs, target = named.given["u"] or _regressor(named), named.find("d", _TARGET_WORDS)
    roles = TimedRoles(grid, columns, agents, inputs + target)
    way = _timed(roles, chosen_way(roles, LONG, set()))
    rest = sorted(roles.numeric.difference(way.agent, way.time))
    if not target:
        raise roles.which("columns.d", "the target", rest)
    if not inputs:
        choice = {"these columns, in this order": {"columns.u": list(map(grid.name, rest))}}
        raise question("cannot tell which columns are the regressor.", choice)
    return _long(grid, way, inputs, target, average=False)


def _regressor(roles: Roles) -> list[int]:
    """The columns u0, u1 and so on, in that order."""
    matches = [_REGRESSOR.fullmatch(fold(heading)) for heading in roles.grid.headings]
    numbered = sorted((int(found[1] or 0), c) for c, found in enumerate(matches) if found)
    return [column for _, column in numbered if column in roles.free]


def _grid(source: Any, style: FileFormat, columns: DataColumns, agents: Numbers) -> CellGrid:
    usual = (*AGENT_WORDS, *TIME_WORDS, *_INPUT_WORDS, *_TARGET_WORDS, "t")
    words = (*usual, *named_in(naming_keys(columns)))
    clues = Clues(words, agents.tolist(), numbered=isinstance(columns, SignalColumns))
    return CellGrid.of(source, style, clues)


def _dated_headings(roles: TimedRoles) -> set[int]:
    """Where most headings are dates, their columns are rounds."""
    grid = roles.grid
    dated = {c for c, name in enumerate(grid.headings) if content_of(name) == Content.DATE}
    return (dated & roles.free) - roles.sensors if 2 * len(dated) >= grid.width else set()


def _span(roles: TimedRoles, start: Sequence[int]) -> set[int]:
    """From columns.first, or else from `start`, to columns.last."""
    first, last = roles.given["first"], roles.given["last"]
    span = range([*first, *start, roles.grid.width][0], [*last, roles.grid.width][0] + 1)
    return roles.free.union(first, last).intersection(span)


def _column_per_agent(roles: TimedRoles, way: Way) -> _Read:
    grid = roles.grid
    guessed = set() if "ignore" in roles.keys.model_fields_set else roles.labels
    labels = guessed.union(roles.headed([""]), way.time, roles.stated_time)
    # Text such as "12.5 kg" is meant as readings, so it is refused and not left out.
    amounts = {c for c in roles.text if _AMOUNT.fullmatch(str(grid.cells[-1, c]))}
    inputs = roles.given["x"] or sorted(roles.sensors | ((roles.numeric | amounts) - labels))
    if not inputs:
        raise ScenarioError("has no column of readings.")
    others = sorted(set(range(grid.width)).difference(inputs, way.time))
    log = SensorLog(
        grid.numbers(inputs),
        agents=_headings(grid, inputs),
        times=_times_of_rows(grid, way),
        notes=grid.notes,
        left_out=grid.left_out([*way.time, *inputs]),
        origins=("each agent's column", ""),
    )
    return log.timed(grid.style), {"ignore": list(map(grid.name, others))}


def _times_of_rows(grid: CellGrid, way: Way) -> Numbers | None:
    if way.time:
        return times_in(grid, way.time)
    if inside := [line for line in grid.empty_lines if grid.lines[0] < line < grid.lines[-1]]:
        raise ScenarioError(
            f"line {inside[0]} is empty, and no column of times shows whether it is a round. "
            'Delete it, or fill it with "NA".'
        )
    return None


def _row_per_agent(roles: TimedRoles, way: Way, dated: set[int]) -> _Read:
    grid = roles.grid
    numbered = roles.where(lambda c: not grid.headings or re.search(r"\d", grid.headings[c]))
    is_keyed = roles.given["first"] or roles.given["last"]
    rounds = _span(roles, way.agent or [0]) if is_keyed else dated or numbered
    if not (inputs := sorted(rounds.difference(way.agent))):
        raise ScenarioError(
            "cannot tell which columns are rounds. Set columns.first and columns.last from: "
            f"{some(grid.headings, 24)}."
        )
    log = SensorLog(
        grid.numbers(inputs).T,
        agents=grid.owners(way.agent),
        times=_headings(grid, inputs),
        notes=grid.notes,
        left_out=grid.left_out([*way.agent, *inputs]),
        origins=("each agent's row", ""),
    )
    inside = sorted(set(range(inputs[0], inputs[-1])).difference(inputs, way.agent))
    span = {"first": grid.name(inputs[0]), "last": grid.name(inputs[-1])}
    return log.timed(grid.style), {**span, "ignore": list(map(grid.name, inside))}


def _headings(grid: CellGrid, columns: list[int]) -> Numbers | None:
    return np.array(grid.headings)[columns] if grid.headings else None


def _timed(roles: TimedRoles, way: Way) -> Way:
    """In a long table, the time must tell each agent's rows apart."""
    grid, others = roles.grid, sorted(roles.free.difference(way.agent))
    finer = roles.finer(way.time or tuple(others[:1]), *way.agent)
    if not way.time or (finer and grid.style.step is None):
        parts = {
            " then ".join(map(grid.title, time)): {"columns.time": list(map(grid.name, time))}
            for time in finer
        }
        fitting = [column for column in others if roles.is_distinct(column, *way.agent)]
        raise roles.which("columns.time", "the time", fitting, parts)
    return way


def _long_signals(roles: TimedRoles, way: Way) -> _Read:
    grid, way = roles.grid, _timed(roles, way)
    inputs = roles.given["x"] or _readings(roles, way)
    if len(inputs) > 1:
        raise ScenarioError("columns.x names one column, where another names the agent.")
    # A y is the target only beside an x, as many a flag and coordinate has that name.
    target = roles.find("y", ["y"] * (inputs == grid.headed(["x"])))
    log = _long(grid, way, inputs, target, average=True)
    keys: dict[str, object] = dict(zip("xy", map(grid.name, inputs + target), strict=False))
    return replace(log, inputs=log.inputs[..., 0]), keys


def _readings(roles: TimedRoles, way: Way) -> list[int]:
    """The input of a long table. What is the same throughout for an agent is no reading."""
    labels = (*way.agent, *way.time, *roles.stated_time, *roles.headed(TIME_WORDS))
    numbers = roles.holding(Content.NUMBER).difference(labels)
    varying = {c for c in numbers if roles.count(*way.agent, c) > roles.count(*way.agent)}
    fitting = (varying - roles.counters(*way.agent)) or numbers
    worded = [column for column in roles.worded(_INPUT_WORDS) if column in numbers]
    if worded or len(fitting) == 1:
        return worded[:1] or sorted(fitting)
    is_wide = roles.is_distinct(*way.time) and not roles.given["agent"]
    wide = {"each column of readings is an agent": {"layout": COLUMNS}} if is_wide else {}
    raise roles.which("columns.x", "the readings", sorted(fitting), wide)


def _long(
    grid: CellGrid, way: Way, inputs: list[int], target: list[int], average: bool
) -> SensorLog:
    """Inputs are [round, agent, column]."""
    owners = grid.filled(way.agent[0], "an agent's name")
    table = timetable(times_in(grid, way.time), grid.style, owners)
    places, agents = pd.factorize(owners)
    parts = np.hsplit(grid.numbers(inputs + target), [len(inputs)])
    values = np.hstack([screened(part, grid.style) for part in parts])
    cells, shape = table.rounds * len(agents) + places, (len(table.times), len(agents))
    values, notes = pooled(values, cells, shape, average)
    return SensorLog(
        values[..., : len(inputs)],
        values[..., -1] if target else None,
        agents.astype(str),
        table.times,
        (*grid.notes, *table.notes, *notes),
        grid.left_out([*way.agent, *way.time, *inputs, *target]),
        (", ".join(map(grid.title, inputs[:5])), "".join(map(grid.title, target))),
    )
