"""Times as they are written, as dates or as numbers."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from adaptnet.base.errors import ScenarioError
from adaptnet.base.values import Floats, Numbers
from adaptnet.environment.files.contents import (
    COMPACT,
    DAY_AND_MONTH,
    Content,
    content_of,
    may_be_date,
)
from adaptnet.environment.files.grid import CellGrid
from adaptnet.environment.files.numbers import decimal_mark, to_number
from adaptnet.environment.files.options import FileFormat
from adaptnet.environment.files.questions import Keys, question

IN_ORDER: dict[str, Keys] = {
    "the rows are consecutive rounds, whatever their times": {"format.in_order": True}
}
DAYS = ("day", "dd", "dy", "doy", "dayofyear")
_WORD = re.compile(r"^[^\W\d]\D*")


class UnreadableTimeError(ScenarioError):
    """A label is no time that can be put in order."""


def times_in(grid: CellGrid, columns: Sequence[int]) -> Numbers:
    """Each row's time, from one column or from several that run from coarse to fine."""
    lead, *finer = columns
    times = grid.filled(lead, "a time")
    if len(grid) > 2 and content_of(times[-1]) == Content.TEXT != grid.contents[lead]:
        raise grid.unexpected(len(grid) - 1, lead, "a time")
    clocks = [column for column in finer if grid.contents[column] == Content.CLOCK]
    parts = [column for column in finer if column not in clocks]
    if parts and len(times[0]) <= len("2025"):
        times, parts = _from_calendar(grid, [lead, *parts[:2]]), parts[2:]
    for clock in clocks:
        days = np.strings.partition(times.astype(str), "T00:00:00")[0]
        times = np.strings.replace(days, " 00:00:00", "") + " " + grid.filled(clock, "a time")
    for column, unit in zip(parts, (3600, 60, 1), strict=False):
        if (times := parsed(times, grid.style)).dtype.kind != "M":
            raise grid.unexpected(0, lead, "a year or a date, as the time has further parts")
        times = times + (_seconds(grid, column, unit) * 1e6).round().astype("timedelta64[us]")
    return times


def _from_calendar(grid: CellGrid, columns: list[int]) -> Numbers:
    """From a year, a month and a day, a year and a month, or a year and its day."""
    texts, *rest = (grid.filled(column, "a time") for column in columns)
    pattern = "%Y"
    is_day = len(rest) == 1 and (
        grid.reals(columns[1:]).max() > 12 or columns[1] in grid.headed(DAYS)
    )
    for part, code in zip(rest, ["%j"] if is_day else ["%m", "%d"], strict=False):
        texts, pattern = texts + "-" + part, f"{pattern}-{code}"
    return parsed(texts, FileFormat(dates=grid.style.dates or pattern))


def _seconds(grid: CellGrid, column: int, unit: int) -> Floats:
    values = grid.reals([column])[:, 0]
    if (odd := np.flatnonzero(~((values >= 0) & (values <= 2400)))).size:
        raise grid.unexpected(odd[0], column, "hours, minutes or seconds")
    is_hhmm = unit == 3600 and values.max() > 24
    return values // 100 * 3600 + values % 100 * 60 if is_hhmm else values * unit


def parsed(labels: Numbers, style: FileFormat) -> Numbers:
    """Dates, numbers, or labels such as month names, which say nothing of their order."""
    is_plain = labels.dtype.kind in "iuf" and np.isfinite(labels).all()
    if labels.dtype.kind == "M" or (is_plain and not 19e6 < labels[0] < 21e12):
        return labels
    codes, distinct = pd.factorize(labels, use_na_sentinel=False)
    texts = [str(text).removesuffix(".0") for text in distinct.tolist()]
    return np.asarray(_parsed(texts, style)[codes])


def _parsed(texts: list[str], style: FileFormat) -> Numbers:
    if style.dates:
        return _dates(texts, f'"{style.dates}"', format=style.dates)
    if all(map(COMPACT.fullmatch, texts)) and len(set(map(len, texts))) == 1:
        return _compact_dates(texts)
    if not any(character.isdigit() for text in texts for character in text):
        return np.array(texts)
    dated = list(map(may_be_date, texts))
    if 2 * sum(dated) < len(texts):
        return _numbers(texts, style)
    _require(texts, dated, "a date")
    return _dates(texts, "a date", format="mixed", dayfirst=_is_day_first(texts))


def _compact_dates(texts: list[str]) -> Numbers:
    days = _dates([(text + "01")[:8] for text in texts], "a date", format="%Y%m%d")
    clock = np.array([int(text[8:].ljust(6, "0")) for text in texts])  # the hour may be 24
    seconds = clock // 10**4 * 3600 + clock // 100 % 100 * 60 + clock % 100
    return np.asarray(days + seconds.astype("timedelta64[s]"))


def _numbers(texts: list[str], style: FileFormat) -> Numbers:
    """Also after a word that they all share, as in "week 7"."""
    words = {"".join(_WORD.findall(text.casefold())) for text in texts}
    shared = min(words)
    numerals = [text.casefold().removeprefix(shared) for text in texts]
    mark = style.decimal or decimal_mark(numerals, "")
    values = np.array([to_number(text, mark).real for text in numerals])
    _require(texts, (abs(values) < 1e100).tolist(), "a number or a date with its year")
    return values.astype(np.int64) if ((values % 1 == 0) & (abs(values) < 2**62)).all() else values


def _require(texts: list[str], good: list[bool], expected: str) -> None:
    if not all(good):
        problem = (
            f'expected {expected} as a time, found "{texts[good.index(False)]:.40}". '
            'Correct it, or give a pattern like "%d/%m/%Y" in format.dates.'
        )
        # Where some are times, the others are slips or totals, which must not become rounds.
        raise UnreadableTimeError(question(problem, {} if any(good) else IN_ORDER).problem)


def _dates(texts: list[str], expected: str, **options: Any) -> Numbers:
    try:
        with warnings.catch_warnings(action="ignore"):
            dates = pd.to_datetime(texts, errors="coerce", utc=True, **options)
    except (ValueError, re.error) as error:
        raise ScenarioError(f"cannot read dates as {expected} (format.dates): {error}") from None
    _require(texts, dates.notna().tolist(), expected)
    return np.asarray(dates.tz_localize(None), "datetime64[us]")


def _is_day_first(texts: list[str]) -> bool:
    # With dayfirst, pandas would also swap the day and month of 2025-01-02.
    if not (dates := list(filter(None, map(DAY_AND_MONTH.match, texts)))):
        return False
    _require(texts, [bool(DAY_AND_MONTH.match(text)) for text in texts], "one spelling")
    day_first, month_first = (any(int(date[part]) > 12 for date in dates) for part in (1, 3))
    is_plain = all(date[2] == "." or int(date[1]) == int(date[3]) for date in dates)
    if day_first == month_first and (day_first or not is_plain):
        raise _day_or_month(max(dates, key=lambda date: int(date[1]) != int(date[3])))
    return not month_first


def _day_or_month(date: re.Match[str]) -> UnreadableTimeError:
    mark, rest = date[2], "%Y" if len(date[4]) == 4 else "%y"
    clock = date.string[date.end() :]
    codes = iter(["%I" if "m" in clock.lower() else "%H", "%M", "%S", "%f"])
    rest += re.sub(r"\d+", lambda _: next(codes, ""), re.sub(r"(?i)[ap]m", "%p", clock))
    choices = {
        "the day comes first": {"format.dates": f"%d{mark}%m{mark}{rest}"},
        "the month comes first": {"format.dates": f"%m{mark}%d{mark}{rest}"},
    }
    problem = f'cannot tell day from month in dates like "{date[0]}".'
    return UnreadableTimeError(question(problem, choices).problem)
