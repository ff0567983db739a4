"""Feeds each agent its own share of a data set."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from adaptnet.base.values import Floats, Integers
from adaptnet.environment.data.logistic import expect_labels
from adaptnet.environment.data.shuffling import draw_places
from adaptnet.environment.data.source import Source
from adaptnet.environment.data.synthetic import respond
from adaptnet.environment.data.task import Task
from adaptnet.environment.world import Batch, World
from adaptnet.kernels.lanes import Block, Each, Indices, Layout, Matrix, Stack, Vector
from adaptnet.kernels.step import Step, kernel

# Each trial reads another sample, so these kernels see the lanes as one more axis.
PlacesByLane: TypeAlias = Annotated[NDArray[np.int64], Layout(3, tiled=True, integer=True)]
StackByLane: TypeAlias = Annotated[NDArray[np.float64], Layout(4, tiled=True)]


class Shards(NamedTuple):
    """The training samples, agent after agent, and where those of a site's agents lie."""

    u: Matrix
    d: Vector
    first: Indices
    counts: Indices


@dataclass(frozen=True, kw_only=True)
class DatasetSource(Source):
    task: Task  # its training samples are in the order of their agents
    counts: Integers  # of each agent's samples

    is_recorded: ClassVar[bool] = True

    @property
    def default_cost(self) -> dict[str, Any]:
        if self.task.is_classification:
            return {"kind": "logistic", "rho": self.task.rho}
        return super().default_cost

    @property
    def has_gaps(self) -> bool:
        return not self.counts.all()

    @property
    def scale(self) -> float:
        return float((self.task.train.d**2).max())

    def install(self, world: World) -> None:
        site, sample, train = world.site, world.sample, self.task.train
        first, counts = (self.counts.cumsum() - self.counts)[site.agents], self.counts[site.agents]
        shards, agents = Shards(train.u, train.d, first, counts), len(site.agents)
        sample.has_target[...] = (counts > 0)[:, None]

        def draw(u: Floats, d: Floats, counts: Integers) -> list[Step]:
            places = site.trials.zeros(agents, u.shape[2])
            return [
                draw_places(places, counts, site.stream(site.agents, "order")),
                gather(
                    site.each_agent, shards._replace(counts=counts), places.view(np.int64), u, d
                ),
            ]

        one = sample.u[:, :agents, None], sample.d[:, :, None]
        if self.batch > 1:
            world.batch = batch = self._first_batch(world, shards)
        if 1 < self.batch < self.counts.max():
            # An agent whose samples fit in a batch keeps its first, which holds them all.
            world.sensing += draw(batch.u, batch.d, np.where(counts > self.batch, counts, 0))
            world.sensing.append(take_first(site.each_agent, batch.u, batch.d, sample.u, sample.d))
        else:
            world.sensing += draw(*one, counts)
        world.sensing.append(respond(site.each_agent, sample, world.model))
        if self.task.is_classification:
            world.sensing.append(expect_labels(site.each_agent, sample))

    def _first_batch(self, world: World, shards: Shards) -> Batch:
        places = np.arange(self.batch)
        real = places < shards.counts[:, None]
        rows = np.where(real, shards.first[:, None] + places, 0)
        return Batch(
            u=world.spread(shards.u[rows] * real[..., None]),
            d=world.spread((shards.d[rows] * real)[..., None] * [1.0, 0.0]),
            share=world.spread(real / real.sum(1, keepdims=True).clip(1)),
        )


@kernel
def gather(
    agents: Each, shards: Shards, places: PlacesByLane, u: StackByLane, d: StackByLane
) -> None:
    for k in agents:
        for j in range(min(places.shape[1], shards.counts[k])):
            into = u[k, j]
            for lane in range(places.shape[2]):
                row = shards.first[k] + places[k, j, lane]
                d[k, j, 0, lane] = shards.d[row]
                for m in range(len(into)):
                    into[m, lane] = shards.u[row, m]


@kernel
def take_first(agents: Each, batch_u: Stack, batch_d: Stack, u: Block, d: Block) -> None:
    for k in agents:
        d[k, 0] = batch_d[k, 0, 0]
        for m in range(u.shape[1]):
            u[k, m] = batch_u[k, 0, m]
