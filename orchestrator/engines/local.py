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
from adaptnet.environment.site import Snapshot
from adaptnet.orchestrator.planning.machine import cores

Status = Callable[[str], None]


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
    """One cohort of all agents, with tiles of trials or blocks of agents on threads."""

    description = "local engine"
    window_s = 0.3
    _has_ended = False

    def __init__(self, threads: int | None) -> None:
        self._threads = threads or cores()
        self._pool, self._pid = ThreadPoolExecutor(self._threads), os.getpid()

    def load(self, plan: Plan, state: Snapshot, now: int, status: Status) -> None:
        status("Preparing kernels")
        self.cohort = Cohort(plan, np.arange(plan.links.agents))
        self.cohort.site.restore(state)
        self._has_ended = False
        self.cohort.link(threads=self._threads)

    def advance(self, start: int, stop: int) -> list[dict[str, Log]]:
        if self._pid != os.getpid():  # a fork copies the pool without its threads
            self._pool, self._pid = ThreadPoolExecutor(self._threads), os.getpid()
        self._has_ended = stop == self.cohort.plan.rounds
        return [self.cohort.advance(start, stop, self._pool)]

    def snapshot(self) -> Snapshot:
        return self.cohort.site.snapshot(is_final=self._has_ended)

    def kill(self, agents: Integers) -> bool:
        return False

    def close(self) -> None:
        self._pool.shutdown()
        self.__dict__.pop("cohort", None)
