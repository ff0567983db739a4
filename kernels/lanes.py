"""The vocabulary of kernels.

A kernel is written for one trial. Its arrays have a last axis of lanes, one per trial, which
the kernel never indexes: `w[k, m]` is that component in every lane, and arithmetic on it is one
vector instruction. Lanes cannot branch, so they choose with `where`. Nothing is reordered or
fused, so a trial's bits do not depend on how many lanes run beside it.

Each function here says what it means in NumPy. `lowering` says the same to the compiler.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Layout:
    """What a kernel sees of an array: not its first axis if tiled, nor its last if of lanes."""

    ndim: int
    tiled: bool = False
    lanes: bool = False
    integer: bool = False
    per_thread: Literal["scratch", "sums"] | None = None
    columns: int | None = None  # the length of its rows, where the compiler is told it


Lanes: TypeAlias = Any  # one number per trial
Pack: TypeAlias = Any  # a few numbers per trial
Mask: TypeAlias = Any  # one truth value per trial; arrays keep them as 0.0 and 1.0

Row: TypeAlias = Annotated[NDArray[np.float64], Layout(1, tiled=True, lanes=True)]
Block: TypeAlias = Annotated[NDArray[np.float64], Layout(2, tiled=True, lanes=True)]
Stack: TypeAlias = Annotated[NDArray[np.float64], Layout(3, tiled=True, lanes=True)]

# Where threads share the blocks of a kernel, each has its own of these. They begin as zeros.
ScratchRow: TypeAlias = Annotated[NDArray[np.float64], Layout(1, True, True, False, "scratch")]
ScratchBlock: TypeAlias = Annotated[NDArray[np.float64], Layout(2, True, True, False, "scratch")]
Places: TypeAlias = Annotated[NDArray[np.int64], Layout(1, True, False, True, "scratch")]
# The kernel only adds to this one, and the threads' own are added up after it.
Sums: TypeAlias = Annotated[NDArray[np.float64], Layout(1, True, True, False, "sums")]

# Sums over the trials of a tile.
Totals: TypeAlias = Annotated[NDArray[np.float64], Layout(2, tiled=True)]

# These are the same in every trial.
Vector: TypeAlias = Annotated[NDArray[np.float64], Layout(1)]
Matrix: TypeAlias = Annotated[NDArray[np.float64], Layout(2)]
Matrices: TypeAlias = Annotated[NDArray[np.float64], Layout(3)]
Indices: TypeAlias = Annotated[NDArray[np.int64], Layout(1, integer=True)]
IndexMatrix: TypeAlias = Annotated[NDArray[np.int64], Layout(2, integer=True)]

# As a kernel's first parameter, these let it run on one block of the range at a time, on any
# thread. Pass k must write only row k or agent k's links. In an `Each`, it also reads no other row
# that the steps around it write. A `Gathering` may, so it waits for all blocks of the steps
# before it, and an `Each` that follows must leave those rows alone.
Each: TypeAlias = Annotated[range, "each"]
Gathering: TypeAlias = Annotated[range, "gathering"]
Whole: TypeAlias = Annotated[range, "whole"]  # never cut
RANGES = ("each", "gathering", "whole")

# A parameter `now: Round = NOW` receives the current round.
Round: TypeAlias = Annotated[int, "round"]
NOW = -1
WIDEST = 8  # lanes

Function = TypeVar("Function", bound=Callable[..., Any])
INLINED: set[Callable[..., Any]] = set()


def inline(function: Function) -> Function:
    """Let kernels call this function."""
    INLINED.add(function)
    return function


def where(mask: Mask, chosen: Lanes, other: Lanes) -> Lanes:
    return np.where(mask, chosen, other)


def sqrt(x: Lanes) -> Lanes:
    return np.sqrt(x)


def exp(x: Lanes) -> Lanes:
    return np.exp(x)


def floor(x: Lanes) -> Lanes:
    return np.floor(x)


def rint(x: Lanes) -> Lanes:
    return np.rint(x)


def to_lanes(x: float) -> Lanes:
    """The same number in every lane."""
    return x


def wide(row: Row) -> Row:
    """The same numbers, WIDEST at a time whatever the lanes. Narrower lanes repeat to match."""
    raise NotImplementedError


def pack(row: Row, first: int, length: int) -> Pack:
    """Consecutive numbers as one value. Arithmetic works on each, and repeats a single number."""
    raise NotImplementedError


def put(row: Row, first: int, length: int, value: Pack) -> None:
    raise NotImplementedError


def joined(*numbers: Lanes) -> Pack:
    raise NotImplementedError


def arranged(order: tuple[int, ...], length: int, *packs: Pack) -> Pack:
    """The numbers at these places in one or two packs of that length, laid end to end."""
    raise NotImplementedError


def few(count: int) -> range:
    """A range that is too short to gain from being vectorized."""
    return range(count)


def address_of(row: Row, first: int = 0) -> int:
    """Of its entry `first`, for `row_at`."""
    raise NotImplementedError


def row_at(address: int, length: int) -> Row:
    raise NotImplementedError


def local_row(size: int) -> Row:
    """A few numbers that last for one call. Nothing else can point at them, so they are quick."""
    raise NotImplementedError


def to_float(x: Lanes) -> Lanes:
    return np.asarray(x).astype(np.float64)


def to_integer(x: Lanes) -> Lanes:
    return np.asarray(x).astype(np.int64)


def float_bits(x: Lanes) -> Lanes:
    return np.asarray(x, np.float64).view(np.int64)


def from_bits(x: Lanes) -> Lanes:
    return np.asarray(x, np.int64).view(np.float64)


def anywhere(mask: Mask) -> bool:
    """Whether it holds in any lane. Branch on this only to skip work that would change nothing."""
    return bool(np.any(mask))


def across(x: Lanes) -> float:
    """The sum over lanes. For recording only: its rounding depends on their number."""
    return float(np.sum(x))


def largest(x: Lanes) -> float:
    """Over lanes. Use it only to find work that some lane needs."""
    return float(np.max(x))


def prefetch(row: Row) -> None:
    """Start loading both ends of the row into the cache."""


def call(address: int, arguments: int, now: int) -> None:
    """Run the compiled kernel at `address`. It has a meaning in compiled code only."""
    raise NotImplementedError


def call_c(address: int, first: int, second: int, third: int) -> int:
    """Run a C function of up to three integers or pointers. Only 32 bits of an `int` count."""
    raise NotImplementedError


@inline
def maximum(x: Lanes, y: Lanes) -> Lanes:
    """The larger value, or `y` if either is NaN."""
    return where(x > y, x, y)


@inline
def minimum(x: Lanes, y: Lanes) -> Lanes:
    """The smaller value, or `y` if either is NaN."""
    return where(x < y, x, y)
