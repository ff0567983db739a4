"""Signals and samples in NumPy and MATLAB files."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from adaptnet.base.values import Numbers
from adaptnet.environment.data.sensor_log import SensorLog
from adaptnet.environment.files.arrays import Variables
from adaptnet.environment.files.options import DataColumns, Layout, SampleColumns, SignalColumns
from adaptnet.environment.files.questions import question

_AXES = {"[round, agent]": "column-per-agent", "[agent, round]": "row-per-agent"}


def stored_samples(path: Path, columns: SampleColumns) -> SensorLog:
    variables = Variables(path)
    u = variables.require("columns.u", columns.u, ["u"], [])
    log = _log(variables, columns, u, variables.require("columns.d", columns.d, ["d"], []))
    # MATLAB drops a last axis of length 1.
    return replace(log, inputs=np.atleast_3d(log.inputs))


def stored_signals(
    path: Path, columns: SignalColumns, layout: Layout | None, agents: Numbers
) -> SensorLog:
    variables = Variables(path)
    fitting = variables.shaped(lambda shape: len(shape) > 1 and min(shape[:2]) > 1)
    x = variables.require("columns.x", columns.x, ["x"], fitting)
    has_pair = x == variables.find(None, ["x"]) and "y" not in columns.ignore
    log = _log(variables, columns, x, variables.find(columns.y, ["y"] * has_pair))
    log = log.changed(lambda values: _feature(values, columns.feature))
    layout = layout or _layout(log, agents if log.agents is None else log.agents)
    log = log.changed(np.transpose) if layout == "row-per-agent" else log
    return replace(log, decisions={"layout": layout, "columns": {"x": x}})


def _log(variables: Variables, columns: DataColumns, inputs: str, targets: str | None) -> SensorLog:
    return SensorLog(
        variables.numbers(inputs),
        None if targets is None else variables.numbers(targets),
        variables.labels(columns.agent, ["agents", "agent"]),
        variables.labels(columns.time, ["times", "time", "dates"]),
        origins=(f"the variable {inputs}", f"the variable {targets}"),
    )


def _layout(log: SensorLog, names: Numbers) -> Layout:
    """Rows are rounds, unless the count of names or of times shows that they are agents."""
    rows, width, *_ = (*log.inputs.shape, 1, 1)
    if not len(names) and log.times is None and rows < width:
        choices = {axes: {"layout": layout} for axes, layout in _AXES.items()}
        raise question(f"has shape {rows, width}, with more columns than rounds.", choices)
    by_times = not len(names) and log.times is not None and len(log.times) != rows
    return "row-per-agent" if by_times or len(names) == rows != width else "column-per-agent"


def _feature(values: Numbers, feature: int | None) -> Numbers:
    if values.ndim != 3:
        return values
    if (feature or 0) >= (count := values.shape[2]) or (feature is None and count > 1):
        choices = {f"[:, :, {n}]": {"columns.feature": n} for n in range(min(count, 24))}
        raise question(f"has {count} features for each round and agent.", choices)
    return values[..., feature or 0]
