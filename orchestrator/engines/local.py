"""What the orchestrator needs of an engine, and the engine that runs in the calling process."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np

from adaptnet.agents.runtime.cohort import Cohort
from adaptnet.agents.runtime.observer import Log
from adaptnet.agents.runtime.plan import Plan
from adaptnet.base.values import Integers
from adaptnet.environment.site import Snapshot, merge
from adaptnet.kernels.blocks import THREAD_NUMBERS
from adaptnet.kernels.program import at_once
from adaptnet.orchestrator.planning.machine import cores

Status = Callable[[str], None]
LEAST_LINK_ROUNDS = 500_000  # a shorter run would not repay the making of a second cohort


class ActorLostError(Exception):
    """A process died or hung. The run can go on from its last checkpoint."""


class Runner(Protocol):
    description: str
    window_s: float  # how long a window should take

    def load(self, plan: Plan, state: Snapshot, now: int, status: Status) -> None:
        """Begin a new epoch at round `now`."""

    def advance(self, start: int, stop: int) -> list[dict[str, Log]]:
        """Run a window of rounds, and give each site's logs."""

    def snapshot(self) -> Snapshot: ...

    def kill(self, agents: Integers) -> bool:
        """Kill the agents' processes, if they have any of their own."""

    def close(self) -> None: ...


class LocalEngine:
    """Threads share the tiles of trials. Those left over share the algorithms, or the agents."""

    description = "local engine"
    window_s = 0.3
    _has_ended = False

    def __init__(self, threads: int | None) -> None:
        self._threads = threads or cores()
        self._pool, self._pid = ThreadPoolExecutor(self._threads), os.getpid()

    def load(self, plan: Plan, state: Snapshot, now: int, status: Status) -> None:
        status("Preparing kernels")
        count, agents = _count_of_cohorts(plan, self._threads), np.arange(plan.links.agents)
        self.cohorts = [Cohort(plan, agents, slice(first, None, count)) for first in range(count)]
        self._has_ended = False
        for cohort in self.cohorts:
            cohort.site.restore(state)
            cohort.link(threads=self._threads // count)

    def advance(self, start: int, stop: int) -> list[dict[str, Log]]:
        if self._pid != os.getpid():  # a fork copies the pool without its threads
            self._pool, self._pid = ThreadPoolExecutor(self._threads), os.getpid()
        self._has_ended, pool = stop == self.cohorts[0].plan.rounds, self._pool
        # A user's code may not be safe on threads.
        apart = None if any(cohort.calls_python for cohort in self.cohorts) else pool
        at_once(lambda cohort, _: cohort.run(start, stop, pool), self.cohorts, start, apart)
        logs = (cohort.collect(start, stop, pool) for cohort in self.cohorts)
        return [{name: log for part in logs for name, log in part.items()}]

    def snapshot(self) -> Snapshot:
        return merge([cohort.site.snapshot(is_final=self._has_ended) for cohort in self.cohorts])

    def kill(self, agents: Integers) -> bool:
        return False

    def close(self) -> None:
        self._pool.shutdown()
        self.cohorts = []


def _count_of_cohorts(plan: Plan, threads: int) -> int:
    """Each draws the same samples again, which costs less than waiting for them would."""
    is_long = plan.rounds * len(plan.links) >= LEAST_LINK_ROUNDS
    largest = max(plan.links.agents * plan.source.size, len(plan.links)) * plan.trials.width
    is_small = largest < 2 * THREAD_NUMBERS  # or else threads share the agents
    most = min(threads // plan.trials.tiles, len(plan.algorithms))
    return max(most, 1) if is_long and is_small else 1
