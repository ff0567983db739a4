"""Data that were recorded: regression samples, and signals on a graph."""

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PlainValidator, ValidationInfo, WithJsonSchema, model_validator

from adaptnet.base.errors import ScenarioError, blame
from adaptnet.base.values import InputFile, Numbers, Readings, as_array
from adaptnet.environment.data.recording import Recording
from adaptnet.environment.data.replay import RecordedSource
from adaptnet.environment.data.section import Data
from adaptnet.environment.data.sensor_log import SensorLog
from adaptnet.environment.data.transforms import delayed, held, transform
from adaptnet.environment.files.options import (
    DataColumns,
    FileFormat,
    Layout,
    SampleColumns,
    SignalColumns,
)
from adaptnet.environment.network.topology import Topology

_UNKNOWN = np.empty(0, str)  # the agents' names, before the network is known


def _as_labels(value: Any, info: ValidationInfo) -> Numbers:
    labels = as_array(value, info)
    if labels.ndim != 1:
        raise ScenarioError(f"expected a list, found {value!r:.60}.")
    return labels if labels.dtype.kind in "iuf" else labels.astype(str)


Labels = Annotated[
    Numbers, PlainValidator(_as_labels), WithJsonSchema({"type": ["array", "object"]})
]


class Recorded(Data):
    """Readings from a file or from arrays. NaN is a gap."""

    arrays: ClassVar[tuple[str, str]]  # the keys of the inputs and of the targets

    file: InputFile | None = None
    """A table (text, .xlsx or .parquet), .npz or .mat. From Python, also a DataFrame."""
    agents: Labels | None = None
    """Whose readings each column of the arrays holds. By default the network's agents in order."""
    times: Labels | None = None
    """The date or number of each row of the arrays. By default rows are consecutive rounds."""
    match: Literal["name", "position"] = "name"
    """How named readings find their agents. By position, they follow the network's order."""
    columns: DataColumns = Field(default_factory=DataColumns)
    """Which column or variable of the file is which."""
    format: FileFormat = Field(default_factory=FileFormat)
    """How the file was saved."""

    def source(self, topology: Topology, seed: int) -> RecordedSource:
        return RecordedSource.of(self, topology)

    def read(self, topology: Topology) -> Recording:
        with blame("file" if self.file else self.arrays[0]):
            log = self.log(topology.labels).joined(topology.labels, self.match == "position")
            recording = self._record(log)
            if np.isnan(recording.d).all():
                raise ScenarioError(
                    "holds no target to learn from: only gaps, or too few that differ for scale."
                )
        has_labels = self.file or self.agents is not None or self.times is not None
        return replace(recording, notes=(*(log.described() if has_labels else ()), *log.notes))

    def log(self, agents: Numbers | None) -> SensorLog:
        """The readings by round. `agents` holds the network's names, if they are known."""
        if self.file:
            names = _UNKNOWN if agents is None or self.match == "position" else agents
            log = self._read(self.file, vars(self), names)
        else:
            inputs, targets = (getattr(self, key) for key in self.arrays)
            left_out = tuple(map(str, self.columns.ignore))
            log = SensorLog(inputs, targets, self.agents, self.times, left_out=left_out)
            log = log.timed(self.format)
        self._check_shape(log)
        return log

    @classmethod
    @abstractmethod
    def _read(cls, source: Any, keys: dict[str, Any], agents: Numbers) -> SensorLog:
        """From a path or a DataFrame."""

    @abstractmethod
    def _check_shape(self, log: SensorLog) -> None: ...

    @abstractmethod
    def _record(self, log: SensorLog) -> Recording: ...

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.file is None) == (getattr(self, self.arrays[0]) is None):
            raise ScenarioError(f"give either {self.arrays[0]} or file.")
        for key in (self.arrays[1], "agents", "times") if self.file else ():
            if getattr(self, key) is not None:
                raise ScenarioError("comes from the file. Name its column in columns.", key)
        if not self.file:
            self.columns.require_spent(() if self.agents is None else self.agents)
            if vars(self).get("layout"):
                raise ScenarioError("needs a file or a DataFrame beside it.", "layout")
        return self

    @classmethod
    def _expand(cls, table: dict[str, Any]) -> dict[str, Any]:
        inputs, targets = cls.arrays
        key = next((key for key in ("file", inputs) if hasattr(table.get(key), "iloc")), None)
        if key is None:
            if hasattr(table.get(targets), "iloc"):
                raise ScenarioError(f"is a DataFrame, so {inputs} must be one too.", targets)
            return table
        if clash := sorted({"file", inputs, "agents", "times"} & (table.keys() - {key})):
            raise ScenarioError("comes from the DataFrame. Leave this key out.", clash[0])
        table = dict(table)
        kind: Any = cls.model_fields["columns"].annotation
        with blame("columns"):
            keys = {"columns": kind.parse(table.pop("columns", {}))}
        with blame("format"):
            keys["format"] = style = FileFormat.parse(table.get("format", {}))
        keys["layout"] = table.pop("layout", None) if "layout" in cls.model_fields else None
        with blame(key):
            log = cls._read(table.pop(key), keys, _UNKNOWN)
        found: dict[str, Any] = {inputs: log.inputs, targets: log.targets, "agents": log.agents}
        if hasattr(table.get(targets), "iloc"):
            with blame(targets):
                other = cls._read(table.pop(targets), keys, _UNKNOWN)
            if not log.is_labelled_like(other):
                raise ScenarioError(f"must have the same index and columns as {inputs}.", targets)
            found[targets] = other.inputs
        found |= {"times": log.times, "columns": {"ignore": log.left_out} if log.left_out else None}
        if "format" in table:  # The times are now plain and even.
            table["format"] = style.model_dump(exclude_unset=True, include={"missing", "in_order"})
        return {name: value for name, value in found.items() if value is not None} | table


class Samples(Recorded):
    """Recorded regressors and targets, real or complex."""

    kind: ClassVar[str] = "samples"
    arrays: ClassVar[tuple[str, str]] = ("u", "d")

    u: Readings | None = None
    """Regressors [round, agent, dim]. A NaN makes that agent's round a gap."""
    d: Readings | None = None
    """Targets [round, agent]."""
    columns: SampleColumns = Field(default_factory=SampleColumns)
    """Which column or variable of the file is which."""

    @model_validator(mode="after")
    def _check_targets(self) -> Self:
        if self.u is not None and self.d is None:
            raise ScenarioError("missing. Regressors u need their targets.", "d")
        return self

    @classmethod
    def _read(cls, source: Any, keys: dict[str, Any], agents: Numbers) -> SensorLog:
        from adaptnet.environment.files.readings import read_samples

        return read_samples(source, keys["format"], keys["columns"], agents)

    def _check_shape(self, log: SensorLog) -> None:
        if log.inputs.ndim != 3:
            raise ScenarioError(f"expected u[round, agent, dim], found shape {log.inputs.shape}.")

    def _record(self, log: SensorLog) -> Recording:
        assert log.targets is not None
        u, gaps = log.inputs, np.isnan(log.inputs).any(axis=2)
        u = np.where(np.expand_dims(gaps, 2), 0, u) if gaps.any() else u
        d = np.where(gaps, np.nan, log.targets)
        both = np.result_type(u, d)
        u, d = u.astype(both, copy=False), d.astype(both, copy=False)
        return Recording(d, u=u, last_value=delayed(held(d)), times=log.times)


class Signals(Recorded):
    """A recorded signal on the graph, filtered to predict y, or else its own next value."""

    kind: ClassVar[str] = "signals"
    arrays: ClassVar[tuple[str, str]] = ("x", "y")

    dim: int = Field(ge=1)
    """The number of filter taps. Tap m is the signal m rounds ago and m hops away."""
    x: Readings | None = None
    """The input [round, agent]. From Python, also a DataFrame. A gap holds the last value."""
    y: Readings | None = None
    """The target [round, agent]. Without it, each round forecasts the next row of x."""
    layout: Layout | None = None
    """How the file is laid out. A long table has a row for each agent and time."""
    columns: SignalColumns = Field(default_factory=SignalColumns)
    """Which column or variable of the file is which."""
    difference: bool = False
    """Learn from changes since the last reading."""
    center: bool = False
    """Subtract each agent's mean so far."""
    scale: bool = False
    """Divide by each agent's root mean square so far, after differencing and centering."""

    @classmethod
    def _read(cls, source: Any, keys: dict[str, Any], agents: Numbers) -> SensorLog:
        from adaptnet.environment.files.readings import read_signals

        return read_signals(source, keys["format"], keys["columns"], keys["layout"], agents)

    def _check_shape(self, log: SensorLog) -> None:
        if log.inputs.ndim != 2:
            raise ScenarioError(f"expected x[round, agent], found shape {log.inputs.shape}.")
        if any(part is not None and np.iscomplexobj(part) for part in (log.inputs, log.targets)):
            raise ScenarioError(
                'signals are real, but found complex numbers. Use kind = "samples".'
            )

    def _record(self, log: SensorLog) -> Recording:
        steps = (self.difference, self.center, self.scale)
        x = transform(log.inputs, *steps)
        if log.targets is None:
            if len(log.inputs) < 2:
                raise ScenarioError("forecasting needs at least two rounds of readings, found one.")
            targets, inputs, past, rows = log.inputs, x.value[:-1], x, slice(1, None)
        else:
            targets, inputs, rows = log.targets, x.value, slice(None)
            past = transform(targets, *steps)
        shifts = self.difference or self.center
        offset = delayed(past.offset, np.nan if shifts else 0)[rows]
        unit = delayed(past.unit, np.nan if self.scale else 1)[rows]
        return Recording(
            d=(targets[rows] - offset) / unit,
            x=inputs,
            offset=np.nan_to_num(offset) if shifts else None,
            unit=np.nan_to_num(unit, nan=1) if self.scale else None,
            last_value=delayed(held(targets))[rows],
            times=None if log.times is None else log.times[rows],
        )
