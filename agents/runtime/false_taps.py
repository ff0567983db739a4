"""Lies in the regressors of a graph filter.

The input spreads over the graph whatever anyone says, and that makes d. But an agent learns its
regressor from the z that its neighbors tell it. So a lie puts an error in its u, which it hands on
in good faith. Receivers complete the attack, from the honest z and the true one of each sender.
"""

import numpy as np

from adaptnet.agents.attacks.attack import REGRESSOR
from adaptnet.agents.runtime.delivery import screen
from adaptnet.agents.runtime.intruders import Intruder
from adaptnet.agents.runtime.plan import Plan
from adaptnet.base.values import Integers
from adaptnet.environment.data.synthetic import GraphFilterSource
from adaptnet.environment.events.event import ResolvedEvent
from adaptnet.environment.world import World
from adaptnet.kernels.lanes import Block, Indices, Row, Vector, where
from adaptnet.kernels.step import Step, kernel
from adaptnet.kernels.vectors import copy_row, fill_row


def forging_regressors(plan: Plan) -> list[ResolvedEvent]:
    return [
        resolved
        for resolved in plan.events
        if isinstance(event := resolved.event, Intruder) and event.attack.aimed_field == REGRESSOR
    ]


class FalseTaps:
    """`told` has a row for each of the site's, and then one for each attacked link."""

    def __init__(self, plan: Plan, world: World, attacked: Integers) -> None:
        assert isinstance(plan.source, GraphFilterSource)
        site, rows = world.site, len(world.site.row_agents)
        self._world, self._entries = world, plan.source.shift.entries_at(site)
        self._origins = np.concatenate([np.arange(rows), site.source[attacked]])
        self.told = site.trials.zeros(len(self._origins), world.size)
        self.source = site.source.copy()  # per link, its row
        self.source[attacked] = rows + np.arange(len(attacked))

    def install(self, forging: list[Step]) -> None:
        world, site, rows = self._world, self._world.site, len(self._origins)
        u, told, sound = world.sample.u, self.told, site.trials.zeros(rows)
        errors = site.state("tap errors", site.agents, world.size - 1)
        world.sensing.append(mislead(errors, u, world.true_u))
        world.after_exchange += [
            tell(u, self._origins, told),
            *forging,
            screen(range(sound.shape[1]), told, np.empty(0, np.int64), sound, site.trials.zeros(1)),
            shift_errors(
                told,
                sound,
                self.source,
                world.true_u,
                site.source,
                site.start,
                self._entries,
                errors,
            ),
        ]


@kernel
def mislead(errors: Block, u: Block, true_u: Block) -> None:
    for k in range(len(errors)):
        copy_row(u[k], true_u[k], u.shape[1])
        for m in range(errors.shape[1]):
            u[k, m + 1] += errors[k, m]


@kernel
def tell(u: Block, origins: Indices, told: Block) -> None:
    """The last tap goes no further, so another actor's is unknown here. It is 0 for all."""
    for row in range(len(told)):
        fill_row(told[row], 0.0)
        copy_row(u[origins[row]], told[row], u.shape[1] - 1)


@kernel
def shift_errors(
    told: Block,
    sound: Row,
    told_rows: Indices,
    true_u: Block,
    true_rows: Indices,
    start: Indices,
    entries: Vector,
    errors: Block,
) -> None:
    """A z that is rejected counts as 0."""
    for k in range(len(errors)):
        fill_row(errors[k], 0.0)
        for link in range(start[k], start[k + 1]):
            row, truth = told_rows[link], true_u[true_rows[link]]
            for m in range(errors.shape[1]):
                errors[k, m] += entries[link] * (
                    where(sound[row] > 0, told[row, m], 0.0) - truth[m]
                )
