"""Files of features and a target: tables, LIBSVM files and arrays."""

from typing import Any

import numpy as np

from adaptnet.base.errors import ScenarioError
from adaptnet.base.values import Floats, Label, Numbers
from adaptnet.environment.data.labelled import LabelledRows, require_fit
from adaptnet.environment.data.sensor_log import screened
from adaptnet.environment.files.arrays import Variables, holds_arrays
from adaptnet.environment.files.grid import CellGrid
from adaptnet.environment.files.headings import Clues
from adaptnet.environment.files.libsvm import is_libsvm, read_libsvm
from adaptnet.environment.files.numbers import is_gap
from adaptnet.environment.files.options import FeatureColumns, FileFormat
from adaptnet.environment.files.questions import question
from adaptnet.environment.files.roles import Roles, listed, named_in
from adaptnet.environment.network.names import fold, some

_CLASSES_THAT_LOOK_LIKE_GAPS = ("-", "none")


def read_dataset(
    source: Any,
    style: FileFormat,
    target: Label | None,
    columns: FeatureColumns,
    owner: Label | None,
) -> LabelledRows:
    """`source` is a path or a DataFrame. `owner` names the column that deals the rows."""
    is_stored = holds_arrays(source)
    if not is_stored and not is_libsvm(source, style):
        clues = Clues((target, owner, *named_in(vars(columns))), numbered=True)
        return _labelled_rows(CellGrid.of(source, style, clues), target, columns, owner)
    if columns.model_fields_set or not (is_stored or target is owner is None):
        raise ScenarioError("is no table, so it has no columns to name.")
    if not is_stored:
        return read_libsvm(source, style)
    variables = Variables(source)
    x, y = variables.find(None, ["x"]), variables.labels(target, ["y"])
    if x is None or y is None:
        raise ScenarioError(f"expected the variables x and y, found {some([*variables.arrays])}.")
    return LabelledRows(variables.numbers(x), y, variables.labels(owner, []))


def _labelled_rows(
    grid: CellGrid, target: Label | None, columns: FeatureColumns, owner: Label | None
) -> LabelledRows:
    if target is None:
        raise Roles(grid, {}).which("target", "the target", [grid.width - 1, *range(grid.width)])
    y, agent = (
        grid.column("target", target),
        [grid.column("split.column", c) for c in listed(owner)],
    )
    roles = Roles(grid, vars(columns), [y, *agent])
    features, categories = _features(roles, columns, agent), roles.given["categories"]
    if y in features + categories:
        raise ScenarioError(f"{grid.title(y)} is the target, so it cannot be a feature too.")
    _doubt_text(grid, features, columns)
    numbers = screened(grid.reals(features), grid.style)
    return LabelledRows(
        np.hstack([numbers, *(_indicators(_words(grid, column)) for column in categories)]),
        screened(grid.reals([y])[:, 0], grid.style) if grid.is_numeric(y) else _words(grid, y),
        grid.owners(agent),
        grid.notes,
        grid.left_out([y, *agent, *features, *categories]),
    )


def _features(roles: Roles, columns: FeatureColumns, agent: list[int]) -> list[int]:
    """The columns of numbers to learn from."""
    if columns.features is not None:
        others = agent + roles.given["categories"] + roles.given["ignore"]
        return [column for column in roles.given["features"] if column not in others]
    # A row's number would give away a target that the file is sorted by.
    ids = roles.counters() | (roles.text | roles.whole).intersection(roles.headed(["id", ""]))
    empty = roles.where(lambda column: all(map(is_gap, roles.grid.cells[:, column])))
    return sorted(roles.free - ids - empty)


def _doubt_text(grid: CellGrid, features: list[int], columns: FeatureColumns) -> None:
    if texts := [grid.name(column) for column in features if not grid.is_numeric(column)]:
        categories, ignored = [*columns.categories, *texts], [*columns.ignore, *texts]
        choices = {
            "each of their values is a feature": {"columns.categories": categories},
            "they are left out": {"columns.ignore": ignored},
        }
        raise question(f"has columns of text: {some(texts, 12)}.", choices)


def _words(grid: CellGrid, column: int) -> Numbers:
    """A column's text, with "" for a gap."""
    texts = grid.texts(column)
    gaps = [
        text
        for text in np.unique(texts).tolist()
        if text in grid.style.missing
        or (is_gap(text) and fold(text) not in _CLASSES_THAT_LOOK_LIKE_GAPS)
    ]
    return np.where(np.isin(texts, gaps), "", texts)


def _indicators(words: Numbers) -> Floats:
    distinct, which = np.unique(words, return_inverse=True)
    folded = np.array([fold(word) for word in distinct])[which]
    values = np.unique(folded[folded != ""])
    require_fit(len(words), len(values))
    return np.where((words == "")[:, None], np.nan, folded[:, None] == values)
