"""Cells as numbers, with one decimal mark for the whole table."""

import cmath
import re
from collections.abc import Iterable
from typing import Any

from adaptnet.environment.files.questions import question

GAPS = frozenset(
    {"", "-", "--", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "nan", "null", "none"}
)
_SPACERS = " '\u2019\xa0\u202f"


def _spelling(mark: str, grouping: str) -> re.Pattern[str]:
    """Stricter than Python, which takes "inf", "1_0" and an accountant's negative "(1.5)"."""
    whole = rf"(?:\d++|[1-9]\d{{0,2}}(?:[{grouping}{_SPACERS}]\d{{3}})+)"
    size = rf"(?:{whole}(?:[{mark}]\d*+)?|[{mark}]\d++)(?:[eE][-+]?\d++)?"
    sign = "[-+\u2212]"
    imaginary = rf"(?:{sign}?{size}{sign}|{sign})?{size}[ijJ]"
    return re.compile(rf"{sign}?{size}|{imaginary}|\({imaginary}\)")


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_KEPT = "0123456789-"  # listed, as `translate` is slow with characters that it does not find
_TO_PYTHON = {
    ".": str.maketrans(f"{_KEPT}.\u2212i", f"{_KEPT}.-j", f",{_SPACERS}"),
    ",": str.maketrans(f"{_KEPT},\u2212i", f"{_KEPT}.-j", f".{_SPACERS}"),
}


def is_gap(cell: Any, marks: tuple[object, ...] = ()) -> bool:
    return isinstance(cell, str) and (cell.casefold() in GAPS or cell in marks)


def to_number(cell: Any, mark: str) -> complex:
    """The number in a cell, or NaN if it holds something else."""
    if not isinstance(cell, str):
        return complex(cell)
    is_number = _SPELLINGS[mark].fullmatch(cell)
    return complex(cell.translate(_TO_PYTHON[mark])) if is_number else cmath.nan


def marks_for(cell: Any) -> list[str]:
    """The decimal marks under which a cell is a number."""
    return [mark for mark in ".," if not cmath.isnan(to_number(cell, mark))]


def decimal_mark(cells: Iterable[Any], delimiter: str) -> str:
    """The mark shown by the first number that can be read one way only."""
    doubtful = None
    for cell in (c for c in cells if isinstance(c, str) and ("." in c or "," in c)):
        if len(marks := marks_for(cell)) == 1:
            return marks[0]
        # A lone 1.234 is taken at face value, except where semicolons hint at decimal commas.
        if marks and ("," in cell or delimiter == ";"):
            doubtful = cell
    if doubtful:
        choices = {f"one and a half is 1{mark}5": {"format.decimal": mark} for mark in ".,"}
        raise question(f'"{doubtful}" may hold decimals or thousands.', choices)
    return "."
