"""All that a cohort needs in order to run, computed once by the orchestrator."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from adaptnet.agents.algorithm import ResolvedAlgorithm
from adaptnet.base.values import Integers
from adaptnet.environment.data.source import Source
from adaptnet.environment.events.event import KillActor, ResolvedEvent
from adaptnet.environment.network.links import Links
from adaptnet.kernels.step import Schedule
from adaptnet.kernels.trials import Trials


@dataclass(frozen=True)
class Cadence:
    """How often things are recorded, so that memory does not grow with the rounds."""

    rounds: int
    window: int  # the most rounds between two collections
    stride: int  # the rounds between two frames of history
    link_history: bool
    predictions: bool
    stops: tuple[int, ...] = ()  # more rounds in which a frame ends

    def ends_of(self, rounds: int) -> Schedule:
        """The last round of each span of that many, counted back from the end of the run."""
        return Schedule((self.rounds - 1) % rounds, period=rounds)

    @property
    def most_frames(self) -> int:
        return -(-self.rounds // self.stride) + len(self.stops)

    def frames(self, start: int, stop: int) -> Integers:
        first = start + (self.ends_of(self.stride).start - start) % self.stride
        regular = range(first, stop, self.stride)
        return np.array(sorted({*regular, *(s for s in self.stops if start <= s < stop)}), np.int64)

    def stopping_at(self, events: Iterable[ResolvedEvent]) -> Self:
        """With frames for the first round with each early event, and the first without it."""
        if not self.link_history:
            return self
        felt = (e.event for e in events if not isinstance(e.event, KillActor))
        edges = {edge for event in felt for edge in (event.at, event.until) if edge}
        regular = self.ends_of(self.stride)
        stops = sorted(edge for edge in edges if edge < self.rounds and not regular.includes(edge))
        return replace(self, stops=tuple(stops[: self.rounds // self.stride // 5]))


@dataclass(frozen=True)
class Plan:
    seed: int
    trials: Trials
    cadence: Cadence
    links: Links  # all that are ever up
    initially_up: NDArray[np.bool_]
    topology_by_round: Integers
    source: Source
    algorithms: tuple[ResolvedAlgorithm, ...]
    events: tuple[ResolvedEvent, ...]  # in the order in which they begin
    limits: dict[int, tuple[float, float]]  # from each round on: the deviation and error to diverge

    @property
    def rounds(self) -> int:
        return self.cadence.rounds

    @property
    def degree(self) -> Integers:
        """n_k before any event."""
        return self.links.subset(self.initially_up).degree
