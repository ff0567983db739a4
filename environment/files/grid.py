"""A table with its headings found, whose cells can be had as names or as numbers."""

import gc
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from adaptnet.base.errors import ScenarioError, suggest
from adaptnet.base.values import Floats, Integers, Label, Numbers
from adaptnet.environment.files.contents import Content, as_text, content_of, usual_content
from adaptnet.environment.files.headings import Clues, headings_and_rows, keyword
from adaptnet.environment.files.lines import MOST_CELLS, Line, as_cell, read_lines
from adaptnet.environment.files.numbers import decimal_mark, is_gap, to_number
from adaptnet.environment.files.opening import parsing, suffix_of
from adaptnet.environment.files.options import FileFormat
from adaptnet.environment.files.questions import Keys, question
from adaptnet.environment.network.names import as_names, fold, some

_SAMPLE_ROWS = 100


@contextmanager
def _without_collector() -> Iterator[None]:
    """Python would spend most of its time searching millions of new lines for cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@dataclass(frozen=True)
class CellGrid:
    cells: Numbers  # objects [row, column]
    lines: Integers  # where each row stands in the file
    style: FileFormat
    headings: tuple[str, ...] = ()  # empty if it has none
    delimiter: str = ""
    empty_lines: tuple[int, ...] = ()  # rows of empty cells that were dropped
    notes: tuple[str, ...] = ()
    is_frame: bool = False
    index_columns: int = 0  # how many of the first were a DataFrame's index

    @classmethod
    def of(cls, source: Any, style: FileFormat, clues: Clues) -> Self:
        """`source` is a path or a DataFrame."""
        if not isinstance(source, Path):
            return cls._of_frame(source, style)
        if suffix_of(source) == ".parquet":
            with parsing(source, "Parquet, which needs the package pyarrow"):
                return replace(cls._of_frame(pd.read_parquet(source), style), is_frame=False)
        return cls._read(source, style, clues)

    @classmethod
    @_without_collector()
    def _read(cls, path: Path, style: FileFormat, clues: Clues) -> Self:
        lines, delimiter = read_lines(path, style)
        lines = [line for line in lines if line.number not in style.skip_lines]
        blank = [line for line in lines if not line.filled]
        lines = [line for line in lines if line.filled]
        if all(line.remark for line in lines):
            raise ScenarioError(f"{path.name} holds no table.")
        headings, rows = headings_and_rows(lines, delimiter, style, clues)
        numbers = np.array([line.number for line in headings + rows])
        skipped = np.setdiff1d([line.number for line in lines if not line.remark], numbers, True)
        note = f"Skipped in {path.name} as titles, units or closing lines: line {some(skipped)}."
        cells = _laid_out(headings + rows, delimiter, style)
        used = np.flatnonzero((cells != "").any(axis=0))
        # Without headings, an empty column among the others may be a round or an agent.
        cells = cells[:, used if headings else slice(used[0], used[-1] + 1)]
        empty = tuple(line.number for line in blank if len(line.cells) >= min(cells.shape[1], 2))
        grid = cls(cells, numbers, style, (), delimiter, empty, (note,) * bool(skipped.size))
        return grid.with_headings() if headings else grid

    @classmethod
    def _of_frame(cls, frame: Any, style: FileFormat) -> Self:
        """A DataFrame, whose index is a column unless it only counts the rows."""
        lines = np.setdiff1d(np.arange(len(frame)) + 1, style.skip_lines)
        if frame.ndim != 2 or not frame.size or not lines.size:
            raise ScenarioError("expected a DataFrame with rows and columns.")
        values, headings, index = frame.to_numpy(object), list(frame.columns), frame.index
        if any(index.names) or not index.equals(pd.RangeIndex(len(frame))):
            values = np.hstack([index.to_frame().to_numpy(object), values])
            headings = [name or "" for name in index.names] + headings
        cells = np.frompyfunc(as_cell, 1, 1)(values[lines - 1])
        names, added = tuple(map(as_text, headings)), len(headings) - frame.shape[1]
        return cls(cells, lines, style, names, is_frame=True, index_columns=added)

    def with_headings(self) -> Self:
        """The same table, with its first row as headings."""
        headings = tuple(map(as_text, self.cells[0]))
        grid = replace(self, cells=self.cells[1:], lines=self.lines[1:], headings=headings)
        if not len(grid):
            raise ScenarioError("has headings but no rows.")
        # A stray delimiter pushes the rest of its row into a column without a heading.
        if not headings[-1]:
            row = int(np.argmax(grid.cells[:, -1] != ""))
            raise grid.fault(
                row, f"line {grid.lines[row]} has more cells than there are headings.", {}
            )
        return grid

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def width(self) -> int:
        return int(self.cells.shape[1])

    @cached_property
    def contents(self) -> list[Content]:
        """What each column is meant to hold, though it may have gaps and slips."""
        sample = self.cells[:: -(-len(self) // _SAMPLE_ROWS)]
        return [usual_content(column, self.style.missing) for column in sample.T]

    def is_numeric(self, column: int) -> bool:
        return self.contents[column] in (Content.NUMBER, Content.GAP)

    @cached_property
    def _index(self) -> dict[tuple[str, object], list[int]]:
        """The columns by each way of naming them. Numbers count from 1, or back from -1."""
        index: dict[tuple[str, object], list[int]] = defaultdict(list)
        for column, heading in enumerate(self.headings):
            for name in ("exact", heading), ("loose", fold(heading)), ("word", keyword(heading)):
                index[name].append(column)
        for column in range(self.width):
            index["number", column + 1] = index["number", column - self.width] = [column]
        return index

    def headed(self, words: Iterable[str]) -> list[int]:
        """The columns headed by one of `words`, in the order of the words."""
        return [column for word in words for column in self._index["word", word]]

    def column(self, key: str, name: Label) -> int:
        """The column that a key names: by its heading, or else by its number."""
        ways = ("exact", str(name)), ("loose", fold(name)), ("word", fold(name)), ("number", name)
        found: list[int] = next(filter(None, map(self._index.get, ways)), [])
        if len(found) > 1:
            raise ScenarioError(f'has more than one column "{name}". Set {key} to its number.')
        if not found:
            hint = suggest(name, map(str, self.headings or range(1, self.width + 1)))
            raise ScenarioError(f'has no column "{name}" ({key}). {hint}')
        return found[0]

    def name(self, column: int) -> Label:
        """What a key calls a column."""
        is_unique = self.headings and len(self._index["exact", self.headings[column]]) == 1
        return self.headings[column] if is_unique else column + 1

    def title(self, column: int) -> str:
        """What a message calls a column."""
        heading = self.headings and self.headings[column]
        return f'column "{heading}"' if heading else f"column {column + 1}"

    def glimpse(self, column: int) -> str:
        return f"{self.title(column)} ({some(self.cells[:4, column], 3)})"

    def left_out(self, used: Iterable[int]) -> tuple[str, ...]:
        """The names of all other columns."""
        others = sorted(set(range(self.width)) - set(used))
        return tuple((self.headings and self.headings[c]) or f"column {c + 1}" for c in others)

    def texts(self, column: int) -> Numbers:
        codes, cells = pd.factorize(self.cells[:, column])
        texts: Numbers = np.array([as_text(cell) for cell in cells])[codes]
        return texts

    def filled(self, column: int, what: str) -> Numbers:
        """A column's text, in which no cell may be empty."""
        texts = self.texts(column)
        if (empty := np.flatnonzero(texts == "")).size:
            raise self.unexpected(empty[0], column, what)
        return texts

    def owners(self, agent: Sequence[int]) -> Numbers | None:
        """The names in the agent's column, if there is one."""
        return self.filled(agent[0], "an agent's name") if agent else None

    def names(self, *columns: int) -> Numbers:
        return as_names(np.column_stack([self.filled(c, "an agent's name") for c in columns]))

    def numbers(self, columns: Sequence[int], only_real: bool = False) -> Numbers:
        """[row, column], real or complex, with NaN for gaps."""
        codes, cells = pd.factorize(self.cells[:, columns].ravel())
        mark = self.style.decimal or decimal_mark(cells, self.delimiter)
        values = np.array([to_number(cell, mark) for cell in cells], complex)
        for odd in np.flatnonzero(~(abs(values) < 1e100) | (only_real & (values.imag != 0))):
            if not is_gap(cells[odd], self.style.missing):
                row, place = divmod(int(np.argmax(codes == odd)), len(columns))
                raise self.unexpected(
                    row, columns[place], f"a number like 1{mark}5", may_be_gap=True
                )
        for gap in self.style.missing:
            values[(cells == gap) | (values == gap)] = np.nan
        numbers: Numbers = (values if values.imag.any() else values.real)[codes]
        return numbers.reshape(len(self), len(columns))

    def reals(self, columns: Sequence[int]) -> Floats:
        return self.numbers(columns, only_real=True)

    def unexpected(
        self, row: int, column: int, what: str, may_be_gap: bool = False
    ) -> ScenarioError:
        """The error for a cell that does not hold `what`."""
        cell, where = str(self.cells[row, column]), f"line {self.lines[row]}, {self.title(column)}"
        choices: dict[str, Keys] = {}
        if may_be_gap and content_of(cell) == Content.TEXT and not any(map(str.isdigit, cell)):
            choices["it marks a gap"] = {"format.missing": [*self.style.missing, cell]}
        found = f'"{cell:.40}"' if cell else "nothing"
        return self.fault(row, f"{where}: expected {what}, found {found}.", choices)

    def fault(self, row: int, problem: str, choices: dict[str, Keys]) -> ScenarioError:
        """The error for a row. One at either end may be no row of values at all."""
        if row == 0 and not self.headings:
            choices["this line names the columns"] = {"format.headings": True}
        is_units = row == 0 and Content.NUMBER not in map(content_of, self.cells[0])
        if is_units or row == len(self) - 1 > 0:
            choices |= _skipping(int(self.lines[row]), self.style)
        return question(problem, choices)


def _skipping(line: int, style: FileFormat) -> dict[str, Keys]:
    meaning = "this line is no row: it holds units, a total or a remark, or was cut short"
    return {meaning: {"format.skip_lines": [*style.skip_lines, line]}}


def _laid_out(lines: list[Line], delimiter: str, style: FileFormat) -> Numbers:
    """Lines as one array."""
    widths = [len(line.cells) for line in lines]
    usual = Counter(widths).most_common(1)[0][0]
    widest = max(usual, widths[0])
    is_cut = len(lines) > 2 and widths[-1] < min(widths[:-1])
    for line in (line for line in lines if len(line.cells) != usual):
        # Between blanks, nothing shows which cell is the missing one.
        if delimiter == " " or any(line.cells[widest:]) or (is_cut and line is lines[-1]):
            problem = f"line {line.number} has {len(line.cells)} cells, but most have {usual}."
            raise question(problem, _skipping(line.number, style))
    if widest * len(lines) > MOST_CELLS:
        raise ScenarioError(f"line {lines[0].number} has {widest:,} cells, but most have {usual}.")
    padding = [""] * widest
    rows = ((line.cells + padding)[:widest] for line in lines)
    return np.fromiter(chain.from_iterable(rows), object, len(lines) * widest).reshape(-1, widest)
