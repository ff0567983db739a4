"""Some agents, running a plan's algorithms. Every engine is made of cohorts."""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from adaptnet.agents.runtime.false_taps import forging_regressors
from adaptnet.agents.runtime.intruders import Intruder
from adaptnet.agents.runtime.intrusions import Intrusions
from adaptnet.agents.runtime.learner import Learner
from adaptnet.agents.runtime.observer import Log, Observer
from adaptnet.agents.runtime.plan import Plan
from adaptnet.base.values import Integers
from adaptnet.environment.data.source import as_components
from adaptnet.environment.site import Site
from adaptnet.environment.world import World
from adaptnet.kernels.program import Program
from adaptnet.kernels.relay import Shortcut
from adaptnet.kernels.step import Schedule, Step


class Cohort:
    """`phases` are the steps before the first exchange, between exchanges, and after the last."""

    def __init__(self, plan: Plan, agents: Integers, share: slice = slice(None)) -> None:
        """It runs that `share` of the algorithms."""
        self.plan, algorithms = plan, plan.algorithms[share]
        self.site = Site(plan.links, agents, plan.trials, plan.seed)
        self.world = world = _make_world(plan, self.site)
        intrusions = Intrusions(plan, world)
        self.learners = [Learner(a, world, plan.topology_by_round, intrusions) for a in algorithms]
        self.exchanges = max([1, *(len(algorithm.exchanges) for algorithm in algorithms)])
        self.phases: list[list[Step]] = [world.before_exchange(), list(world.after_exchange)]
        self.phases += [[] for _ in range(self.exchanges - 1)]
        self._observers: dict[str, Observer] = {}
        for algorithm, learner in zip(algorithms, self.learners, strict=True):
            watched = intrusions.events if algorithm.is_networked else []
            observer = Observer(learner, plan, watched, algorithm.has_weights)
            self._observers[algorithm.name] = observer
            for phase, steps in zip(self.phases, learner.phases, strict=False):
                phase += steps
            self.phases[len(learner.phases) - 1] += observer.steps

    def program(self, steps: Sequence[Step | Shortcut], threads: int = 1) -> Program:
        return Program(steps, self.plan.trials.tiles, self.plan.trials.width, threads)

    def link(self, exchanges: Sequence[Step | Shortcut] = (), threads: int = 1) -> None:
        """Get ready to run. Each of a round's `exchanges` must fill the rows of outside senders."""
        steps: list[Step | Shortcut] = list(self.phases[0])
        for number, phase in enumerate(self.phases[1:]):
            steps += [*exchanges[number : number + 1], *phase]
        self._program = self.program(steps, threads)

    @property
    def calls_python(self) -> bool:
        return self._program.calls_python

    def advance(self, start: int, stop: int) -> dict[str, Log]:
        self.run(start, stop, None)
        return self.collect(start, stop, None)

    def run(self, start: int, stop: int, pool: Executor | None) -> None:
        assert stop - start <= self.plan.cadence.window and stop <= self.plan.rounds
        self._program.run(start, stop, pool)

    def collect(self, start: int, stop: int, pool: Executor | None) -> dict[str, Log]:
        for learner in self.learners:
            learner.require_valid_output()
        return {
            name: observer.collect(start, stop, pool) for name, observer in self._observers.items()
        }


def _make_world(plan: Plan, site: Site) -> World:
    source, up = plan.source, site.own_links(plan.initially_up)
    has_one_model = all(e.vectors is None for e in plan.events) and source.has_one_model
    world = World(site, source.size, source.is_complex, up, source.is_recorded, has_one_model)
    if forging_regressors(plan):
        world.true_u = site.trials.zeros(len(site.row_agents), source.size)
    source.install(world)
    if source.model is not None:
        models = source.model[site.agents[: world.model.shape[1]]]
        world.model[...] = as_components(models, source.is_complex)[..., None]
    if source.minimizer is not source.model:
        world.reference[...] = site.own(source.minimizer)[..., None]
    for start, limits in plan.limits.items():
        world.change(world.limits, np.arange(2), limits, Schedule(start))
    # Intruders come last, so that a change of everyone's model does not end `other-model`.
    for resolved in sorted(plan.events, key=lambda i: isinstance(i.event, Intruder)):
        resolved.event.install(resolved, world)
    return world
