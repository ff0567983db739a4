"""Kernels, and the steps that bind them to arrays and to rounds."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, ParamSpec, Self, get_args

import numpy as np

from adaptnet.kernels.lanes import RANGES, Layout

FOREVER = 2**62
_MOST_KNOWN_COLUMNS = 32  # a loop over more gains little from being written out
Parameters = ParamSpec("Parameters")


class Schedule(NamedTuple):
    """The first `duty` rounds of every `period`, from `start` up to but not including `stop`."""

    start: int = 0
    stop: int = FOREVER
    period: int = 1
    duty: int = 1

    @property
    def repeats(self) -> bool:
        return self.duty < self.period

    def includes(self, now: Any) -> Any:
        """Whether a round, or each of an array of rounds, is in the schedule."""
        return (
            (self.start <= now) & (now < self.stop) & ((now - self.start) % self.period < self.duty)
        )


ALWAYS = Schedule()


class Kernel(Generic[Parameters]):
    """A function that will run compiled. Calling it runs nothing: it gives a `Step`."""

    def __init__(self, function: Callable[Parameters, None]) -> None:
        self.function = function
        self.__doc__ = function.__doc__

    @cached_property
    def parameters(self) -> tuple[Any, ...]:
        """Per parameter: a Layout, a named tuple of such, `float`, `int`, `bool` or a role."""
        annotations = inspect.get_annotations(self.function)
        return tuple(_describe(hint) for name, hint in annotations.items() if name != "return")

    def __call__(self, *arguments: Parameters.args, **named: Parameters.kwargs) -> "Step":
        if named:
            arguments = inspect.signature(self.function).bind(*arguments, **named).args  # type: ignore[assignment]
        return Step(self, arguments)


kernel = Kernel


class Variant(NamedTuple):
    """What is compiled: a kernel, for given flags and for given lengths of its short rows."""

    kernel: Kernel[...]
    parameters: tuple[Any, ...]


@dataclass(frozen=True)
class Step:
    """A kernel with its arguments, or a Python function of the round."""

    action: Kernel[...] | Callable[[int], None]
    arguments: tuple[Any, ...] = ()
    schedule: Schedule = ALWAYS

    def during(self, schedule: Schedule) -> Self:
        return replace(self, schedule=schedule)

    @property
    def parameters(self) -> tuple[Any, ...]:
        """Those that the arguments are for."""
        assert isinstance(self.action, Kernel)
        return tuple(p for p in self.action.parameters if p != "round")

    @property
    def variant(self) -> Variant:
        assert isinstance(self.action, Kernel)
        parameters = self.action.parameters  # the round comes last, and has no argument
        known = tuple(map(_known, parameters, self.arguments))
        return Variant(self.action, known + parameters[len(known) :])

    def words(self, tiles: int, width: int) -> list[tuple[int, int]]:
        """The arguments as 64-bit words: each one's value in tile 0, and its change per tile."""
        assert isinstance(self.action, Kernel)
        try:
            return list(_words(self.parameters, self.arguments, tiles, width))
        except TypeError as error:
            raise TypeError(f"{self.action.function.__name__}: {error}") from None


def _describe(hint: Any) -> Any:
    if hint in (float, int, bool):
        return hint
    if hasattr(hint, "_fields"):
        return hint(*map(_describe, inspect.get_annotations(hint).values()))
    return get_args(hint)[1]


def _known(parameter: Any, value: Any) -> Any:
    if isinstance(parameter, tuple):
        return type(parameter)(*map(_known, parameter, value))
    if parameter is bool:
        return bool(value)
    has_rows = isinstance(parameter, Layout) and parameter.lanes and parameter.ndim > 1
    if has_rows and not parameter.per_thread and value.shape[-2] <= _MOST_KNOWN_COLUMNS:
        return replace(parameter, columns=value.shape[-2])
    return parameter


def _words(parameter: Any, value: Any, tiles: int, width: int) -> Iterator[tuple[int, int]]:
    if isinstance(parameter, tuple):
        for member, member_value in zip(parameter, value, strict=True):
            yield from _words(member, member_value, tiles, width)
    elif isinstance(parameter, Layout):
        one_tile = value[0] if parameter.tiled else value
        shape = one_tile.shape[: parameter.ndim]
        expected = (tiles,) * parameter.tiled + shape + (width,) * parameter.lanes
        # Compiled code checks nothing, so a wrong array must stop here.
        if (
            (value.shape, len(shape)) != (expected, parameter.ndim)
            or value.dtype != (np.int64 if parameter.integer else np.float64)
            or not one_tile.flags.c_contiguous
        ):
            raise TypeError(f"expected a contiguous {parameter}, found {value.dtype}{value.shape}")
        yield value.ctypes.data, value.strides[0] * parameter.tiled
        yield from ((length, 0) for length in shape)
    elif parameter in RANGES:
        yield from ((value.start, 0), (value.stop, 0))
    elif parameter is not bool:
        yield int(np.float64(value).view(np.int64) if parameter is float else value), 0
