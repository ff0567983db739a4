"""What a scenario can say about a file, where the file itself leaves it open."""

import math
import zoneinfo
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

from pydantic import Field, field_validator

from adaptnet.base.errors import ScenarioError
from adaptnet.base.settings import Settings
from adaptnet.base.values import Label

Layout: TypeAlias = Literal["column-per-agent", "row-per-agent", "long"]


class FileFormat(Settings):
    """How a table was saved. Needed only when a message asks for it."""

    encoding: str = "utf-8-sig"
    """The encoding of a text file, such as "cp1252" or "utf-16"."""
    delimiter: Literal[",", ";", "\t", "|", " "] | None = None
    """What separates cells. A space stands for any blanks."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. The other of the two may then group thousands."""
    dates: str | None = None
    """How dates are written, such as "%d/%m/%Y"."""
    zone: str | None = None
    """The time zone of local times, such as "Europe/Berlin". They are reported in UTC."""
    step: str | float | None = None
    """Resample to one round per step, such as "30s" or "1h", or a number if times are numbers."""
    in_order: bool = False
    """Take readings as consecutive rounds in the order given, unless `step` is set."""
    missing: tuple[str | float, ...] = ()
    """What marks a gap, such as [-9999], besides an empty cell, "-", "NA" and their like."""
    headings: bool | None = None
    """Whether the first row holds headings."""
    first_line: int | None = Field(None, ge=1, le=10**7)
    """The line on which the table begins, with its headings if it has any."""
    last_line: int | None = Field(None, ge=1)
    """The line on which it ends."""
    skip_lines: tuple[int, ...] = ()
    """Lines between the two that are no part of the table."""
    sheet: str | None = None
    """The sheet to read, in a workbook that has several."""

    @field_validator("zone")
    @classmethod
    def _check_zone(cls, zone: str | None) -> str | None:
        try:
            return zone and zoneinfo.ZoneInfo(zone).key
        except (KeyError, ValueError, OSError):
            raise ScenarioError(f'expected a zone like "Europe/Berlin", found "{zone}".') from None

    @field_validator("step")
    @classmethod
    def _check_step(cls, step: str | float | None) -> str | float | None:
        import pandas as pd

        has_unit = isinstance(step, str) and step[-1:].isalpha()
        size: Any = pd.to_timedelta(step, errors="coerce").total_seconds() if has_unit else step
        if step is not None and (isinstance(size, str) or not 0 < size < math.inf):
            raise ScenarioError(f'expected a duration like "30s", or a number above 0: {step!r}.')
        return step


class Columns(Settings):
    ignore: tuple[Label, ...] = ()
    """Columns to leave out. Any column is named by its heading, or by its number from 1."""

    def require_spent(self, names: Iterable[object]) -> None:
        """Beside arrays with those `names`, these keys can only list what a DataFrame left out."""
        present = set(map(str, names))
        if self.model_fields_set - {"ignore"} or any(
            isinstance(name, int) or name in present for name in self.ignore
        ):
            raise ScenarioError("needs a table as the file, or a DataFrame.", "columns")


class NetworkColumns(Columns):
    """The columns of a table of links or coordinates, where they are not the usual ones."""

    sender: Label | None = None
    """In a list of links: who sends."""
    receiver: Label | None = None
    """In a list of links: who receives."""
    strength: Label | None = None
    """In a list of links, or among the attributes of a graph file's edges: the edge weight."""
    distance: Label | None = None
    """In place of `strength`: a length d, which gives the edge weight exp(-(d / mean d)^2)."""
    agent: Label | None = None
    """In a table of coordinates: the agent's name."""
    x: Label | None = None
    """The first coordinate on a plane."""
    y: Label | None = None
    """The second coordinate on a plane."""
    latitude: Label | None = None
    """Degrees north, as a number or like 07°38'S."""
    longitude: Label | None = None
    """Degrees east, as a number or like 72°40'W."""


class DataColumns(Columns):
    """What signals and samples have in common: whose reading it is, and from when."""

    agent: tuple[()] | Label | None = None
    """The agents' names. [] means that no column or variable holds them."""
    time: tuple[Label, ...] | Label | None = None
    """The date or number of each round, or its parts from coarse to fine. [] means none."""


class SignalColumns(DataColumns):
    """The columns of a table, or the variables of a .npz or .mat file, that hold signals."""

    x: tuple[Label, ...] | Label | None = None
    """The input of a long table, or the agents' columns in a table with a column for each."""
    y: Label | None = None
    """The target, in a long table."""
    first: Label | None = None
    """The first round's column, in a table with a row for each agent."""
    last: Label | None = None
    """The last round's column, in a table with a row for each agent."""
    feature: int | None = Field(None, ge=0)
    """Which feature to take from arrays [round, agent, feature], counted from 0."""


class SampleColumns(DataColumns):
    """The columns of a table, or the variables of a .npz or .mat file, that hold samples."""

    u: tuple[Label, ...] | Label | None = None
    """The regressor's columns in order, or its variable. By default u0, u1 and so on."""
    d: Label | None = None
    """The target."""


class FeatureColumns(Columns):
    """The columns of a table that are the features of a data set."""

    features: tuple[Label, ...] | None = None
    """The columns to learn from. Default: all others, except those that only number the rows."""
    categories: tuple[Label, ...] = ()
    """Columns of names or codes. Each of their values becomes a feature that is 0 or 1."""
