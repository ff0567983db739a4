"""Local times across a change of clocks."""

import numpy as np
import pandas as pd

from adaptnet.base.errors import ScenarioError
from adaptnet.base.values import Floats, Integers, Numbers
from adaptnet.environment.files.questions import question

_HOUR = 3600e6  # dates are in microseconds
# One for each of the common rules for changing clocks.
_ZONES = (
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "America/New_York"),
    *("Australia/Sydney", "Pacific/Auckland"),
)


def own_gaps(ticks: Numbers, agents: Integers) -> Floats:
    """From each time to the next of the same agent."""
    order = np.lexsort((ticks, agents))
    return np.asarray(np.diff(ticks[order])[np.diff(agents[order]) == 0]).astype(float)


def universal(times: Numbers, zone: str | None, agents: Integers) -> Numbers:
    """Local times as UTC. Without a zone they stay, unless some zone's clocks explain a jump."""
    if times.dtype.kind != "M" or (times == times.astype("datetime64[D]")).all():
        return times
    if zone is None:
        _doubt_jumps(times, agents)
        return times
    if np.isnat(found := _as_utc(times, zone, agents)).any():
        raise ScenarioError(f"{pd.Timestamp(times[np.isnat(found)][0])} is no time in {zone}.")
    return found


def _doubt_jumps(times: Numbers, agents: Integers) -> None:
    local = _jumps(times, agents)
    for zone in _ZONES if local else ():
        found = _as_utc(times, zone, agents)
        if not np.isnat(found).any() and _jumps(found, agents) < local:
            raise question(
                "its times jump by an hour on a night when clocks change.",
                {
                    "they are local, as in this zone or your own": {"format.zone": zone},
                    "these clocks do not change": {"format.zone": "UTC"},
                },
            )


def _jumps(times: Numbers, agents: Integers) -> int:
    """How many gaps are an hour off the usual one, if that is no longer than an hour."""
    gaps = own_gaps(times, agents)
    usual = pd.Series(gaps).median()
    return int(((abs(abs(gaps - usual) - _HOUR) < usual / 2) & (usual <= _HOUR)).sum())


def _as_utc(times: Numbers, zone: str, agents: Integers) -> Numbers:
    """NaT where a time does not exist. Of an hour that comes twice, the first is summer time."""
    order = slice(None, None, 1 if times[0] <= times[-1] else -1)
    rows, groups = pd.Series(times[order]), agents[order]
    is_again = np.asarray(rows <= rows.groupby(groups).cummax().groupby(groups).shift())[order]
    local = pd.DatetimeIndex(times).tz_localize(zone, ambiguous=~is_again, nonexistent="NaT")
    return np.asarray(local.tz_convert(None), "datetime64[us]")
