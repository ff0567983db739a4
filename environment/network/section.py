"""The [network] section: which agents exist, and who sends to whom."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from pydantic import Field, PlainValidator, ValidationInfo, WithJsonSchema, model_validator

from adaptnet.base.errors import ScenarioError, blame, suggest
from adaptnet.base.settings import Settings
from adaptnet.base.values import (
    Array,
    InputFile,
    Numbers,
    as_array,
    as_readings,
    existing_file,
    generator,
)
from adaptnet.environment.files.options import FileFormat, NetworkColumns
from adaptnet.environment.network.coordinates import (
    check_degrees,
    count_within,
    links_within,
    nearest_links,
)
from adaptnet.environment.network.generators import Order, Shape
from adaptnet.environment.network.graphs import from_labelled_matrix, from_matrix, from_networkx
from adaptnet.environment.network.linking import LinkList, connect, named_links, with_survey
from adaptnet.environment.network.names import Directory, as_names, require_distinct
from adaptnet.environment.network.topology import Topology

MOST_AGENTS = 2**31 - 1

_SOURCES = ("generator", "links", "file", "nearest", "radius")
# Keys that would be ignored without one of these others.
_NEEDS = {
    "neighbors": ("generator",),
    "strengths": ("links",),
    "variable": ("file",),
    "layout": ("file",),
    "nearest": ("coordinates",),
    "radius": ("coordinates",),
    "geographic": ("coordinates",),
    "columns": ("file", "coordinates"),
    "format": ("file", "coordinates"),
    "generator": ("agents",),
}


def _as_agents(value: Any, info: ValidationInfo) -> int | Numbers:
    agents = as_array(value, info)
    if agents.ndim == 0 and agents.dtype.kind in "iuf" and agents % 1 == 0:
        if 1 <= agents <= MOST_AGENTS:
            return int(agents)
    elif agents.ndim == 1 and agents.size:
        require_distinct(names := as_names(agents))
        return names
    raise ScenarioError(
        f"expected a count from 1 to {MOST_AGENTS:,} or a list of names, found {value!r:.60}."
    )


def _as_links(value: Any, info: ValidationInfo) -> Numbers:
    links = as_array(value, info)
    if links.size and links.shape[1:] != (2,):
        raise ScenarioError(
            f"expected pairs like [[0, 1], [1, 2]], found shape {links.shape}. "
            "Edge weights go in strengths, a matrix in graph, and a path in file."
        )
    return as_names(links).reshape(-1, 2)


def _as_coordinates(value: Any, info: ValidationInfo) -> Path | Numbers:
    if isinstance(value, str | Path):
        return existing_file(Path(value), info)
    points = as_readings(value, info)
    if points.shape[1:] != (2,) or points.dtype.kind == "c" or not points.size:
        raise ScenarioError(f"expected a file, or two real numbers per agent, found {value!r:.60}.")
    return points


def _accepting(validate: Any, *types: str) -> tuple[PlainValidator, WithJsonSchema]:
    return PlainValidator(validate), WithJsonSchema({"type": [*types, "array", "object"]})


CountOrNames = Annotated[int | Numbers, *_accepting(_as_agents, "integer")]
LinkPairs = Annotated[Numbers, *_accepting(_as_links)]
Coordinates = Annotated[Path | Numbers, *_accepting(_as_coordinates, "string")]


class Network(Settings):
    """Give one of generator, links, file, or coordinates with nearest or radius.

    From Python, `graph` takes a NetworkX graph or a dense or sparse adjacency matrix.
    """

    generator: Shape | None = None
    """The kind of network to generate. It is always connected."""
    agents: CountOrNames | None = None
    """How many agents there are, named from 0, or a list of their names."""
    neighbors: int | None = Field(None, ge=1)
    """A generator's mean number of neighbors: by default 6 for geometric, and otherwise 4."""
    rewire: float = Field(0.1, ge=0, le=1)
    """The share of links that small-world moves to a random agent."""
    links: LinkPairs | None = None
    """Pairs of names. [a, b] means that a sends to b."""
    strengths: Array | None = None
    """An edge weight for each of `links`. It enters the graph shift and nothing else."""
    file: InputFile | None = None
    """A graph file, a list of links, or an adjacency matrix (a table, .mtx, .npy, .npz or .mat)."""
    variable: str | None = None
    """The matrix to read from a .npz or .mat file that holds several."""
    layout: Literal["links", "matrix"] | None = None
    """What the table in `file` holds, where it could be either."""
    coordinates: Coordinates | None = None
    """A table of positions, or [x, y] for each agent. With links or a file, only for drawing."""
    geographic: bool = False
    """Coordinates without headings are [longitude, latitude] in degrees."""
    nearest: int | None = Field(None, ge=1)
    """Link each agent to this many agents nearest to it."""
    radius: float | None = Field(None, gt=0)
    """Link agents at most this far apart: in km for latitude and longitude."""
    columns: NetworkColumns = Field(default_factory=NetworkColumns)
    """Which column of a table is which."""
    format: FileFormat = Field(default_factory=FileFormat)
    """How a table was saved."""
    directed: bool = False
    """Keep the direction of links. Otherwise every link carries messages both ways."""

    @classmethod
    def _expand(cls, table: dict[str, Any]) -> dict[str, Any]:
        table = {key: value for key, value in table.items() if value is not None}
        if isinstance(shape := table.get("generator"), str):
            table["generator"] = shape.lower()
            if shape.lower() not in get_args(Shape):
                hint = suggest(shape, get_args(Shape))
                raise ScenarioError(f'unknown generator "{shape}". {hint}', "generator")
        if "graph" in table:
            with blame("graph"):
                table = _without_graph(table)
        if hasattr(table.get("coordinates"), "iloc"):
            table = _without_frame(table)
        return table

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = self.model_fields_set
        if len(sources := [key for key in _SOURCES if key in given]) != 1:
            raise ScenarioError(
                "give one of generator, links, file, graph, or coordinates with nearest or "
                f"radius. Found {' and '.join(sources) or 'none'}."
            )
        for key, needs in _NEEDS.items():
            if key in given and given.isdisjoint(needs):
                raise ScenarioError(f"needs {' or '.join(needs)} beside it.", key)
        if "rewire" in given and self.generator != "small-world":
            raise ScenarioError('needs generator = "small-world".', "rewire")
        if self.agents is not None and self.links is None and self._is_from_file:
            raise ScenarioError("the file says which agents exist. Leave this key out.", "agents")
        if self.generator:
            self._check_generator()
        if self.links is not None and self.strengths is not None:
            _check_strengths(self.strengths, len(self.links))
        return self

    def _check_generator(self) -> None:
        if self.directed:
            raise ScenarioError("generated links are two-way. Give links or a graph.", "directed")
        if self.coordinates is not None:
            raise ScenarioError("a generator places its own agents.", "coordinates")
        with blame("neighbors"):
            self._order.check()

    def size_hint(self) -> tuple[int, int] | None:
        """The agents and about how many one-way links, or None if a file must be read first."""
        if self.generator:
            return self._order.agents, 2 * self._order.links
        if self.links is not None:
            agents = self._count or len(np.unique(self.links, return_counts=True)[0])
            return agents, len(self.links) * (1 if self.directed else 2)
        if self._is_from_file:
            return None
        places = self.places(self._labels)
        if self.radius:
            with blame("radius"):
                return len(places.labels), count_within(places, self.radius)
        return len(places.labels), len(places.labels) * min(self.nearest or 0, len(places.labels))

    def build(self, seed: int) -> Topology:
        if self.generator:
            ends, positions = self._order.generate(generator(seed, "network"))
            labels = self._labels
            assert labels is not None
            return replace(connect(LinkList(labels, ends, None, positions), False), notes=())
        if self.nearest or self.radius:
            return with_survey(self._by_distance())
        source = "file" if self.file else "links"
        with blame(source):
            topology = connect(self._listed(), self.directed)
        return with_survey(topology if self.coordinates is None else self._placed(topology))

    @property
    def _is_from_file(self) -> bool:
        return self.file is not None or isinstance(self.coordinates, Path)

    @property
    def _count(self) -> int:
        return len(self.agents) if isinstance(self.agents, np.ndarray) else self.agents or 0

    @property
    def _labels(self) -> Numbers | None:
        return np.arange(self.agents) if isinstance(self.agents, int) else self.agents

    @property
    def _order(self) -> Order:
        assert self.generator
        return Order(self.generator, self._count, self.neighbors, self.rewire)

    def _listed(self) -> LinkList:
        if self.links is not None:
            return named_links(self.links, self._labels, self.strengths)
        from adaptnet.environment.files.networks import read_network

        assert self.file
        return read_network(self.file, self.format, self.columns, self.variable, self.layout)

    def places(self, labels: Numbers | None = None) -> LinkList:
        """The agents at their coordinates, with no links yet."""
        with blame("coordinates"):
            if isinstance(self.coordinates, Path):
                from adaptnet.environment.files.places import read_places

                stated = self.geographic if "geographic" in self.model_fields_set else None
                places = read_places(self.coordinates, self.format, self.columns, stated)
            else:
                points = self.coordinates
                assert points is not None
                labels = np.arange(len(points)) if labels is None else labels
                if len(points) != len(labels):
                    raise ScenarioError(f"has {len(points)} rows for {len(labels)} agents.")
                places = LinkList(labels, np.empty((0, 2), np.int64), None, points, self.geographic)
            if places.geographic and places.positions is not None:
                check_degrees(places.positions)
        return places

    def _by_distance(self) -> Topology:
        places = self.places(self._labels)
        with blame("nearest" if self.nearest else "radius"):
            if self.nearest:
                ends = nearest_links(places, self.nearest)
            else:
                ends = links_within(places, self.radius or 0)
        return replace(connect(replace(places, ends=ends), self.directed), notes=places.notes)

    def _placed(self, topology: Topology) -> Topology:
        places = self.places(topology.labels if self.agents is None else self._labels)
        positions = np.full((topology.agents, 2), np.nan)
        with blame("coordinates"):
            positions[Directory(topology.labels).places(places.labels)] = places.positions
        notes = topology.notes + places.notes
        return replace(topology, positions=positions, geographic=places.geographic, notes=notes)


def _check_strengths(strengths: Numbers, links: int) -> None:
    if strengths.shape != (links,) or strengths.dtype.kind == "c" or (strengths <= 0).any():
        raise ScenarioError(f"expected a number above 0 for each of {links} links.", "strengths")


def _without_graph(table: dict[str, Any]) -> dict[str, Any]:
    """The same network in the keys that a file can hold."""
    if clash := [key for key in (*_SOURCES, "strengths") if key in table]:
        raise ScenarioError(f"cannot be combined with {clash[0]}.")
    graph = table.pop("graph")
    if hasattr(graph, "is_directed"):
        listed = from_networkx(graph)
    elif hasattr(graph, "iloc"):
        listed = from_labelled_matrix(*map(np.asarray, (graph, graph.index, graph.columns)))
    else:
        listed = from_matrix(graph)
    if "agents" in table and (hasattr(graph, "is_directed") or hasattr(graph, "iloc")):
        raise ScenarioError("names its own agents. Leave out agents.")
    labels = _names_for(listed, table.pop("agents", listed.labels))
    keys: dict[str, Any] = {"agents": labels, "links": labels[listed.ends]}
    if listed.strength is not None and (listed.strength != 1).any():
        if (odd := listed.strength[~(listed.strength > 0)]).size:
            raise ScenarioError(f"a link's strength must be above 0, but found {odd[0]:g}.")
        keys["strengths"] = listed.strength
    if listed.positions is not None and "coordinates" not in table:
        keys |= {"coordinates": listed.positions, "geographic": listed.geographic}
    return keys | table | ({} if listed.oriented else {"directed": False})


def _names_for(listed: LinkList, agents: Any) -> Numbers:
    count = len(listed.labels)
    if np.shape(agents) == (count,):
        return np.asarray(agents)
    if np.ndim(agents) or agents != count:
        raise ScenarioError(f"has {count} rows, which does not match agents = {agents!r:.60}.")
    return listed.labels


def _without_frame(table: dict[str, Any]) -> dict[str, Any]:
    from adaptnet.environment.files.places import read_places

    with blame("columns"):
        columns = NetworkColumns.parse(table.pop("columns", {}))
    with blame("format"):
        style = FileFormat.parse(table.pop("format", {}))
    with blame("coordinates"):
        if not table.keys().isdisjoint({"links", "file", "agents"}):
            raise ScenarioError("a DataFrame names the agents itself. Give an array here instead.")
        places = read_places(table["coordinates"], style, columns, bool(table.get("geographic")))
    found = {"agents": places.labels, "coordinates": places.positions}
    return table | found | {"geographic": places.geographic}
