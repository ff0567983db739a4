"""Writes one segment of a traced round as the source of a kernel, which loops over the agents."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from adaptnet.kernels.tracing import packs
from adaptnet.kernels.tracing.cells import Cells, Locator
from adaptnet.kernels.tracing.formulas import LOGICAL, STEPS, Parts, padded
from adaptnet.kernels.tracing.fusion import SUMS_AT_ONCE, fused, is_per_neighbor, is_total
from adaptnet.kernels.tracing.graph import SCANS, Axis, Node, Place, Shape, parts_of
from adaptnet.kernels.tracing.listing import Listing, Segment, spelled
from adaptnet.kernels.tracing.packs import Index, Span, Woven
from adaptnet.kernels.tracing.schedule import Statement

Totals = list[tuple[Index, Parts]]  # entries of a reduction, and their values so far
_NUMBERS_AT_ONCE = 8  # a single trial has them in one vector


class Writer:
    def __init__(self, statements: list[Statement], segment: int, skips_links: bool) -> None:
        self._statements = {statement.node: statement for statement in statements}
        self._segment, self._out = segment, Listing()
        self._locator = Locator(self._out, statements, skips_links)
        self._scalars: dict[Node, Parts] = {}
        self._entries: dict[tuple[Node, tuple[str | Span, ...]], Parts] = {}

    def write(self) -> Segment | None:
        own = (s for s in self._statements.values() if s.segment == self._segment)
        for group in fused(own, self._statements):
            nodes = [statement.node for statement in group]
            if is_total(nodes[0]) or is_per_neighbor(nodes[0]):
                self._pass_over_neighbors(nodes)
            else:
                self._compute(nodes[0])
            self._entries = {}
        for statement in self._statements.values():
            for place, segment in statement.copies:
                if segment == self._segment:
                    self._copy(statement.node, place)
        return self._out.finish()

    def _copy(self, node: Node, place: Place) -> None:
        for (index,) in self._chunks(node.shape, place.dtype, _NUMBERS_AT_ONCE):
            value = self._entry(node, index)
            self._store(
                self._locator.in_place(place, packs.single(index)), place.dtype, index, value
            )

    def _pass_over_neighbors(self, nodes: list[Node]) -> None:
        totals = {}
        for node in filter(is_total, nodes):
            (entries,) = self._chunks(node.shape, node.dtype, SUMS_AT_ONCE)
            totals[node] = self._begin_totals(node, entries)
        with self._loop(Axis.NEIGHBOR) as neighbor:
            for node in nodes:
                if node in totals:
                    self._accumulate(node, totals[node], neighbor)
                else:
                    self._compute(node, neighbor)
        for node, parts in totals.items():
            for index, total in parts:
                self._keep(node, index, total)

    def _compute(self, node: Node, *row: str) -> None:
        at_once = _NUMBERS_AT_ONCE
        if node.op in STEPS:
            is_along_rows = node.detail == len(node.shape)
            at_once = 1 if is_along_rows else SUMS_AT_ONCE
        for chunk in self._chunks(node.shape[len(row) :], node.dtype, at_once):
            entries = [[*row, *index] for index in chunk]
            if node.op in STEPS:
                values = self._reduce(node, entries)
            elif node.op in SCANS:
                values = [self._entry(node.args[0], index) for index in entries]
            else:
                values = [self._operate(node, index) for index in entries]
            # All are read before any is written, or the compiler must assume that they overlap.
            for index, value in zip(entries, values, strict=True):
                self._keep(node, index, value)
        if node.op in SCANS:
            outer, (length, *inner) = node.shape[: node.detail], node.shape[node.detail :]
            with self._loops(outer) as position:
                array, first = self._locator.temporary(node, [*position, *"0" * (1 + len(inner))])
                columns = " * ".join(map(spelled, [*inner, parts_of(node.dtype)]))
                self._out.line(f"{node.op}_rows({array}, {first}, {spelled(length)}, {columns})")

    def _chunks(self, shape: Shape, dtype: type, numbers: int) -> Iterator[list[Index]]:
        """Loops over the shape. Along a last axis of fixed length, that many numbers at a time."""
        last = shape[-1] if shape else None
        if not isinstance(last, int) or numbers == 1:
            with self._loops(shape) as index:
                yield [index]
            return
        each, size = _NUMBERS_AT_ONCE // parts_of(dtype), numbers // parts_of(dtype)

        def spans(index: Index, first: str, length: int) -> list[Index]:
            starts = range(0, length, each)
            return [[*index, packs.span(f"{first} + {m}", min(each, length - m))] for m in starts]

        with self._loops(shape[:-1]) as index:
            if last >= size:
                with self._loops((last // size,)) as (chunk,):
                    yield spans(index, f"{size} * {chunk}", size)
            if last % size:
                yield spans(index, str(last - last % size), last % size)

    def _reduce(self, node: Node, entries: Sequence[Index]) -> list[Parts]:
        (terms,), axis, index = node.args, node.detail, entries[0]
        length = terms.shape[axis]
        if (
            node.op == "sum"
            and packs.length_of(index) == 1
            and isinstance(length, int)
            and length >= 4
        ):
            return [self._long_sum(terms, length, lambda i: [*index[:axis], i, *index[axis:]])]
        totals = self._begin_totals(node, entries)
        with self._loop(length) as position:
            self._accumulate(node, totals, position)
        return [total for _, total in totals]

    def _begin_totals(self, node: Node, entries: Sequence[Index]) -> Totals:
        start = padded((STEPS[node.op][1],), parts_of(node.dtype))
        first = tuple(f"to_lanes({part})" for part in start)
        return [(index, self._out.named(_as_stored(first, node.dtype, index))) for index in entries]

    def _accumulate(self, node: Node, totals: Totals, position: str) -> None:
        for index, total in totals:
            term = self._entry(
                node.args[0], [*index[: node.detail], position, *index[node.detail :]]
            )
            value = packs.packed_formula(STEPS[node.op][0], packs.length_of(index), total, term)
            self._out.line(
                f"{', '.join(total)} = {', '.join(_as_stored(value, node.dtype, index))}"
            )

    def _long_sum(self, terms: Node, length: int, at: Callable[[str | Span], Index]) -> Parts:
        """Four partial sums for each part, in the order in which their numbers lie in memory."""
        is_opened = terms not in self._statements and terms.op in ("abs2", "multiply")
        is_opened &= all(arg.dtype is complex for arg in terms.args)
        each = 2 if is_opened else 4  # entries

        def addends(first: str, count: int) -> Parts:
            index = at(packs.span(first, count))
            if is_opened:
                found = packs.products(count, *(self._entry(arg, index) for arg in terms.args))
            else:
                found = packs.apart(self._entry(terms, index), count)
            numbers = count * 4 // each
            order = [min(n, numbers) for n in range(4)]  # adding -0.0 changes no bit
            return tuple(packs.arranged(order, numbers, part, "-0.0") for part in found)

        def add(values: Parts) -> None:
            for four, value in zip(sums, values, strict=True):
                self._out.line(f"{four} += {value}")

        sums = self._out.named(addends("0", each))
        if length >= 2 * each:
            with self._loops((length // each - 1,)) as (i,):
                add(addends(f"{each} * {i} + {each}", each))
        if rest := length % each:
            add(addends(str(length - rest), rest))
        if is_opened and terms.op == "multiply":
            sums = packs.arranged((0, 5, 2, 7), 4, sums[0], f"-{sums[0]}"), sums[1]
        return self._out.named([f"sum_of_four({four})" for four in sums])

    def _keep(self, node: Node, index: Index, value: Parts) -> None:
        statement = self._statements[node]
        if not node.shape:
            self._scalars[node] = value
        elif node.op not in SCANS:
            self._entries[node, tuple(index)] = value
        if node.shape or statement.home or statement.outlives_segment:
            self._store(self._locator.kept(node, packs.single(index)), node.dtype, index, value)

    def _store(self, cells: Cells, dtype: type, index: Index, value: Parts) -> None:
        value, length = _as_stored(value, dtype, index), packs.length_of(index)
        if length > 1:
            self._out.line(f"put({', '.join(cells)}, {length * parts_of(dtype)}, {value[0]})")
        else:
            self._out.line(f"{', '.join(_parts(cells, dtype))} = {', '.join(value)}")

    def _entry(self, node: Node, index: Index) -> Parts:
        """Names for one entry of a node, or for a span of them."""
        if node in self._scalars:
            return self._scalars[node]
        key = node, tuple(index)
        if key not in self._entries:
            is_kept = node in self._statements
            self._entries[key] = (
                self._load(node, index, partial(self._locator.kept, node))
                if is_kept
                else self._operate(node, index)
            )
        return self._entries[key]

    def _operate(self, node: Node, index: Index) -> Parts:
        length = packs.length_of(index)
        match node.op:
            case "view":
                if "own" in node.detail:
                    self._locator.find_own()
                if (inner := packs.through_view(node.detail, index)) is None:
                    return self._one_by_one(partial(self._operate, node), index)
                return self._entry(node.args[0], inner)
            case "input":
                return self._load(node, index, partial(self._locator.in_place, node.detail[0]))
            case "constant":
                return self._load(node, index, partial(self._locator.constant, node))
            case "literal":
                return (str(node.detail) if node.dtype is bool else f"to_float({node.detail})",)
            case "position" if length > 1:
                return self._one_by_one(partial(self._operate, node), index)
            case "position" | "degree" | "round":
                count = index[0] if node.shape else "n" if node.op == "degree" else "now"
                return self._out.named([f"to_float({count})"])
            case "is_self":
                self._locator.find_own()
                return self._out.named([f"{index[0]} == own"])
        operands = [self._entry(arg, index) for arg in node.args]
        if node.op not in LOGICAL and node.dtype is not bool:
            for n in range(node.op == "where", len(operands)):
                if node.args[n].dtype is bool:
                    operands[n] = (f"to_float({operands[n][0]})",)
        value = packs.packed_formula(node.op, length, *operands)
        return self._out.named(
            value if isinstance(value, Woven) else padded(value, parts_of(node.dtype))
        )

    def _one_by_one(self, entry: Callable[[Index], Parts], index: Index) -> Parts:
        singles = [entry(packs.single(index, m)) for m in range(packs.length_of(index))]
        return self._out.named(
            [f"joined({', '.join(part)})" for part in zip(*singles, strict=True)]
        )

    def _load(self, node: Node, index: Index, locate: Callable[[Sequence[str]], Cells]) -> Parts:
        if any(isinstance(i, Span) for i in index[:-1]):
            return self._one_by_one(lambda single: self._load(node, single, locate), index)
        cells, length = locate(packs.single(index)), packs.length_of(index)
        values = _parts(cells, node.dtype)
        if length > 1:
            values = (f"pack({', '.join(cells)}, {length * parts_of(node.dtype)})",)
        if node.dtype is bool:
            values = (f"{values[0]} > 0",)
        if node.op == "constant" and not node.shape:
            return tuple(map(self._out.hoisted, values))
        return self._out.named(Woven(values) if length > 1 and node.dtype is complex else values)

    @contextmanager
    def _loops(self, shape: Shape) -> Iterator[list[str]]:
        with ExitStack() as nested:
            yield [nested.enter_context(self._loop(length)) for length in shape]

    @contextmanager
    def _loop(self, length: int | Axis) -> Iterator[str]:
        if spelled(length) == "1":
            yield "0"
            return
        outside = dict(self._entries)
        with self._out.loop(length) as counter:
            yield counter
        self._entries = outside


def _parts(cells: Cells, dtype: type) -> Parts:
    array, first = cells
    return (f"{array}[{first}]", f"{array}[{first} + 1]")[: parts_of(dtype)]


def _as_stored(value: Parts, dtype: type, index: Index) -> Parts:
    length = packs.length_of(index)
    if dtype is complex and length > 1:
        return packs.woven(value, length)
    return padded(value, parts_of(dtype))
