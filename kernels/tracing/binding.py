"""From a graph to the source of its kernels, and from those to steps on a site's arrays."""

import hashlib
import linecache
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from adaptnet.kernels import elementary, lanes
from adaptnet.kernels.step import Kernel, Step
from adaptnet.kernels.tracing import arithmetic, linear_algebra, reductions, support
from adaptnet.kernels.tracing.graph import Graph
from adaptnet.kernels.tracing.listing import Argument, Scratch, Segment
from adaptnet.kernels.tracing.schedule import schedule
from adaptnet.kernels.tracing.writer import Writer
from adaptnet.kernels.trials import Floats, Trials
from adaptnet.kernels.vectors import sum_of_four

REGISTER_FUNCTIONS = (arithmetic, linear_algebra, reductions)
Integers = NDArray[np.int64]


class Mail(NamedTuple):
    """The messages of one exchange."""

    rows: Floats  # a Block. The agents' own come first
    source: Integers  # per link, its row
    valid: Floats  # a Row: whether the link brought a message


@dataclass(frozen=True)
class Workspace:
    """The arrays that a graph's places name. Agent k's links are start[k] to start[k + 1]."""

    trials: Trials
    arrays: dict[str, Floats]
    mail: Mapping[str, Mail]
    active: Floats  # a Row. Other agents are skipped, so all lanes must agree
    start: Integers
    self_link: Integers
    topology: Integers  # per round, the row of each table of links. The last holds from then on

    @property
    def largest_degree(self) -> int:
        return int(np.diff(self.start).max(initial=0))


@dataclass(frozen=True)
class Code:
    """A graph as text and numbers, which any process can compile."""

    segments: tuple[Segment | None, ...]
    constants: Floats

    @classmethod
    def of(cls, graph: Graph, skips_links: bool = False) -> Self:
        statements = schedule(graph)
        segments = (Writer(statements, n, skips_links).write() for n in range(graph.segment + 1))
        return cls(tuple(segments), np.array(graph.constants, float))

    @property
    def scratch(self) -> dict[str, Scratch]:
        return {name: room for s in self.segments if s for name, room in s.scratch.items()}

    def bind(self, space: Workspace) -> list[list[Step]]:
        """The steps of each segment."""
        agents, links, degree = len(space.start) - 1, int(space.start[-1]), space.largest_degree
        arrays = space.arrays | {"active": space.active}
        for name, (size, neighbor_axes, per_agent) in self.scratch.items():
            rows = (agents if per_agent else 1) * degree**neighbor_axes
            arrays[name] = space.trials.zeros(
                size * (links if per_agent and neighbor_axes == 1 else rows)
            )

        def find(argument: Argument) -> Any:
            role, name = argument
            match role:
                case "flat" | "scratch" | "sums":
                    return arrays[name].reshape(
                        space.trials.tiles, -1, space.trials.width, copy=False
                    )
                case "table":
                    return arrays[name].ravel()
                case "link table":
                    return arrays[name]
                case "indices":
                    return getattr(space, name)
                case "constants":
                    return self.constants
                case "rows":
                    return space.trials.zeros(degree).view(np.int64).reshape(space.trials.tiles, -1)
            return space.mail[name][("mail", "source", "valid").index(role)]

        return [
            [_kernel(segment.source)(range(agents), *map(find, segment.arguments))]
            if segment
            else []
            for segment in self.segments
        ]


@cache
def _kernel(source: str) -> Kernel[...]:
    """No text of the user's is in the source: only names and numbers that the writer made."""
    name = f"<traced {hashlib.sha256(source.encode()).hexdigest()[:16]}>"
    names: dict[str, Any] = vars(lanes) | vars(elementary) | vars(support)
    names |= {"inf": np.inf, "sum_of_four": sum_of_four}
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec"), names)
    return Kernel(names["segment"])
