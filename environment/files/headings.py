"""The one place that decides which lines of a table are headings, and which are values.

A row holds in each column what that column usually holds. The headings are the fullest line above
the first row. Other lines of words before the first row and after the last are skipped.
"""

import re
from collections import Counter
from collections.abc import Collection
from itertools import dropwhile, takewhile
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from adaptnet.base.values import Floats
from adaptnet.environment.files.contents import VALUES, Content, as_text, content_of, usual_content
from adaptnet.environment.files.lines import Line
from adaptnet.environment.files.numbers import to_number
from adaptnet.environment.files.options import FileFormat
from adaptnet.environment.files.questions import question
from adaptnet.environment.network.names import fold, some

_SAMPLE_LINES = 100
_TOTALS = ("total", "sum", "mean", "average")


class Clues(NamedTuple):
    """What is known of a table's headings before it is read."""

    words: Collection[object] = ()  # headings that are usual, or that the scenario names
    agents: Collection[object] = ()  # the network's, which may head columns
    numbered: bool = False  # whether whole numbers can be headings


def keyword(heading: object) -> str:
    """The word in a heading: "station" for "Station_ID", and "latitude" for "Latitude (°)"."""
    return re.sub(r"\s*[(\[].*|(?<=...)[ _-]?(id|deg)$|[ _-]|^#", "", fold(heading))


def are_ids(cells: list[Any]) -> bool:
    """Whether these are whole numbers, all different."""
    return 0 < len(cells) == len(set(cells)) and all(fold(cell).isdecimal() for cell in cells)


def headings_and_rows(
    lines: list[Line], delimiter: str, style: FileFormat, clues: Clues
) -> tuple[list[Line], list[Line]]:
    """The line of headings, if there is one, and the rows. At least one of `lines` is no remark."""
    written = [line for line in lines if not line.remark]
    usual = _UsualRow(written, delimiter, style, clues)
    if headings := usual.heading_line(lines):
        rows = [line for line in written if line.number > headings[0].number]
        rows = list(dropwhile(usual.is_units, rows)) or rows
    else:
        rows = list(dropwhile(usual.is_title, written)) or written
        if usual.begins_with_headings(rows):
            headings, rows = rows[:1], rows[1:]
    while len(rows) > 1 and usual.is_closing(rows[-1]):
        rows.pop()
    return list(map(usual.padded, headings)), rows


class _Verdict(NamedTuple):
    """On whether a line holds headings."""

    surely: bool
    perhaps: bool


class _UsualRow:
    """What a row looks like in this table, judged from lines well below its top."""

    def __init__(self, lines: list[Line], delimiter: str, style: FileFormat, clues: Clues) -> None:
        start = min(len(lines) // 2, _SAMPLE_LINES)
        sample = lines[start : start + _SAMPLE_LINES]
        self.width = Counter(len(line.cells) for line in sample).most_common(1)[0][0]
        full = (line.cells for line in sample if len(line.cells) == self.width)
        self.contents = [usual_content(cells, style.missing) for cells in zip(*full, strict=True)]
        self.filled = median(line.filled for line in sample)
        self.blanks = delimiter == " "  # between the cells, so that none can be empty
        self.style, self.clues = style, clues
        self.agents = set(map(fold, clues.agents))
        self.words = {fold(word) for word in clues.words if word is not None}

    def compared(self, line: Line) -> tuple[list[Any], list[Any]]:
        """The cells in columns of values that are such values, and those that are not."""
        found = [
            (cell, content == usual)
            for cell, usual in zip(line.cells, self.contents, strict=False)
            if usual in VALUES and (content := content_of(cell, self.style.missing)) != Content.GAP
        ]
        return [cell for cell, fits in found if fits], [cell for cell, fits in found if not fits]

    def names(self, line: Line) -> set[Any]:
        """The cells in columns of text."""
        pairs = zip(line.cells, self.contents, strict=False)
        return {cell for cell, usual in pairs if usual == Content.TEXT} - {""}

    def is_narrow(self, line: Line) -> bool:
        return len(line.cells) != self.width if self.blanks else 2 * line.filled <= self.filled

    def is_words(self, line: Line) -> bool:
        """Whether it is narrow and begins with text, as a title does."""
        first = next(cell for cell in line.cells if cell != "")
        return self.is_narrow(line) and content_of(first, self.style.missing) == Content.TEXT

    def is_title(self, line: Line) -> bool:
        return not self.style.first_line and self.is_words(line)

    def is_units(self, line: Line) -> bool:
        """Words above all values. Beside a name, they are more likely slips in its row."""
        alike, unlike = self.compared(line)
        return (
            bool(unlike) and not alike and (not self.names(line) or Content.DATE in self.contents)
        )

    def is_closing(self, line: Line) -> bool:
        """Such as "EOF", or a total. A name without values is no such line."""
        is_name = len(line.cells) == self.width and line.cells[0] in self.names(line)
        lacks_values = set(self.contents).intersection(VALUES) and not self.compared(line)[0]
        is_end = lacks_values and self.is_words(line) and not is_name
        return not self.style.last_line and bool(is_end or fold(line.cells[0]) in _TOTALS)

    def padded(self, line: Line) -> Line:
        """Between blanks, a date before its clock and R's names of rows have no heading."""
        is_short = self.blanks and len(line.cells) == self.width - 1
        return line._replace(cells=[""] * is_short + line.cells)

    def heading_line(self, lines: list[Line]) -> list[Line]:
        """The best line of those that have two known headings, or words above the values."""
        if self.style.headings is False:
            return []
        head = lines[: 1 if self.style.first_line else _SAMPLE_LINES]
        above = takewhile(lambda line: self.compared(line)[1] or not self._is_full(line), head)
        found = [*filter(self._has_words_for_values, above), *filter(self._has_known_words, head)]
        return sorted(found, key=self._rank)[-1:]

    def _is_full(self, line: Line) -> bool:
        shares_heading = self.contents[:2] == [Content.DATE, Content.CLOCK]
        is_wide = not self.is_narrow(line) or (
            shares_heading and not self.is_narrow(self.padded(line))
        )
        return is_wide and not line.remark

    def _fits(self, line: Line) -> bool:
        return line.filled <= self.width <= len(line.cells)

    def _has_words_for_values(self, line: Line) -> bool:
        alike = self.compared(line)[0]
        return self._is_full(line) and (not alike or (self.clues.numbered and are_ids(alike)))

    def _has_known_words(self, line: Line) -> bool:
        return self._known(line) > 1 and (self._fits(line) or not line.remark)

    def _known(self, line: Line) -> int:
        words = {fold(c) for c in line.cells if line.remark or content_of(c) == Content.TEXT}
        return sum(
            word in self.agents or bool({word, keyword(word)} & self.words) for word in words
        )

    def _rank(self, line: Line) -> tuple[int, ...]:
        return self._fits(line), self._known(line), len(set(line.cells) - {""}), -line.number

    def begins_with_headings(self, lines: list[Line]) -> bool:
        """Whether the first line holds headings, though it is of the same kind as the rest."""
        first, *rest = lines
        rest = [line for line in rest if len(line.cells) == len(first.cells) == self.width]
        if self.style.headings is not None or not rest:
            return bool(self.style.headings)
        verdicts = self._words_stand_out(first, rest), self._numbers_stand_out(first, rest)
        is_sure = any(verdict.surely for verdict in verdicts)
        if not is_sure and any(verdict.perhaps for verdict in verdicts):
            raise question(
                f"line {first.number} ({some(first.cells)}) may be headings or values.",
                {
                    "it names the columns": {"format.headings": True},
                    "it holds values": {"format.headings": False},
                },
            )
        return is_sure

    def _words_stand_out(self, first: Line, rest: list[Line]) -> _Verdict:
        """Names of agents come again, and headings do not."""
        words = self.names(first)
        texts = [c for c, content in enumerate(self.contents) if content == Content.TEXT]
        below = [line.cells[column] for column in texts for line in rest]
        are_new = bool(words) and words.isdisjoint(below)
        is_known = not set(map(keyword, words)).isdisjoint(map(keyword, self.words))
        others_repeat = len(texts) == self.width and len(set(below)) < len(below)
        return _Verdict(are_new and is_known, are_new and others_repeat)

    def _numbers_stand_out(self, first: Line, rest: list[Line]) -> _Verdict:
        """Ids are unlike readings. A corner before them may be empty or text."""
        rest, has_corner = rest[:_SAMPLE_LINES], first.cells[0] == ""
        skip = int(has_corner or self.contents[0] == Content.TEXT)
        columns = [c for c in range(skip, self.width) if self.contents[c] in VALUES]
        names = [as_text(first.cells[column]) for column in columns]
        ids = self._sizes(names)
        seen = self._sizes([line.cells[column] for line in rest for column in columns])
        are_far = bool(seen.size and (abs(ids - np.median(seen)) > 2 * np.ptp(seen) + 100).all())
        are_known = 2 * len(self.agents.intersection(map(fold, names))) > len(names)
        is_indexed = has_corner and are_ids([line.cells[0] for line in rest])
        count_up = len(ids) > 1 and set(np.diff(ids)) == {1}
        lack_fractions = all(map(str.isdigit, names)) and 2 * (seen % 1 > 0).sum() > seen.size
        are_several = self.clues.numbered and len(set(ids)) == len(ids) > 1
        could_name = self.clues.numbered and are_ids(names)
        return _Verdict(
            could_name and (is_indexed or (are_several and (are_far or are_known))),
            (are_several and are_far) or (could_name and (are_far or count_up or lack_fractions)),
        )

    def _sizes(self, cells: list[Any]) -> Floats:
        """The numbers among these cells, before the table's decimal mark is known."""
        marks = self.style.decimal or ".,"
        sizes = np.fmin.reduce([[to_number(cell, mark).real for cell in cells] for mark in marks])
        return np.asarray(sizes[np.isfinite(sizes)])
