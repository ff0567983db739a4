"""How a column gets its role, in every kind of table.

A role goes to the column that a key names, or else to one with a usual heading. Otherwise the
content must leave one choice, or the user is asked.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from adaptnet.base.errors import ScenarioError
from adaptnet.base.values import Floats, Label, Numbers
from adaptnet.environment.files.contents import Content
from adaptnet.environment.files.grid import CellGrid
from adaptnet.environment.files.questions import Keys, question
from adaptnet.environment.network.names import fold

AGENT_WORDS = (
    *("agent", "node", "station", "stations", "stn", "sensor", "site", "mote", "location"),
    *("device", "id", "code", "name", "label"),
)
_STEPS_FOR_A_PATTERN = 4


def listed(names: tuple[Label, ...] | Label | None) -> tuple[Label, ...]:
    """What a key names, whether that is one column, several or none."""
    several = names if isinstance(names, tuple) else (names,)
    return tuple(name for name in several if name is not None)


def named_in(keys: Mapping[str, Any]) -> list[Label]:
    return [name for names in keys.values() for name in listed(names)]


class Roles:
    """The columns of a table: those that keys name, and facts about the rest, which are `free`."""

    def __init__(self, grid: CellGrid, keys: Mapping[str, Any], taken: Iterable[int] = ()) -> None:
        """`keys` are those of `columns` that name columns of this table."""
        self.grid = grid
        self.given = {
            key: [grid.column(f"columns.{key}", name) for name in listed(names)]
            for key, names in keys.items()
        }
        self.free = set(range(grid.width)).difference(taken, *self.given.values())
        self.codes, self.values = cache(self._codes), cache(self._values)
        self.count = cache(self._count)

    def find(self, key: str, words: Iterable[str]) -> list[int]:
        """The columns that a key names, or else the first with one of these headings, or none."""
        return self.given[key] or self.headed(words)[:1]

    def which(
        self, key: str, what: str, columns: Iterable[int], others: Mapping[str, Keys] | None = None
    ) -> ScenarioError:
        """Ask which of these columns has a role. `others` are further answers."""
        choices = {self.grid.glimpse(column): {key: self.grid.name(column)} for column in columns}
        return question(f"cannot tell which column holds {what}.", {**choices, **(others or {})})

    def headed(self, words: Iterable[str]) -> list[int]:
        """In the order of the words."""
        return [column for column in self.grid.headed(words) if column in self.free]

    def where(self, test: Callable[[int], object]) -> set[int]:
        return set(filter(test, self.free))

    def holding(self, content: Content) -> set[int]:
        return self.where(lambda column: self.grid.contents[column] == content)

    @cached_property
    def numeric(self) -> set[int]:
        return self.where(self.grid.is_numeric)

    @cached_property
    def text(self) -> set[int]:
        return self.holding(Content.TEXT)

    @cached_property
    def whole(self) -> set[int]:
        """Whole numbers, without a gap. The first cells spare reading most columns."""
        return self.where(
            lambda column: (
                all(fold(cell).lstrip("-").isdigit() for cell in self.grid.cells[:3, column])
                and (self.values(column) % 1 == 0).all()
            )
        )

    def is_distinct(self, *columns: int) -> bool:
        return self.count(*columns) == len(self.grid)

    def is_constant(self, column: int) -> bool:
        cells = self.grid.cells[:, column]
        return bool(cells[0] == cells[-1]) and self.count(column) == 1

    def is_shared(self, *columns: int) -> bool:
        """Whether many rows are alike in these columns."""
        return 3 * self.count(*columns) <= 2 * len(self.grid)

    def rises(self, column: int) -> bool:
        """Whether it never falls, and is not all 0."""
        values = self.values(column)
        return bool((np.diff(values) >= 0).all() and values.any())

    @property
    def shows_patterns(self) -> bool:
        """A few readings may rise, or stay the same, by chance."""
        return len(self.grid) > _STEPS_FOR_A_PATTERN

    def counters(self, *agent: int) -> set[int]:
        """Whole numbers that go up in equal steps, for each agent. No sensor does that."""
        owners = self.codes(*agent)
        order = np.argsort(owners, kind="stable")
        is_own = np.diff(owners[order]) == 0

        def counts(column: int) -> bool:
            steps = np.diff(self.values(column)[order])[is_own]
            is_even = len(steps) >= _STEPS_FOR_A_PATTERN and (steps == steps.min()).mean() >= 0.9
            return bool(is_even and steps.min() > 0)

        return set(filter(counts, self.whole))

    def _codes(self, *columns: int) -> Numbers:
        """A number from 0 for each row, the same where rows are alike in these columns."""
        rows = np.zeros(len(self.grid), np.int64)
        for column in columns:
            cells = pd.factorize(self.grid.cells[:, column])[0]
            rows = pd.factorize(rows * len(self.grid) + cells)[0]
        return rows

    def _count(self, *columns: int) -> int:
        """How many different rows these columns have."""
        return int(self.codes(*columns).max()) + 1

    def _values(self, column: int) -> Floats:
        """Its numbers, or NaN if it holds anything else."""
        with suppress(ScenarioError):
            return self.grid.reals([column])[:, 0]
        return np.full(len(self.grid), np.nan)
