"""What theory says of each algorithm, as one labeled dataset. docs/theory.md explains it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from adaptnet.agents.algorithm import ResolvedAlgorithm
from adaptnet.agents.runtime.plan import Plan
from adaptnet.agents.sampling.adaptive import AdaptiveSampling
from adaptnet.agents.sampling.chance import RandomSampling
from adaptnet.analysis.theory.budget import Budget, NoPredictionError
from adaptnet.analysis.theory.conserved import UndampedError, UnstableError, lasting
from adaptnet.analysis.theory.curves import learning_curves
from adaptnet.analysis.theory.derivation.system import Role
from adaptnet.analysis.theory.first_order import first_order, influence_in
from adaptnet.analysis.theory.graphs import algebraic_connectivity
from adaptnet.analysis.theory.moments import noise_power
from adaptnet.analysis.theory.recursion import Recursion
from adaptnet.analysis.theory.scope import (
    Problem,
    events_felt,
    moments_in,
    problem_of,
    takes_plain_steps,
)
from adaptnet.analysis.theory.steady import Series, spectrum, surely_stable
from adaptnet.base.blas import one_thread
from adaptnet.environment.data.synthetic import NoisySource
from adaptnet.environment.events.event import ModelChange
from adaptnet.orchestrator.planning.setup import DIVERGENCE_RATIO, Setup

_QUICK_S = 0.33  # for all algorithms together
_QUICK_SHARES = 8  # a smaller share would buy nobody anything
_FULL_S = 20.0  # for each
_QUICK_ADVICE = ("`adaptnet predict` allows more time.",)


# Each variable's dimensions after `algorithm`, and its meaning.
_VARIABLES = {
    "msd": (("round",), "mean-square deviation after the round"),
    "emse": (("round",), "excess mean-square error on the round's sample"),
    "steady_msd": ((), "limit of msd"),
    "steady_emse": ((), "limit of emse"),
    "series_msd": ((), "steady MSD by the series, eq. 14.14"),
    "first_order_msd": ((), "steady MSD to first order, eq. 14.1"),
    "excess_risk": ((), "steady excess risk to first order"),
    "agent_msd": (("agent",), "steady MSD of each agent"),
    "perron": (("agent",), "Perron vector of the weights"),
    "gamma2": (("agent",), "mu^2 Tr G, eq. 14.10 and 14.26"),
    "convergence_rate": ((), "factor by which the MSD falls per round, to first order"),
    "spectral_radius": ((), "spectral radius of the mean error's recursion"),
    "stable": ((), "1 if stable in the mean square, 0 if not"),
    "mu_s": ((), "step size of the sampling variable"),
    "sampled_min": ((), "lower estimate of the agents sampled in steady state"),
    "sampled_max": ((), "upper bound on the agents sampled in steady state"),
}
_NEED_STABILITY = ("series_msd", "first_order_msd", "excess_risk", "convergence_rate")


@dataclass
class _Outcome:
    values: dict[str, Any] = field(default_factory=dict)
    approximation: str = ""
    failures: list[NoPredictionError] = field(default_factory=list)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """What has been found stays when a later part gives no number."""
        try:
            yield
        except NoPredictionError as error:
            self.failures.append(error.with_traceback(None))

    def failed_as(self, kind: type[NoPredictionError]) -> bool:
        return any(isinstance(failure, kind) for failure in self.failures)

    @property
    def why_not(self) -> str:
        sentences = (s for failure in self.failures for s in failure.args)
        return " ".join(dict.fromkeys(sentences))


@np.errstate(all="ignore")  # unstable curves overflow
def predict_setup(setup: Setup, quick: bool = False) -> xr.Dataset:
    """`quick` leaves out whatever would bring the whole call past about half a second."""
    plan, algorithms, left_s, found = setup.plan, setup.algorithms, _QUICK_S, []
    for number, algorithm in enumerate(algorithms):
        share_s = left_s / min(len(algorithms) - number, _QUICK_SHARES)
        budget = Budget(share_s, _QUICK_ADVICE) if quick else Budget(_FULL_S)
        with one_thread() if quick else nullcontext():
            found.append(_predict(algorithm, plan, budget))
        left_s -= share_s - budget.left_s
    coordinates: dict[str, Any] = {
        "algorithm": setup.names,
        "round": np.arange(plan.rounds),
        "agent": plan.links.labels,
    }
    variables = {
        name: _variable(name, found, {dim: len(labels) for dim, labels in coordinates.items()})
        for name in _VARIABLES
    }
    variables |= {
        "approximation": ("algorithm", [outcome.approximation for outcome in found]),
        "why_not": ("algorithm", [outcome.why_not for outcome in found]),
        "algebraic_connectivity": _connectivity(plan, quick),
    }
    return xr.Dataset(variables, coordinates)


def _variable(name: str, found: list[_Outcome], sizes: dict[str, int]) -> tuple[Any, ...]:
    dims, meaning = _VARIABLES[name]
    shape = [sizes[dim] for dim in dims]
    rows = [np.broadcast_to(outcome.values.get(name, np.nan), shape) for outcome in found]
    known = any(name in outcome.values for outcome in found)
    values = np.array(rows, float) if known else np.broadcast_to(np.nan, (len(found), *shape))
    return ("algorithm", *dims), values, {"long_name": meaning}


def _connectivity(plan: Plan, quick: bool) -> tuple[Any, ...]:
    outcome, value = _Outcome(), np.nan
    budget = Budget(_QUICK_S / 11, _QUICK_ADVICE) if quick else Budget(_FULL_S)
    with outcome.attempt():
        value = algebraic_connectivity(plan.links.subset(plan.initially_up), budget)
    return (), value, {"why_not": outcome.why_not}


def _predict(algorithm: ResolvedAlgorithm, plan: Plan, budget: Budget) -> _Outcome:
    outcome = _Outcome(_sampling(algorithm, plan))
    values = outcome.values
    with outcome.attempt():
        moments = moments_in(algorithm, plan, budget)
        if takes_plain_steps(algorithm, moments):
            values["gamma2"] = algorithm.step_size**2 * moments.gradient_noise
        problem = problem_of(algorithm, plan, moments, budget)
        outcome.approximation = problem.approximation
        if problem.why_unsteady:
            reason = f"{problem.why_unsteady}, so theory gives no steady state."
            outcome.failures.append(NoPredictionError(reason))
            _curves(problem, _recursions(problem, budget), plan.rounds, values, budget)
            return outcome
        known_stable = surely_stable(problem.system, problem.moments, budget)
        with outcome.attempt():
            influence = influence_in(problem, budget)
            values["perron"] = influence.perron / (plan.links.agents // len(influence.perron))
            values |= first_order(problem, influence, budget)._asdict()
        with outcome.attempt():
            recursions = list(_recursions(problem, budget))
            with outcome.attempt():
                _steady_state(problem, recursions, known_stable, values, budget)
            _curves(problem, recursions, plan.rounds, values, budget)
        with outcome.attempt():
            _survive_warmup(problem, values, budget)
        _judge_stability(outcome, known_stable or "steady_msd" in values)
    return outcome


def _recursions(problem: Problem, budget: Budget) -> Iterator[Recursion]:
    """One at a time, since each round may have its own."""
    for number, phase in enumerate(problem.phases, 1):
        yield (recursion := Recursion(problem, phase.system, budget))
        budget.require(3 * recursion.round_s * (len(problem.phases) - number), "The learning curve")


def _with_lengths(
    problem: Problem, recursions: Iterable[Recursion], rounds: int
) -> Iterator[tuple[Recursion, int]]:
    starts = [min(phase.first_round, rounds) for phase in problem.phases]
    lengths = np.diff(starts, append=rounds).tolist()
    return (phase for phase in zip(recursions, lengths, strict=True) if phase[1])


def _steady_state(
    problem: Problem,
    recursions: list[Recursion],
    known_stable: bool,
    values: dict[str, Any],
    budget: Budget,
) -> None:
    recursion, moments = recursions[-1], problem.moments
    may_conserve = recursion.keeps_more_than_w or problem.origin.is_biased
    radius, (decaying, limit) = spectrum(recursion, may_conserve, budget)
    values["spectral_radius"] = radius
    series = Series(recursion, decaying, radius, budget)
    p = series.small_step()
    if limit is not None:
        phases = _with_lengths(problem, recursions, problem.phases[-1].first_round + 1)
        p = p + lasting(list(phases), limit, bool(moments.walk_var))
    values.setdefault("convergence_rate", radius**2)
    if not (problem.origin.is_biased or problem.system.has(Role.CHANCE)):
        values["series_msd"] = recursion.msd(p).mean()
    if moments.kappa is not None or problem.system.has(Role.CHANCE):
        if not known_stable and not moments.gradient_noise.all():
            series.require_stable()
        p = series.exact(p)
    if moments.kappa is not None:
        values["steady_emse"] = recursion.emse(p + recursion.walk)
    values |= {"agent_msd": recursion.msd(p), "steady_msd": recursion.msd(p).mean()}


def _curves(
    problem: Problem,
    recursions: Iterable[Recursion],
    rounds: int,
    values: dict[str, Any],
    budget: Budget,
) -> None:
    if problem.moments.kappa is None:
        raise NoPredictionError("For a logistic cost, theory gives neither curves nor the EMSE.")
    phases = _with_lengths(problem, recursions, rounds)
    values["msd"], values["emse"] = learning_curves(phases, budget)


def _survive_warmup(problem: Problem, values: dict[str, Any], budget: Budget) -> None:
    """Its weights may be unstable where the final ones are not."""
    if all(surely_stable(phase.system, problem.moments, budget) for phase in problem.phases[:-1]):
        return
    curve = values.get("msd", np.full(1, np.nan))[: problem.phases[-1].first_round]
    if not curve.max() <= DIVERGENCE_RATIO * curve[0]:
        for name in ("steady_msd", "steady_emse", "agent_msd"):
            values.pop(name, None)
        if "msd" in values:
            raise UnstableError("Its error explodes during the warm-up.")


def _judge_stability(outcome: _Outcome, shown_stable: bool) -> None:
    """Small-step formulas give finite numbers for unstable algorithms too, so withhold them."""
    unstable, undamped = outcome.failed_as(UnstableError), outcome.failed_as(UndampedError)
    if unstable or undamped or not shown_stable:
        for name in _NEED_STABILITY:
            outcome.values.pop(name, None)
    if not (unstable or undamped or shown_stable):
        outcome.failures.append(
            NoPredictionError("Steps this large may be unstable, so no steady state is given.")
        )
    # The stability of an approximation says nothing certain about the algorithm.
    elif not outcome.approximation and (unstable or not undamped):
        outcome.values["stable"] = not unstable


def _sampling(algorithm: ResolvedAlgorithm, plan: Plan) -> dict[str, Any]:
    """In steady state an agent's duty is its neighborhood's mean error over beta."""
    sampling, agents, noise = algorithm.sampling, plan.links.agents, noise_power(plan.source)
    values = (
        {"mu_s": np.mean(np.asarray(sampling.mu_s))}
        if isinstance(sampling, AdaptiveSampling)
        else {}
    )
    if sampling is None or plan.source.has_gaps:
        return values
    if not all(isinstance(e.event, ModelChange) for e in events_felt(algorithm, plan)):
        return values
    if isinstance(sampling, RandomSampling):
        return {"sampled_min": sampling.count, "sampled_max": sampling.count}
    if isinstance(sampling, AdaptiveSampling) and noise is not None and _ends_at_the_noise(plan):
        duty = np.minimum(noise / np.asarray(sampling.beta), 1)
        values |= {"sampled_min": agents * duty.min(), "sampled_max": agents * duty.max()}
    return values


def _ends_at_the_noise(plan: Plan) -> bool:
    """Whether all agents come to share one model that stands still."""
    source = plan.source
    if not isinstance(source, NoisySource) or source.walk_var:
        return False
    changes = [i for i in plan.events if isinstance(i.event, ModelChange)]
    models = [source.model, *(resolved.vectors for resolved in changes)]
    return all(len(i.agents) == plan.links.agents and not i.event.on for i in changes) and all(
        model is not None and (model == model[0]).all() for model in models
    )
