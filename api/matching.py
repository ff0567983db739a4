"""Step sizes that make a comparison fair: an equal convergence rate, or an equal steady state."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from adaptnet.agents.algorithm import Algorithm
from adaptnet.agents.runtime.intruders import Intruder
from adaptnet.analysis.scores import levels
from adaptnet.base.blas import one_thread
from adaptnet.base.errors import ScenarioError, suggest
from adaptnet.base.values import Distribution, Floats, stream_key
from adaptnet.environment.events.event import KillActor
from adaptnet.horizon import may_yet_settle
from adaptnet.orchestrator.planning.scenario import AUTO_ROUNDS, Engine, Scenario
from adaptnet.orchestrator.planning.setup import require_samples, set_up
from adaptnet.orchestrator.progress import Progress
from adaptnet.orchestrator.run import Run
from adaptnet.runs import finish, predict
from adaptnet.scenarios import ScenarioLike, naming
from adaptnet.scenarios import scenario as scenario_of

CRITERIA = ("rate", "steady-state")
_TRIES = 20
_THEORY_TOLERANCE, _PILOT_TOLERANCE = 1e-3, 0.01  # relative
_LARGEST_MOVE = np.log(4)
_LEAST_FALL_DB = 3.0

# For a scenario whose first algorithm is the reference, the logarithm of a quantity of each that
# grows about in proportion to the step size. It is infinite for one that is unstable.
Measure = Callable[[Scenario], Floats]


def match(
    source: ScenarioLike,
    to: str,
    by: str = "rate",
    progress: Progress | None = None,
) -> Scenario:
    """The scenario with step sizes scaled so that every algorithm matches the one named `to`.

    `by` is "rate" or "steady-state". Exact theory decides where it covers both algorithms.
    Otherwise pilot runs do, on the same network with other samples.

    >>> tuned = match("policies", to="metropolis", by="steady-state")
    >>> levels = predict(tuned).steady_msd.sel(algorithm=["metropolis", "uniform"])
    >>> np.round(levels / levels[0], 2).values
    array([1., 1.])
    """
    with naming(source), one_thread():
        if by not in CRITERIA:
            raise ScenarioError(f'is "{by}". {suggest(by, CRITERIA)}', "by")
        given = scenario_of(source)
        setup = require_samples(set_up(given))
        if to not in setup.names:
            raise ScenarioError(f'there is no "{to}". {suggest(to, setup.names)}', "match")
        if setup.plan.source.model is None:
            raise ScenarioError("goes by the MSD, which needs a true model.", "match")
        calm = _undisturbed(given, setup.names, setup.plan.rounds)
        reference = setup.names.index(to)
        by_theory = ~np.isnan(_by_theory(by, calm))
        by_theory &= by_theory[reference]
        factors = np.ones(len(setup.names))
        methods = [
            (by_theory, partial(_by_theory, by), _THEORY_TOLERANCE),
            (~by_theory, partial(_by_pilot, by, setup.topology.agents), _PILOT_TOLERANCE),
        ]
        (progress or Progress()).status(f"Matching step sizes to {to}")
        for chosen, measure, tolerance in methods:
            if others := [n for n in np.flatnonzero(chosen).tolist() if n != reference]:
                algorithms = [calm.algorithms[n] for n in (reference, *others)]
                few = calm.model_copy(update={"algorithms": algorithms})
                factors[others] = _solve(few, measure, tolerance, by)[1:]
        return _scaled(_keeping_names(given, setup.names, factors), factors)


def _keeping_names(scenario: Scenario, names: list[str], factors: Floats) -> Scenario:
    """Default names follow the step sizes. Only one that states an outdated size may change."""
    algorithms = [
        algorithm
        if factor != 1 and "step size" in name
        else algorithm.model_copy(update={"name": name})
        for algorithm, name, factor in zip(scenario.algorithms, names, factors, strict=True)
    ]
    return scenario.model_copy(update={"algorithms": algorithms})


def _undisturbed(scenario: Scenario, names: list[str], rounds: int) -> Scenario:
    """Faults that last throughout are part of the setting. No rule is tuned to any other event."""
    standing = [
        event
        for event in scenario.events
        if (event.at, event.until, event.on) == (0, None, None)
        and not isinstance(event, Intruder | KillActor)
    ]
    named = zip(scenario.algorithms, names, strict=True)
    algorithms = [algorithm.model_copy(update={"name": name}) for algorithm, name in named]
    engine = Engine(threads=scenario.engine.threads)
    changes = {"events": standing, "algorithms": algorithms, "engine": engine, "rounds": rounds}
    return scenario.model_copy(update=changes)


def _solve(scenario: Scenario, measure: Measure, tolerance: float, by: str) -> Floats:
    """Each step size's factor, by secants in the logarithms."""
    logs, slopes = np.zeros(len(scenario.algorithms)), np.ones(len(scenario.algorithms))
    moves, earlier = logs, logs + np.nan
    for _ in range(_TRIES):
        values = measure(_scaled(scenario, np.exp(logs)))
        values[np.isnan(values)] = np.inf  # theory can fall silent on a step that is far too large
        if not np.isfinite(values[0]):
            problem = "is unstable" if values[0] > 0 else "learns too little to match a rate to"
            raise ScenarioError(f'"{scenario.algorithms[0].name}" {problem}.', "match")
        gaps = values - values[0]
        if (abs(gaps) <= tolerance).all():
            return np.exp(logs)
        with np.errstate(all="ignore"):
            secants = (gaps - earlier) / moves
        slopes = np.where(np.isfinite(secants), secants.clip(0.25, 4), slopes)
        moves = np.where(abs(gaps) <= tolerance, 0, -gaps / slopes)
        # Half a move back from an unstable step cannot land where the last move began.
        moves = np.where(
            gaps == np.inf, -_LARGEST_MOVE / 2, moves.clip(-_LARGEST_MOVE, _LARGEST_MOVE)
        )
        logs, earlier = logs + moves, gaps
    raise ScenarioError(
        f'no step size gives "{scenario.algorithms[np.argmax(abs(gaps))].name}" the '
        f'{by.replace("-", " ")} of "{scenario.algorithms[0].name}". Match without it.',
        "match",
    )


@np.errstate(all="ignore")
def _by_theory(by: str, scenario: Scenario) -> Floats:
    """NaN where theory is silent or approximate."""
    theory = predict(scenario.model_copy(update={"rounds": 1}))
    values = -np.log(theory["convergence_rate"]) if by == "rate" else theory["steady_msd"]
    is_exact = (theory["approximation"] == "") & theory["stable"].notnull()
    return np.select([~is_exact, theory["stable"] == 0], [np.nan, np.inf], np.log(values))


@np.errstate(all="ignore")
def _by_pilot(by: str, agents: int, scenario: Scenario) -> Floats:
    trials = int(np.clip(1024 // agents, 8, 64))
    pilot = scenario.model_copy(update={"trials": trials, "max_rounds": None})
    if by == "rate":
        return -np.log(_rounds_to_halfway(_curves(pilot)))
    limit = max(scenario.max_rounds or 0, AUTO_ROUNDS)
    found: Floats = np.log(levels.steady(_curves(pilot, limit)))
    return found


def _curves(pilot: Scenario, limit: int | None = None) -> Floats:
    """The MSD with other samples. With a limit, for as long as it takes to settle."""
    setup = set_up(pilot)
    while True:
        plan = replace(setup.plan, seed=stream_key(pilot.seed, "pilot"))
        result = finish(Run(replace(setup, plan=plan)))
        if limit is None or not (unsettled := may_yet_settle(result)):
            return np.asarray(result.data["msd"].values)
        if 2 * plan.rounds > limit:
            raise ScenarioError(
                f'"{unsettled[0]}" has no steady state within {limit:,} rounds.', "match"
            )
        setup = set_up(pilot.model_copy(update={"rounds": 2 * plan.rounds}), setup)


def _rounds_to_halfway(curves: Floats) -> Floats:
    """Until each has fallen halfway, in dB, to the highest of the levels that they reach."""
    stable = np.isfinite(curves).all(1)
    in_db = levels.decibels(curves)
    falls = in_db[:, :1] - in_db
    deepest = np.where(stable, falls.max(1), np.nan)
    learning = deepest >= _LEAST_FALL_DB
    goal = deepest[learning].min(initial=np.inf) / 2
    # One that ends above its start is as good as unstable.
    rounds = np.where(stable & (levels.steady(curves) < 2 * curves[:, 0]), np.inf, 0.0)
    for number in np.flatnonzero(learning & (rounds > 0)):
        so_far = np.maximum.accumulate(falls[number])
        rounds[number] = np.interp(goal, so_far, np.arange(len(so_far)))
    return rounds


def _scaled(scenario: Scenario, factors: Floats) -> Scenario:
    scaled = zip(scenario.algorithms, factors, strict=True)
    algorithms = [a if factor == 1 else _with_factor(a, factor) for a, factor in scaled]
    return scenario.model_copy(update={"algorithms": algorithms})


def _with_factor(algorithm: Algorithm, factor: float) -> Algorithm:
    """To four digits, so that a paper can state it."""
    times = np.vectorize(lambda value: float(f"{factor * value:.4g}"))
    if isinstance(size := algorithm.step_size, Distribution):
        key = "uniform" if size.uniform else "log_uniform"
        size = size.model_copy(update={key: tuple(times(size.bounds).tolist())})
    else:
        size = times(size)
    return algorithm.model_copy(update={"step_size": size})


def step_size_of(algorithm: Algorithm) -> str:
    size = algorithm.step_size
    values = np.array(size.bounds if isinstance(size, Distribution) else size)
    return " to ".join(dict.fromkeys(f"{end:g}" for end in (values.min(), values.max())))
