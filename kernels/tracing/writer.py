"""Writes one segment of a traced round as the source of a kernel, which loops over the agents."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from adaptnet.kernels.tracing import packs
from adaptnet.kernels.tracing.formulas import LOGICAL, STEPS, Parts, padded
from adaptnet.kernels.tracing.fusion import SUMS_AT_ONCE, fused, is_per_neighbor, is_total
from adaptnet.kernels.tracing.graph import EXISTS, SCANS, Axis, Node, Place, Scope, Shape, parts_of
from adaptnet.kernels.tracing.packs import Index, Span, Woven
from adaptnet.kernels.tracing.schedule import Statement

Cells = tuple[str, str]  # an array, and where in it an entry begins
Totals = list[tuple[Index, Parts]]  # entries of a reduction, and their values so far
_LOCAL_NUMBERS = 128  # a larger temporary would crowd the stack
_NUMBERS_AT_ONCE = 8  # a single trial has them in one vector


class Scratch(NamedTuple):
    """Room for `size` numbers times the largest degree to the power `neighbor_axes`."""

    size: int
    neighbor_axes: int
    per_agent: bool


class Argument(NamedTuple):
    role: str  # which of its forms a kernel takes an array in
    name: str


@dataclass(frozen=True)
class Segment:
    source: str
    arguments: tuple[Argument, ...]
    scratch: dict[str, Scratch]


_ANNOTATIONS = {
    "flat": "Row",
    "scratch": "ScratchRow",
    "sums": "Sums",
    "mail": "Block",
    "source": "Indices",
    "valid": "Row",
    "rows": "Places",
    "indices": "Indices",
    "table": "Vector",
    "link table": "Matrix",
    "constants": "Vector",
}


class Writer:
    def __init__(self, statements: list[Statement], segment: int, skips_links: bool) -> None:
        self._skips_links = skips_links
        self._statements = {statement.node: statement for statement in statements}
        self._numbers = {statement.node: n for n, statement in enumerate(statements)}
        self._segment, self._is_sequential = segment, False
        self._arguments: dict[Argument, str] = {}
        self._scratch: dict[str, Scratch] = {}
        self._once: dict[str, str] = {}  # before the loop over agents
        self._per_agent: dict[str, None] = {}
        self._lines: list[str] = []
        self._indent, self._count = 0, 0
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
        return self._assemble() if self._lines else None

    def _assemble(self) -> Segment:
        start, active = self._argument("indices", "start"), self._argument("flat", "active")
        agent = [f"first, links = {start}[k], {start}[k + 1] - {start}[k]", "n = links"]
        if self._skips_links:
            exists, own = self._argument("flat", EXISTS), self._argument("indices", "self_link")
            agent[1] = f"n, own = list_links({exists}, first, links, {own}[k], {self._listed})"
        agent += self._per_agent
        parameters = [f"{name}: {_ANNOTATIONS[a.role]}" for a, name in self._arguments.items()]
        hears = any(argument.role == "mail" for argument in self._arguments)
        agents = "Whole" if self._is_sequential else "Gathering" if hears else "Each"
        lines = [
            f"def segment(agents: {agents}, {', '.join(parameters)}, now: Round = NOW) -> None:",
            *(f"    {name} = {value}" for value, name in self._once.items()),
            "    for k in agents:",
            f"        if anywhere({active}[k] > 0):",
            *(f"            {line}" for line in (*agent, *self._lines)),
        ]
        return Segment("\n".join(lines) + "\n", tuple(self._arguments), self._scratch)

    def _copy(self, node: Node, place: Place) -> None:
        for (index,) in self._chunks(node.shape, place.dtype, _NUMBERS_AT_ONCE):
            value = self._entry(node, index)
            self._store(self._cells(place, packs.single(index)), place.dtype, index, value)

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
                array, first = self._temporary(node, [*position, *"0" * (1 + len(inner))])
                columns = " * ".join(map(_length, [*inner, parts_of(node.dtype)]))
                self._line(f"{node.op}_rows({array}, {first}, {_length(length)}, {columns})")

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
        return [(index, self._named(_as_stored(first, node.dtype, index))) for index in entries]

    def _accumulate(self, node: Node, totals: Totals, position: str) -> None:
        for index, total in totals:
            term = self._entry(
                node.args[0], [*index[: node.detail], position, *index[node.detail :]]
            )
            value = packs.packed_formula(STEPS[node.op][0], packs.length_of(index), total, term)
            self._line(f"{', '.join(total)} = {', '.join(_as_stored(value, node.dtype, index))}")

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
                self._line(f"{four} += {value}")

        sums = self._named(addends("0", each))
        if length >= 2 * each:
            with self._loops((length // each - 1,)) as (i,):
                add(addends(f"{each} * {i} + {each}", each))
        if rest := length % each:
            add(addends(str(length - rest), rest))
        if is_opened and terms.op == "multiply":
            sums = packs.arranged((0, 5, 2, 7), 4, sums[0], f"-{sums[0]}"), sums[1]
        return self._named([f"sum_of_four({four})" for four in sums])

    def _keep(self, node: Node, index: Index, value: Parts) -> None:
        statement = self._statements[node]
        if not node.shape:
            self._scalars[node] = value
        elif node.op not in SCANS:
            self._entries[node, tuple(index)] = value
        if node.shape or statement.home or statement.outlives_segment:
            self._store(self._kept_cells(node, packs.single(index)), node.dtype, index, value)

    def _store(self, cells: Cells, dtype: type, index: Index, value: Parts) -> None:
        value, length = _as_stored(value, dtype, index), packs.length_of(index)
        if length > 1:
            self._line(f"put({', '.join(cells)}, {length * parts_of(dtype)}, {value[0]})")
        else:
            self._line(f"{', '.join(_parts(cells, dtype))} = {', '.join(value)}")

    def _entry(self, node: Node, index: Index) -> Parts:
        """Names for one entry of a node, or for a span of them."""
        if node in self._scalars:
            return self._scalars[node]
        key = node, tuple(index)
        if key not in self._entries:
            is_kept = node in self._statements
            self._entries[key] = (
                self._load(node, index, partial(self._kept_cells, node))
                if is_kept
                else self._operate(node, index)
            )
        return self._entries[key]

    def _operate(self, node: Node, index: Index) -> Parts:
        length = packs.length_of(index)
        match node.op:
            case "view":
                self._find_own(node.detail)
                if (inner := packs.through_view(node.detail, index)) is None:
                    return self._one_by_one(partial(self._operate, node), index)
                return self._entry(node.args[0], inner)
            case "input":
                return self._load(node, index, partial(self._cells, node.detail[0]))
            case "constant":
                return self._load(node, index, partial(self._constant_cells, node))
            case "literal":
                return (str(node.detail) if node.dtype is bool else f"to_float({node.detail})",)
            case "position" if length > 1:
                return self._one_by_one(partial(self._operate, node), index)
            case "position" | "degree" | "round":
                count = index[0] if node.shape else "n" if node.op == "degree" else "now"
                return self._named([f"to_float({count})"])
            case "is_self":
                self._find_own(["own"])
                return self._named([f"{index[0]} == own"])
        operands = [self._entry(arg, index) for arg in node.args]
        if node.op not in LOGICAL and node.dtype is not bool:
            for n in range(node.op == "where", len(operands)):
                if node.args[n].dtype is bool:
                    operands[n] = (f"to_float({operands[n][0]})",)
        value = packs.packed_formula(node.op, length, *operands)
        return self._named(
            value if isinstance(value, Woven) else padded(value, parts_of(node.dtype))
        )

    def _one_by_one(self, entry: Callable[[Index], Parts], index: Index) -> Parts:
        singles = [entry(packs.single(index, m)) for m in range(packs.length_of(index))]
        return self._named([f"joined({', '.join(part)})" for part in zip(*singles, strict=True)])

    @property
    def _listed(self) -> str:
        return self._argument("rows", EXISTS)

    def _find_own(self, formulas: Sequence[str]) -> None:
        if "own" in formulas and not self._skips_links:
            self._per_agent[f"own = {self._argument('indices', 'self_link')}[k] - first"] = None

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
            return tuple(map(self._hoisted, values))
        return self._named(Woven(values) if length > 1 and node.dtype is complex else values)

    def _constant_cells(self, node: Node, index: Sequence[str]) -> Cells:
        first = f"{node.detail} + {_offset(node.shape, index, node.dtype)}"
        return self._argument("constants", ""), first

    def _cells(self, place: Place, index: Sequence[str]) -> Cells:
        neighbor, item = (index[0], index[1:]) if place.scope.per_neighbor else ("", index)
        if neighbor and self._skips_links:
            neighbor = f"{self._listed}[{neighbor}]"
        role, row = "flat", f"(first + {neighbor})" if neighbor else "k"
        if place.is_sum:
            role, row = "sums", "0"
        elif place.scope is Scope.SHARED:
            row, self._is_sequential = "0", True
        elif place.scope is Scope.AGENT_TABLE:
            role = "table"
        elif place.scope is Scope.HEARD:
            row = "0"
        if place.scope is Scope.HEARD:
            array = f"row_at({self._messages(place)}[{neighbor}], {place.stride})"
        elif place.scope is Scope.LINK_TABLE:
            topology = self._argument("indices", "topology")
            in_force = f"[{topology}[min(now, len({topology}) - 1)]]"
            array = self._hoisted(self._argument("link table", place.array) + in_force)
        else:
            array = self._argument(role, place.array)
        first = (
            f"{row} * {place.stride} + {place.offset} + {_offset(place.item, item, place.dtype)}"
        )
        return array, first

    def _messages(self, place: Place) -> str:
        """The name of their addresses."""
        mail = ", ".join(self._argument(role, place.array) for role in ("mail", "source", "valid"))
        found, blends = self._argument("rows", place.array), f"blends of {place.array}"
        self._scratch[blends] = Scratch(place.stride, 1, per_agent=False)
        blends = self._argument("scratch", blends)
        self._per_agent[f"find_messages({mail}, k, first, links, {found}, {blends})"] = None
        return found

    def _kept_cells(self, node: Node, index: Sequence[str]) -> Cells:
        home = self._statements[node].home
        return self._cells(home, index) if home else self._temporary(node, index)

    def _temporary(self, node: Node, index: Sequence[str]) -> Cells:
        size = node.size
        room = Scratch(
            size, node.shape.count(Axis.NEIGHBOR), self._statements[node].outlives_segment
        )
        name, offset = f"temporary {self._numbers[node]}", _offset(node.shape, index, node.dtype)
        if size <= _LOCAL_NUMBERS and not room.neighbor_axes and not room.per_agent:
            return self._hoisted(f"local_row({max(size, 1)})  # {name}"), offset
        self._scratch[name] = room
        array = self._argument("flat" if room.per_agent else "scratch", name)
        if room.per_agent and room.neighbor_axes == 1:
            return array, f"first * {size} + {offset}"
        if room.per_agent:
            agents = f"(len({self._argument('indices', 'start')}) - 1)"
            return array, f"k * {self._hoisted(f'len({array}) // {agents}')} + {offset}"
        return array, offset

    def _argument(self, role: str, name: str) -> str:
        return self._arguments.setdefault(Argument(role, name), f"a{len(self._arguments)}")

    def _hoisted(self, value: str) -> str:
        return self._once.setdefault(value, f"c{len(self._once)}")

    def _named(self, values: Sequence[str]) -> Parts:
        names = tuple(f"v{self._count + n}" for n in range(len(values)))
        self._count += len(values)
        self._line(f"{', '.join(names)} = {', '.join(values)}")
        return Woven(names) if isinstance(values, Woven) else names

    def _line(self, text: str) -> None:
        self._lines.append("    " * self._indent + text)

    @contextmanager
    def _loops(self, shape: Shape) -> Iterator[list[str]]:
        with ExitStack() as nested:
            yield [nested.enter_context(self._loop(length)) for length in shape]

    @contextmanager
    def _loop(self, length: int | Axis) -> Iterator[str]:
        if _length(length) == "1":
            yield "0"
            return
        counter = f"i{self._indent}"
        self._line(f"for {counter} in few({_length(length)}):")
        self._indent, outside = self._indent + 1, dict(self._entries)
        yield counter
        self._indent, self._entries = self._indent - 1, outside


def _length(length: int | Axis) -> str:
    return "n" if length is Axis.NEIGHBOR else "1" if isinstance(length, Axis) else str(length)


def _offset(shape: Shape, index: Sequence[str], dtype: type) -> str:
    offset = ""
    for length, i in zip(shape, index, strict=True):
        offset = f"({offset}) * {_length(length)} + ({i})" if offset else i
    return f"2 * ({offset or 0})" if dtype is complex else f"({offset or 0})"


def _parts(cells: Cells, dtype: type) -> Parts:
    array, first = cells
    return (f"{array}[{first}]", f"{array}[{first} + 1]")[: parts_of(dtype)]


def _as_stored(value: Parts, dtype: type, index: Index) -> Parts:
    length = packs.length_of(index)
    if dtype is complex and length > 1:
        return packs.woven(value, length)
    return padded(value, parts_of(dtype))
