"""The intruder event: who attacks which links."""

from collections.abc import Hashable

import numpy as np

from adaptnet.agents.attacks.attack import REGRESSOR, Attack
from adaptnet.agents.attacks.crude import OtherModel
from adaptnet.base.errors import ScenarioError, blame
from adaptnet.environment.data.synthetic import GraphFilterSource
from adaptnet.environment.events.event import AgentNames, Event, ResolvedEvent, Stage, change_model
from adaptnet.environment.events.faults import Pairs, existing_links
from adaptnet.environment.world import World
from adaptnet.kernels.vectors import copy_rows


class Intruder(Event):
    """Agents send forged messages. They keep learning, and are left out of the network's errors."""

    kind = "intruder"

    agents: AgentNames
    """The intruders."""
    attack: Attack
    """What they send: a name, or a table with a `kind`."""
    links: Pairs | None = None
    """The links on which they attack. Default: all of theirs."""
    collude: bool = True
    """They share one random target. Otherwise each draws its own."""

    @property
    def on_the_wire(self) -> bool:
        """Whether the intruder itself forges. Otherwise each receiver completes the attack."""
        return self.links is None and not self.attack.needs_victim

    def resolve(self, stage: Stage) -> ResolvedEvent:
        agents, links = stage.agents(self.agents), existing_links(self.links, stage)
        links = links[np.isin(links % stage.links.agents, agents)]
        if self.links is not None and not len(links):
            raise ScenarioError("none of these links starts at an intruder.", "links")
        if self.links is not None and isinstance(self.attack, OtherModel):
            raise ScenarioError(
                '"other-model" changes the intruder itself, so it acts on all links.', "links"
            )
        if self.attack.aimed_field == REGRESSOR:
            self._check_regressor(stage)
        identity = self.identity(agents)
        base = stage.model_at(self.at)[
            np.full_like(agents, agents.min()) if self.collude else agents
        ]
        with blame("attack.target"):
            targets = stage.vectors(self.attack.target, base, identity, alike=self.collude)
        return ResolvedEvent(self, identity, agents, links, targets, targets)

    def _check_regressor(self, stage: Stage) -> None:
        if not isinstance(stage.source, GraphFilterSource) or stage.source.dim < 2:
            raise ScenarioError(
                "agents hand on their regressors only with graph-filter data of 2 or more taps.",
                "attack.field",
            )
        if self.attack.needs_victim or isinstance(self.attack, OtherModel):
            raise ScenarioError(
                f'"{self.attack.kind}" works on estimates, so it cannot forge a regressor.',
                "attack.field",
            )

    def subject(self) -> Hashable:
        return "attack", type(self.attack), self.links is None

    def install(self, resolved: ResolvedEvent, world: World) -> None:
        site, conditions, schedule = world.site, world.conditions, resolved.schedule
        rows = site.find_agents(resolved.agents)[1]
        world.change(conditions.honest, rows, 0, schedule)
        world.change(
            conditions.attack_on, site.find_links(resolved.links), resolved.number, schedule
        )
        if self.links is None:
            world.change(conditions.attack_by, rows, resolved.number, schedule)
        if isinstance(self.attack, OtherModel):
            change_model(resolved, world)
            world.change(conditions.deaf, rows, 1, schedule)
            world.allow_link_faults()
            if world.is_recorded:
                world.sensing.append(
                    copy_rows(world.sample.clean, rows, world.sample.d, rows).during(schedule)
                )
