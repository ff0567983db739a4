"""Events on links. They are drawn once for all algorithms, and act at the receiving end."""

from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from adaptnet.base.errors import ScenarioError, blame
from adaptnet.base.values import Floats, Integers, Label
from adaptnet.environment.events.event import AgentNames, Event, ResolvedEvent, Stage
from adaptnet.environment.events.profiles import (
    MAX_DELAY_ROUNDS,
    Delays,
    Probabilities,
    Variances,
    drawn,
    highest,
)
from adaptnet.environment.network.links import distinct, locate
from adaptnet.environment.network.topology import Topology
from adaptnet.environment.transit import LinkFault
from adaptnet.environment.world import Conditions, World, mark_by_chance
from adaptnet.kernels.lanes import Block, Indices, Row, Vector, floor, where
from adaptnet.kernels.step import kernel

Pairs = Annotated[list[tuple[Label, Label]], Field(min_length=1)]


def _directions(pairs: Pairs, topology: Topology, one_way: bool) -> Integers:
    """Link numbers, as [direction, pair]."""
    with blame("links"):
        sender, receiver = topology.index(name for pair in pairs for name in pair).reshape(-1, 2).T
        if (sender == receiver).any():
            raise ScenarioError(f"{list(pairs[np.argmax(sender == receiver)])} is a self-link.")
    forward, backward = receiver * topology.agents + sender, sender * topology.agents + receiver
    return np.array([forward] if topology.directed or one_way else [forward, backward])


def link_numbers(pairs: Pairs, topology: Topology, one_way: bool = False) -> Integers:
    """Unless the network is directed, a pair stands for both directions."""
    return distinct(*_directions(pairs, topology, one_way))


def existing_links(pairs: Pairs | None, stage: Stage, one_way: bool = False) -> Integers:
    if pairs is None:
        return stage.all_links
    numbers = link_numbers(pairs, stage.topology, one_way)
    if (absent := np.delete(numbers, locate(numbers, stage.links.numbers)[0])).size:
        receiver, sender = stage.links.labels[[*divmod(absent[0], stage.links.agents)]]
        raise ScenarioError(f"there is no link {sender} -> {receiver}.", "links")
    return numbers


class LinkEvent(Event):
    strength_key: ClassVar[str | None] = None  # the key that may differ from link to link

    links: Pairs | None = None
    """Pairs of agents, which cover both directions unless the network is directed. Default: all."""
    one_way: bool | None = None
    """If true, a pair [a, b] in `links` covers only the messages from a to b."""

    @model_validator(mode="after")
    def _check_direction(self) -> Self:
        if self.one_way and not self.links:
            raise ScenarioError("needs links, whose pairs give the directions.", "one_way")
        return self

    def resolve(self, stage: Stage) -> ResolvedEvent:
        links = existing_links(self.links, stage, bool(self.one_way))
        identity = self.identity(links) if self.links else self.identity()
        if self.strength_key is None:
            return ResolvedEvent(self, identity, links=links)
        with blame(self.strength_key):
            strengths = self._per_link(self.strength_key, links, stage)
        return ResolvedEvent(self, identity, links=links, strengths=strengths)

    def _per_link(self, key: str, links: Integers, stage: Stage) -> Floats:
        if not isinstance(profile := getattr(self, key), np.ndarray):
            return drawn(profile, links, stage.seed, self.kind)
        if len(profile) != len(self.links or ()):
            raise ScenarioError(
                f"has {len(profile)} values, so it needs as many pairs in links, "
                f"but there are {len(self.links or ())}."
            )
        places = np.searchsorted(
            links, _directions(self.links or [], stage.topology, bool(self.one_way))
        )
        values = np.empty(len(links))
        values[places] = profile
        if (values[places] != profile).any():
            raise ScenarioError(
                "gives one link two values. For a value in each direction, set one_way = true."
            )
        return values


class LinkLoss(LinkEvent):
    """Messages are lost, independently in each direction and of any other loss."""

    kind = "link-loss"
    strength_key = "probability"

    probability: Probabilities
    """The share of messages lost: a number, one for each pair in `links`, or a distribution."""
    burst_rounds: float | None = Field(None, ge=1)
    """The mean length of a run of losses (Gilbert's model). Default: losses are independent."""

    @model_validator(mode="after")
    def _check_bursts(self) -> Self:
        share = highest(self.probability)
        if self.burst_rounds and share > self.burst_rounds / (1 + self.burst_rounds):
            raise ScenarioError(f"is too short to lose {share:.0%}.", "burst_rounds")
        return self

    def install(self, resolved: ResolvedEvent, world: World) -> None:
        site, conditions = world.site, world.conditions
        links, share = resolved.on_links().at(site)
        owners = site.links.numbers[links]
        chance, drawing = world.draws(site.stream(owners, *resolved.purpose), 1)
        losing = mark_by_chance(chance, share, links, conditions.lost)
        if self.burst_rounds:
            stay, enter = 1 - 1 / self.burst_rounds, share / (1 - share) / self.burst_rounds
            risk = site.keep(f"loss {resolved.name}", owners, world.spread(share))
            losing = lose_in_bursts(chance, risk, stay, enter, links, conditions)
        world.add_to(conditions.lost, [drawing, losing], resolved.schedule)
        world.allow_link_faults()


class LinkDelay(LinkEvent):
    """Messages arrive late. Of several that arrive together, the newest counts."""

    kind = "link-delay"
    strength_key = "rounds"

    rounds: Delays = 0
    """A message sent in round i arrives in round i + rounds. It may differ by link, as a loss."""
    jitter: int | None = Field(None, ge=1, le=MAX_DELAY_ROUNDS)
    """Each message takes 0 to this many rounds more, all equally likely. So some overtake."""

    @model_validator(mode="after")
    def _check_delay(self) -> Self:
        if not highest(self.rounds) and not self.jitter:
            raise ScenarioError("must be 1 or more, unless there is jitter.", "rounds")
        return self

    def longest(self, resolved: ResolvedEvent) -> LinkFault:
        """The most rounds that it adds on each link."""
        fault = resolved.on_links()
        return fault._replace(sizes=fault.sizes.round() + (self.jitter or 0))

    def install(self, resolved: ResolvedEvent, world: World) -> None:
        site, delay = world.site, world.conditions.delay
        links, rounds = resolved.on_links().at(site)
        steps = [add_delay(rounds.round(), links, delay)]
        if self.jitter:
            stream = site.stream(site.links.numbers[links], *resolved.purpose)
            chance, drawing = world.draws(stream, 1)
            steps += [drawing, add_jitter(chance, self.jitter, links, delay)]
        world.add_to(delay, steps, resolved.schedule)
        world.longest_delays.append(self.longest(resolved))


class LinkNoise(LinkEvent):
    """Gaussian noise is added to each vector in transit."""

    kind = "link-noise"
    strength_key = "variance"

    variance: Variances
    """Per entry of a vector: a number, one for each pair in `links`, or a distribution."""

    def install(self, resolved: ResolvedEvent, world: World) -> None:
        fault = resolved.on_links()
        std = np.sqrt(fault.sizes / (1 + world.sample.is_complex))
        world.corruption.noises.append(fault._replace(sizes=std))


class BitFlip(LinkEvent):
    """One bit of a message flips, and no checksum notices. Its numbers have 64 bits each."""

    kind = "bit-flip"
    strength_key = "probability"

    probability: Probabilities
    """The share of messages hit: a number, one for each pair in `links`, or a distribution."""

    def install(self, resolved: ResolvedEvent, world: World) -> None:
        world.corruption.flips.append(resolved.on_links())


class Rewiring(LinkEvent):
    sets = "up"
    sets_up: ClassVar[bool]

    def install(self, resolved: ResolvedEvent, world: World) -> None:
        links = world.site.find_links(resolved.links)
        world.change(world.conditions.up, links, self.sets_up, resolved.schedule)
        world.allow_link_faults()


class LinkUp(Rewiring):
    """Links join the topology, and static weights follow."""

    kind = "link-up"
    sets_up = True


class LinkDown(Rewiring):
    """Links leave the topology, and static weights follow."""

    kind = "link-down"
    sets_up = False


class Partition(Event):
    """No message crosses between groups. Static weights do not follow."""

    kind = "partition"
    sets = "severed"

    groups: Annotated[list[AgentNames], Field(min_length=1)]
    """Lists of agents. Those in no list form one more group."""

    def resolve(self, stage: Stage) -> ResolvedEvent:
        group = np.zeros(stage.topology.agents, np.int64)
        for number, names in enumerate(self.groups, 1):
            with blame(f"groups[{number - 1}]"):
                agents = stage.topology.index(names)
                if group[agents].any():
                    raise ScenarioError("shares an agent with an earlier group.")
            group[agents] = number
        crossing = group[stage.links.sender] != group[stage.links.receiver]
        return ResolvedEvent(self, self.identity(), links=stage.links.numbers[crossing])

    def install(self, resolved: ResolvedEvent, world: World) -> None:
        links = world.site.find_links(resolved.links)
        world.change(world.conditions.severed, links, 1, resolved.schedule)
        world.allow_link_faults()


@kernel
def lose_in_bursts(
    chance: Block, risk: Row, stay: float, enter: Vector, links: Indices, conditions: Conditions
) -> None:
    for j in range(len(links)):
        link, lost = links[j], chance[j, 0] < risk[j]
        conditions.lost[link] = where(lost, 1.0, conditions.lost[link])
        # A link has no history before it is up, whether it was scheduled or injected.
        risk[j] = where(conditions.up[link] > 0, where(lost, stay, enter[j]), risk[j])


@kernel
def add_delay(rounds: Vector, links: Indices, delay: Row) -> None:
    for j in range(len(links)):
        delay[links[j]] += rounds[j]


@kernel
def add_jitter(chance: Block, most: float, links: Indices, delay: Row) -> None:
    for j in range(len(links)):
        delay[links[j]] += floor(chance[j, 0] * (most + 1.0))
