"""The one place that decides where a table of readings has its agents and its time.

Every way to read the table that the keys allow is listed. The network chooses among them, or else a
usual heading, or else the content. If several remain, the user is asked.
"""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from adaptnet.base.errors import ScenarioError
from adaptnet.environment.files.options import Layout
from adaptnet.environment.files.questions import Keys, question
from adaptnet.environment.files.roles import AGENT_WORDS
from adaptnet.environment.files.time_columns import Time, TimedRoles
from adaptnet.environment.files.times import parsed, times_in
from adaptnet.environment.files.timetable import keys_to_resample
from adaptnet.environment.network.names import match

COLUMNS: Layout = "column-per-agent"
ROWS: Layout = "row-per-agent"
LONG: Layout = "long"

_KEYS = {
    COLUMNS: {"time", "x"},
    ROWS: {"agent", "first", "last"},
    LONG: {"agent", "time", "x", "y", "u", "d"},
}
_MEANINGS = {
    COLUMNS: "each column of readings is an agent, and the time is in {time}",
    ROWS: "each row is an agent, named in {agent}",
    LONG: "{agent} names the agent of each row",
}


class Way(NamedTuple):
    """A way to read a table."""

    layout: Layout
    agent: tuple[int, ...] = ()  # the column of names, if there is one
    time: Time = ()


def chosen_way(roles: TimedRoles, layout: Layout | None, taken: set[int]) -> Way:
    """The one sensible way to read a table. No column in `taken` names the agents."""
    ways = _Ways(roles, layout, taken)
    sensible = ways.by_names() or ways.by_count() or ways.by_heading() or ways.by_content()
    if len(sensible) != 1:
        raise question(
            "cannot tell which columns hold its agents and its time (columns.agent, columns.time). "
            "Other columns that hold no readings go in columns.ignore.",
            dict(map(ways.choice, sensible or ways.allowed)),
        )
    return sensible[0]


class _Ways:
    """The ways that the keys allow. Each `by_` method picks some, or none if it has no clue."""

    def __init__(self, roles: TimedRoles, layout: Layout | None, taken: set[int]) -> None:
        self.roles, self.grid = roles, roles.grid
        given = {key for key, columns in roles.given.items() if columns} - {"ignore"}
        if not (layouts := [one for one in _KEYS if layout in (None, one) and given <= _KEYS[one]]):
            raise ScenarioError(
                f"columns sets {' and '.join(sorted(given))}, which does not fit {layout or 'any'} "
                "layout. Leave out what the table does not have."
            )
        self.layouts, self.is_stated = layouts, len(layouts) == 1
        self.time = roles.stated_time or roles.short_time
        self.worded = set(roles.headed(AGENT_WORDS)) - roles.sensors
        self.wide = [Way(COLUMNS, (), time) for time in roles.times_of_columns()]
        names = roles.given["agent"] or sorted((roles.text | roles.whole) - taken - {*self.time})
        self.allowed = [
            way
            for way in (*map(self._named_by, names), *self.wide, Way(ROWS))
            if way.layout in layouts
            and (roles.keys.agent is None or [*way.agent] == roles.given["agent"])
        ]

    def _named_by(self, agent: int) -> Way:
        """With no time beside it, a name that comes once has all its readings in its row."""
        is_row = not self.time and self.roles.is_distinct(agent)
        if LONG not in self.layouts or (is_row and ROWS in self.layouts):
            return Way(ROWS, (agent,))
        return Way(LONG, (agent,), self.roles.time_beside(agent) or self.time)

    def _is_name(self, column: int) -> bool:
        return column in self.roles.text or column in self.worded

    def by_names(self) -> list[Way]:
        """Those whose agents agree best with the network's. Of several columns, the first."""
        if not len(self.roles.agents):
            return []
        scores = {way: self._agreement(way) for way in self.allowed}
        top = max(scores.values(), default=0)
        best = [way for way, score in scores.items() if score == top > 0]
        return [way for way in best if way == best[0] or not way.agent]

    def _agreement(self, way: Way) -> float:
        roles, grid = self.roles, self.grid
        if way.layout == COLUMNS and not grid.headings:
            return bool(roles.sensors)
        names = [name for c, name in enumerate(grid.headings) if c or c in roles.sensors]
        if way.layout != COLUMNS:
            usable = (
                c
                for c in way.agent
                if self._is_name(c) or roles.is_distinct(c) or not grid.headings
            )
            names = [name for column in usable for name in np.unique(grid.texts(column))]
        known = match(np.array(names, str), roles.agents) >= 0
        share = float(known.sum() / (len(roles.agents) + (~known).sum()))
        # Small whole numbers are such names by chance, unless they are all of them.
        return share if share == 1 or all(map(self._is_name, way.agent)) else 0

    def by_count(self) -> list[Way]:
        """Those with a column for each agent, or else with a row for each."""
        wide = [way for way in self.allowed if way.layout == COLUMNS and self.roles.sensors]
        fits = self._is_bare and not self.roles.text and len(self.grid) == len(self.roles.agents)
        return wide or [way for way in self.allowed if way == Way(ROWS) and fits]

    @cached_property
    def _is_bare(self) -> bool:
        return not (self.grid.headings or self.time)

    def by_heading(self) -> list[Way]:
        """The one with the most usual heading above its names, if the content bears that out."""
        roles = self.roles

        def is_borne_out(agent: int) -> bool:
            has_row = not self.time and agent in roles.text
            shares = roles.is_shared(*self.time) and not roles.is_distinct(agent)
            return self.is_stated or has_row or shares or roles.is_constant(agent)

        columns = filter(is_borne_out, roles.worded(AGENT_WORDS))
        return [way for column in columns for way in self.allowed if way.agent == (column,)][:1]

    def by_content(self) -> list[Way]:
        is_keyed = self.roles.keys.agent is not None
        return [way for way in self.allowed if is_keyed or self._is_sensible(way)]

    @cached_property
    def _is_flat(self) -> bool:
        """More columns than rows, and nothing else to go by."""
        return self._is_bare and len(self.grid) < self.grid.width and not len(self.roles.agents)

    def _is_sensible(self, way: Way) -> bool:
        roles, grid = self.roles, self.grid
        if not way.agent:
            is_unnamed = self.is_stated and not (roles.text or roles.headed([""]))
            return way.layout == COLUMNS or self._is_flat or is_unnamed
        [agent] = way.agent
        comes_again = roles.is_shared(agent) and not roles.is_constant(agent)
        fits = roles.is_distinct(agent) if way.layout == ROWS else comes_again
        return fits and "" not in grid.cells[:, agent] and (self._is_name(agent) or self._is_odd)

    @cached_property
    def _is_odd(self) -> bool:
        """Whole numbers are readings, unless the table makes no plain sense that way."""
        time = self.wide[0].time
        is_irregular = time and (self.roles.is_shared(*time) or self._resampling(self.wide[0]))
        return bool(self.layouts == [ROWS] or self._is_flat or len(self.wide) > 1 or is_irregular)

    def _resampling(self, way: Way) -> Keys:
        with suppress(ScenarioError):
            if way.time:
                times = parsed(times_in(self.grid, way.time), self.grid.style)
                return keys_to_resample(times, self.roles.codes(*way.agent))
        return {}

    def choice(self, way: Way) -> tuple[str, Keys]:
        """Its meaning, and the keys that ask for it."""
        grid = self.grid
        meaning = _MEANINGS[way.layout].format(
            agent="".join(map(grid.glimpse, way.agent)) or "no column",
            time=" then ".join(map(grid.title, way.time)) or "no column",
        )
        keys = {f"columns.{key}": names for key, names in keys_of(way, self.roles).items()}
        is_settled = grid.style.step or (grid.style.in_order and not way.agent)
        step = {} if is_settled else self._resampling(way)
        layout = {} if self.is_stated else {"layout": way.layout}
        return meaning, {**layout, **keys, **step}


def keys_of(way: Way, roles: TimedRoles) -> dict[str, object]:
    """The keys in `columns` that ask for it."""
    name = roles.grid.name
    keys = {"agent": next(map(name, way.agent), []), "time": list(map(name, way.time))}
    return {key: names for key, names in keys.items() if key in _KEYS[way.layout]}
