"""Where a kernel finds each entry: in a place, among the constants, or in a temporary.

In agent k's pass, its links begin at `first`. It has `n` neighbors, and is itself the one at `own`.
"""

from collections.abc import Sequence

from adaptnet.kernels.tracing.graph import EXISTS, Axis, Node, Place, Scope, Shape
from adaptnet.kernels.tracing.listing import Listing, Scratch, spelled
from adaptnet.kernels.tracing.schedule import Statement

Cells = tuple[str, str]  # an array, and where in it an entry begins
_LOCAL_NUMBERS = 128  # a larger temporary would crowd the stack


class Locator:
    def __init__(self, out: Listing, statements: list[Statement], skips_links: bool) -> None:
        self._out, self._skips_links = out, skips_links
        self._statements = {s.node: (number, s) for number, s in enumerate(statements)}
        start = self._start = out.argument("indices", "start")
        out.open_with(f"first, links = {start}[k], {start}[k + 1] - {start}[k]")
        if skips_links:
            exists, own = out.argument("flat", EXISTS), out.argument("indices", "self_link")
            out.open_with(f"n, own = list_links({exists}, first, links, {own}[k], {self._listed})")
        else:
            out.open_with("n = links")

    def find_own(self) -> None:
        if not self._skips_links:
            self._out.open_with(f"own = {self._out.argument('indices', 'self_link')}[k] - first")

    def constant(self, node: Node, index: Sequence[str]) -> Cells:
        first = f"{node.detail} + {_offset(node.shape, index, node.dtype)}"
        return self._out.argument("constants", ""), first

    def in_place(self, place: Place, index: Sequence[str]) -> Cells:
        neighbor, item = (index[0], index[1:]) if place.scope.per_neighbor else ("", index)
        if neighbor and self._skips_links:
            neighbor = f"{self._listed}[{neighbor}]"
        array, row = self._row(place, neighbor)
        within = _offset(place.item, item, place.dtype)
        return array, f"{row} * {place.stride} + {place.offset} + {within}"

    def kept(self, node: Node, index: Sequence[str]) -> Cells:
        home = self._statements[node][1].home
        return self.in_place(home, index) if home else self.temporary(node, index)

    def temporary(self, node: Node, index: Sequence[str]) -> Cells:
        out, size, (number, statement) = self._out, node.size, self._statements[node]
        room = Scratch(size, node.shape.count(Axis.NEIGHBOR), statement.outlives_segment)
        name, offset = f"temporary {number}", _offset(node.shape, index, node.dtype)
        if size <= _LOCAL_NUMBERS and not room.neighbor_axes and not room.per_agent:
            return out.hoisted(f"local_row({max(size, 1)})  # {name}"), offset
        out.scratch[name] = room
        if not room.per_agent:
            return out.argument("scratch", name), offset
        array = out.argument("flat", name)
        if room.neighbor_axes == 1:
            return array, f"first * {size} + {offset}"
        each = out.hoisted(f"len({array}) // (len({self._start}) - 1)")
        return array, f"k * {each} + {offset}"

    def _row(self, place: Place, neighbor: str) -> tuple[str, str]:
        """An array, and the number of the place's row in it."""
        out, link = self._out, f"(first + {neighbor})"
        match place.scope:
            case Scope.AGENT:
                return out.argument("flat", place.array), "k"
            case Scope.AGENT_TABLE:
                return out.argument("table", place.array), "k"
            case Scope.LINK:
                return out.argument("flat", place.array), link
            case Scope.LINK_TABLE:
                topology = out.argument("indices", "topology")
                in_force = f"[{topology}[min(now, len({topology}) - 1)]]"
                return out.hoisted(out.argument("link table", place.array) + in_force), link
            case Scope.HEARD:
                return f"row_at({self._messages(place)}[{neighbor}], {place.stride})", "0"
            case Scope.SHARED:
                out.is_sequential |= not place.is_sum
                return out.argument("sums" if place.is_sum else "flat", place.array), "0"

    def _messages(self, place: Place) -> str:
        """The name of their addresses."""
        out, room = self._out, f"blends of {place.array}"
        out.scratch[room] = Scratch(place.stride, 1, per_agent=False)
        mail = ", ".join(out.argument(role, place.array) for role in ("mail", "source", "valid"))
        found, blends = out.argument("rows", place.array), out.argument("scratch", room)
        out.open_with(f"find_messages({mail}, k, first, links, {found}, {blends})")
        return found

    @property
    def _listed(self) -> str:
        return self._out.argument("rows", EXISTS)


def _offset(shape: Shape, index: Sequence[str], dtype: type) -> str:
    offset = ""
    for length, i in zip(shape, index, strict=True):
        offset = f"({offset}) * {spelled(length)} + ({i})" if offset else i
    return f"2 * ({offset or 0})" if dtype is complex else f"({offset or 0})"
