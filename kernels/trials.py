"""How trials are laid out in arrays: `width` lanes to a tile, and the last tile padded."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_CACHE_LINE, _GAP = 8, 128  # in numbers
_MOST_AT_ONCE = 256  # with more tiles, threads are seldom at adjacent ones


@dataclass(frozen=True)
class Trials:
    count: int
    first: int = 0

    @property
    def width(self) -> int:
        # Padding costs time and memory, and two trials go faster as two tiles on two threads.
        return 1 if self.count <= 2 else 4 if self.count <= 4 else 8

    @property
    def tiles(self) -> int:
        return -(-self.count // self.width)

    @cached_property
    def numbers(self) -> Floats:
        """A Row of one item: each lane's trial. Padding lanes repeat the last trial."""
        return self.to_lanes(self.first + np.arange(self.count, dtype=float)[:, None])

    def split(self, most: int) -> list["Trials"]:
        """At most that many blocks of whole tiles."""
        size = self.width * -(-self.tiles // most)
        return [
            Trials(min(size, self.count - first), first) for first in range(0, self.count, size)
        ]

    def zeros(self, *shape: int) -> Floats:
        """An array [tile, *shape, lane]."""
        return aligned_zeros(self.tiles, *shape, self.width)

    def full(self, value: float, *shape: int) -> Floats:
        array = self.zeros(*shape)
        if value:
            array[...] = value
        return array

    def from_lanes(self, array: Floats, copy: bool = True) -> Floats:
        """[tile, ..., lane] as [trial, ...]. Unless it must be a copy, it may share memory."""
        by_trial = np.array(np.moveaxis(array, -1, 1), order="C", copy=copy or None)
        return by_trial.reshape(self.tiles * self.width, *array.shape[1:-1])[: self.count]

    def to_lanes(self, array: Floats) -> Floats:
        """A copy of [trial, ...] as [tile, ..., lane]."""
        trial = np.minimum(np.arange(self.tiles * self.width), self.count - 1)
        padded = array[trial].reshape(self.tiles, self.width, *array.shape[1:])
        return np.ascontiguousarray(np.moveaxis(padded, 1, -1))


def aligned_zeros(tiles: int, *shape: int) -> Floats:
    """Tiles lie well apart, or a core would fetch ahead into what another is writing."""
    size = math.prod(shape)
    stride = size + -size % _CACHE_LINE + _GAP * (tiles <= _MOST_AT_ONCE)
    memory = np.zeros(tiles * stride + _CACHE_LINE)
    skip = -memory.ctypes.data // 8 % _CACHE_LINE
    rows = memory[skip : skip + tiles * stride].reshape(tiles, stride)
    return rows[:, :size].reshape(tiles, *shape)
