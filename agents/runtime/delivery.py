"""From what was sent to what is heard: forgery, noise, rejection, loss and delay."""

from typing import NamedTuple

import numpy as np

from adaptnet.agents.runtime.layout import SILENT, Exchange
from adaptnet.agents.runtime.tally import (
    COMBINED,
    DELIVERED,
    DROPPED,
    IN_FLIGHT,
    REJECTED,
    SENT,
    SENT_FRESH,
)
from adaptnet.base.values import Floats, Integers
from adaptnet.environment.network.links import distinct
from adaptnet.environment.world import Conditions, World
from adaptnet.kernels.lanes import (
    NOW,
    Block,
    Each,
    Gathering,
    Indices,
    Mask,
    Round,
    Row,
    Stack,
    Sums,
    anywhere,
    inline,
    joined,
    largest,
    maximum,
    pack,
    put,
    to_lanes,
    where,
)
from adaptnet.kernels.step import Step, kernel
from adaptnet.kernels.tracing.binding import Mail
from adaptnet.kernels.vectors import copy_rows, largest_size

TOO_LARGE = 1e100
_COUNTS = 5  # of messages, by their fate


class Reach(NamedTuple):
    """Where intruders can alter an exchange."""

    forgers: Integers  # rows of the site
    links: Integers


class Post(NamedTuple):
    """Agent k's links are start[k] to start[k + 1], sorted by sender to fix the order of sums."""

    rows: Block
    start: Indices
    source: Indices  # per link, its row
    self_link: Indices
    valid: Row  # per link. Where it is 0, the row may hold anything, NaN included
    flag: int  # the column of `sampled`, or -1
    silent: int  # the same for `silent`
    censored: bool


class Screening(NamedTuple):
    is_steady: bool  # only an unsound message can change which links bring one
    unsound: Row  # how many there are in this round
    was_sound: Row  # whether there was none when links were last checked


class Mailbox:
    """One exchange's messages at a site, each in a row.

    The site's rows come first. An intruder then has a second row for what it puts on the wire,
    and a link on which messages can be altered has a row of its own.
    """

    def __init__(
        self,
        name: str,
        exchange: Exchange,
        number: int,
        world: World,
        reach: Reach,
        stand_ins: bool,
    ) -> None:
        self.exchange, self._number, self._world = exchange, number, world
        self._name, site = f"{name}/{exchange.mail}", world.site
        self._altered = distinct(reach.links, world.corrupted, world.delayed)
        first, forgers = len(site.row_agents), len(reach.forgers)
        self.forgers, self.wire = reach.forgers, np.arange(first)  # per row of the site
        self.wire[reach.forgers] = first + np.arange(forgers)
        self._before_link = self.source = site.source
        if forgers + len(self._altered):
            self._before_link = np.where(site.links.is_self, site.source, self.wire[site.source])
            self.source = self._before_link.copy()
            self.source[self._altered] = first + forgers + np.arange(len(self._altered))
        self.rows = site.trials.zeros(first + forgers + len(self._altered), exchange.width)
        self.valid = site.trials.zeros(len(site.links))
        readable = (
            site.trials.zeros(len(site.links))
            if world.has_faults_or_delays and not stand_ins
            else self.valid
        )
        self.mail = Mail(self.rows, self.source, readable)
        site.keep(self._name, site.agents, self.rows[:, : len(site.agents)])

    def delivery(self, forging: list[Step], censored: bool, tally: Floats) -> list[Step]:
        world, site, exchange, rows = self._world, self._world.site, self.exchange, self.rows
        post = Post(
            rows,
            site.start,
            self.source,
            site.self_link,
            self.valid,
            exchange.column("sampled"),
            exchange.column(SILENT),
            censored,
        )
        steps = []
        if len(altered := self._altered):
            steps.append(copy_rows(rows, self._before_link[altered], rows, self.source[altered]))
        vectors = [span for name, span in exchange.spans.items() if exchange.fields[name].item]
        variances = np.array([exchange.column(name) for name in exchange.variances], np.int64)
        sound = site.trials.zeros(rows.shape[1])
        steps += [*forging, *world.corrupt(rows, self.source, vectors, self._number)]
        is_steady = not world.has_faults_or_delays and max(post.flag, post.silent) < 0
        zeros = site.trials.zeros
        screening, counts = Screening(is_steady, zeros(1), zeros(1)), zeros(_COUNTS)
        steps += [
            screen(range(rows.shape[1]), rows, variances, sound, screening.unsound),
            check_links(site.each_agent, post, world.conditions, sound, screening, counts),
            count_traffic(screening, counts, zeros(_COUNTS), tally),
        ]
        if world.longest_delay:
            links, owners = world.delayed, site.links.numbers[world.delayed]
            queue = site.trials.zeros(len(links), world.longest_delay + 1, exchange.width + 1)
            site.keep(f"{self._name} queue", owners, queue, fit=_to_ring)
            queued = site.state(f"{self._name} queued", owners)
            receivers = site.row_of[site.links.receiver[links]]
            steps.append(delay(post, world.conditions, links, receivers, queue, queued, tally))
        if self.mail.valid is not self.valid:
            steps.append(mark_readable(site.each_agent, post, sound, self.mail.valid))
        return steps


def _to_ring(queue: Floats, shape: tuple[int, ...]) -> Floats:
    """[trial, link, slot, column] with another number of slots, as a new event may need."""
    ring = np.zeros(queue.shape[:2] + shape)
    trial, link, slot = np.nonzero(queue[..., -1])
    messages = queue[trial, link, slot]
    ring[trial, link, messages[:, -1].astype(np.int64) % shape[0]] = messages
    return ring


@inline
def is_traffic(post: Post, message: Row) -> Mask:
    """Under censoring, an unsampled agent's message is none."""
    return (message[max(post.flag, 0)] > 0) | (not post.censored)


@kernel
def screen(each: Each, rows: Block, variances: Indices, sound: Row, unsound: Sums) -> None:
    found = to_lanes(0.0)
    for row in each:
        message = rows[row]
        is_sound = largest_size(message) < TOO_LARGE
        for j in range(len(variances)):
            is_sound &= message[variances[j]] >= 0
        sound[row] = is_sound
        found += ~is_sound
    unsound[0] += found


@inline
def _needs_checking(screening: Screening) -> bool:
    """On steady links, a round in which all messages are sound goes as the last such round did."""
    is_usual = (screening.unsound[0] == 0) & (screening.was_sound[0] > 0)
    return anywhere(~(is_usual & screening.is_steady))


@kernel
def check_links(
    agents: Gathering,
    post: Post,
    conditions: Conditions,
    sound: Row,
    screening: Screening,
    counts: Sums,
) -> None:
    if not _needs_checking(screening):
        return
    sent = fresh = arrived = delivered = combined = 0.0
    for k in agents:
        for link in range(post.start[k], post.start[k + 1]):
            is_open = conditions.open[link]
            if link == post.self_link[k]:
                post.valid[link] = is_open
                combined += is_open
                continue
            row = post.source[link]
            counted = conditions.sent[link]
            if post.silent >= 0:
                speaks = ~(post.rows[row, post.silent] > 0)
                is_open, counted = is_open * speaks, counted * speaks
            valid = is_open * sound[row]
            post.valid[link] = valid
            combined += valid
            if post.flag >= 0:
                sampled = where(post.rows[row, post.flag] > 0, counted, 0.0)
                fresh += sampled
                counted = sampled if post.censored else counted
            sent += counted
            arrived += counted * is_open
            delivered += counted * valid
    found = joined(sent, fresh, arrived, delivered, combined)
    put(counts, 0, _COUNTS, pack(counts, 0, _COUNTS) + found)


@kernel
def count_traffic(screening: Screening, counts: Row, last: Row, tally: Row) -> None:
    """`last` keeps the counts of the last round whose links were checked."""
    if _needs_checking(screening):
        screening.was_sound[0], screening.unsound[0] = screening.unsound[0] == 0, 0.0
        for n in range(_COUNTS):
            last[n], counts[n] = counts[n], 0.0
    sent, fresh, arrived, delivered, combined = last[0], last[1], last[2], last[3], last[4]
    tally[SENT] += sent
    tally[SENT_FRESH] += fresh
    tally[DELIVERED] += delivered
    tally[DROPPED] += sent - delivered
    tally[REJECTED] += arrived - delivered
    tally[COMBINED] += combined


@kernel
def delay(
    post: Post,
    conditions: Conditions,
    links: Indices,
    receivers: Indices,
    queue: Stack,
    queued: Row,
    tally: Row,
    now: Round = NOW,
) -> None:
    """A slot holds a message and the round in which it is due. Of several, the newest counts."""
    slots, width = queue.shape[1], post.rows.shape[1]
    for j in range(len(links)):
        link, k = links[j], receivers[j]
        message, was_valid = post.rows[post.source[link]], post.valid[link] > 0
        was_counted = was_valid & is_traffic(post, message)
        waiting = where(was_valid, conditions.delay[link], 0.0)
        on_time = was_valid & (waiting == 0)
        while anywhere(waiting > 0):
            rounds = largest(waiting)
            held, slot = waiting == rounds, queue[j, (now + int(rounds)) % slots]
            replaced = held & (slot[width] > 0) & is_traffic(post, slot)
            for m in range(width):
                slot[m] = where(held, message[m], slot[m])
            slot[width] = where(held, now + rounds, slot[width])
            queued[j] += (held & was_counted) - replaced
            tally[DROPPED] += replaced
            waiting = where(held, 0.0, waiting)

        slot = queue[j, now % slots]
        arrives = slot[width] > 0
        listening = (conditions.running[k] > 0) & (conditions.up[link] > conditions.deaf[k])
        taken, counted = arrives & listening & ~on_time, arrives & is_traffic(post, slot)
        for m in range(width):
            message[m] = where(taken, slot[m], message[m])
        slot[width], post.valid[link] = 0.0, on_time | taken
        queued[j] -= counted
        tally[COMBINED] += (on_time | taken) - was_valid
        tally[DELIVERED] += (counted & taken) - (was_counted & ~on_time)
        tally[DROPPED] += counted & ~taken
        tally[IN_FLIGHT] += queued[j]


@kernel
def mark_readable(agents: Gathering, post: Post, sound: Row, readable: Row) -> None:
    """A message that gets no weight does no harm, unless it holds NaN or the like."""
    for link in range(post.start[agents.start], post.start[agents.stop]):
        readable[link] = maximum(post.valid[link], sound[post.source[link]])
