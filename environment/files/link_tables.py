"""Tables that hold a network: a row for each link, or an adjacency matrix."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from adaptnet.base.errors import ScenarioError
from adaptnet.base.values import Floats, Numbers
from adaptnet.environment.files.contents import Content, content_of
from adaptnet.environment.files.grid import CellGrid
from adaptnet.environment.files.headings import Clues, are_ids
from adaptnet.environment.files.options import FileFormat, NetworkColumns
from adaptnet.environment.files.questions import question
from adaptnet.environment.files.roles import Roles, named_in
from adaptnet.environment.network.graphs import from_labelled_matrix
from adaptnet.environment.network.linking import LinkList, named_links
from adaptnet.environment.network.names import first_mentions, fold, require_one_spelling, some

_SENDER = ("sender", "source", "from", "src", "fromnode", "node1", "agent1", "origin")
_RECEIVER = ("receiver", "target", "to", "dst", "tonode", "node2", "agent2", "destination")
_STRENGTH = ("strength", "weight")


def read_link_table(
    path: Path, style: FileFormat, columns: NetworkColumns, layout: str | None
) -> LinkList:
    keys = columns.model_dump(include={"sender", "receiver", "strength", "distance"})
    words = () if layout == "matrix" else (*_SENDER, *_RECEIVER, *_STRENGTH, *named_in(keys))
    grid = CellGrid.of(path, style, Clues(words))
    is_list = named_in(keys) or grid.headed(_SENDER)
    square = grid.with_headings() if _has_numbers_above(grid, layout) else grid
    if layout == "matrix" or not (layout or is_list or _is_list(square)):
        listed = _matrix(square)
    else:
        listed = _links(Roles(grid, keys | {"ignore": columns.ignore}))
    return replace(listed, notes=grid.notes + listed.notes)


def weighted(listed: LinkList, are_distances: bool) -> LinkList:
    """With distances turned into strengths. A strength of 0 is no link, as in a matrix."""
    values = np.asarray(listed.strength)
    if not are_distances:
        note = f"Links of strength 0, left out: {(values == 0).sum():,}."
        notes = listed.notes + (note,) * (not values.all())
        return replace(
            listed, ends=listed.ends[values != 0], strength=values[values != 0], notes=notes
        )
    if (values < 0).any():
        raise ScenarioError(f"a distance must be 0 or more, but found {values.min():g}.")
    proper = values[listed.ends[:, 0] != listed.ends[:, 1]]
    mean = proper.mean() if proper.any() else 1
    return replace(listed, strength=np.exp(-(np.minimum(values / mean, 25) ** 2)))


def _has_numbers_above(grid: CellGrid, layout: str | None) -> bool:
    """Whether a matrix has numbers as its names. Only its shape can show that."""
    corner, *above = grid.cells[0]
    is_open = grid.style.headings is None and not grid.headings and layout != "links"
    has_extra_row = len(grid) == grid.width + 1 and (layout == "matrix" or grid.width > 3)
    is_label = corner == "" or content_of(corner) == Content.TEXT
    come_twice = len(grid) == grid.width and is_label and _are_beside(above, grid.cells[1:, 0])
    return is_open and are_ids(above) and (has_extra_row or come_twice)


def _are_beside(above: Iterable[object], beside: Iterable[object]) -> bool:
    return set(map(fold, above)) == set(map(fold, beside))


def _is_list(grid: CellGrid) -> bool:
    """A list has two or three columns. A matrix is a square of numbers, perhaps beside names."""
    beside, could_list = grid.width - len(grid), grid.width <= 3
    numbers = [column for column in range(grid.width) if grid.is_numeric(column)]
    is_framed = beside == 1 and grid.headings
    is_square = beside in (0, 1) and numbers == list(range(beside, grid.width)) and not is_framed
    is_clear = is_square and (not could_list or _is_plain(np.nan_to_num(grid.reals(numbers))))
    if is_clear or (
        is_framed and (not could_list or _are_beside(grid.headings[1:], grid.cells[:, 0]))
    ):
        return False
    if is_square and grid.width == 3:
        raise question(
            "may be a list of links or an adjacency matrix.",
            {"each row is a link": {"layout": "links"}, "it is a matrix": {"layout": "matrix"}},
        )
    if grid.width > 3:
        raise question(
            f"expected a square matrix, or a sender, a receiver and perhaps a strength in each "
            f"row, but found shape {grid.cells.shape}. For a wider list, name the columns in "
            "columns.sender and columns.receiver.",
            {"each row is a link, between its first two cells": {"layout": "links"}},
        )
    return True


def _is_plain(values: Numbers) -> bool:
    """Whether a small square of numbers is clearly a matrix, and not two or three links."""
    symmetric = (values == values.T).all() and not values.diagonal().any()
    return bool(symmetric or np.isin(values, (0, 1)).all())


def _matrix(grid: CellGrid) -> LinkList:
    """With names above, beside, both or neither."""
    if (beside := grid.width - len(grid)) not in (0, 1):
        raise ScenarioError(f"an adjacency matrix is square, but found shape {grid.cells.shape}.")
    values = np.nan_to_num(grid.reals(range(beside, grid.width)))
    above = list(grid.headings[beside:])
    names = grid.filled(0, "an agent's name") if beside else np.array(above or range(len(grid)))
    return from_labelled_matrix(values, names, np.array(above or names))


def _links(roles: Roles) -> LinkList:
    if roles.grid.width < 2:
        raise ScenarioError("expected a sender and a receiver in each row, but found one column.")
    grid, ends = roles.grid, _ends(roles)
    pairs = grid.names(*ends)
    require_one_spelling(first_mentions(pairs))
    named = roles.given["distance"] or roles.find("strength", _STRENGTH)
    is_third = not (named or grid.headings) and grid.width == 3
    weight = sorted(roles.free.difference(ends)) if is_third else named
    values = _weights(grid, weight)
    rest = grid.left_out(ends + weight)
    notes = [f"Columns of the network file left out: {some(rest)}."] * bool(rest)
    if weight and is_third:
        notes.append(_doubt_distances(values[pairs[:, 0] == pairs[:, 1]], weight[0] + 1))
    listed = replace(named_links(pairs, None, values), notes=tuple(notes))
    return weighted(listed, are_distances=bool(roles.given["distance"]))


def _ends(roles: Roles) -> list[int]:
    """The sender's column and the receiver's. A first column without a heading numbers the rows."""
    found = {"sender": roles.find("sender", _SENDER), "receiver": roles.find("receiver", _RECEIVER)}
    ends = found["sender"] + found["receiver"]
    if not ends and roles.grid.headings[:1] != ("",):
        return [0, 1]
    if len(ends) < 2:
        key = next(key for key, columns in found.items() if not columns)
        raise roles.which(f"columns.{key}", f"the {key}", sorted(roles.free.difference(ends)))
    return ends


def _weights(grid: CellGrid, weight: list[int]) -> Floats:
    """1 for each link, if no column holds them."""
    values: Floats = grid.reals(weight).prod(axis=1)
    if (empty := np.flatnonzero(np.isnan(values))).size:
        raise grid.unexpected(empty[0], weight[0], "a number")
    return values


def _doubt_distances(to_itself: Floats, number: int) -> str:
    """Every agent is at a distance of 0 from itself. Without that sign, a note will do."""
    if to_itself.size and not to_itself.any():
        raise question(
            f"column {number} may hold distances or strengths.",
            {
                "distances, so that near agents count more": {"columns.distance": number},
                "strengths": {"columns.strength": number},
                "all links count alike": {"columns.ignore": [number]},
            },
        )
    return f"Column {number} is read as strengths. For distances, set columns.distance = {number}."
