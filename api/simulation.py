"""A run that the caller steps, inspects and disturbs."""

from collections.abc import Mapping
from dataclasses import dataclass
from operator import index
from typing import Any, Self

from adaptnet.analysis.dataset import dataset_of
from adaptnet.analysis.final_state import final_state
from adaptnet.analysis.result import Result
from adaptnet.base.errors import ScenarioError, blame, suggest
from adaptnet.base.values import Numbers
from adaptnet.environment.data.live import Arrivals, Live, LiveSource
from adaptnet.environment.data.replay import RecordedSource
from adaptnet.environment.events.event import Event
from adaptnet.orchestrator.planning.agenda import Agenda
from adaptnet.orchestrator.planning.scenario import Scenario
from adaptnet.orchestrator.planning.setup import Setup, set_up
from adaptnet.orchestrator.run import Run
from adaptnet.orchestrator.storage.saving import SavedScenario
from adaptnet.scenarios import EngineLike, ScenarioLike, naming, scenario

_FINE_ROUNDS = 50  # so few are recorded one by one


@dataclass(frozen=True)
class AgentState:
    """What one agent holds, in one trial of one algorithm. Neighbors include the agent itself."""

    w: Numbers
    psi: Numbers
    weights: dict[int | str, float]
    gamma2: dict[int | str, float]


class Simulation:
    """Use it in a `with` block, so that its actors end with it.

    >>> with Simulation("intruder") as simulation:
    ...     simulation.step(100)
    ...     simulation.inject({"kind": "crash", "agents": [4]})
    ...     simulation.step(200)
    ...     result = simulation.result()
    """

    def __init__(self, source: ScenarioLike, engine: EngineLike = None) -> None:
        with naming(source):
            self._run = Run(set_up(scenario(source, engine=engine)))
        self._rounds, self._agenda = self._run.setup.plan.rounds, Agenda(self._run.setup)
        try:
            self._run.start()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._run.close()

    @property
    def round(self) -> int:
        """The next round to run, which is also how many have run."""
        return self._run.now

    @property
    def scenario(self) -> Scenario:
        """The scenario with the events injected so far, and any live samples."""
        source = self._run.setup.plan.source
        if not isinstance(source, LiveSource) or not self.round:
            return self._agenda.scenario(max(self._rounds, self.round))
        scenario = self._agenda.scenario(self.round)
        _, u, d = source.read(0, self.round)
        data = scenario.data.model_copy(update={"u": u.copy(), "d": d.copy()})
        return scenario.model_copy(update={"data": data})

    def step(self, rounds: int | None = None, *, u: Any = None, d: Any = None) -> None:
        """Run more rounds, by default one. Simulated data go on past the scenario's `rounds`.

        Live data take a regressor u [agent, dim] and a target d [agent] for each round, with NaN
        where one is missing. With a first axis of rounds, they run that many.

        >>> scenario = {
        ...     "network": {"links": [[0, 1]]},
        ...     "data": {"kind": "live", "dim": 1},
        ...     "algorithms": [{"step_size": 0.5}],
        ... }
        >>> with Simulation(scenario) as simulation:
        ...     simulation.step(u=[[1], [1]], d=[2, 6])
        ...     simulation.agent(0).w
        array([2.])
        """
        arrivals = None if u is None and d is None else self._arrivals_of(u, d, rounds)
        rounds = len(arrivals.d) if arrivals else 1 if rounds is None else index(rounds)
        if rounds < 0:
            raise ScenarioError(f"cannot step {rounds} rounds.", "rounds")
        target, plan = self.round + rounds, self._run.setup.plan
        is_starved = isinstance(plan.source, LiveSource) and target > plan.source.given
        if is_starved and rounds and not arrivals:
            raise ScenarioError("live data need u and d for each round.", "u")
        planned = self._horizon(target) if self.round == 0 or target > plan.rounds else plan.rounds
        setup = self._agenda.setup_for(self.round, target, planned)
        if arrivals and isinstance(setup.plan.source, LiveSource):
            setup.plan.source.write(arrivals)
        # Tasks keep no process that the samples could be sent to.
        self._follow(setup, anew=bool(arrivals) and setup.scenario.engine.kind == "tasks")
        self._run.step_to(target)

    def _arrivals_of(self, u: Any, d: Any, rounds: int | None) -> Arrivals:
        data, source = self._run.setup.scenario.data, self._run.setup.plan.source
        if not isinstance(data, Live) or not isinstance(source, LiveSource):
            raise ScenarioError('u and d need data.kind = "live".', "data")
        arrivals = source.arrivals_of(self.round, u, d)
        if rounds not in (None, len(arrivals.d)):
            raise ScenarioError(f"is {rounds}, but u and d hold {len(arrivals.d)}.", "rounds")
        if self.round == 0 and data.regressor_var is None and arrivals.u.any():
            # So that no default depends on the units of u.
            data = data.model_copy(update={"regressor_var": (abs(arrivals.u) ** 2).mean()})
            scenario = self._agenda.scenario(self._rounds).model_copy(update={"data": data})
            self._agenda = Agenda(set_up(scenario))
        return arrivals

    def _horizon(self, target: int) -> int:
        """The rounds to plan for. Histories are thinned over them, and a result may come early."""
        ahead = max(2 * target, _FINE_ROUNDS)
        if target <= self._rounds <= 2 * ahead:
            return self._rounds
        source = self._run.setup.plan.source
        if isinstance(source, RecordedSource) and not isinstance(source, LiveSource):
            return max(min(ahead, source.rounds), target)
        return ahead

    def inject(self, event: Mapping[str, Any]) -> None:
        """Add an event, from the next round or from a later `at`. A bad one changes nothing."""
        with blame("event"):
            parsed = Event.parse({"at": self.round, **event})
            if parsed.at < self.round:
                raise ScenarioError(f"is {parsed.at}, but the next round is {self.round}.", "at")
        self._agenda.add(parsed, self.round)

    def agent(self, name: int | str, algorithm: str | None = None, trial: int = 0) -> AgentState:
        """The agent's state under the named algorithm, by default the first."""
        setup, links = self._run.setup, self._run.setup.plan.links
        if algorithm is not None and algorithm not in setup.names:
            raise ScenarioError(
                f'there is no "{algorithm}". {suggest(algorithm, setup.names)}', "algorithm"
            )
        if not 0 <= trial < setup.scenario.trials:
            raise ScenarioError(
                f"is {trial}, but trials are 0 to {setup.scenario.trials - 1}.", "trial"
            )
        resolved = setup.algorithms[setup.names.index(algorithm) if algorithm else 0]
        (k,) = setup.topology.index([name])
        state, incoming = final_state(resolved, self._run.state(), setup.plan), links.receiver == k
        senders = links.labels[links.sender[incoming]].tolist()
        weights, gamma2 = (
            dict(zip(senders, state[key][trial, incoming].tolist(), strict=True))
            for key in ("weights", "gamma2")
        )
        return AgentState(
            state["w"][trial, k].copy(), state["psi"][trial, k].copy(), weights, gamma2
        )

    def result(self) -> Result:
        """The result so far. Its scenario replays it, injected events included."""
        if self.round == 0:
            raise ScenarioError("there is no result before the first round. Call step first.")
        self._follow(self._agenda.whole(self._run.setup.plan.rounds))
        saved = SavedScenario.of(self.scenario.model_copy(update={"rounds": self.round}))
        setup = self._run.setup
        data = dataset_of(self._run, saved.text).copy(deep=True)  # or edits would reach the run
        return Result(data, saved, setup, setup.stamps)

    def _follow(self, setup: Setup, anew: bool = False) -> None:
        if anew or setup is not self._run.setup:
            self._run.change(setup)
