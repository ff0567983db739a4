"""What links do to the messages on them: delay, noise and flipped bits. Events add up here."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from adaptnet.base.values import Floats, Integers
from adaptnet.environment.network.links import distinct, locate
from adaptnet.environment.randomness import Stream, draw, draw_normal
from adaptnet.environment.site import Site
from adaptnet.kernels.lanes import (
    Block,
    Indices,
    Vector,
    anywhere,
    float_bits,
    floor,
    from_bits,
    to_integer,
    where,
)
from adaptnet.kernels.step import Schedule, Step, kernel
from adaptnet.kernels.vectors import fill_rows


class LinkFault(NamedTuple):
    """One event's part in a condition of links."""

    links: Integers  # their numbers
    sizes: Floats  # per link: the most rounds, the standard deviation, or the probability
    schedule: Schedule
    purpose: tuple[int, ...]  # keys its draws

    def at(self, site: Site) -> tuple[Integers, Floats]:
        """The site's links among its own, and their sizes."""
        here, links = locate(self.links, site.links.numbers)
        return links, self.sizes[here]


def longest_total(delays: Sequence[LinkFault]) -> int:
    """The most rounds that the delays can add up to on one link."""
    links = distinct(*(delay.links for delay in delays))
    edges = [(delay.schedule.start, 1, n) for n, delay in enumerate(delays)]
    edges += [(delay.schedule.stop, -1, n) for n, delay in enumerate(delays)]
    totals, longest = np.zeros(len(links)), 0
    for _, sign, n in sorted(edges):
        places = np.searchsorted(links, delays[n].links)
        totals[places] += sign * delays[n].sizes
        longest = max(longest, int(totals[places].max(initial=0)))
    return longest


class Draws:
    """Random numbers that the very next step uses up, so that all events can share their room."""

    def __init__(self, site: Site) -> None:
        self._trials = site.trials
        self._rooms: dict[tuple[int, int], tuple[Floats, Floats]] = {}

    def __call__(self, stream: Stream, columns: int, normal: bool = False) -> tuple[Floats, Step]:
        """A Block with a row for each of the stream's owners, and the step that fills it."""
        shape = len(stream.owners), columns
        if shape not in self._rooms:
            out = self._trials.zeros(*shape)
            self._rooms[shape] = out, draw_normal(out, stream).arguments[-1]
        out, batch = self._rooms[shape]
        return out, draw(range(shape[0]), out, stream, normal, batch)


class Corruption:
    """All the noise and flipped bits at a site."""

    def __init__(self, site: Site, draws: Draws) -> None:
        self._site, self._draws = site, draws
        self.noises: list[LinkFault] = []
        self.flips: list[LinkFault] = []
        self.drawing: list[Step] = []  # these come once in a round, before any use
        self._sums: dict[tuple[int, int, int], Floats] = {}

    def links(self, faults: Iterable[LinkFault]) -> Integers:
        return self._site.find_links(distinct(*(fault.links for fault in faults)))

    def steps(
        self, mail: Floats, source: Integers, vectors: Iterable[range], exchange: int
    ) -> list[Step]:
        site, steps = self._site, []
        if len(noisy := self.links(self.noises)):
            steps += [
                add_noise(
                    self.summed_noise(exchange, place, len(span)), source[noisy], span.start, mail
                )
                for place, span in enumerate(vectors)
            ]
        for fault in self.flips:
            links, probability = fault.at(site)
            stream = site.stream(site.links.numbers[links], *fault.purpose, exchange)
            chance, drawing = self._draws(stream, 3)
            flipping = flip_bits(chance, probability, source[links], mail)
            steps += [drawing.during(fault.schedule), flipping.during(fault.schedule)]
        return steps

    def summed_noise(self, exchange: int, place: int, size: int) -> Floats:
        """For one vector of a round, on each noisy link. All algorithms get the same."""
        if (key := (exchange, place, size)) not in self._sums:
            site, noisy = self._site, self.links(self.noises)
            total = self._sums[key] = site.trials.zeros(len(noisy), size)
            self.drawing.append(fill_rows(total, np.arange(len(noisy)), 0.0))
            for fault in self.noises:
                links, std = fault.at(site)
                purpose = (*fault.purpose, key[:2]) if any(key[:2]) else fault.purpose
                stream = site.stream(site.links.numbers[links], *purpose)
                white, drawing = self._draws(stream, size, normal=True)
                adding = add_scaled(white, std, np.searchsorted(noisy, links), total)
                self.drawing += [drawing.during(fault.schedule), adding.during(fault.schedule)]
        return self._sums[key]


@kernel
def add_scaled(white: Block, std: Vector, rows: Indices, total: Block) -> None:
    for j in range(len(rows)):
        for m in range(white.shape[1]):
            total[rows[j], m] += std[j] * white[j, m]


@kernel
def add_noise(noise: Block, rows: Indices, column: int, mail: Block) -> None:
    for j in range(len(rows)):
        for m in range(noise.shape[1]):
            mail[rows[j], column + m] += noise[j, m]


@kernel
def flip_bits(chance: Block, probability: Vector, rows: Indices, mail: Block) -> None:
    """The three chances say whether, in which column, and which of its 64 bits."""
    for j in range(len(rows)):
        hit, message = chance[j, 0] < probability[j], mail[rows[j]]
        if anywhere(hit):
            column = floor(chance[j, 1] * len(message))
            bit = to_integer(chance[j, 0] * 0.0 + 1.0) << to_integer(floor(chance[j, 2] * 64.0))
            for m in range(len(message)):
                flipped = from_bits(float_bits(message[m]) ^ bit)
                message[m] = where(hit & (column == m), flipped, message[m])
