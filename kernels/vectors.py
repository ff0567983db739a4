"""Vector arithmetic for kernels.

A complex vector is stored as real, imaginary, real, ... so only `product` and `add_conjugate`
know the difference. Where rows differ in length, the first one sets it.
"""

from adaptnet.kernels.lanes import Block, Indices, Lanes, Row, inline
from adaptnet.kernels.step import kernel


@inline
def norm2(x: Row) -> Lanes:
    total = 0.0
    for m in range(len(x)):
        total += x[m] * x[m]
    return total


@inline
def distance2(x: Row, y: Row) -> Lanes:
    total = 0.0
    for m in range(len(x)):
        gap = x[m] - y[m]
        total += gap * gap
    return total


@inline
def product(u: Row, w: Row, is_complex: bool) -> tuple[Lanes, Lanes]:
    """The real and imaginary part of the sum of u w. Neither is conjugated."""
    real = imaginary = 0.0
    if is_complex:
        for pair in range(len(u) // 2):
            m = 2 * pair
            real += u[m] * w[m] - u[m + 1] * w[m + 1]
            imaginary += u[m] * w[m + 1] + u[m + 1] * w[m]
    else:
        for m in range(len(u)):
            real += u[m] * w[m]
    return real, imaginary


@inline
def add_conjugate(
    u: Row, real: Lanes, imaginary: Lanes, start: Row, out: Row, is_complex: bool
) -> None:
    """Set out = start + conj(u) (real + j imaginary)."""
    if is_complex:
        for pair in range(len(u) // 2):
            m = 2 * pair
            u_real, u_imaginary = u[m], u[m + 1]
            out[m] = start[m] + (u_real * real + u_imaginary * imaginary)
            out[m + 1] = start[m + 1] + (u_real * imaginary - u_imaginary * real)
    else:
        for m in range(len(u)):
            out[m] = start[m] + u[m] * real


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
