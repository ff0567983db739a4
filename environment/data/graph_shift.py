"""Regressors of a graph filter: z_k(n)[m] = (S^m x(n - m))_k (Tiglea, Candido and Silva 2019)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from adaptnet.base.portable import portable
from adaptnet.base.values import Floats, Integers, generator
from adaptnet.environment.network.links import locate
from adaptnet.environment.network.topology import Topology
from adaptnet.environment.site import Site
from adaptnet.environment.world import World
from adaptnet.kernels.lanes import Block, Each, Gathering, Indices, Vector
from adaptnet.kernels.step import kernel
from adaptnet.kernels.vectors import fill_row

_DENSE_AGENTS = 500


@dataclass(frozen=True)
class GraphShift:
    """S: the adjacency matrix, with any edge weights, over its spectral radius."""

    agents: int
    numbers: Integers  # of links
    entries: Floats

    @classmethod
    def of(cls, topology: Topology) -> Self:
        numbers = topology.receiver * topology.agents + topology.sender
        entries = np.ones(len(numbers)) if topology.strength is None else topology.strength
        radius = float(portable(_spectral_radius(cls(topology.agents, numbers, entries).matrix())))
        return cls(topology.agents, numbers, entries / (radius or 1))

    def matrix(self) -> Any:
        from scipy.sparse import csr_array

        return csr_array((self.entries, np.divmod(self.numbers, self.agents)), (self.agents,) * 2)

    def energy(self, input_var: Floats, taps: int) -> Floats:
        """E |z_k|^2 for white input: exact on small networks, from random probes on large ones."""
        probes = np.eye(self.agents) if self.agents <= _DENSE_AGENTS else None
        if probes is None:
            probes = generator(0, "probes").choice([-0.125, 0.125], (self.agents, 64))
        shift, response = self.matrix(), np.sqrt(input_var)[:, None] * probes
        energy = np.zeros(self.agents)
        for _ in range(taps):
            energy += (response**2).sum(1)
            response = shift @ response
        return energy

    def install(self, world: World, x: Floats, x_std: Floats) -> None:
        """Build u from `x_std * x[agent, 0]` and from what neighbors sent in the last round."""
        site, u = world.site, world.sample.u
        world.forwarded_taps = world.size - 1
        shifted = site.state("shifted taps", site.agents, world.size - 1)
        world.sensing.append(stack_taps(site.each_agent, x, x_std, shifted, u))
        world.after_exchange.append(
            shift_taps(
                site.each_agent,
                world.true_u,
                site.start,
                site.source,
                self.entries_at(site),
                shifted,
            )
        )

    def entries_at(self, site: Site) -> Floats:
        """One for each of its links."""
        here, there = locate(site.links.numbers, self.numbers)
        entries = np.zeros(len(site.links))
        entries[here] = self.entries[there]
        return entries


def _spectral_radius(adjacency: Any) -> float:
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import eigs

    # Links on no cycle add only zero eigenvalues, which solvers find very inexactly.
    component = connected_components(adjacency, connection="strong")[1]
    cyclic = adjacency.tocoo()
    cyclic.data = cyclic.data * (component[cyclic.row] == component[cyclic.col])
    agents, sums = len(component), cyclic.sum(1)
    if agents <= _DENSE_AGENTS:
        return float(abs(np.linalg.eigvals(cyclic.toarray())).max())
    if np.ptp(sums) == 0 and cyclic.data.min(initial=0) >= 0:
        return float(sums[0])
    # The top of a large lattice's spectrum is so crowded that full precision would take hours.
    tolerance = 1e-10 if agents <= 5000 else 1e-3
    top = eigs(cyclic.tocsr(), 1, v0=np.ones(agents), tol=tolerance, return_eigenvectors=False)
    return float(abs(top[0]))


@kernel
def stack_taps(agents: Each, x: Block, x_std: Vector, shifted: Block, u: Block) -> None:
    for k in agents:
        u[k, 0] = x_std[k] * x[k, 0]
        for m in range(shifted.shape[1]):
            u[k, m + 1] = shifted[k, m]


@kernel
def shift_taps(
    agents: Gathering, u: Block, start: Indices, source: Indices, entries: Vector, shifted: Block
) -> None:
    """This is physical spreading, so faults and attacks leave it alone."""
    for k in agents:
        fill_row(shifted[k], 0.0)
        for link in range(start[k], start[k + 1]):
            entry, taps = entries[link], u[source[link]]
            if entry != 0:
                for m in range(shifted.shape[1]):
                    shifted[k, m] += entry * taps[m]
