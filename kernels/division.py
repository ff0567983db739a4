"""Divides a step between threads, for when a few trials on a large network leave cores idle."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from adaptnet.kernels.lanes import SHARE_BITS, Layout
from adaptnet.kernels.step import Kernel, Step
from adaptnet.kernels.trials import Floats, aligned_zeros

LEAST_NUMBERS = 2**18  # for a thread, which takes about 0.1 ms to wake


class Division(NamedTuple):
    shares: list[Step]
    sums: list[tuple[Floats, Floats]]  # an argument, and what a later share has in its place


def worthwhile_threads(step: Step, threads: int) -> int:
    """As many as have enough to do, and need no more scratch than the step's largest array."""
    if threads == 1 or not (isinstance(step.action, Kernel) and step.action.is_divisible):
        return 1
    arrays = list(_tiled_arrays(step.parameters, step.arguments))
    largest = max(array.size for layout, array in arrays if not layout.per_thread)
    scratch = sum(array.size for layout, array in arrays if layout.per_thread)
    return max(min(threads, largest // LEAST_NUMBERS, 1 + largest // max(scratch, 1)), 1)


def divide(step: Step, threads: int) -> Division:
    sums: list[tuple[Floats, Floats]] = []

    def own(parameter: Any, argument: Any) -> Any:
        if not (isinstance(parameter, Layout) and parameter.per_thread):
            return argument
        array = aligned_zeros(*argument.shape).view(argument.dtype)
        if parameter.per_thread == "sums":
            sums.append((argument, array))
        return array

    first, *later = pairwise(n * 2**SHARE_BITS // threads for n in range(threads + 1))
    shares = [
        replace(step, share=share, arguments=tuple(map(own, step.parameters, step.arguments)))
        for share in later
    ]
    return Division([replace(step, share=first), *shares], sums)


@np.errstate(all="ignore")  # a diverged trial holds infinities
def add_up(sums: list[tuple[Floats, Floats]]) -> None:
    for total, part in sums:
        total += part
        part[...] = 0


def _tiled_arrays(parameter: Any, value: Any) -> Iterator[tuple[Layout, Floats]]:
    if isinstance(parameter, tuple):
        for member, member_value in zip(parameter, value, strict=True):
            yield from _tiled_arrays(member, member_value)
    elif isinstance(parameter, Layout) and parameter.tiled:
        yield parameter, value
