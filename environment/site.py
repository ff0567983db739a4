"""The part of a network that one process runs, and the state that it holds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from adaptnet.base.values import Floats, Integers, Numbers, stream_key
from adaptnet.environment.network.links import Links, distinct, locate
from adaptnet.environment.randomness import Stream
from adaptnet.kernels.trials import Trials


@dataclass(frozen=True)
class Piece:
    """One state variable, in a form that does not depend on placement."""

    owners: Integers  # the ascending numbers of its agents or links
    values: Floats  # [trial, owner, ...]


Snapshot = dict[str, Piece]
Fit = Callable[[Floats, tuple[int, ...]], Floats]


def _reshaped(values: Floats, shape: tuple[int, ...]) -> Floats:
    return values.reshape(values.shape[:2] + shape)


class Site:
    """Some agents and the links into them.

    Arrays that hold messages have a row for each of the site's own agents, and then one for each
    outside agent that sends to them.
    """

    def __init__(self, network: Links, agents: Integers, trials: Trials, seed: int) -> None:
        self.labels, self.agents, self.trials, self.seed = network.labels, agents, trials, seed
        self.each_agent = range(len(agents))
        is_own = np.zeros(network.agents, bool)
        is_own[agents] = True
        self._incoming = is_own[network.receiver]
        self.links = network.subset(self._incoming)
        outsiders = distinct(self.links.sender[~is_own[self.links.sender]])
        self.row_agents = np.concatenate([agents, outsiders])
        self.row_of = np.full(network.agents, -1)
        self.row_of[self.row_agents] = np.arange(len(self.row_agents))
        is_whole = len(agents) == network.agents
        self.source = self.links.sender if is_whole else self.row_of[self.links.sender]
        self.start = np.append(np.searchsorted(self.links.receiver, agents), len(self.links))
        self.self_link = np.flatnonzero(self.links.is_self)
        self._state: dict[str, tuple[Integers, Floats, Fit]] = {}

    def own(self, per_agent: Any) -> Floats:
        """This site's share of an array over all agents."""
        return np.ascontiguousarray(np.asarray(per_agent)[self.agents], float)

    def own_links(self, per_link: Numbers) -> Numbers:
        """This site's share of an array whose last axis is over all links."""
        return per_link if self._incoming.all() else per_link.compress(self._incoming, axis=-1)

    def find_agents(self, agents: Integers) -> tuple[Integers, Integers]:
        """Which of `agents` are here, and their rows."""
        return locate(agents, self.agents)

    def find_links(self, numbers: Integers) -> Integers:
        return locate(numbers, self.links.numbers)[1]

    def stream(self, owners: Integers, *purpose: object) -> Stream:
        return Stream(stream_key(self.seed, *purpose), owners, self.trials.numbers)

    def state(self, name: str, owners: Integers, *shape: int, fill: float = 0.0) -> Floats:
        """An array with a row per owner, which lasts from round to round and is checkpointed."""
        return self.keep(name, owners, self.trials.full(fill, len(owners), *shape))

    def keep(self, name: str, owners: Integers, array: Floats, fit: Fit = _reshaped) -> Floats:
        """`fit` turns a snapshot's values into those of the shape that each owner has here."""
        assert name not in self._state, name
        self._state[name] = owners, array, fit
        return array

    def snapshot(self, is_final: bool = False) -> Snapshot:
        """State that will never change again need not be copied."""
        return {
            name: Piece(owners, self.trials.from_lanes(array, copy=not is_final))
            for name, (owners, array, _) in self._state.items()
        }

    def restore(self, snapshot: Snapshot) -> None:
        """Take what belongs here. State that the snapshot lacks, such as a new event's, is kept."""
        for name in self._state.keys() & snapshot.keys():
            owners, array, fit = self._state[name]
            here, there = locate(owners, snapshot[name].owners)
            array[:, here] = self.trials.to_lanes(
                fit(snapshot[name].values[:, there], array.shape[2:-1])
            )


def merge(snapshots: list[Snapshot]) -> Snapshot:
    """One snapshot from those of several sites."""
    if len(snapshots) == 1:
        return snapshots[0]
    merged = {}
    for name in {name for snapshot in snapshots for name in snapshot}:
        pieces = [snapshot[name] for snapshot in snapshots if name in snapshot]
        owners, first = np.unique(np.concatenate([p.owners for p in pieces]), return_index=True)
        merged[name] = Piece(owners, np.concatenate([p.values for p in pieces], 1)[:, first])
    return merged
