"""Counter-based random numbers: each is a function of (key, agent or link, trial, round, index).

So draws do not depend on placement or on what else is drawn, and there is no state to save.
"""

import math
from typing import NamedTuple

from adaptnet.kernels.elementary import polynomial, split_mantissa
from adaptnet.kernels.lanes import (
    NOW,
    WIDEST,
    Block,
    Each,
    Indices,
    Lanes,
    Round,
    Row,
    ScratchBlock,
    few,
    float_bits,
    from_bits,
    inline,
    joined,
    put,
    sqrt,
    to_float,
    to_integer,
    where,
    wide,
)
from adaptnet.kernels.step import Step, kernel
from adaptnet.kernels.trials import Floats, aligned_zeros

WORD = 0xFFFFFFFF
_BATCH = 384  # counters over all lanes, which fit the first cache
_LN_2, _QUARTER_TURN = math.log(2), math.pi / 2

# Taylor series, highest power first. Each is exact to 1e-11, finer than the 32 bits it is fed.
_ARTANH = tuple(1 / n for n in range(13, 0, -2))
_SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(5, -1, -1))
_COSINE = tuple((-1) ** n / math.factorial(2 * n) for n in range(6, -1, -1))

Words = tuple[Lanes, Lanes, Lanes, Lanes]


class Stream(NamedTuple):
    key: int
    owners: Indices  # the number of the agent or link that each row is drawn for
    trial: Row


@inline
def philox(c0: Lanes, c1: Lanes, c2: Lanes, c3: Lanes, key: Lanes) -> Words:
    """Philox4x32-10 (Salmon, Moraes, Dror and Shaw, SC 2011)."""
    k0, k1 = key & WORD, (key >> 32) & WORD
    for _ in range(10):
        first, second = (c0 & WORD) * 0xD2511F53, (c2 & WORD) * 0xCD9E8D57
        c0, c1, c2, c3 = (second >> 32) ^ c1 ^ k0, second, (first >> 32) ^ c3 ^ k1, first
        k0, k1 = k0 + 0x9E3779B9, k1 + 0xBB67AE85
    return c0 & WORD, c1 & WORD, c2 & WORD, c3 & WORD


@inline
def _uniform(word: Lanes) -> Lanes:
    return (to_float(word) + 0.5) * 2.0**-32


@inline
def _log(x: Lanes) -> Lanes:
    exponent, s = split_mantissa(x)
    return exponent * _LN_2 + 2.0 * s * polynomial(_ARTANH, s * s)


@inline
def _box_muller(radial: Lanes, angular: Lanes) -> tuple[Lanes, Lanes]:
    """Two standard normals. The largest possible is 6.76; one draw in 7e10 would exceed it."""
    radius = sqrt(-2.0 * _log(_uniform(radial)))
    # The top two bits choose the quadrant, and the others an angle within 45 degrees of its axis.
    angle = (_uniform((angular * 4) & WORD) - 0.5) * _QUARTER_TURN
    sine = angle * polynomial(_SINE, angle * angle)
    cosine = polynomial(_COSINE, angle * angle)
    quarter = (angular & 2**30) > 0
    radius = where((angular & 2**31) > 0, -radius, radius)
    return radius * where(quarter, -sine, cosine), radius * where(quarter, cosine, sine)


def draw_normal(out: Floats, stream: Stream) -> Step:
    return draw(range(out.shape[1]), out, stream, True, _batch_for(out))


def draw_uniform(out: Floats, stream: Stream) -> Step:
    return draw(range(out.shape[1]), out, stream, False, _batch_for(out))


def _batch_for(out: Floats) -> Floats:
    """Room for the four words of each counter, for a few whole rows."""
    tiles, rows, columns, width = out.shape
    per_row = max(-(-columns // 4), 1)
    batches = max(-(-rows // max(_BATCH // width // per_row, 1)), 1)
    counters = max(-(-rows // batches), 1) * per_row  # even, since a short batch costs as much
    return aligned_zeros(tiles, 4, counters + -counters % (WIDEST // width), width)


@kernel
def draw(
    each: Each, out: Block, stream: Stream, normal: bool, batch: ScratchBlock, now: Round = NOW
) -> None:
    # Each stage is a short loop of its own over a batch, so the processor overlaps its passes.
    # With few trials, counters fill the lanes that are left.
    columns = out.shape[1]
    per_row = max((columns + 3) // 4, 1)
    most = batch.shape[1] // per_row
    for number in range((each.stop - each.start + most - 1) // most):
        first = each.start + number * most
        rows = min(most, each.stop - first)
        for row in range(rows):
            for index in few(per_row):
                batch[0, row * per_row + index] = from_bits(index)
                batch[1, row * per_row + index] = from_bits(stream.owners[first + row])
        _encrypt(batch, stream, now)
        for pair in range(min((columns + 1) // 2, 2)):
            _transform(wide(batch[2 * pair]), wide(batch[2 * pair + 1]), normal)
        for row in range(rows):
            for index in few(columns >> 2):
                j = row * per_row + index
                put(
                    out[first + row],
                    4 * index,
                    4,
                    joined(batch[0, j], batch[1, j], batch[2, j], batch[3, j]),
                )
            for m in few(columns & 3):
                out[first + row, (columns & -4) + m] = batch[m, (row + 1) * per_row - 1]


@inline
def _encrypt(batch: Block, stream: Stream, now: int) -> None:
    trial = to_integer(stream.trial[0])
    for j in range(len(wide(batch[0]))):
        index, owner = float_bits(wide(batch[0])[j]), float_bits(wide(batch[1])[j])
        # A link's number is too long for one word: the rest joins the key.
        words = philox(index, owner & WORD, trial, (trial & 0) + now, (owner >> 32) ^ stream.key)
        for n in range(4):
            wide(batch[n])[j] = from_bits(words[n])


@inline
def _transform(a: Row, b: Row, normal: bool) -> None:
    if normal:
        for j in range(len(a)):
            a[j], b[j] = _box_muller(float_bits(a[j]), float_bits(b[j]))
    else:
        for j in range(len(a)):
            a[j], b[j] = _uniform(float_bits(a[j])), _uniform(float_bits(b[j]))
