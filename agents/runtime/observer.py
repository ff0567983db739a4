"""Scores an algorithm from outside. Only this code knows the true model and who is honest."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from adaptnet.agents.algorithm import ResolvedAlgorithm
from adaptnet.agents.runtime.cuts import CutWatch
from adaptnet.agents.runtime.examiner import Examiner
from adaptnet.agents.runtime.learner import Learner
from adaptnet.agents.runtime.plan import Cadence, Plan
from adaptnet.agents.runtime.tally import (
    DEVIATION,
    ERROR,
    EXCESS,
    PER_AGENT,
    RUNNING,
    SAMPLED,
    SCORED,
    TALLIES,
    TARGETS,
    UNCUT,
)
from adaptnet.base.values import Floats, Integers
from adaptnet.environment.data.dealt import DatasetSource
from adaptnet.environment.data.logistic import expected_label
from adaptnet.environment.data.replay import RecordedSource
from adaptnet.environment.events.event import ResolvedEvent
from adaptnet.environment.world import Conditions, Sample
from adaptnet.kernels.lanes import (
    NOW,
    Block,
    Each,
    Indices,
    Round,
    Row,
    Sums,
    Totals,
    across,
    local_row,
    minimum,
    where,
)
from adaptnet.kernels.step import Schedule, Step, kernel
from adaptnet.kernels.vectors import distance2, fill_row, row_for

PER_TRIAL = np.array([DEVIATION, ERROR, UNCUT])
_BY_TRIAL = ("per_trial", "diverged_at", "task_sums")


@dataclass(frozen=True)
class Log:
    """One algorithm at one site over a window of rounds. Unless per trial, summed over trials."""

    agents: Integers
    links: Integers  # their numbers
    totals: Floats  # [round, tally]
    per_trial: Floats  # [trial, round, one of PER_TRIAL]
    diverged_at: Floats  # [trial], infinite if it has not
    agent_frames: Floats  # [frame, agent, tally], summed since the frame before
    weight_frames: Floats | None  # [frame, link]
    cut_frames: Floats | None  # [frame, link]
    predictions: Floats | None  # [round, agent, (real, imaginary)]
    task_sums: Floats | None  # [trial, frame, score of a data set]

    @classmethod
    @np.errstate(all="ignore")  # diverged trials
    def of_blocks(cls, logs: list[Self]) -> Self:
        """One log from those of consecutive blocks of trials."""
        joined = {
            name: (np.concatenate if name in _BY_TRIAL else np.sum)(
                [getattr(log, name) for log in logs], 0
            )
            for name, value in vars(logs[0]).items()
            if value is not None and name not in ("agents", "links")
        }
        return replace(logs[0], **joined)


def is_adaptive(algorithm: ResolvedAlgorithm) -> bool:
    return algorithm.policy is not None and not algorithm.policy.is_static


class Ring:
    """Takes an array's sum over trials in some rounds, and keeps those of one window."""

    def __init__(
        self, array: Floats, live: Floats, cadence: Cadence, per_round: bool, reset: bool
    ) -> None:
        self._period, self._stops = (1, ()) if per_round else (cadence.stride, cadence.stops)
        self._shape, self._slots = array.shape[1:-1], -(-cadence.window // self._period)
        row = array.reshape(len(array), -1, array.shape[-1], copy=False)
        self._sums = sums = np.zeros((len(array), self._slots + len(self._stops), row.shape[1]))
        regular = record(row, live, self._period, reset, sums[:, : self._slots])
        self.steps = [regular.during(cadence.ends_of(self._period))]
        self.steps += [
            record(row, live, 1, reset, sums[:, slot : slot + 1]).during(Schedule(now, now + 1))
            for slot, now in enumerate(self._stops, self._slots)
        ]

    @np.errstate(all="ignore")  # a diverged trial holds infinities
    def read(self, rounds: Integers) -> Floats:
        slots = rounds // self._period % self._slots
        if self._stops:
            at_stop = np.isin(rounds, self._stops)
            slots[at_stop] = self._slots + np.searchsorted(self._stops, rounds[at_stop])
        tiles = self._sums.take(slots, axis=1)
        summed: Floats = tiles.sum(0) if len(tiles) > 1 else tiles[0]
        return summed.reshape(len(rounds), *self._shape)


class Observer:
    def __init__(
        self, learner: Learner, plan: Plan, intrusions: list[ResolvedEvent], has_weights: bool
    ) -> None:
        self._learner, self._cadence = learner, plan.cadence
        algorithm = next(a for a in plan.algorithms if a.name == learner.name)
        site, cadence, world = learner.site, plan.cadence, learner.world
        self._live = site.trials.to_lanes(np.ones((site.trials.count, 1)))
        self._live[-1, 0, site.trials.count % site.trials.width or site.trials.width :] = 0
        per_agent = site.state(f"{learner.name}/scores", site.agents, PER_AGENT)
        self._diverged_at = site.trials.full(np.inf, 1)
        self._per_trial = site.trials.zeros(cadence.window, len(PER_TRIAL))
        times_beyond = site.trials.zeros(1)

        self.steps = [
            score(
                site.each_agent,
                learner.sample,
                world.conditions,
                world.reference,
                learner.estimate,
                learner.scored_prediction,
                learner.sampled,
                isinstance(plan.source, RecordedSource) and algorithm.cost.kind == "logistic",
                world.limits,
                per_agent,
                learner.tally,
                times_beyond,
            )
        ]
        self._weights = self._cuts = self._predictions = None
        if has_weights and cadence.link_history:
            self._weights = self._record(learner.weights)
        if has_weights and is_adaptive(algorithm):
            first_round = algorithm.warmup.rounds if algorithm.warmup else 0
            watch = CutWatch(learner, plan, intrusions, first_round)
            self.steps += watch.steps
            if cadence.link_history:
                cut = site.trials.zeros(len(site.links))
                self.steps += self._at_frames(watch.flag_cuts(cut))
                self._cuts = self._record(cut)
        self._examiner = None
        if isinstance(plan.source, DatasetSource):
            self._examiner = Examiner(learner, plan.source.task, cadence)
            self.steps += self._examiner.steps
        elif cadence.predictions:
            self._predictions = self._record(learner.scored_prediction, per_round=True)
        self.steps.append(
            keep_per_trial(
                learner.tally, PER_TRIAL, self._per_trial, times_beyond, self._diverged_at
            )
        )
        self._totals = self._record(learner.tally, per_round=True, reset=True)
        self._agents = self._record(per_agent, reset=True)

    def _record(self, array: Floats, per_round: bool = False, reset: bool = False) -> Ring:
        ring = Ring(array, self._live, self._cadence, per_round, reset)
        self.steps += ring.steps
        return ring

    def _at_frames(self, step: Step) -> list[Step]:
        cadence = self._cadence
        stops = (Schedule(now, now + 1) for now in cadence.stops)
        return [step.during(schedule) for schedule in (cadence.ends_of(cadence.stride), *stops)]

    def collect(self, start: int, stop: int, pool: Executor | None) -> Log:
        site = self._learner.site
        rounds, frames = np.arange(start, stop), self._cadence.frames(start, stop)
        return Log(
            site.agents,
            site.links.numbers,
            self._totals.read(rounds),
            site.trials.from_lanes(self._per_trial.take(rounds, axis=1, mode="wrap")),
            site.trials.from_lanes(self._diverged_at)[:, 0],
            self._agents.read(frames),
            self._weights.read(frames) if self._weights else None,
            self._cuts.read(frames) if self._cuts else None,
            self._predictions.read(rounds) if self._predictions else None,
            self._examiner.sums(frames, pool) if self._examiner else None,
        )


@kernel
def score(
    agents: Each,
    sample: Sample,
    conditions: Conditions,
    reference: Block,
    estimate: Block,
    prediction: Block,
    sampled: Row,
    clean_is_margin: bool,
    limits: Row,
    per_agent: Block,
    tally: Sums,
    times_beyond: Sums,
) -> None:
    # Nothing else can point at these, so they stay in registers.
    totals, diverged = local_row(TALLIES), False
    fill_row(totals, 0.0)
    for k in agents:
        scored = conditions.running[k] * conditions.honest[k]
        has_target = scored * sample.has_target[k]
        deviation = where(scored > 0, distance2(estimate[k], row_for(reference, k)), 0.0)
        error = where(has_target > 0, distance2(prediction[k], sample.d[k]), 0.0)
        excess = where(has_target > 0, distance2(prediction[k], sample.clean[k]), 0.0)
        diverged |= ~((deviation <= limits[0]) & (error <= limits[1]))
        if clean_is_margin:  # a recording does not know that its targets are labels
            gap = prediction[k, 0] - expected_label(sample.clean[k, 0])
            excess = where(has_target > 0, gap * gap, 0.0)
        unit2 = sample.unit[k] * sample.unit[k]
        for sums in (totals, per_agent[k]):
            sums[DEVIATION] += deviation
            sums[ERROR] += unit2 * error
            sums[SCORED] += scored
            sums[TARGETS] += has_target
            sums[SAMPLED] += sampled[k]
        totals[EXCESS] += unit2 * excess
        totals[RUNNING] += conditions.running[k]
    for column in (DEVIATION, ERROR, SCORED, TARGETS, SAMPLED, EXCESS, RUNNING):
        tally[column] += totals[column]
    times_beyond[0] += diverged


@kernel
def keep_per_trial(
    tally: Row,
    positions: Indices,
    ring: Block,
    times_beyond: Row,
    diverged_at: Row,
    now: Round = NOW,
) -> None:
    diverged_at[0] = where(times_beyond[0] > 0, minimum(diverged_at[0], now), diverged_at[0])
    slot = ring[now % len(ring)]
    for j in range(len(positions)):
        slot[j] = tally[positions[j]]


@kernel
def record(
    values: Row, live: Row, period: int, reset: bool, ring: Totals, now: Round = NOW
) -> None:
    slot = ring[now // period % len(ring)]
    for j in range(len(values)):
        slot[j] = across(where(live[0] > 0, values[j], 0.0))
    if reset:
        fill_row(values, 0.0)
