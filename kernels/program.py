"""Runs a list of steps, round after round, without returning to Python between compiled ones."""

import ctypes
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adaptnet.kernels.blocks import Stage, stages
from adaptnet.kernels.lanes import NOW, IndexMatrix, Indices, Round, call
from adaptnet.kernels.loader import load
from adaptnet.kernels.relay import Shortcut, relay
from adaptnet.kernels.step import ALWAYS, FOREVER, Kernel, Step, Variant, kernel

_ENTRY = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)
ADDRESS, OFFSET, START, STOP, PERIOD, DUTY = range(6)
_STRETCH_ROUNDS = 256


@kernel
def drive(steps: IndexMatrix, tile_arguments: Indices, counts: Indices, now: Round = NOW) -> None:
    """`counts` holds how many rounds to run, and how many of the steps."""
    # One tile goes through all the rounds before the next begins, so it stays in the cache.
    for tile in range(len(tile_arguments)):
        for i in range(now, now + counts[0]):
            for s in range(counts[1]):
                step = steps[s]
                if step[START] <= i < step[STOP] and (
                    step[PERIOD] == 1 or (i - step[START]) % step[PERIOD] < step[DUTY]
                ):
                    call(step[ADDRESS], tile_arguments[tile] + step[OFFSET], i)


class Timetable:
    """Finds the steps that are due in a stretch of rounds, so that the others cost nothing."""

    def __init__(self, starts: NDArray[np.int64], stops: NDArray[np.int64]) -> None:
        self._by_start, self._stops = np.argsort(starts), stops
        self._starts = starts[self._by_start]
        self._rewind()

    def _rewind(self) -> None:
        self._now = self._begun = 0
        self._due = np.empty(0, np.int64)

    def due(self, start: int) -> tuple[NDArray[np.int64], range]:
        """The places of the steps, in order, and the rounds for which no other is needed."""
        if start < self._now:
            self._rewind()
        begun = int(np.searchsorted(self._starts, start + _STRETCH_ROUNDS))
        due = np.concatenate([self._due, self._by_start[self._begun : begun]])
        self._now, self._begun, self._due = start, begun, np.sort(due[self._stops[due] > start])
        edges = [*self._starts[begun : begun + 1], self._stops[self._due].min(initial=FOREVER)]
        return self._due, range(start, max(min(edges), start + _STRETCH_ROUNDS))


class Compiled:
    """Consecutive compiled steps. Each thread takes its own share of the tiles."""

    def __init__(self, steps: list[Step], tiles: int, width: int, threads: int) -> None:
        self._steps = steps  # compiled code holds only addresses, so this keeps the arrays alive
        words: list[tuple[int, int]] = []
        self._table = np.empty((len(steps), 6), np.int64)
        for row, step in zip(self._table, steps, strict=True):
            offset = 8 * len(words)
            words += step.words(tiles, width)
            row[:] = load(step.variant, width), offset, *step.schedule
        first, change = np.array(words, np.int64).T
        self._arguments = first + change * np.arange(tiles)[:, None]
        self._starts = self._arguments.ctypes.data + 8 * len(words) * np.arange(tiles)
        self._timetable = Timetable(self._table[:, START], self._table[:, STOP])
        self._due, self._stretch = self._table.copy(), range(0)
        self._counts = np.ones(2, np.int64)
        shares = np.array_split(self._starts, min(threads, tiles))
        drives = [drive(self._due, share, self._counts).words(tiles, width) for share in shares]
        self._drives = np.array(drives, np.int64)[..., 0].copy()
        self._shares = [share.ctypes.data for share in self._drives]
        self._address = load(Variant(drive, drive.parameters), width)
        self._drive = _ENTRY(self._address)

    def run(self, start: int, stop: int, pool: Executor | None) -> None:
        while start < stop:
            self._prepare(start)
            end = min(stop, self._stretch.stop)
            self._counts[0] = end - start
            self(start, pool)
            start = end

    def __call__(self, now: int, pool: Executor | None = None) -> None:
        self._prepare(now)
        at_once(self._drive, self._shares, now, pool)

    def entry(self, now: int) -> tuple[int, int, int]:
        """With one thread: the address and arguments that run a round, and until when."""
        self._prepare(now)
        (arguments,) = self._shares
        return self._address, arguments, self._stretch.stop

    def _prepare(self, now: int) -> None:
        if not self._stretch.start <= now < self._stretch.stop:
            places, self._stretch = self._timetable.due(now)
            self._due[: len(places)], self._counts[1] = self._table[places], len(places)


class Divided:
    """A stage. Each thread takes its own share of the blocks, in every tile."""

    def __init__(self, stage: Stage, tiles: int, width: int, threads: int) -> None:
        copies = [(stage, []), *(stage.for_another_thread() for _ in range(threads - 1))]
        self._shares = [
            Compiled(own.in_blocks(thread, threads), tiles, width, 1)
            for thread, (own, _) in enumerate(copies)
        ]
        self._sums = [pair for _, sums in copies for pair in sums]
        self._schedules = {step.schedule for step in stage.steps}

    @np.errstate(all="ignore")  # a diverged trial holds infinities
    def __call__(self, now: int, pool: Executor | None = None) -> None:
        if any(schedule.includes(now) for schedule in self._schedules):
            at_once(Compiled.__call__, self._shares, now, pool)
            for total, part in self._sums:
                total += part
                part[...] = 0


def at_once(
    run: Callable[[Any, int], None], shares: Sequence[Any], now: int, pool: Executor | None
) -> None:
    """Run the first share on this thread and the others in the pool, or all here without one."""
    others = [pool.submit(run, share, now) for share in shares[1:]] if pool else []
    try:
        for share in shares[: len(shares) - len(others)]:
            run(share, now)
    finally:  # even an interrupted call must not return while a thread still writes to the arrays
        for other in others:
            other.result()


class Attempt(Compiled):
    """A shortcut, compiled."""

    def __init__(self, shortcut: Shortcut, width: int) -> None:
        super().__init__(shortcut.steps, 1, width, 1)
        self.gave_up, self._finish = shortcut.gave_up, shortcut.finish

    def __call__(self, now: int, pool: Executor | None = None) -> None:
        super().__call__(now)
        self.finish(now)

    def finish(self, now: int) -> None:
        if self.gave_up[0]:
            self.gave_up[0] = 0
            self._finish(now)


class Relay:
    """Compiled parts and attempts. Python runs only after an attempt has given up."""

    def __init__(self, parts: list[Compiled], width: int) -> None:
        self._parts, self._place = parts, np.zeros(3, np.int64)
        self._entries = np.zeros((len(parts), 2), np.int64)
        gave_up = next(part.gave_up for part in parts if isinstance(part, Attempt))
        self._relay = Compiled([relay(self._entries, self._place, gave_up)], 1, width, 1)

    def run(self, start: int, stop: int) -> None:
        done = 0  # parts of the round `start`
        while start < stop:
            entries = np.array([part.entry(start) for part in self._parts])
            self._entries[:], self._place[:] = (
                entries[:, :2],
                (start, done, min(stop, *entries[:, 2])),
            )
            self._relay(0)
            start, done, _ = self._place.tolist()
            if isinstance(last := self._parts[done - 1], Attempt):
                last.finish(start)


class Program:
    """The steps of a round. If one is divided or in Python, rounds go one at a time."""

    def __init__(
        self, steps: Iterable[Step | Shortcut], tiles: int, width: int, threads: int = 1
    ) -> None:
        self._parts = list(_parts(steps, tiles, width, threads))
        compiled = [part for part in self._parts if isinstance(part, Compiled)]
        self.calls_python = not all(isinstance(part, Compiled | Divided) for part in self._parts)
        self._relay = Relay(compiled, width) if len(compiled) == len(self._parts) > 1 else None

    def run(self, start: int, stop: int, pool: Executor | None = None) -> None:
        match self._parts:
            case [Compiled() as whole]:
                whole.run(start, stop, pool)
            case _ if self._relay:
                self._relay.run(start, stop)
            case parts:
                # A part of a small network's round is over before a thread has woken.
                pool = pool if any(isinstance(part, Divided) for part in parts) else None
                calls = [
                    partial(part, pool=pool) if isinstance(part, Compiled | Divided) else part
                    for part in parts
                ]
                for now in range(start, stop):
                    for part in calls:
                        part(now)


def _parts(
    steps: Iterable[Step | Shortcut], tiles: int, width: int, threads: int
) -> Iterator[Callable[[int], None]]:
    for kind, group in groupby(steps, lambda step: type(getattr(step, "action", step))):
        members: list[Any] = list(group)
        if issubclass(kind, Kernel):
            yield from _compiled(members, tiles, width, threads)
        elif kind is Shortcut:
            yield from (Attempt(shortcut, width) for shortcut in members)
        else:
            yield from map(_scheduled, members)


def _compiled(
    steps: list[Step], tiles: int, width: int, threads: int
) -> Iterator[Compiled | Divided]:
    def dividing(stage: Stage) -> int:
        # Tiles never wait for each other, so they are better unless half the threads would idle.
        count = stage.worthwhile_threads(threads if threads >= 2 * tiles else 1)
        return count if count > tiles else 1

    for count, group in groupby(stages(steps), dividing):
        if count > 1:
            yield from (Divided(stage, tiles, width, count) for stage in group)
        else:
            yield Compiled([s for stage in group for s in stage.in_blocks()], tiles, width, threads)


def _scheduled(step: Step) -> Callable[[int], None]:
    action, schedule = step.action, step.schedule
    assert not isinstance(action, Kernel)
    if schedule == ALWAYS:
        return action
    return lambda now: action(now) if schedule.includes(now) else None
