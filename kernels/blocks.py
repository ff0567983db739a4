"""Cuts a large network's steps into blocks of agents, which fit the cache and go to threads."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from adaptnet.kernels.lanes import Layout
from adaptnet.kernels.step import Step
from adaptnet.kernels.trials import Floats, aligned_zeros

BLOCK_NUMBERS = 2**16  # of a stage's largest array, in one tile
THREAD_NUMBERS = 2**18  # of that array, for each thread. Fewer do not repay waking it


@dataclass(frozen=True)
class Stage:
    """Consecutive steps that one block can go through before the next block begins."""

    steps: list[Step]
    rows: range  # empty for a step that cannot be cut

    def worthwhile_threads(self, most: int) -> int:
        """As many as have enough to do, and need no more scratch than its largest array."""
        if most == 1 or not self.rows:
            return 1
        largest = max(array.size for layout, array in self._arrays if not layout.per_thread)
        scratch = sum(array.size for layout, array in self._arrays if layout.per_thread)
        busy = largest // THREAD_NUMBERS
        return max(min(most, busy, 2 + largest // max(scratch, 1), len(self.rows)), 1)

    def in_blocks(self, thread: int = 0, threads: int = 1) -> list[Step]:
        """A thread's steps. Threads take the blocks in turn, since hubs tend to come together."""
        if not self.rows:
            return self.steps
        largest = max(array[0].size for layout, array in self._arrays if not layout.per_thread)
        count = min(threads * max(largest // BLOCK_NUMBERS // threads, 1), len(self.rows))
        edges = pairwise(len(self.rows) * n // count for n in range(count + 1))
        return [
            replace(step, arguments=(self.rows[first:stop], *step.arguments[1:]))
            for first, stop in list(edges)[thread::threads]
            for step in self.steps
        ]

    def for_another_thread(self) -> "tuple[Stage, list[tuple[Floats, Floats]]]":
        """A copy with its own scratch and sums, and each of those sums beside the true one."""
        sums: list[tuple[Floats, Floats]] = []

        def own(parameter: Any, argument: Any) -> Any:
            if not (isinstance(parameter, Layout) and parameter.per_thread):
                return argument
            array = aligned_zeros(*argument.shape).view(argument.dtype)
            if parameter.per_thread == "sums":
                sums.append((argument, array))
            return array

        steps = [
            replace(step, arguments=tuple(map(own, step.parameters, step.arguments)))
            for step in self.steps
        ]
        return Stage(steps, self.rows), sums

    @cached_property
    def _arrays(self) -> list[tuple[Layout, Floats]]:
        return [pair for step in self.steps for pair in _tiled(step.parameters, step.arguments)]


def stages(steps: Iterable[Step]) -> list[Stage]:
    found: list[Stage] = []
    for step in steps:
        role = step.parameters[0]
        rows = step.arguments[0] if role in ("each", "gathering") else range(0)
        if role == "each" and found and found[-1].rows == rows:
            found[-1].steps.append(step)
        else:
            found.append(Stage([step], rows))
    return found


def _tiled(parameter: Any, value: Any) -> Iterator[tuple[Layout, Floats]]:
    if isinstance(parameter, tuple):
        for member, member_value in zip(parameter, value, strict=True):
            yield from _tiled(member, member_value)
    elif isinstance(parameter, Layout) and parameter.tiled:
        yield parameter, value
