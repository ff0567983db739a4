"""Consecutive entries as one value, so that even a single trial fills a vector instruction.

A pack of complex entries is a pair of packs, or else one pack that is woven as in memory: real,
imaginary, real, ... It stays woven through sums, products and choices.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from adaptnet.kernels.tracing.formulas import Parts, formula, padded


class Span(NamedTuple):
    """In an index, it stands for `length` consecutive positions."""

    first: str
    length: int


Index = Sequence[str | Span]


class Woven(tuple[str, ...]):
    """The one name of a woven pack."""

    __slots__ = ()


def span(first: str, length: int) -> str | Span:
    return Span(first, length) if length > 1 else first


def length_of(index: Index) -> int:
    return next((i.length for i in index if isinstance(i, Span)), 1)


def single(index: Index, offset: int = 0) -> list[str]:
    """The index of one of the entries."""
    return [f"{i.first} + {offset}" if isinstance(i, Span) else i for i in index]


def through_view(formulas: Sequence[str], index: Index) -> Index | None:
    """The index into what a view shows, unless the view takes a span apart."""
    bracketed = [i if i.isalnum() else f"({i})" for i in single(index)]
    inner: list[str | Span] = [f.format(*bracketed) for f in formulas]
    for axis, item in enumerate(index):
        moved = [n for n, f in enumerate(formulas) if f"{{{axis}}}" in f]
        if isinstance(item, Span) and moved:
            if moved[1:] or not re.fullmatch(r"(\d+ \+ 1 \* )?\{\d+\}", formulas[moved[0]]):
                return None
            inner[moved[0]] = Span(str(inner[moved[0]]), item.length)
    return inner


def arranged(order: Iterable[int], length: int, *packs: str) -> str:
    return f"arranged({tuple(order)}, {length}, {', '.join(packs)})"


def woven(value: Parts, length: int) -> Woven:
    if isinstance(value, Woven):
        return value
    order = (n + part * length for n in range(length) for part in (0, 1))
    return Woven([arranged(order, length, *padded(value, 2))])


def apart(value: Parts, length: int) -> Parts:
    if not isinstance(value, Woven):
        return value
    return tuple(arranged(range(part, 2 * length, 2), 2 * length, *value) for part in (0, 1))


def packed_formula(op: str, length: int, *operands: Parts) -> Parts:
    is_complex = [isinstance(value, Woven) or len(value) == 2 for value in operands]
    match op, is_complex:
        case _ if not any(isinstance(value, Woven) for value in operands):
            return formula(op, *operands)
        case (("add" | "subtract" | "negative" | "convert"), _) if all(is_complex):
            alike = operands
        case ("multiply", [False, True]) | ("multiply" | "divide", [True, False]):
            alike = tuple(v if c else v * 2 for v, c in zip(operands, is_complex, strict=True))
        case "conjugate", _:
            ((a,),) = operands
            order = (n + 2 * length * (n % 2) for n in range(2 * length))
            return Woven([arranged(order, 2 * length, a, f"-{a}")])
        case "multiply", [True, True]:
            other, (a,) = sorted(operands, key=lambda value: isinstance(value, Woven))
            real, imaginary = apart(other, length)
            (straight,) = woven((real, real), length)
            (crossed,) = woven((f"-{imaginary}", imaginary), length)
            return Woven([f"{a} * {straight} + {_swapped(a, length)} * {crossed}"])
        case "where", _:
            alike = (operands[0] * 2, *operands[1:])
        case _:
            return formula(op, *(apart(value, length) for value in operands))
    return Woven(formula(op, *(woven(value, length) for value in alike)))


def products(length: int, *factors: Parts) -> Parts:
    """Packs of the real products in |a|^2, or in each part of a b before any is subtracted."""
    (a,), (b,) = woven(factors[0], length), woven(factors[-1], length)
    return (f"{a} * {b}", f"{a} * {_swapped(b, length)}")[: len(factors)]


def _swapped(name: str, length: int) -> str:
    """A woven pack with each entry's parts exchanged."""
    return arranged((n ^ 1 for n in range(2 * length)), 2 * length, name)
