"""Scores the agents' estimates on a whole data set, at the ends of frames."""

from concurrent.futures import Executor

import numpy as np

from adaptnet.agents.runtime.learner import Learner
from adaptnet.agents.runtime.plan import Cadence
from adaptnet.base.values import Floats, Integers
from adaptnet.environment.data.task import Task
from adaptnet.environment.world import Conditions
from adaptnet.kernels.lanes import NOW, Block, Round, Stack
from adaptnet.kernels.step import Schedule, kernel
from adaptnet.kernels.vectors import copy_row

_WORK_PER_FRAME = 200_000  # agents times samples, past which frames are skipped
_MOST_SKIPPED = 10


class Examiner:
    def __init__(self, learner: Learner, task: Task, cadence: Cadence) -> None:
        site, self._task, self._trials = learner.site, task, learner.site.trials
        self._scores = len(score_names(task))
        every = np.clip(len(site.labels) * task.samples // _WORK_PER_FRAME, 1, _MOST_SKIPPED)
        self._schedule: Schedule = cadence.ends_of(cadence.stride * int(every))
        slots = -(-cadence.window // self._schedule.period)
        # Each estimate, and then whether its agent is scored.
        self._kept = site.trials.zeros(slots, len(site.agents), learner.world.size + 1)
        step = keep(learner.estimate, learner.world.conditions, self._schedule.period, self._kept)
        self.steps = [step.during(self._schedule)]

    def sums(self, frames: Integers, pool: Executor | None) -> Floats:
        """[trial, frame, score] over the scored agents, or NaN in a frame that is skipped."""
        examined = self._schedule.includes(frames)
        sums = np.full((self._trials.count, len(frames), self._scores), np.nan)
        if examined.any():
            slots = frames[examined] // self._schedule.period
            kept = self._trials.from_lanes(self._kept.take(slots, axis=1, mode="wrap"))
            scores = np.stack(list(self._task.evaluate(kept[..., :-1], pool).values()), axis=-1)
            sums[:, examined] = np.where(kept[..., -1:] > 0, scores, 0).sum(2)
        return sums


def score_names(task: Task) -> list[str]:
    return list(task.evaluate(np.zeros(task.train.u.shape[1])))


@kernel
def keep(
    estimate: Block, conditions: Conditions, period: int, kept: Stack, now: Round = NOW
) -> None:
    slot, size = kept[now // period % len(kept)], estimate.shape[1]
    for k in range(len(estimate)):
        copy_row(estimate[k], slot[k], size)
        slot[k, size] = conditions.running[k] * conditions.honest[k]
