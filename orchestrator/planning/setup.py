"""From a scenario to a plan. Everything that can be wrong with the input is found here."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adaptnet.agents.algorithm import ResolvedAlgorithm
from adaptnet.agents.runtime.plan import Cadence, Plan
from adaptnet.agents.runtime.workload import footprint
from adaptnet.base.errors import ScenarioError, blame
from adaptnet.base.values import Numbers, spread
from adaptnet.environment.data.dealt import DatasetSource
from adaptnet.environment.data.live import LiveSource
from adaptnet.environment.data.replay import RecordedSource
from adaptnet.environment.data.source import Source, squared_norms
from adaptnet.environment.data.synthetic import Linear, Synthetic
from adaptnet.environment.events.event import ModelChange, NoiseChange, ResolvedEvent, Stage
from adaptnet.environment.events.faults import LinkDelay, LinkUp, link_numbers
from adaptnet.environment.network.links import Links, distinct
from adaptnet.environment.network.topology import Topology
from adaptnet.environment.transit import LinkFault, longest_total
from adaptnet.kernels.trials import Trials
from adaptnet.orchestrator.planning.algorithms import Resolver
from adaptnet.orchestrator.planning.capacity import require_memory
from adaptnet.orchestrator.planning.compatibility import check_events
from adaptnet.orchestrator.planning.scenario import Scenario
from adaptnet.orchestrator.planning.topologies import Topologies, topologies_of
from adaptnet.orchestrator.storage.saving import Stamps, stamps_of

DIVERGENCE_RATIO = 1e12
_HISTORY_VALUES = 4_000_000  # the budget for each thinned history
_WINDOW_VALUES = 2**18
_EVENTS_WITH_FRAMES = 20


@dataclass(frozen=True)
class Setup:
    """A plan, with what only the orchestrator and the analysis need."""

    scenario: Scenario
    topology: Topology
    topologies: Topologies
    plan: Plan
    names: list[str]  # of the scenario's own algorithms
    baselines: dict[str, str]  # where no model is known: each one's noncooperative twin
    notes: list[str]
    stamps: Stamps

    @property
    def algorithms(self) -> tuple[ResolvedAlgorithm, ...]:
        return self.plan.algorithms[: len(self.names)]


class Remainder(NamedTuple):
    """The events that still matter to a run that has reached round `now`."""

    now: int
    events: tuple[ResolvedEvent, ...]


def set_up(
    scenario: Scenario, earlier: Setup | None = None, remainder: Remainder | None = None
) -> Setup:
    """`earlier` lends its network and data, when only events or rounds have changed.

    With a `remainder`, whose events are already resolved, the plan can only go on from `earlier`.
    """
    scenario = scenario.with_first_attempt()
    stamps = earlier.stamps if earlier else stamps_of(scenario)
    topology, source = (
        (earlier.topology, earlier.plan.source) if earlier else _network_and_data(scenario)
    )
    rounds = _rounds(scenario, source)
    if earlier and remainder:
        links, initially_up = earlier.plan.links, earlier.plan.initially_up
        now, events = remainder
        floor = earlier.plan.limits[max(at for at in earlier.plan.limits if at <= now)]
    else:
        links, initially_up = _links(scenario, topology)
        stage = Stage(topology, links, source, scenario.seed)
        now, events, floor = 0, _resolve_events(scenario, stage), (0.0, 0.0)
    sizes = topology.agents, len(topology.sender), source.size, rounds, source.batch
    require_memory(scenario, *sizes, queued=_queued(events))
    if isinstance(source, LiveSource):
        source = source.with_room(rounds)
    topologies = topologies_of(events, links, initially_up, range(now, rounds))
    resolver = Resolver(
        links,
        list(topologies.up),
        not initially_up.all(),
        topology.directed,
        source,
        scenario.seed,
        scenario.engine.debug,
    )
    if earlier:
        algorithms = list(map(resolver.renew, earlier.plan.algorithms))
        baselines = earlier.baselines
    else:
        algorithms = resolver.resolve_all(scenario.algorithms)
        baselines = resolver.add_baselines(algorithms) if source.model is None else {}
    names = [algorithm.name for algorithm in algorithms[: len(scenario.algorithms)]]
    footprints = [footprint(algorithm.compiled) for algorithm in algorithms]
    require_memory(scenario, *sizes, queued=_queued(events), footprints=footprints)
    cadence = _cadence(rounds, scenario.trials, links, len(algorithms), source)
    plan = Plan(
        seed=scenario.seed,
        trials=Trials(scenario.trials),
        cadence=cadence.stopping_at(e for e in events if e.number <= _EVENTS_WITH_FRAMES),
        links=links,
        initially_up=initially_up,
        topology_by_round=topologies.by_round,
        source=source,
        algorithms=tuple(algorithms),
        events=events,
        limits=_divergence_limits(source, algorithms, events, floor),
    )
    notes = [*topology.notes, *source.notes, *check_events(algorithms, scenario.events, events)]
    notes += [
        f"events[{n}] begins after the last round."
        for n, e in enumerate(scenario.events)
        if e.at >= rounds
    ]
    return Setup(scenario, topology, topologies, plan, names, baselines, notes, stamps)


def _network_and_data(scenario: Scenario) -> tuple[Topology, Source]:
    data, rounds = scenario.data, _asked(scenario) or 1
    size = (
        data.length * (1 + (isinstance(data, Linear) and data.complex))
        if isinstance(data, Synthetic)
        else 1
    )
    if hint := scenario.network.size_hint():
        require_memory(scenario, *hint, size, rounds, queued=0)
    with blame("network"):
        topology = scenario.network.build(scenario.seed)
    require_memory(scenario, topology.agents, len(topology.sender), size, rounds, queued=0)
    with blame("data"):
        data = spread(data, topology.agents, scenario.seed)
        return topology, data.source(topology, scenario.seed)


def _asked(scenario: Scenario) -> int | None:
    assert scenario.rounds != "auto"
    return scenario.rounds


def _rounds(scenario: Scenario, source: Source) -> int:
    rounds = _asked(scenario)
    if scenario.max_rounds and (source.model is None or isinstance(source, RecordedSource)):
        raise ScenarioError(
            "only data with a known model and no end can run until they settle. "
            "Give a number, and no max_rounds.",
            "rounds",
        )
    if isinstance(source, LiveSource):
        return rounds or source.given or 1
    if isinstance(source, RecordedSource):
        if (rounds or 0) > source.rounds:
            raise ScenarioError(f"is {rounds}, but the data hold only {source.rounds}.", "rounds")
        return rounds or source.rounds
    if rounds is None:
        raise ScenarioError(
            'missing. Give a number or "auto": only signals and samples have their own length.',
            "rounds",
        )
    return rounds


def require_samples(setup: Setup) -> Setup:
    """For a run that nobody feeds."""
    source = setup.plan.source
    if isinstance(source, LiveSource) and source.given < setup.plan.rounds:
        raise ScenarioError(
            f"live data hold {source.given} of {setup.plan.rounds} rounds. "
            "Give them to Simulation.step(u=..., d=...).",
            "data",
        )
    return setup


def _links(scenario: Scenario, topology: Topology) -> tuple[Links, NDArray[np.bool_]]:
    added = []
    for number, event in enumerate(scenario.events):
        if isinstance(event, LinkUp) and event.links:
            with blame(f"events[{number}]"):
                added.append(link_numbers(event.links, topology, bool(event.one_way)))
    links = Links.of(topology, *added)
    return links, np.isin(links.numbers, Links.of(topology).numbers) if added else np.ones(
        len(links), bool
    )


def _resolve_events(scenario: Scenario, stage: Stage) -> tuple[ResolvedEvent, ...]:
    for position, event in sorted(enumerate(scenario.events), key=lambda e: e[1].precedence()):
        with blame(f"events[{position}]"):
            stage.add(event)
    return tuple(stage.events)


def delays_among(events: Iterable[ResolvedEvent]) -> list[LinkFault]:
    return [e.event.longest(e) for e in events if isinstance(e.event, LinkDelay)]


def _queued(events: tuple[ResolvedEvent, ...]) -> int:
    """The messages that delays have room for."""
    delays = delays_among(events)
    return len(distinct(*(delay.links for delay in delays))) * (longest_total(delays) + 2)


def _cadence(rounds: int, trials: int, links: Links, algorithms: int, source: Source) -> Cadence:
    frames = min(rounds, int(np.clip(_HISTORY_VALUES // (len(links) * algorithms), 10, 100)))
    stride = -(-rounds // frames)
    link_history = frames * len(links) * algorithms <= _HISTORY_VALUES
    predicts = isinstance(source, RecordedSource)
    per_round = algorithms * (trials + Trials(trials).tiles * links.agents * predicts)
    per_frame = algorithms * Trials(trials).tiles * (links.agents + len(links) * link_history)
    if isinstance(source, DatasetSource):  # its scores need each frame's estimates
        per_frame += algorithms * trials * links.agents * source.size // 4
    window = min(
        max(_WINDOW_VALUES // per_round, 64),
        stride * max(_HISTORY_VALUES // per_frame // 4, 1),
        rounds,
        4096,
    )
    return Cadence(rounds, window, stride, link_history, predictions=predicts)


def _divergence_limits(
    source: Source,
    algorithms: list[ResolvedAlgorithm],
    events: tuple[ResolvedEvent, ...],
    floor: tuple[float, float],
) -> dict[int, tuple[float, float]]:
    """They follow the scale of the problem, which a change of model or noise may raise."""

    def size2(*vectors: Numbers | None) -> float:
        return max((float(squared_norms(v).max()) for v in vectors if v is not None), default=0)

    def limits(size: float, scale: float) -> tuple[float, float]:
        target = max(scale, power * size) or 1.0
        deviation = 1e199 if source.model is None else DIVERGENCE_RATIO * max(size, target / power)
        return max(deviation, floor[0]), max(DIVERGENCE_RATIO * target, floor[1])

    power, scale = float(source.regressor_var.max()) or 1.0, source.scale
    size = max(max(size2(source.model, r.initial), r.initial_var * source.dim) for r in algorithms)
    by_round = {0: limits(size, scale)}
    for resolved in events:
        if isinstance(event := resolved.event, ModelChange | NoiseChange):
            size = max(size, size2(resolved.vectors))
            scale = max(scale, event.noise_var if isinstance(event, NoiseChange) else 0)
            if (raised := limits(size, scale)) != next(reversed(by_round.values())):
                by_round[event.at] = raised
    return by_round
