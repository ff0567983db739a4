"""Files of coordinates."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from adaptnet.base.errors import ScenarioError
from adaptnet.base.values import Floats
from adaptnet.environment.files.arrays import Variables, holds_arrays
from adaptnet.environment.files.grid import CellGrid
from adaptnet.environment.files.headings import Clues
from adaptnet.environment.files.numbers import is_gap
from adaptnet.environment.files.options import FileFormat, NetworkColumns
from adaptnet.environment.files.questions import Keys, question
from adaptnet.environment.files.roles import AGENT_WORDS, Roles, named_in
from adaptnet.environment.network.linking import LinkList
from adaptnet.environment.network.names import as_names, require_distinct, some

POSITION_NAMES = ("coords", "coordinates", "positions", "pos", "xy")
_WORDS = {
    "longitude": ("longitude", "lon", "long", "lng"),
    "latitude": ("latitude", "lat"),
    "x": ("x", "easting"),
    "y": ("y", "northing"),
}
_PAIRS = (("longitude", "latitude"), ("x", "y"))

_PART = r"((?:\d+(?:\.\d*)?|\.\d+)(?:E[-+]\d+)?)\s*"
_ANGLE = (
    rf"^([-+\u2212NSEW]?)\s*{_PART}(?:[°º]\s*(?:{_PART}(?:['\u2032\u2019]\s*"
    rf"(?:{_PART}(?:\"|''|\u2033|\u201d)?\s*)?)?)?)?([NSEW]?)$"
)
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+(e[-+]?\d+)?")


def read_places(
    source: Any, style: FileFormat, columns: NetworkColumns, geographic: bool | None
) -> LinkList:
    """The agents at their positions. `geographic` is None unless the scenario states it."""
    keys = columns.model_dump(include={"agent", "ignore", *_WORDS})
    words = (*AGENT_WORDS, *chain(*_WORDS.values()), *named_in(keys))
    if holds_arrays(source):
        return _stored_places(Variables(source), keys, geographic)
    return _places(Roles(CellGrid.of(source, style, Clues(words)), keys), geographic)


def _stored_places(variables: Variables, keys: Keys, geographic: bool | None) -> LinkList:
    pairs = variables.shaped(lambda shape: shape[1:] == (2,))
    name = variables.find(None, POSITION_NAMES) or (len(pairs) == 1 and pairs[0])
    if not name or name not in pairs:
        raise ScenarioError("expected a variable coords, with two numbers for each agent.")
    points = variables.numbers(name)
    cells = np.where(np.isnan(points), "", points.astype(object))
    grid = CellGrid(cells, np.arange(len(points)) + 1, FileFormat())
    places = _places(Roles(grid, keys), geographic)
    if (names := variables.labels(None, ["agents"])) is None or len(names) != len(points):
        return places
    require_distinct(names := as_names(names))
    return replace(places, labels=names)


def _places(roles: Roles, geographic: bool | None) -> LinkList:
    grid, axes = roles.grid, _axes(roles, bool(geographic))
    agent, notes = roles.find("agent", AGENT_WORDS), grid.notes
    if not agent and 0 in roles.free - {axes.across, axes.up}:
        _require_names(grid)
        agent, notes = [0], (*notes, f"Agents are named by {grid.title(0)}.")
    if axes.by_position and geographic is None:
        notes += _doubt_degrees(grid, axes.across, axes.up)
    labels = grid.names(*agent)[:, 0] if agent else np.arange(len(grid))
    require_distinct(labels)
    spelled = [column for column in roles.headed(("name", "label", "title")) if column not in agent]
    return LinkList(
        labels,
        np.empty((0, 2), np.int64),
        positions=_angles(grid, axes) if axes.in_degrees else grid.reals([axes.across, axes.up]),
        geographic=axes.in_degrees,
        notes=notes,
        long_names=next(map(grid.texts, spelled), None),
    )


class _Axes(NamedTuple):
    across: int
    up: int
    in_degrees: bool
    by_position: bool = False


def _axes(roles: Roles, geographic: bool) -> _Axes:
    """Those that keys or headings name, or else the last two of a table without headings."""
    grid, keyed = roles.grid, [pair for pair in _PAIRS if any(map(roles.given.get, pair))]
    for across, up in keyed[:1] or _PAIRS:
        if len(found := roles.find(across, _WORDS[across]) + roles.find(up, _WORDS[up])) == 2:
            return _Axes(found[0], found[1], across != "x" or geographic)
    if keyed or grid.headings or grid.width not in (2, 3):
        raise ScenarioError(
            "cannot tell which columns are coordinates. Set columns.latitude and "
            "columns.longitude, or columns.x and columns.y, from: "
            f"{some(grid.headings or range(1, grid.width + 1), 24)}."
        )
    return _Axes(grid.width - 2, grid.width - 1, geographic, by_position=True)


def _doubt_degrees(grid: CellGrid, first: int, second: int) -> tuple[str, ...]:
    """Plans are drawn near their origin. Far from it, numbers that fit the globe may be degrees."""
    orders = {
        "latitude, then longitude": (second, first),
        "longitude, then latitude": (first, second),
    }
    choices: dict[str, Keys] = {}
    is_far = False
    for meaning, (east, north) in orders.items():
        with suppress(ScenarioError):
            size = abs(_angles(grid, _Axes(east, north, True)))
            if (size := size[~np.isnan(size).any(1)]).size and (size <= (360, 90)).all():
                is_far = (size.min(0) > np.ptp(size, axis=0)).any() or "°" in grid.texts(north)[0]
                choices[meaning] = {"columns.latitude": north + 1, "columns.longitude": east + 1}
    if is_far:
        plane = {"x, then y, on a plane": {"columns.x": first + 1, "columns.y": second + 1}}
        raise question("has no headings to tell what its coordinates are.", choices | plane)
    note = (
        "Coordinates without headings are read as x and y on a plane. For degrees, give their "
        "columns' numbers in columns.latitude and columns.longitude."
    )
    return (note,) * bool(choices)


def _require_names(grid: CellGrid) -> None:
    """Fractions in the first column would be a third coordinate."""
    for row, text in enumerate(grid.texts(0)):
        if _FRACTION.fullmatch(text):
            raise ScenarioError(
                f"line {grid.lines[row]}, {grid.title(0)}: expected an agent's name, found {text}. "
                "Head the columns agent, x and y, or set columns.agent."
            )


def _angles(grid: CellGrid, axes: _Axes) -> Floats:
    return np.column_stack([_degrees(grid, axes.across, "EW"), _degrees(grid, axes.up, "NS")])


def _degrees(grid: CellGrid, column: int, hemispheres: str) -> Floats:
    """Decimal degrees, or degrees, minutes and seconds with a sign or a hemisphere."""
    # No angle reaches a thousand, so a comma can only be a decimal one.
    texts = np.strings.replace(np.strings.upper(grid.texts(column)), ",", ".")
    found = pd.Series(texts, dtype=object).str.extract(_ANGLE)
    sign = (found[0] + found[4]).replace("\u2212", "-")
    whole, (minutes, seconds) = found[1].to_numpy(float), found[[2, 3]].to_numpy(float).T
    is_angle = sign.isin(["", "+", "-", *hemispheres]) & ~(np.fmax(minutes, seconds) > 60)
    for row in np.flatnonzero(~is_angle).tolist():
        if not is_gap(texts[row]):
            raise grid.unexpected(row, column, f"degrees like -7.63 or 7°38'{hemispheres[1]}")
    size = whole + np.nan_to_num(minutes) / 60 + np.nan_to_num(seconds) / 3600
    return np.asarray(np.where(sign.isin(["-", "S", "W"]), -size, size))
