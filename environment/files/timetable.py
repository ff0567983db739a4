"""From the times that rows carry to rounds: in order, evenly spaced, and each once per agent."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from adaptnet.base.errors import ScenarioError
from adaptnet.base.values import Floats, Integers, Numbers
from adaptnet.environment.files.options import FileFormat
from adaptnet.environment.files.questions import Keys, question
from adaptnet.environment.files.times import IN_ORDER, UnreadableTimeError, parsed
from adaptnet.environment.files.zones import own_gaps, universal

_MOST_ROUNDS_PER_TIME = 10
_MOST_ROUNDS = 10**7
_USUAL_COUNTS = {
    "D": (1, 7, 14),
    "h": (1, 2, 3, 6, 12),
    "min": (1, 2, 5, 10, 15, 20, 30),
    "s": (1, 2, 5, 10, 15, 20, 30),
    "ms": (1, 2, 5, 10, 20, 50, 100, 200, 500),
}
_MICROSECONDS = {unit: pd.Timedelta(f"1{unit}").value / 1e3 for unit in (*_USUAL_COUNTS, "us")}
_USUAL_STEPS = {
    f"{count}{unit}": count * _MICROSECONDS[unit]
    for unit, counts in _USUAL_COUNTS.items()
    for count in counts
}
_RESAMPLED = "each such step is a round, with the mean of its readings"


@dataclass(frozen=True)
class Timetable:
    rounds: Integers  # the round of each row
    times: Numbers  # the time of each round, including rounds without a row
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Rows:
    labels: Numbers  # their times, as written
    agents: Integers  # all 0 where each row is of all agents
    owners: Numbers | None  # the agents' names otherwise


def timetable(labels: Numbers, style: FileFormat, owners: Numbers | None = None) -> Timetable:
    """Give each row its round. `owners` names each row's agent, where a row has only one."""
    in_order = style.in_order and style.step is None
    if in_order and owners is None:
        return Timetable(np.arange(len(labels)), labels)
    agents = np.zeros(len(labels), int) if owners is None else pd.factorize(owners)[0]
    rows = _Rows(labels, agents, owners)
    if in_order or (times := parsed(labels, style)).dtype.kind == "U":
        return _in_order(rows, style)
    times = universal(times, style.zone, agents)
    table = _evenly(times, rows) if style.step is None else _resampled(times, style.step)
    return replace(table, notes=_notes(table, agents))


def _notes(table: Timetable, agents: Integers) -> tuple[str, ...]:
    order = np.argsort(agents, kind="stable")
    notes = []
    if (np.diff(table.rounds[order])[np.diff(agents[order]) == 0] < 0).any():
        notes.append("Readings were put in order of time.")
    if len(skipped := np.flatnonzero(np.bincount(table.rounds) == 0)):
        after = shown(table.times[skipped[0] - 1])
        notes.append(
            f"Times without a row, read as gaps: {len(skipped):,} (the first after {after})."
        )
    return tuple(notes)


def shown(time: Any) -> str:
    is_date = isinstance(time, np.datetime64)
    return str(pd.Timestamp(time)).removesuffix(" 00:00:00") if is_date else str(time)


def span_of(times: Numbers) -> str:
    """The first and last of evenly spaced times, and their step."""
    span = f"from {shown(times[0])} to {shown(times[-1])}"
    if times.dtype.kind == "U" or len(times) < 2:
        return f"{span} in the order given"
    step = np.quantile(np.diff(times).astype(float), 0.5, method="lower")
    units = _MICROSECONDS if times.dtype.kind == "M" else {"": 1.0}
    unit = max(units, key=lambda unit: step % units[unit] == 0)
    return f"{span} in steps of {step / units[unit]:g}{unit}"


def keys_to_resample(times: Numbers, agents: Integers) -> Keys:
    """Those for a round step near each agent's usual one, or none if no resampling is needed."""
    if times.dtype.kind == "U" or not (own := own_gaps(ticks := _ticks(times), agents)).any():
        return {}
    gaps = np.diff(np.unique(ticks))
    usual = np.quantile(own[own > 0], 0.5, method="lower")
    take_turns = usual >= 2 * np.quantile(gaps, 0.5, method="lower")
    if not (take_turns or _is_uneven(_steps(gaps)).any()):
        return {}
    duration = min(_USUAL_STEPS, key=lambda name: abs(np.log(_USUAL_STEPS[name] / usual)))
    return {"format.step": duration if times.dtype.kind == "M" else float(f"{usual:.2g}")}


def _refuse_repeats(times: Numbers, rows: _Rows) -> None:
    again = pd.Index(pd.factorize(times)[0] * len(times) + rows.agents).duplicated()
    problem = f'the time "{shown(rows.labels[again.argmax()])}" comes more than once'
    if again.any() and rows.owners is not None:
        owner = rows.owners[again.argmax()]
        raise ScenarioError(
            f'{problem} for agent "{owner}". Keep one of those rows. If the time has further '
            "parts, such as an hour, list them all in columns.time."
        )
    if again.any():
        raise question(f"{problem}. If that is a slip, delete one of the rows.", IN_ORDER)


def _refuse_own_times(times: Numbers, rows: _Rows) -> None:
    are_own = rows.agents.any() and 3 * len(np.unique(times)) > 2 * len(times)
    if are_own and (keys := keys_to_resample(times, rows.agents)):
        raise question("the agents do not share their times.", {_RESAMPLED: keys})


def _in_order(rows: _Rows, style: FileFormat) -> Timetable:
    _refuse_repeats(rows.labels, rows)
    order = pd.factorize(rows.labels)[0]
    # An agent that lacks a time would otherwise push it to the end.
    with suppress(UnreadableTimeError):
        if (times := parsed(rows.labels, style)).dtype.kind != "U":
            _refuse_own_times(order := times, rows)
    _, first, rounds = np.unique(order, return_index=True, return_inverse=True)
    return Timetable(rounds, rows.labels[first])


def _resampled(times: Numbers, step: str | float) -> Timetable:
    is_dated = times.dtype.kind == "M"
    if is_dated != isinstance(step, str):
        raise ScenarioError(
            f'format.step is a duration like "30s" for dates, and a number for numbers, but '
            f"found {step!r} for times like {shown(times[0])}."
        )
    size: Any = np.timedelta64(pd.Timedelta(step), "us") if is_dated else float(step)
    origin = np.zeros((), times.dtype)
    steps = (times - origin) / size
    # Readings that aim at the multiples of the step may come a little early.
    are_aimed = (abs(steps - steps.round()) < 0.25).all()
    steps = steps.round() if are_aimed else np.floor(steps + 1e-9)
    if (count := np.ptp(steps) + 1) > _MOST_ROUNDS:
        raise ScenarioError(
            f"format.step makes {count:,.0f} rounds. The limit is {_MOST_ROUNDS:,}."
        )
    starts = origin + size * (int(steps.min()) + np.arange(int(count)))
    return Timetable((steps - steps.min()).astype(np.int64), starts)


def _evenly(times: Numbers, rows: _Rows) -> Timetable:
    distinct, first, which = np.unique(times, return_index=True, return_inverse=True)
    _doubt_short_dates(distinct)
    _refuse_repeats(times, rows)
    _refuse_own_times(times, rows)
    steps = _steps(np.diff(_ticks(distinct)))
    keys = keys_to_resample(times, rows.agents)
    if keys or steps.sum() > _MOST_ROUNDS_PER_TIME * len(distinct):
        at = np.lexsort((steps, _is_uneven(steps)))[-1]
        before, after = map(shown, rows.labels[first[at : at + 2]])
        raise question(
            f'times are not evenly spaced: "{before}" to "{after}" is '
            f"{steps[at]:,.2f} usual steps.",
            {_RESAMPLED: keys, **IN_ORDER},
        )
    rounds = np.concatenate([[0], steps.round().cumsum()]).astype(np.int64)
    return Timetable(rounds[which], _filled(distinct, rounds))


def _doubt_short_dates(times: Numbers) -> None:
    """As numbers, 24050623 and 24050700 are 77 steps apart."""
    pattern = {6: "%y%m%d", 8: "%y%m%d%H", 10: "%y%m%d%H%M"}.get(len(str(times[-1])))
    may_be = pattern and times.dtype.kind == "i" and len(gaps := np.unique(np.diff(times))) > 1
    if may_be and pd.to_datetime(times.astype(str), format=pattern, errors="coerce").notna().all():
        choices: dict[str, Keys] = {
            "they are dates": {"format.dates": pattern},
            "numbers": {"format.step": int(gaps[0])},
        }
        raise question(f"times like {times[0]} may be dates or numbers.", choices)


def _is_monthly(times: Numbers) -> bool:
    if times.dtype.kind != "M":
        return False
    times = np.unique(times)
    months, days = times.astype("datetime64[M]"), times.astype("datetime64[D]")
    same_day = not np.ptp(days - months) or not np.ptp(days - (months + 1))
    return bool(same_day and np.diff(months).all())


def _ticks(times: Numbers) -> Floats:
    """Times on a scale where equal steps are equal: months, for monthly dates."""
    times = times.astype("datetime64[M]") if _is_monthly(times) else times
    return np.asarray(times - times.min()).astype(float)


def _steps(gaps: Floats) -> Floats:
    """In units of the usual gap, which is a short one, as missing rows make others longer."""
    return gaps / np.quantile(gaps, 0.25, method="lower") if len(gaps) else gaps


def _is_uneven(steps: Floats) -> Numbers:
    # The slack is for times that were rounded when written, like 0.333 and 0.667.
    return np.asarray(~(abs(steps - steps.round()) < 0.02 * steps))


def _filled(times: Numbers, rounds: Integers) -> Numbers:
    """The times of all rounds, from those of some."""
    ticks = np.interp(np.arange(rounds[-1] + 1), rounds, _ticks(times))
    if _is_monthly(times):
        day = 31 if pd.DatetimeIndex(times).is_month_end.all() else None
        offsets = (pd.DateOffset(months=round(tick), day=day) for tick in ticks)
        filled = np.array([pd.Timestamp(times[0]) + offset for offset in offsets], times.dtype)
    else:
        filled = times[0] + ticks.astype((times - times[0]).dtype)
    filled[rounds] = times
    return filled
