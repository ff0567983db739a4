"""Vector arithmetic for kernels.

A complex vector is stored as real, imaginary, real, ... so only `product` knows the
difference. Where rows differ in length, the first one sets it.
"""

from adaptnet.kernels.lanes import (
    Block,
    Indices,
    Lanes,
    Pack,
    Row,
    arranged,
    few,
    float_bits,
    from_bits,
    inline,
    joined,
    maximum,
    pack,
    put,
    to_lanes,
)
from adaptnet.kernels.step import kernel


@inline
def norm2(x: Row) -> Lanes:
    return _sum_of_squares(x, x, False)


@inline
def distance2(x: Row, y: Row) -> Lanes:
    return _sum_of_squares(x, y, True)


@inline
def sum_of_four(four: Pack) -> Lanes:
    two = arranged((0, 1), 4, four) + arranged((2, 3), 4, four)
    return arranged((0,), 2, two) + arranged((1,), 2, two)


@inline
def _gap2(x: Row, y: Row, m: int, length: int, subtracts: bool) -> Pack:
    gap = pack(x, m, length) - pack(y, m, length) if subtracts else pack(x, m, length)
    return gap * gap


@inline
def _sum_of_squares(x: Row, y: Row, subtracts: bool) -> Lanes:
    total = to_lanes(0.0)
    if len(x) >= 4:
        four = _gap2(x, y, 0, 4, subtracts)
        for j in few((len(x) >> 2) - 1):
            four += _gap2(x, y, 4 * j + 4, 4, subtracts)
        total = sum_of_four(four)
    if len(x) & 2:
        two = _gap2(x, y, len(x) & -4, 2, subtracts)
        total += arranged((0,), 2, two) + arranged((1,), 2, two)
    if len(x) & 1:
        total += _gap2(x, y, len(x) - 1, 1, subtracts)
    return total


@inline
def largest_size(x: Row) -> Lanes:
    """The largest absolute value, or NaN if there is one: as bits, it is above all numbers."""
    four = float_bits(joined(0.0, 0.0, 0.0, 0.0))
    for j in few(len(x) >> 2):
        four = maximum(float_bits(abs(pack(x, 4 * j, 4))), four)
    two = maximum(arranged((0, 1), 4, four), arranged((2, 3), 4, four))
    most = maximum(arranged((0,), 2, two), arranged((1,), 2, two))
    for j in few(len(x) & 3):
        most = maximum(float_bits(abs(x[len(x) - 1 - j])), most)
    return from_bits(most)


@inline
def product(u: Row, w: Row, is_complex: bool) -> tuple[Lanes, Lanes]:
    """The real and imaginary part of the sum of u w. Neither is conjugated."""
    straight = crossed = joined(0.0, 0.0, 0.0, 0.0)
    for j in few(len(u) >> 2):
        straight += pack(u, 4 * j, 4) * pack(w, 4 * j, 4)
        if is_complex:
            crossed += pack(u, 4 * j, 4) * arranged((1, 0, 3, 2), 4, pack(w, 4 * j, 4))
    real = imaginary = to_lanes(0.0)
    if is_complex:
        real, imaginary = (
            sum_of_four(arranged((0, 5, 2, 7), 4, straight, -straight)),
            sum_of_four(crossed),
        )
        if len(u) & 2:
            m = len(u) - 2
            real += u[m] * w[m] - u[m + 1] * w[m + 1]
            imaginary += u[m] * w[m + 1] + u[m + 1] * w[m]
    else:
        real = sum_of_four(straight)
        for j in few(len(u) & 3):
            real += u[(len(u) & -4) + j] * w[(len(u) & -4) + j]
    return real, imaginary


@inline
def row_for(block: Block, k: int) -> Row:
    """Row k, or the only one."""
    row: Row = block[min(k, len(block) - 1)]
    return row


@inline
def scale_row(row: Row, factor: Lanes) -> None:
    for j in few(len(row) >> 2):
        put(row, 4 * j, 4, factor * pack(row, 4 * j, 4))
    for j in few(len(row) & 3):
        row[len(row) - 1 - j] *= factor


@inline
def copy_row(source: Row, target: Row, length: int) -> None:
    for m in range(length):
        target[m] = source[m]


@inline
def fill_row(row: Row, value: Lanes) -> None:
    for m in range(len(row)):
        row[m] = value


@kernel
def fill(row: Row, value: float) -> None:
    fill_row(row, value)


@kernel
def fill_rows(block: Block, rows: Indices, value: float) -> None:
    for j in range(len(rows)):
        fill_row(block[rows[j]], value)


@kernel
def copy_block(source: Block, target: Block) -> None:
    """Copy the rows and columns that both blocks have."""
    for k in range(min(len(source), len(target))):
        copy_row(source[k], target[k], min(source.shape[1], target.shape[1]))


@kernel
def copy_rows(source: Block, source_rows: Indices, target: Block, target_rows: Indices) -> None:
    for j in range(len(source_rows)):
        copy_row(source[source_rows[j]], target[target_rows[j]], source.shape[1])
