"""Events: what they have in common, and those that change agents or their data."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, PlainValidator, ValidationInfo, model_validator

from adaptnet.base.errors import ScenarioError, blame
from adaptnet.base.settings import Kind, Settings, walk
from adaptnet.base.values import (
    Floats,
    Integers,
    Label,
    Numbers,
    as_numbers,
    generator,
    stream_key,
)
from adaptnet.environment.data.source import Source, as_components, unit_vectors, vectors_for
from adaptnet.environment.events.profiles import Probabilities, drawn
from adaptnet.environment.network.links import Links, distinct
from adaptnet.environment.network.topology import Topology
from adaptnet.environment.transit import LinkFault
from adaptnet.environment.world import World, mark_by_chance
from adaptnet.kernels.step import FOREVER, Schedule

MAX_ROUNDS = 2**31
MAX_EVENTS = 10_000
_NONE = np.empty(0, np.int64)

AgentNames = Annotated[list[Label], Field(min_length=1)]


class Relative(Settings):
    """A vector given by its relation to the model in force when the event begins."""

    distance: float | None = Field(None, ge=0, lt=1e100)
    """That far from the model, in a random direction."""
    scale: float | None = Field(None, gt=-1e100, lt=1e100)
    """The model times this."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.distance is None and self.scale is None:
            raise ScenarioError("give distance or scale.")
        return self


def _as_target(value: Any, info: ValidationInfo) -> Numbers | Relative:
    if isinstance(value, Relative) or (isinstance(value, dict) and "npy" not in value):
        return Relative.model_validate(value)
    return as_numbers(value, info)


Target = Annotated[
    Numbers | Relative,
    PlainValidator(_as_target, json_schema_input_type=float | list[Any] | Relative),
]


@dataclass(frozen=True)
class ResolvedEvent:
    """An event with its names looked up and its vectors drawn."""

    event: "Event"
    identity: int  # keys its random draws, and does not depend on other events
    agents: Integers = field(default_factory=lambda: _NONE)
    links: Integers = field(default_factory=lambda: _NONE)  # link numbers, ascending
    vectors: Numbers | None = None  # [agent, dim]
    references: Numbers | None = None  # where the vectors are models: what they are scored against
    strengths: Floats | None = None  # per link or agent
    number: int = 0  # its place among the events, from 1
    twins: int = 0  # earlier events of the same identity
    overruled_at: int = FOREVER  # from here on, a later event sets all that it sets

    @property
    def name(self) -> str:
        """Keys its state."""
        return f"{self.identity:x}-{self.twins + 1}"

    @property
    def purpose(self) -> tuple[int, ...]:
        """Keys its draws in each round, which twins must not share."""
        return (self.identity, self.twins) if self.twins else (self.identity,)

    @property
    def schedule(self) -> Schedule:
        """The rounds in which it has an effect."""
        start, stop, period, duty = self.event.schedule
        return Schedule(start, min(stop, self.overruled_at), period, duty)

    def on_links(self) -> LinkFault:
        assert self.strengths is not None
        return LinkFault(self.links, self.strengths, self.schedule, self.purpose)


class Stage:
    """What events are resolved against. They are added in the order of their `precedence`."""

    def __init__(self, topology: Topology, links: Links, source: Source, seed: int) -> None:
        self.topology, self.links, self.source, self.seed = topology, links, source, seed
        self.all_links: Integers = links.numbers[~links.is_self]
        self.events: list[ResolvedEvent] = []
        self._seen: Counter[int] = Counter()
        # Both hold places in `events`. They are kept short, so that adding takes constant time.
        self._standing: defaultdict[Hashable, list[int]] = defaultdict(list)
        self._model_changes: list[int] = []

    def resolve(self, event: "Event") -> ResolvedEvent:
        """The event as it would be if it were added next."""
        resolved = event.resolve(self)
        return replace(resolved, number=len(self.events) + 1, twins=self._seen[resolved.identity])

    def add(self, event: "Event") -> None:
        resolved, place = self.resolve(event), len(self.events)
        self._seen[resolved.identity] += 1
        self.events.append(resolved)
        if subject := event.subject():
            standing = self._standing[subject, resolved.agents.tobytes(), resolved.links.tobytes()]
            while standing and self._overrules(event.schedule, self.events[standing[-1]].schedule):
                earlier = standing.pop()
                self.events[earlier] = replace(self.events[earlier], overruled_at=event.at)
            standing.append(place)
        if isinstance(event, ModelChange):
            lasting = (n for n in self._model_changes if self.events[n].schedule.stop > event.at)
            self._model_changes = [*lasting, place]

    @staticmethod
    def _overrules(later: Schedule, earlier: Schedule) -> bool:
        return not later.repeats and later.stop >= earlier.stop

    def agents(self, names: list[int | str] | None) -> Integers:
        if names is None:
            return np.arange(self.topology.agents)
        with blame("agents"):
            agents = self.topology.index(names)
            if len(distinct(agents)) < len(agents):
                raise ScenarioError("names an agent twice.")
        return agents

    def model_at(self, now: int) -> Numbers:
        """[agent, dim]. Where no true model is known, relative vectors start from zero."""
        shape = self.topology.agents, self.source.dim
        model = np.zeros(shape) if self.source.model is None else self.source.model.copy()
        for resolved in (self.events[place] for place in self._model_changes):
            if resolved.schedule.includes(now):
                model[resolved.agents] = resolved.vectors
        return model

    def vectors(
        self, target: Numbers | Relative, base: Numbers, key: int, alike: bool = True
    ) -> Numbers:
        """One vector per row of `base`. Unless `alike`, each goes in a direction of its own."""
        dim, is_complex = self.source.dim, self.source.is_complex
        if not isinstance(target, Relative):
            return vectors_for(target, len(base), dim, is_complex)
        rng = generator(self.seed, "direction", key)
        directions = unit_vectors(1 if alike else len(base), dim, is_complex, rng)
        scale = 1 if target.scale is None else target.scale
        return scale * base + (target.distance or 0) * directions


class Event(Kind):
    """Something that happens to the network."""

    sets: ClassVar[str | None] = None  # a condition that it sets, and does not add to

    at: int = Field(0, ge=0, lt=MAX_ROUNDS)
    """The first round with it. Rounds count from 0."""
    until: int | None = Field(None, le=MAX_ROUNDS)
    """The first round without it."""
    on: int | None = Field(None, ge=1, le=MAX_ROUNDS)
    """With `off`, makes it repeat: this many rounds with it, then `off` rounds without."""
    off: int | None = Field(None, ge=1, le=MAX_ROUNDS)
    """The rounds between repeats."""

    @model_validator(mode="after")
    def _check_rounds(self) -> Self:
        if self.until is not None and self.until <= self.at:
            raise ScenarioError(f"is {self.until}, but must be after at = {self.at}.", "until")
        if (self.on is None) != (self.off is None):
            raise ScenarioError(
                "a repeating event needs both on and off.", "off" if self.on else "on"
            )
        return self

    @property
    def schedule(self) -> Schedule:
        on = self.on or 1
        return Schedule(self.at, self.until or FOREVER, on + (self.off or 0), on)

    def precedence(self) -> tuple[Any, ...]:
        """Where events set the same thing, the last in this order wins.

        That is the one that begins later, then the one on fewer agents or links, and then the
        shorter. Their settings decide what is left, so that the order of a list never does.
        """
        named = getattr(self, "links", None) or getattr(self, "agents", None)
        settings = [_plain(part) for part in walk(self)]
        # A model comes first, because an attack's target may be relative to it.
        rank = self.sets != "model", -len(named) if named else -np.inf, -self.schedule.stop
        return self.at, *rank, repr(settings)

    def subject(self) -> Hashable:
        """An event overrules those with the same subject on the same agents and links."""
        return self.sets

    def identity(self, *subjects: Integers) -> int:
        """Strength and length are left out, so that a sweep over them stays paired."""
        return stream_key(0, self.kind, self.at, *(np.sort(s).tobytes() for s in subjects))

    def resolve(self, stage: Stage) -> ResolvedEvent:
        raise NotImplementedError

    def install(self, resolved: ResolvedEvent, world: World) -> None:
        """Add the steps by which it changes the world."""


def _plain(part: Any) -> Any:
    if isinstance(part, Settings | list):
        return getattr(part, "kind", None)
    return part.tobytes() if isinstance(part, np.ndarray) else part


class ModelChange(Event):
    """The vector that makes the data changes. A random walk goes on around the new one."""

    kind = "model-change"
    sets = "model"

    model: Target
    """The new model: a vector, one per listed agent, a number, `{ distance }` or `{ scale }`."""
    agents: AgentNames | None = None
    """Default: all."""

    def resolve(self, stage: Stage) -> ResolvedEvent:
        if stage.source.is_recorded:
            raise ScenarioError("the model of recorded data cannot be changed.", "kind")
        agents = stage.agents(self.agents)
        identity = self.identity(agents)
        with blame("model"):
            model = stage.vectors(self.model, stage.model_at(self.at)[agents], identity)
        return ResolvedEvent(
            self, identity, agents, _NONE, model, stage.source.reference(model, agents)
        )

    def install(self, resolved: ResolvedEvent, world: World) -> None:
        change_model(resolved, world)


def change_model(resolved: ResolvedEvent, world: World) -> None:
    assert resolved.vectors is not None and resolved.references is not None
    here, rows = world.site.find_agents(resolved.agents)
    changes = [(world.model, resolved.vectors)]
    if world.reference is not world.model:
        changes.append((world.reference, resolved.references))
    for array, vectors in changes:
        components = as_components(vectors[here], world.sample.is_complex)
        world.change(array, rows, components, resolved.schedule)


class NoiseChange(Event):
    """The noise in d changes. Static weights keep to the first noise profile."""

    kind = "noise-change"
    sets = "noise"

    noise_var: float = Field(ge=0, lt=1e100)
    """The new variance."""
    agents: AgentNames | None = None
    """Default: all."""

    def resolve(self, stage: Stage) -> ResolvedEvent:
        if stage.source.is_recorded or stage.source.noise_var is None:
            raise ScenarioError("only linear and graph-filter data have noise to change.", "kind")
        return ResolvedEvent(self, self.identity(), stage.agents(self.agents))

    def install(self, resolved: ResolvedEvent, world: World) -> None:
        std = np.sqrt(self.noise_var / (1 + world.sample.is_complex))
        world.change(
            world.noise_std, world.site.find_agents(resolved.agents)[1], std, resolved.schedule
        )


class Crash(Event):
    """Agents stop adapting, sending and combining."""

    kind = "crash"

    agents: AgentNames
    """Who crashes."""
    reset: bool = False
    """They return with zeros, instead of the state they had."""

    def subject(self) -> Hashable:
        return "running", self.reset

    def resolve(self, stage: Stage) -> ResolvedEvent:
        return ResolvedEvent(self, self.identity(), stage.agents(self.agents))

    def install(self, resolved: ResolvedEvent, world: World) -> None:
        rows = world.site.row_of[resolved.agents]
        world.change(world.conditions.running, rows[rows >= 0], 0, resolved.schedule)
        world.allow_link_faults()
        if self.reset:
            world.resets.append((resolved.agents, resolved.schedule))


class Idle(Event):
    """Agents adapt in only a share of the rounds. In the others they still send and combine."""

    kind = "idle"

    probability: Probabilities
    """The share of rounds without adapting: a number, one per listed agent, or a distribution."""
    agents: AgentNames | None = None
    """Default: all."""

    def resolve(self, stage: Stage) -> ResolvedEvent:
        agents, shares = stage.agents(self.agents), self.probability
        if not isinstance(shares, np.ndarray):
            shares = drawn(shares, agents, stage.seed, self.kind)
        elif len(shares) != len(agents):
            raise ScenarioError(
                f"has {len(shares)} values, but there are {len(agents)} agents.", "probability"
            )
        return ResolvedEvent(self, self.identity(agents), agents, strengths=shares)

    def install(self, resolved: ResolvedEvent, world: World) -> None:
        assert resolved.strengths is not None
        site, idle = world.site, world.conditions.idle
        here, rows = site.find_agents(resolved.agents)
        chance, drawing = world.draws(site.stream(site.agents[rows], *resolved.purpose), 1)
        marking = mark_by_chance(chance, resolved.strengths[here], rows, idle)
        world.add_to(idle, [drawing, marking], resolved.schedule)


class KillActor(Event):
    """Really kills the agents' processes, once, to try recovery. The result does not change."""

    kind = "kill-actor"

    agents: AgentNames
    """Whose process is killed."""

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.at, self.at + 1)

    def resolve(self, stage: Stage) -> ResolvedEvent:
        agents = stage.agents(self.agents)
        return ResolvedEvent(self, self.identity(agents), agents)
