"""What a traced function did: the operations, and the places that they read and write."""

import math
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

import numpy as np


class UntraceableError(Exception):
    """Valid NumPy that cannot be compiled. The message says what to write instead."""


class MixingError(ValueError):
    """Code reached across trials or agents."""

    def __init__(self, problem: str, named_the_axis: bool = False) -> None:
        super().__init__(problem)
        self.named_the_axis = named_the_axis


class Axis(Enum):
    """An axis without a fixed length. Compiled code sees one trial of one agent at a time."""

    NEIGHBOR = "neighbor"
    TRIAL = "trial"
    AGENT = "agent"

    def __repr__(self) -> str:
        return self.value

    def __index__(self, *operands: object) -> int:
        raise UntraceableError(
            f"the length of the {self.value} axis is not known when compiling. Make arrays with "
            "np.zeros_like, and count the neighbors that were heard with heard.valid.sum()."
        )

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __index__
    __truediv__ = __rtruediv__ = __floordiv__ = __lt__ = __gt__ = __index__  # noqa: PIE796


Shape = tuple[int | Axis, ...]


class Scope(Enum):
    """Which rows of an array an agent sees."""

    AGENT = "its own"
    LINK = "those of the links into it"
    HEARD = "the messages that those links brought"
    SHARED = "the only one"
    AGENT_TABLE = "its own, the same in every trial"
    LINK_TABLE = "those of its links in the topology in force, the same in every trial"

    @property
    def per_neighbor(self) -> bool:
        return self in (Scope.LINK, Scope.HEARD, Scope.LINK_TABLE)


@dataclass(frozen=True)
class Place:
    """Some columns of a named array. A complex number takes two."""

    array: str
    scope: Scope
    item: tuple[int, ...] = ()
    dtype: type = float
    offset: int = 0
    row_width: int = 0  # 0: just these columns
    is_sum: bool = False  # shared, but agents only add to it, so their order does not matter

    @property
    def columns(self) -> int:
        return math.prod(self.item) * parts_of(self.dtype)

    @property
    def stride(self) -> int:
        return self.row_width or self.columns

    @property
    def shape(self) -> Shape:
        return (Axis.NEIGHBOR,) * self.scope.per_neighbor + self.item


@dataclass(eq=False, slots=True)
class Node:
    """One operation. Unless it is a view, a reduction or a scan, it works entry by entry.

    A view's detail gives, for each axis of its argument, the index as a formula in its own.
    """

    op: str
    args: tuple["Node", ...]
    shape: Shape
    dtype: type  # bool, float or complex
    detail: Any
    segment: int
    number: int

    @property
    def size(self) -> int:
        """In real numbers, along the axes of fixed length."""
        return math.prod(n for n in self.shape if isinstance(n, int)) * parts_of(self.dtype)


class Store(NamedTuple):
    node: Node
    place: Place
    segment: int
    may_be_early: bool  # nobody looks at the place between segments


EXISTS = "exists"  # the array that says, where links are skipped, which of them an agent sees
REDUCTIONS = ("sum", "product", "highest", "lowest")
SCANS = ("sort", "cumsum")  # they rework an array in place along an axis


class Graph:
    """Every agent finishes a segment before any begins the next."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.stores: list[Store] = []
        self.constants: list[float] = []
        self.segment = 0
        self._known: dict[tuple[Any, ...], Node] = {}

    def add(
        self, op: str, args: tuple[Node, ...], shape: Shape, dtype: type, detail: Any = None
    ) -> Node:
        key = op, args, shape, dtype, detail
        if key not in self._known:
            self._known[key] = Node(op, args, shape, dtype, detail, self.segment, len(self.nodes))
            self.nodes.append(self._known[key])
        return self._known[key]

    def read(self, place: Place) -> Node:
        # Other agents write to a shared place, so each segment finds it changed.
        moment = self.segment if place.scope is Scope.SHARED else 0
        return self.add("input", (), place.shape, place.dtype, (place, moment))

    def write(self, place: Place, node: Node, may_be_early: bool = True) -> None:
        self.stores.append(Store(node, place, self.segment, may_be_early))

    def constant(self, value: Any) -> Node:
        """Values stay out of the code, so that other settings need no other code."""
        array = np.asarray(value)
        if array.dtype.kind not in "biufc":
            raise UntraceableError(f"only numbers can be compiled, but this is {value!r:.40}.")
        dtype = dtype_of(array)
        if not array.shape and array.dtype.kind in "biu" and abs(int(array)) <= 2:
            return self.add("literal", (), (), dtype, dtype(array))
        offset = len(self.constants)
        self.constants += (
            array.astype(complex if dtype is complex else float).ravel().view(float).tolist()
        )
        return self.add("constant", (), array.shape, dtype, offset)


def dtype_of(array: Any) -> type:
    return {"b": bool, "c": complex}.get(array.dtype.kind, float)


def parts_of(dtype: type) -> int:
    return 2 if dtype is complex else 1


def ancestors(nodes: list[Node]) -> list[Node]:
    """The nodes and all that they are computed from, in the order in which they were made."""
    found, waiting = set(nodes), list(nodes)
    while waiting:
        fresh = [arg for arg in waiting.pop().args if arg not in found]
        found.update(fresh)
        waiting += fresh
    return sorted(found, key=lambda node: node.number)
