"""The source of a kernel that loops over the agents, as it is being written."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from adaptnet.kernels.tracing.formulas import Parts
from adaptnet.kernels.tracing.graph import Axis
from adaptnet.kernels.tracing.packs import Woven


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
    arguments: tuple[Argument, ...]  # after the range of agents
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


class Listing:
    def __init__(self) -> None:
        self.scratch: dict[str, Scratch] = {}
        self.is_sequential = False  # an agent reads what the one before it wrote
        self._arguments: dict[Argument, str] = {}
        self._once: dict[str, str] = {}  # before the loop over agents
        self._opening: dict[str, None] = {}  # at the start of each agent's pass
        self._lines: list[str] = []
        self._indent, self._count = 0, 0

    def argument(self, role: str, name: str) -> str:
        return self._arguments.setdefault(Argument(role, name), f"a{len(self._arguments)}")

    def hoisted(self, value: str) -> str:
        return self._once.setdefault(value, f"c{len(self._once)}")

    def open_with(self, text: str) -> None:
        self._opening[text] = None

    def named(self, values: Sequence[str]) -> Parts:
        names = tuple(f"v{self._count + n}" for n in range(len(values)))
        self._count += len(values)
        self.line(f"{', '.join(names)} = {', '.join(values)}")
        return Woven(names) if isinstance(values, Woven) else names

    def line(self, text: str) -> None:
        self._lines.append("    " * self._indent + text)

    @contextmanager
    def loop(self, length: int | Axis) -> Iterator[str]:
        counter = f"i{self._indent}"
        self.line(f"for {counter} in few({spelled(length)}):")
        self._indent += 1
        yield counter
        self._indent -= 1

    def finish(self) -> Segment | None:
        if not self._lines:
            return None
        active = self.argument("flat", "active")
        parameters = [f"{name}: {_ANNOTATIONS[a.role]}" for a, name in self._arguments.items()]
        hears = any(argument.role == "mail" for argument in self._arguments)
        agents = "Whole" if self.is_sequential else "Gathering" if hears else "Each"
        lines = [
            f"def segment(agents: {agents}, {', '.join(parameters)}, now: Round = NOW) -> None:",
            *(f"    {name} = {value}" for value, name in self._once.items()),
            "    for k in agents:",
            f"        if anywhere({active}[k] > 0):",
            *(f"            {line}" for line in (*self._opening, *self._lines)),
        ]
        return Segment("\n".join(lines) + "\n", tuple(self._arguments), self.scratch)


def spelled(length: int | Axis) -> str:
    return "n" if length is Axis.NEIGHBOR else "1" if isinstance(length, Axis) else str(length)
