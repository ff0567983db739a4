"""What a cell holds, and what a column is meant to hold."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable
from enum import Enum
from functools import lru_cache
from typing import Any

import pandas as pd

from adaptnet.environment.files.numbers import is_gap, marks_for

DAY_AND_MONTH = re.compile(r"(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)\b")
COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d([0-2]\d([0-5]\d){0,2})?)?")
_WITH_YEAR = re.compile(r".*\b\d{4}(\b|Q).*|\d\d?[ -][^\W\d]{3,}\.?[ -]\d\d\b.*|\d{8}T\d+Z?")
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?", re.IGNORECASE)
_ANGLE = re.compile(r"[-+NSEW ]*[\d.,]+ ?[°º][\d\W]*[NSEW]?")


class Content(Enum):
    GAP = "gaps"
    NUMBER = "numbers"
    DATE = "dates"
    CLOCK = "times of day"
    TEXT = "text"


VALUES = (Content.NUMBER, Content.DATE, Content.CLOCK)


@lru_cache(2**16)
def content_of(cell: Any, marks_of_gaps: tuple[object, ...] = ()) -> Content:
    if is_gap(cell, marks_of_gaps):
        return Content.GAP
    if not isinstance(cell, str) or marks_for(cell) or _ANGLE.fullmatch(cell):
        return Content.NUMBER
    if _CLOCK.fullmatch(cell):
        return Content.CLOCK
    return Content.DATE if may_be_date(cell) and _is_date(cell) else Content.TEXT


def usual_content(cells: Iterable[Any], marks_of_gaps: tuple[object, ...] = ()) -> Content:
    """What most of them hold, besides gaps. Values win a tie, as text may be a slip."""
    counts = Counter(content_of(cell, marks_of_gaps) for cell in cells)
    del counts[Content.GAP]
    return max(Content, key=counts.__getitem__)


def as_text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def may_be_date(text: str) -> bool:
    has_year = len(text) < 80 and _WITH_YEAR.fullmatch(text) and not marks_for(text)
    return bool(DAY_AND_MONTH.match(text) or has_year)


def _is_date(text: str) -> bool:
    with warnings.catch_warnings(action="ignore"):
        return pd.to_datetime(text, format="mixed", errors="coerce") is not pd.NaT
