"""A run's records and state as one labeled dataset. docs/results.md lists its variables."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np
import xarray as xr

from adaptnet.agents.algorithm import ResolvedAlgorithm
from adaptnet.agents.runtime import tally
from adaptnet.agents.runtime.examiner import score_names
from adaptnet.agents.runtime.observer import is_adaptive
from adaptnet.agents.runtime.plan import Plan
from adaptnet.agents.sampling.adaptive import AdaptiveSampling
from adaptnet.analysis.conditions import (
    Variables,
    agent_conditions,
    condition_variables,
    event_tables,
    model_groups,
)
from adaptnet.analysis.final_state import final_state
from adaptnet.analysis.scores.divergence import divergence_rounds
from adaptnet.analysis.scores.levels import mean_of_known
from adaptnet.analysis.scores.traffic import multiplications, payload_bytes
from adaptnet.analysis.scores.trust import Flags
from adaptnet.base.values import Integers, Numbers
from adaptnet.environment.data.dealt import DatasetSource
from adaptnet.environment.data.replay import RecordedSource
from adaptnet.environment.data.source import Source, as_vectors
from adaptnet.environment.data.task import Task
from adaptnet.environment.site import Snapshot
from adaptnet.orchestrator.planning.setup import Setup
from adaptnet.orchestrator.run import Run
from adaptnet.orchestrator.storage.records import Record

FORMAT = 2


@np.errstate(all="ignore")  # diverged trials, and means over nobody
def dataset_of(run: Run, scenario_text: str) -> xr.Dataset:
    setup, plan, state = run.setup, run.setup.plan, run.state()

    def each(describe: Callable[[ResolvedAlgorithm, Record], Variables]) -> Variables:
        described = [
            describe(algorithm, run.records[algorithm.name]) for algorithm in setup.algorithms
        ]
        return _stack(described)

    variables = {
        **each(lambda algorithm, record: _curves(algorithm, record, plan)),
        **each(lambda algorithm, record: _finals(algorithm, state, plan, run.now)),
        **each(lambda algorithm, record: _histories(record, plan)),
        **each(lambda algorithm, record: _outcomes(algorithm, record, plan)),
        **_profiles(setup),
        **model_groups(plan, run.now),
        **condition_variables(setup, _frames(run), run.now),
    }
    if setup.baselines:
        planned = {algorithm.name: algorithm for algorithm in plan.algorithms}
        twins = [setup.baselines[name] for name in setup.names]
        alone = [_curves(planned[twin], run.records[twin], plan)["mse"][1] for twin in twins]
        variables["mse_alone"] = ("algorithm", "round"), np.array(alone)
    if isinstance(plan.source, RecordedSource):
        records = [run.records[name] for name in setup.names]
        variables |= _recorded(plan.source, records, plan, run.now)
    return xr.Dataset(variables, _coordinates(run), _attributes(run, scenario_text))


def _stack(described: list[Variables]) -> Variables:
    """Along a new algorithm axis. What only some algorithms have is NaN for the others."""
    stacked: Variables = {}
    for name, (dims, sample) in {
        name: value for variables in described for name, value in variables.items()
    }.items():
        arrays = [v[name][1] if name in v else np.full(np.shape(sample), np.nan) for v in described]
        stacked[name] = (
            ("algorithm", *dims),
            np.stack(arrays) if len(arrays) > 1 else np.asarray(arrays[0])[None],
        )
    return stacked


def _curves(algorithm: ResolvedAlgorithm, record: Record, plan: Plan) -> Variables:
    totals = record["totals"].T
    errors = {"mse": totals[tally.ERROR] / totals[tally.TARGETS]}
    if plan.source.model is not None:
        errors["msd"] = totals[tally.DEVIATION] / totals[tally.SCORED]
        errors["msd_stderr"] = record["msd_stderr"]
        errors["emse"] = totals[tally.EXCESS] / totals[tally.TARGETS]
    diverged = np.arange(totals.shape[1]) >= divergence_rounds(record, plan).min()
    curves = {name: np.where(diverged, np.inf, curve) for name, curve in errors.items()} | {
        "scored": totals[tally.SCORED],
        "targets": totals[tally.TARGETS],
        "sampled": totals[tally.SAMPLED],
        "messages": totals[tally.SENT],
        "delivered": totals[tally.DELIVERED],
        "dropped": totals[tally.DROPPED],
        "rejected": totals[tally.REJECTED],
        "in_flight": totals[tally.IN_FLIGHT],
        "bytes": payload_bytes(algorithm, plan, totals),
        "multiplications": multiplications(algorithm, plan, totals),
    }
    for column, name in enumerate(algorithm.curves, tally.TALLIES):
        if not name.startswith("_"):
            curves[name] = totals[column] / totals[tally.SCORED]
    return {name: (("round",), curve) for name, curve in curves.items()}


def _finals(algorithm: ResolvedAlgorithm, state: Snapshot, plan: Plan, now: int) -> Variables:
    final = final_state(algorithm, state, plan)
    recent = final["weights"]
    if algorithm.has_weights and is_adaptive(algorithm):
        recent = state[f"{algorithm.name}/held weights"].values
    elif algorithm.has_weights and algorithm.policy_table is not None:
        topology = plan.topology_by_round[min(now, len(plan.topology_by_round)) - 1]
        recent = np.broadcast_to(algorithm.policy_table[topology], recent.shape)
    return {
        "w": (("trial", "agent", "dim"), final["w"]),
        "weights": (("link",), final["weights"].mean(0)),
        "trial_weights": (("trial", "link"), final["weights"]),
        "recent_weights": (("trial", "link"), recent),
        "gamma2": (("trial", "link"), final["gamma2"]),
    }


def _histories(record: Record, plan: Plan) -> Variables:
    rounds, diverged_at = record["frame_rounds"], divergence_rounds(record, plan)
    trials = record["trial_frames"].reshape(-1, plan.trials.count, 2)
    trials = np.where((rounds[:, None] >= diverged_at)[..., None], np.inf, trials)
    diverged = rounds[:, None] >= diverged_at.min()

    def per_agent(name: str, is_error: bool = True) -> tuple[tuple[str, ...], Numbers]:
        means = record[name].reshape(-1, plan.links.agents)
        if is_error and diverged.any():
            means = np.where(diverged & ~np.isnan(means), np.inf, means)
        return ("frame", "agent"), means

    histories: Variables = {
        "agent_mse": per_agent("agent_mse"),
        "agent_sampled": per_agent("agent_sampled", is_error=False),
        "trial_mse": (("frame", "trial"), trials[..., 1]),
    }
    if plan.source.model is not None:
        histories["agent_msd"] = per_agent("agent_msd")
        histories["trial_msd"] = ("frame", "trial"), trials[..., 0]
    if isinstance(plan.source, DatasetSource):
        histories |= _task_scores(record, plan.source.task, rounds[:, None] >= diverged_at)
    if 0 < len(record["weight_frames"]) == len(rounds):
        histories["weight_history"] = ("frame", "link"), record["weight_frames"]
    if len(cuts := record["cut_frames"]) > 0 and "weight_history" in histories:
        # A checkpoint of format 1 brings no cuts for the frames before it.
        missing = len(rounds) - len(cuts)
        histories["cut_history"] = ("frame", "link"), np.pad(cuts, ((missing, 0), (0, 0)), "edge")
    return histories


def _task_scores(record: Record, task: Task, diverged: Flags) -> Variables:
    """A diverged trial has the worst score that there is."""
    names, variables = score_names(task), Variables()
    frames = record["task_frames"].reshape(*diverged.shape, len(names))
    examined = ~np.isnan(frames[..., 0]).all(1, keepdims=True)
    for name, scores in zip(names, np.moveaxis(frames, 2, 0), strict=True):
        scores = np.where(diverged & examined, 0 if name == "test_accuracy" else np.inf, scores)
        variables[name] = ("frame",), scores.mean(1)
        variables[f"trial_{name}"] = ("frame", "trial"), scores
    return variables


def _task(source: Source) -> dict[str, str]:
    """What a data set's scores are to be held against."""
    if not isinstance(source, DatasetSource):
        return {}
    task = source.task
    best = {name: float(score) for name, score in task.evaluate(task.minimizer).items()}
    return {"task": json.dumps({"minimizer": best, "commonest": task.commonest_accuracy})}


def _outcomes(algorithm: ResolvedAlgorithm, record: Record, plan: Plan) -> Variables:
    diverged_at = divergence_rounds(record, plan)
    attacked = np.flatnonzero(record["totals"][:, tally.ATTACKED])
    cut = record.uncut_until <= attacked[-1] if len(attacked) else False
    cut &= np.isinf(diverged_at)
    cut_at = np.maximum(record.uncut_until, attacked[0] if len(attacked) else 0)
    outcomes: Variables = {
        "diverged_at": (
            ("trial",),
            np.where(np.isfinite(diverged_at), diverged_at, -1).astype(int),
        ),
        "cut_off_at": (("trial",), np.where(cut, cut_at, -1).astype(int)),
        "step_size": (("agent",), algorithm.step_size),
        "cooperative": ((), algorithm.is_networked),
        "sampling": ((), algorithm.sampling is not None),
        "adaptive": ((), is_adaptive(algorithm)),
    }
    if isinstance(algorithm.sampling, AdaptiveSampling):
        outcomes["mu_s"] = (), np.mean(np.asarray(algorithm.sampling.mu_s))
    return outcomes


def _profiles(setup: Setup) -> Variables:
    source, plan = setup.plan.source, setup.plan
    profiles: Variables = {
        "regressor_var": (("agent",), source.regressor_var),
        "degree": (("agent",), plan.degree),
    }
    if source.minimizer is not None:
        profiles["model"] = ("agent", "dim"), source.minimizer
    if source.noise_var is not None:
        profiles["noise_var"] = ("agent",), source.noise_var
    if setup.topology.positions is not None:
        profiles["position"] = ("agent", "axis"), setup.topology.positions
    if setup.topology.long_names is not None:
        profiles["agent_name"] = ("agent",), setup.topology.long_names
    return profiles


def _recorded(source: RecordedSource, records: list[Record], plan: Plan, now: int) -> Variables:
    recording = source.recording
    offset = 0 if recording.offset is None else recording.offset[:now]
    unit = 1 if recording.unit is None else recording.unit[:now]
    parts = np.array(
        [record["predictions"].reshape(now, len(source.regressor_var), 2) for record in records]
    )
    observed = offset + unit * recording.d[:now]
    variables: Variables = {
        "prediction": (
            ("algorithm", "round", "agent"),
            offset + unit * as_vectors(parts[..., : source.parts], source.is_complex)[..., 0],
        ),
        "observed": (("round", "agent"), observed),
    }
    conditions = agent_conditions(plan, np.arange(now))
    scored = np.where(conditions["intruder"] | conditions["crashed"], 0.0, 1.0)
    variables["mse_untrained"] = ("round",), mean_of_known(abs(observed - offset) ** 2, scored)
    if recording.last_value is not None and not _is_binary(recording.d):
        # Before an agent's first value there is nothing to repeat. Algorithms guess 0 there too.
        error = abs(observed - np.nan_to_num(recording.last_value[:now])) ** 2
        variables["mse_last_value"] = ("round",), mean_of_known(error, scored)
    if _is_binary(recording.d):
        right = (1 + np.sign(variables["prediction"][1]) * observed) / 2  # a tie counts as half
        variables["accuracy"] = ("algorithm", "round"), mean_of_known(right, scored)
    if recording.times is not None:
        variables["time"] = ("round",), recording.times[:now]
    return variables


def _is_binary(targets: Numbers) -> bool:
    """Whether they are labels, of +1 and -1."""
    known = targets[~np.isnan(targets)]
    return not np.iscomplexobj(targets) and bool(
        (abs(known) == 1).all() and np.unique(known).size == 2
    )


@cache
def _versions() -> dict[str, str]:
    found = {}
    for name in ("adaptnet", "numpy", "llvmlite", "ray"):
        with suppress(PackageNotFoundError):  # Ray has no wheel for some platforms
            found[name] = version(name)
    return found


def _frames(run: Run) -> Integers:
    return run.records[run.setup.names[0]]["frame_rounds"].astype(np.int64)


def _coordinates(run: Run) -> dict[str, Any]:
    plan, links = run.setup.plan, run.setup.plan.links
    return {
        "algorithm": run.setup.names,
        "round": np.arange(run.now),
        "frame": _frames(run),
        "trial": np.arange(plan.trials.count),
        "agent": links.labels,
        "sender": ("link", links.labels[links.sender]),
        "receiver": ("link", links.labels[links.receiver]),
    }


def _attributes(run: Run, scenario_text: str) -> dict[str, Any]:
    setup = run.setup
    return {
        "format": FORMAT,
        "description": setup.scenario.description,
        "seed": setup.scenario.seed,
        "versions": json.dumps(_versions()),
        "scenario": scenario_text,
        "engine": run.engine.description,
        "stepping_s": run.stepping_s,
        "geographic": int(setup.topology.geographic),
        "directed": int(setup.topology.directed),
        "events": json.dumps(event_tables(setup, run.now)),
        "notes": json.dumps(setup.notes + run.journal.notes),
        "recoveries": json.dumps(run.journal.recoveries),
        "actors": json.dumps(run.journal.actors),
        **_task(setup.plan.source),
    }
