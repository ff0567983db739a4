"""Where two versions of a message first differ."""

from typing import NamedTuple

import numpy as np

from adaptnet.protocols.frames import Message


class Difference(NamedTuple):
    field: str
    problem: str


def first_difference(
    found: Message, expected: Message, tolerance: float, trials: int = 1
) -> Difference | None:
    """`tolerance` is relative to the field's largest finite magnitude in each trial."""
    for name, values in expected.items():
        if name not in found:
            return Difference(name, "is missing")
        if len(found[name]) != len(values):
            return Difference(name, f"has {len(found[name])} bytes, but should have {len(values)}")
        if found[name] != values and (problem := _compare(found[name], values, tolerance, trials)):
            return Difference(name, problem)
    return next(
        (Difference(name, "is not expected") for name in found if name not in expected), None
    )


def _compare(
    found: bytes | memoryview, expected: bytes | memoryview, tolerance: float, trials: int
) -> str | None:
    ours, theirs = (np.frombuffer(data, "<f8").reshape(trials, -1) for data in (expected, found))
    scale = abs(ours).max(1, keepdims=True, initial=0, where=np.isfinite(ours))
    with np.errstate(over="ignore"):
        agree = np.isclose(theirs, ours, rtol=0, atol=tolerance * scale, equal_nan=True)
    if agree.all():
        return None
    trial, column = np.argwhere(~agree)[0]
    place = f" at index {column}" * (ours.shape[1] > 1) + f" in trial {trial}" * (trials > 1)
    return f"is {theirs[trial, column]}{place}, but should be {ours[trial, column]}"
