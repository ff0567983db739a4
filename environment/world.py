"""What all algorithms at a site face in a round: the samples, and which agents and links work."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from adaptnet.base.values import Floats, Integers, Numbers
from adaptnet.environment.site import Site
from adaptnet.environment.transit import Corruption, Draws, LinkFault, longest_total
from adaptnet.kernels.lanes import Block, Each, Indices, Matrix, Row, Stack, Vector, where
from adaptnet.kernels.step import FOREVER, Schedule, Step, kernel
from adaptnet.kernels.vectors import fill, norm2


class Sample(NamedTuple):
    u: Block  # [agent, component]
    d: Block  # [agent, (real, imaginary)]
    clean: Block  # d without its noise
    power: Row  # |u|^2
    has_target: Row
    usable: Row  # the agent is running and not idle, and has a target and a regressor other than 0
    unit: Row  # the size of one unit of d in the data's own units
    is_complex: bool


class Batch(NamedTuple):
    """Several samples per agent and round. Its gradient is their weighted mean."""

    u: Stack  # [agent, sample, component]
    d: Stack  # [agent, sample, (real, imaginary)]
    share: Block  # [agent, sample]: sums to 1 for each agent, and is 0 on padding


class Conditions(NamedTuple):
    running: Row  # per row of the site, so that it covers outside senders
    honest: Row  # for scoring only
    deaf: Row
    attack_by: Row  # per agent, the number of the attack that it makes, or 0
    attack_on: Row  # the same per link
    up: Row  # per link: it is in the topology
    severed: Row  # by a partition
    lost: Row
    delay: Row  # the rounds that a message sent now takes
    idle: Row  # per agent: it does not adapt in this round
    sent: Row  # derived: the sender puts a message on the link
    open: Row  # derived: the receiver can take it


class World:
    """Sources and events add their steps to it. A round runs them in the order of the lists."""

    def __init__(
        self,
        site: Site,
        size: int,
        is_complex: bool,
        up: Numbers,
        is_recorded: bool,
        has_one_model: bool = False,
    ) -> None:
        self.site, self.size = site, size  # size: real numbers in a vector
        self.is_recorded = is_recorded
        agents, rows, links = len(site.agents), len(site.row_agents), len(site.links)
        zeros, full = site.trials.zeros, site.trials.full
        self.sample = Sample(
            u=zeros(rows, size),
            d=zeros(agents, 2),
            clean=zeros(agents, 2),
            power=zeros(agents),
            has_target=full(1, agents),
            usable=zeros(agents),
            unit=full(1, agents),
            is_complex=is_complex,
        )
        self.batch: Batch | None = None  # set by a source whose batch is above 1
        linked = self.spread(up)
        self.conditions = Conditions(
            running=full(1, rows),
            honest=full(1, agents),
            deaf=zeros(agents),
            attack_by=zeros(agents),
            attack_on=zeros(links),
            up=linked,
            severed=zeros(links),
            lost=zeros(links),
            delay=zeros(links),
            idle=zeros(agents),
            sent=linked,
            open=linked,
        )
        # What makes d, and what MSD is taken against. Each has a row per agent, or one for all.
        self.model = self.reference = zeros(1 if has_one_model else agents, size)
        self.noise_std = zeros(agents)
        self.limits = zeros(2)  # for scoring: past this deviation or this error, a trial diverged

        self._undoing: list[Step] = []
        self._sums: dict[int, Floats] = {}
        self.changes: list[Step] = []
        self.sensing: list[Step] = []
        self.after_exchange: list[Step] = []

        self.has_link_faults = False
        self.forwarded_taps = 0  # leading columns of u that neighbors need
        self.true_u = self.sample.u  # what makes d. It is another array where intruders forge z
        self.longest_delays: list[LinkFault] = []
        self.draws = Draws(site)
        self.corruption = Corruption(site, self.draws)
        self.resets: list[tuple[Integers, Schedule]] = []

    def spread(self, values: Numbers) -> Floats:
        """The same values in every trial."""
        array = self.site.trials.zeros(*values.shape)
        array[...] = values[..., None]
        return array

    def allow_link_faults(self) -> None:
        """Until this replaces `conditions`, its `sent` and `open` are the very array of `up`."""
        if not self.has_link_faults:
            up, self.has_link_faults = self.conditions.up, True
            self.conditions = self.conditions._replace(sent=up.copy(), open=up.copy())

    def change(self, array: Floats, rows: Integers, values: Any, schedule: Schedule) -> None:
        """Set some rows of a condition while `schedule` lasts. A later change wins."""
        block = array if array.ndim == 4 else array[:, :, None]
        if schedule.stop < FOREVER or schedule.repeats:
            usual = np.ascontiguousarray(block[0, :, :, 0][rows])
            over = Schedule(
                schedule.start if schedule.repeats else schedule.stop, schedule.stop + 1
            )
            self._undoing.append(assign(block, rows, usual).during(over))
        shape = len(rows), block.shape[2]
        values = np.broadcast_to(np.reshape(values, (-1, shape[1])), shape)
        self.changes.append(assign(block, rows, values.astype(float, "C")).during(schedule))

    def add_to(self, condition: Floats, steps: list[Step], schedule: Schedule) -> None:
        """Have `steps` add to a Row that begins each round at 0."""
        self._sums[id(condition)] = condition
        self.sensing += [step.during(schedule) for step in steps]

    @cached_property
    def delayed(self) -> Integers:
        """The links that are ever delayed."""
        return self.corruption.links(self.longest_delays)

    @cached_property
    def longest_delay(self) -> int:
        """On any link of the whole network, in rounds."""
        return longest_total(self.longest_delays)

    @property
    def has_faults_or_delays(self) -> bool:
        return self.has_link_faults or self.longest_delay > 0

    @cached_property
    def corrupted(self) -> Integers:
        """The links that ever add noise or flip bits. Each needs a row of its own in the mail."""
        return self.corruption.links([*self.corruption.noises, *self.corruption.flips])

    def corrupt(
        self, mail: Floats, source: Integers, vectors: Iterable[range], exchange: int = 0
    ) -> list[Step]:
        """`source` has each link's row of the mail, and `vectors` each vector's columns."""
        return self.corruption.steps(mail, source, vectors, exchange)

    def before_exchange(self) -> list[Step]:
        """Ask for these last, since `corrupt` adds to them."""
        site = self.site
        clearing = [fill(condition, 0.0) for condition in self._sums.values()]
        steps = [*self._undoing, *clearing, *self.changes, *self.sensing, *self.corruption.drawing]
        if self.has_link_faults:
            steps.append(open_links(site.each_agent, self.conditions, site.start, site.source))
        return [*steps, check_usable(site.each_agent, self.sample, self.conditions)]


@kernel
def assign(block: Block, rows: Indices, values: Matrix) -> None:
    for j in range(len(rows)):
        for m in range(values.shape[1]):
            block[rows[j], m] = values[j, m]


@kernel
def mark_by_chance(chance: Block, probability: Vector, rows: Indices, marks: Row) -> None:
    for j in range(len(rows)):
        marks[rows[j]] = where(chance[j, 0] < probability[j], 1.0, marks[rows[j]])


@kernel
def open_links(agents: Each, conditions: Conditions, start: Indices, source: Indices) -> None:
    for k in agents:
        listening = (conditions.running[k] > 0) & ~(conditions.deaf[k] > 0)
        for link in range(start[k], start[k + 1]):
            sent = (conditions.up[link] > 0) & (conditions.running[source[link]] > 0)
            broken = conditions.severed[link] + conditions.lost[link] > 0
            conditions.sent[link] = sent
            conditions.open[link] = sent & ~broken & (listening | (source[link] == k))


@kernel
def check_usable(agents: Each, sample: Sample, conditions: Conditions) -> None:
    for k in agents:
        power = norm2(sample.u[k])
        sample.power[k] = power
        computing = conditions.running[k] > conditions.idle[k]
        sample.usable[k] = computing & (sample.has_target[k] > 0) & (power > 0)
