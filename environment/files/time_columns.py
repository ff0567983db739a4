"""Which columns of a table of readings are its time, and which others hold no readings."""

from collections.abc import Iterable
from functools import cached_property
from itertools import chain, takewhile
from typing import Any

import numpy as np

from adaptnet.base.values import Numbers
from adaptnet.environment.files.contents import COMPACT, Content
from adaptnet.environment.files.grid import CellGrid
from adaptnet.environment.files.options import DataColumns
from adaptnet.environment.files.roles import AGENT_WORDS, Roles
from adaptnet.environment.files.times import DAYS
from adaptnet.environment.network.names import fold, match

TIME_WORDS = (
    *("timestamp", "datetime", "date", "time", "round", "day", "month", "year", "hour"),
    *("epoch", "step", "yyyymmdd"),
)
_SHORT_TIME_WORDS = ("t", "ts")  # also temperatures
_CALENDAR = (("year", "yr", "yyyy", "yy"), ("month", "mo", "mm"), DAYS)
_CLOCK = (("hour", "hr", "hh"), ("minute", "min", "mn", "mm"), ("second", "sec", "ss"))

Time = tuple[int, ...]  # columns, from coarse to fine


def naming_keys(columns: DataColumns) -> dict[str, Any]:
    return columns.model_dump(exclude={"feature"})


class TimedRoles(Roles):
    def __init__(
        self, grid: CellGrid, keys: DataColumns, agents: Numbers, taken: Iterable[int] = ()
    ) -> None:
        """`agents` holds the network's names, and is empty while they are unknown."""
        super().__init__(grid, naming_keys(keys), taken)
        self.keys, self.agents = keys, agents
        self._is_time_complete = isinstance(keys.time, tuple)

    @cached_property
    def sensors(self) -> set[int]:
        """The columns that are known to be agents: by their headings, or else by their count."""
        headings = self.grid.headings
        if not headings:
            return self.numeric if len(self.numeric) == len(self.agents) else set()
        is_known = match(np.array(headings), self.agents) >= 0
        are_ids = all(map(str.isdigit, headings)) and not is_known.any()
        return self.where(lambda column: is_known[column] or are_ids)

    def worded(self, words: tuple[str, ...]) -> list[int]:
        """The columns with such a heading, unless it is the name of an agent."""
        return [column for column in self.headed(words) if column not in self.sensors]

    @cached_property
    def labels(self) -> set[int]:
        """Numbers that are no readings. A DataFrame meets its network later, which then decides."""
        if self.grid.is_frame:
            return self.free.intersection(range(self.grid.index_columns))
        steady = self.where(lambda c: self.shows_patterns and self.is_constant(c) and self.rises(c))
        return self.counters() | steady | (self.whole & {*self.headed(TIME_WORDS + AGENT_WORDS)})

    @cached_property
    def stated_time(self) -> Time:
        """The columns that a key names, that hold dates, or whose headings speak of time."""
        given, clocks = self.given["time"], sorted(self.holding(Content.CLOCK))
        if self._is_time_complete:
            return tuple(given)
        dates = sorted(filter(self._holds_dates, given or self.free - self.sensors))
        year, month, day = (self.worded(words)[:1] for words in _CALENDAR)
        calendar = year + month + day if year and month + day and not given else []
        if not (date := sorted(dates, key=lambda column: -self.count(column))[:1] or calendar):
            return tuple((given or self.worded(TIME_WORDS) or clocks)[:1])
        parts = ([c for c in self.worded(words) if c not in date][:1] for words in _CLOCK)
        return (*date, *(clocks if len(clocks) == 1 else chain(*takewhile(bool, parts))))

    def _holds_dates(self, column: int) -> bool:
        """Also as in 2024050613."""
        cells = map(fold, self.grid.cells[:1000, column])
        is_compact = all(len(cell) >= 8 and COMPACT.fullmatch(cell) for cell in cells)
        is_spelled = self.grid.contents[column] == Content.DATE
        return is_spelled or (is_compact and not self.is_constant(column))

    def time_beside(self, *agent: int) -> Time:
        """Only dates that repeat need their clock, which may otherwise be that of a sunrise."""
        date, *finer = self.stated_time or [0]
        is_guessed = finer and not self._is_time_complete
        is_enough = is_guessed and self._holds_dates(date) and self.is_distinct(date, *agent)
        return (date,) if is_enough else self.stated_time

    @cached_property
    def short_time(self) -> Time:
        """A column t, unless readings come before it."""
        numbers = sorted(self.numeric.difference(self.headed(AGENT_WORDS)))
        return tuple(set(numbers[:1]).intersection(self.worded(_SHORT_TIME_WORDS)))

    def times_of_columns(self) -> list[Time]:
        """All that could be the time, if each agent has a column."""
        if self._is_time_complete:
            return [self.stated_time]
        leads = dict.fromkeys([*self.worded(_SHORT_TIME_WORDS), *(self.free & {0} - self.sensors)])
        if self.stated_time or len(self.free) == 1:
            times = [self.time_beside()]
        else:
            sure: list[Time] = [(lead,) for lead in leads if self._is_time(lead)]
            times = sure[:1] or [*((lead,) for lead in leads if self._may_be_time(lead)), ()]
        return [*self.finer(times[0]), *times]

    def _is_time(self, lead: int) -> bool:
        """No heading or date shows the time, so only a column t or the first can be it."""
        is_label = lead in self.labels.union(self.headed([""])) or lead not in self.numeric
        is_short = lead in self.headed(_SHORT_TIME_WORDS)
        is_spare = self.sensors and (is_short or (lead in self.whole and self.is_distinct(lead)))
        is_clock = is_short and self.rises(lead)
        return bool(is_spare or is_clock or (is_label and not self.is_constant(lead)))

    def _may_be_time(self, lead: int) -> bool:
        is_odd = self.rises(lead) or (lead in self.whole and not self.sensors)
        return lead in self.headed(_SHORT_TIME_WORDS) or (is_odd and not self.grid.is_frame)

    def finer(self, time: Time, *agent: int) -> list[Time]:
        """A time that repeats, with the fewest of the next whole numbers that tell rows apart."""
        parts = self.whole - self.sensors - set(agent)
        # The last column is left for the readings.
        later = (c for c in range(max(time, default=0) + 1, self.grid.width - 1) if c not in agent)
        after = [*takewhile(parts.__contains__, later)][:4]
        longer = ((*time, *after[: count + 1]) for count in range(len(after)))
        repeats = time and after and self.is_shared(*time, *agent)
        return [one for one in longer if repeats and self.is_distinct(*one, *agent)][:1]
