"""Watches adaptive weights for distrust. docs/results.md says when a link counts as cut.

Each link has a recent weight: the last one that says what its receiver thinks of its sender. A
fault takes weight from a link too, and that is kept out of it.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from adaptnet.agents.runtime.learner import Learner
from adaptnet.agents.runtime.plan import Plan
from adaptnet.agents.runtime.tally import ATTACKED, UNCUT
from adaptnet.base.values import Floats, Integers
from adaptnet.environment.events.event import ResolvedEvent
from adaptnet.environment.world import Conditions
from adaptnet.kernels.lanes import NOW, Each, Indices, Round, Row, Vector, maximum, where
from adaptnet.kernels.step import Schedule, Step, kernel

CUT_SHARE = 0.01
_LATE_SHARE = 0.001  # an honest agent that a delay has left behind can get 1%
LONG_SILENCE_ROUNDS = 20
GRACE_ROUNDS = 400  # after a fault, for a link to win back its weight
_GRACE_SPENT_WHEN_TRUSTED = 20.0  # per round


def cut_limits(degree: Integers, sender: Integers, receiver: Integers) -> Floats:
    """The weight below which each link is cut. Sound rules give a hub only about 1 / its degree."""
    limits: Floats = CUT_SHARE / np.maximum(degree[sender], degree[receiver])
    return limits


class Excuses(NamedTuple):
    """Per link, what may explain a small weight."""

    silent_rounds: Row
    after_absence: Row  # the rounds of grace that are left
    after_delay: Row


class Watched(NamedTuple):
    weights: Row
    heard: Row
    limits: Vector
    recent: Row


class CutWatch:
    def __init__(
        self, learner: Learner, plan: Plan, intrusions: list[ResolvedEvent], first_round: int
    ) -> None:
        """Before `first_round` the weights are those of a warm-up."""
        self._learner, site, world = learner, learner.site, learner.world
        links, degree = site.links, plan.degree
        recent = self._state("held weights", 1 / degree[links.receiver])
        self._recent, self._degree = recent, degree

        if world.has_faults_or_delays:
            self.steps = [self._despite_faults(plan, first_round)]
        else:
            self.steps = [
                judge(
                    site.each_agent,
                    site.start,
                    learner.weights,
                    learner.heard,
                    world.conditions,
                    recent,
                ).during(Schedule(first_round))
            ]
        if intrusions:
            attacked = site.find_links(np.unique(np.concatenate([i.links for i in intrusions])))
            victims = site.row_of[links.receiver[attacked]]
            step = count_uncut(self._watched, world.conditions, attacked, victims, learner.tally)
            self.steps.append(step.during(Schedule(intrusions[0].schedule.start)))

    def flag_cuts(self, cut: Floats) -> Step:
        return flag_cuts(self._watched, cut)

    @cached_property
    def _watched(self) -> Watched:
        learner, links = self._learner, self._learner.site.links
        limits = cut_limits(self._degree, links.sender, links.receiver)
        return Watched(learner.weights, learner.heard, limits, self._recent)

    def _despite_faults(self, plan: Plan, first_round: int) -> Step:
        site, world = self._learner.site, self._learner.world
        absent = ~site.own_links(plan.initially_up)  # as if it had long been silent
        excuses = Excuses(
            self._state("silent rounds", LONG_SILENCE_ROUNDS * absent),
            self._state("grace after absence", GRACE_ROUNDS * absent),
            self._state("grace after delay", np.zeros(len(absent))),
        )
        return judge_despite_faults(
            site.each_agent,
            self._watched,
            excuses,
            world.conditions,
            site.start,
            site.source,
            first_round,
            world.longest_delay > 0,
        )

    def _state(self, name: str, start: Floats) -> Floats:
        site = self._learner.site
        array = site.state(f"{self._learner.name}/{name}", site.links.numbers)
        array[...] = start[:, None]
        return array


@kernel
def judge(
    agents: Each, start: Indices, weights: Row, heard: Row, conditions: Conditions, recent: Row
) -> None:
    """An attacker's message that is thrown away counts too: it got no weight."""
    for link in range(start[agents.start], start[agents.stop]):
        arrived = heard[link] + conditions.attack_on[link] > 0
        recent[link] = where(arrived, weights[link], recent[link])


@kernel
def judge_despite_faults(
    agents: Each,
    watched: Watched,
    excuses: Excuses,
    conditions: Conditions,
    start: Indices,
    source: Indices,
    first_round: int,
    has_delays: bool,
    now: Round = NOW,
) -> None:
    for k in agents:
        # Messages that are equally late can still be held against each other.
        longest = best_late = 0.0
        if has_delays:
            for link in range(start[k], start[k + 1]):
                longest = maximum(longest, conditions.delay[link])
            for link in range(start[k], start[k + 1]):
                is_latest = (conditions.delay[link] >= longest) & (longest > 0)
                is_peer = is_latest & ~(excuses.after_absence[link] > 0)
                best_late = maximum(best_late, where(is_peer, watched.weights[link], 0.0))

        for link in range(start[k], start[k + 1]):
            weight, limit = watched.weights[link], watched.limits[link]
            is_open, late = conditions.open[link] > 0, conditions.delay[link] > 0
            came = (watched.heard[link] > 0) | (is_open & ~late)
            silent = where(came, 0.0, excuses.silent_rounds[link] + 1.0)
            crashed = ~(conditions.running[k] * conditions.running[source[link]] > 0)
            spent = where(weight < limit, 1.0, _GRACE_SPENT_WHEN_TRUSTED)
            after_absence = where(
                crashed | (silent >= LONG_SILENCE_ROUNDS),
                GRACE_ROUNDS,
                maximum(excuses.after_absence[link] - spent, 0.0),
            )
            after_delay = where(late, GRACE_ROUNDS, maximum(excuses.after_delay[link] - spent, 0.0))
            stands_out = (conditions.delay[link] >= longest) & (weight < _LATE_SHARE * best_late)
            excused = (after_absence > 0) | ((after_delay > 0) & ~stands_out)
            newly_low = (weight < limit) & (watched.recent[link] >= limit)
            thrown_away = is_open & ~late & (conditions.attack_on[link] > 0)
            arrived = ((watched.heard[link] > 0) | thrown_away) & (now >= first_round)
            counts = arrived & ~(excused & newly_low)
            watched.recent[link] = where(counts, weight, watched.recent[link])
            excuses.silent_rounds[link], excuses.after_absence[link] = silent, after_absence
            excuses.after_delay[link] = after_delay


@kernel
def count_uncut(
    watched: Watched, conditions: Conditions, links: Indices, victims: Indices, tally: Row
) -> None:
    """Count the attacked links into honest, running agents, and those of them that are not cut."""
    for j in range(len(links)):
        link, k = links[j], victims[j]
        is_victim = conditions.honest[k] * conditions.running[k] > 0
        attacked = (conditions.up[link] * conditions.attack_on[link] > 0) & is_victim
        tally[ATTACKED] += attacked
        tally[UNCUT] += attacked & ~(watched.recent[link] < watched.limits[link])


@kernel
def flag_cuts(watched: Watched, cut: Row) -> None:
    for link in range(len(cut)):
        cut[link] = watched.recent[link] < watched.limits[link]
