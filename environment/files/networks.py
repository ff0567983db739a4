"""Network files: graphs that NetworkX reads, stored matrices, and tables."""

import io
import json
import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import networkx as nx
import numpy as np

from adaptnet.base.errors import ScenarioError, suggest
from adaptnet.environment.files.arrays import Variables, holds_arrays
from adaptnet.environment.files.link_tables import read_link_table, weighted
from adaptnet.environment.files.opening import is_text, parsing, read_bytes, read_text, suffix_of
from adaptnet.environment.files.options import FileFormat, NetworkColumns
from adaptnet.environment.files.places import POSITION_NAMES
from adaptnet.environment.network.graphs import from_matrix, from_networkx
from adaptnet.environment.network.linking import LinkList
from adaptnet.environment.network.names import fold, some

_MOST_MATRIX_ROWS = 10**7


def read_network(
    path: Path,
    style: FileFormat,
    columns: NetworkColumns,
    variable: str | None,
    layout: str | None,
) -> LinkList:
    suffix = suffix_of(path)
    if holds_arrays(path):
        return _stored_matrix(Variables(path), variable)
    if suffix == ".mtx":
        return _matrix_market(path)
    if suffix in _GRAPHS:
        kind, parse = _GRAPHS[suffix]
        with parsing(path, kind), warnings.catch_warnings(action="ignore"):
            graph = parse(path, style)
        return _from_graph(graph, columns)
    # NetworkX's write_edgelist ends each line with a dictionary.
    if is_text(path) and re.match(rb"\S+ \S+ \{.*\}\r?(\n|$)", read_bytes(path)):
        with parsing(path, "a NetworkX edge list"):
            lines = read_text(path, style).splitlines()
            graph = nx.parse_edgelist(lines, create_using=nx.MultiDiGraph)
        return replace(_from_graph(graph, columns), oriented=None)
    return read_link_table(path, style, columns, layout)


def _graphml(path: Path, style: FileFormat) -> Any:
    """NetworkX leaves out nested graphs, and applies no defaults."""
    root = ElementTree.fromstring(read_bytes(path))
    [top] = root.findall("{*}graph")
    linked = {edge.get(end) for edge in top.iterfind(".//{*}edge") for end in ("source", "target")}
    groups = [node for node in top.iterfind(".//{*}node") if node.find("{*}graph") is not None]
    top[:] = [
        *top.iterfind(".//{*}node"),
        *top.iterfind(".//{*}edge"),
        *top.iterfind("{*}hyperedge"),
    ]
    for group in groups:
        group.attrib.pop("yfiles.foldertype", None)
    graph = nx.read_graphml(io.BytesIO(ElementTree.tostring(root)), force_multigraph=True)
    graph.remove_nodes_from({group.get("id") for group in groups} - linked)
    for kind, items in (("node", graph.nodes(data=True)), ("edge", graph.edges(data=True))):
        for *_, attributes in items:
            attributes.update(graph.graph.get(f"{kind}_default", {}) | attributes)
    return graph


def _gml(path: Path, style: FileFormat) -> Any:
    # NetworkX refuses parallel links unless the file announces them, and few files do.
    text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", read_text(path, style), count=1)
    # It reads 1e-05 as 1, followed by a key e.
    text = re.sub(r'("[^"]*")|(?<![\w.])(\d+)(?=[eE][-+]?\d)', lambda m: m[1] or f"{m[2]}.0", text)
    return _named_by_label(nx.parse_gml(text, label=None))


def _gexf(path: Path, style: FileFormat) -> Any:
    return _named_by_label(nx.read_gexf(io.BytesIO(read_bytes(path))))


def _pajek(path: Path, style: FileFormat) -> Any:
    lines = [line for line in read_text(path, style).splitlines() if line.strip()[:1] not in "%"]
    return nx.parse_pajek(lines)


def _node_link(path: Path, style: FileFormat) -> Any:
    content = json.loads(read_text(path, style)) | {"multigraph": True}
    graph = nx.node_link_graph(content, edges="links" if "links" in content else "edges")
    if unlisted := list(graph)[len(content["nodes"]) :]:
        raise ScenarioError(f'a link names "{unlisted[0]}", which is not among its nodes.')
    return graph


_GRAPHS: dict[str, tuple[str, Callable[[Path, FileFormat], Any]]] = {
    ".graphml": ("GraphML with one graph", _graphml),
    ".xml": ("GraphML with one graph", _graphml),
    ".gml": ("GML", _gml),
    ".gexf": ("GEXF", _gexf),
    ".net": ("Pajek", _pajek),
    ".json": ("node-link JSON", _node_link),
}


def _named_by_label(graph: Any) -> Any:
    labels = {node: str(label) for node, label in graph.nodes(data="label") if label is not None}
    return nx.relabel_nodes(graph, labels) if len(set(labels.values())) == len(graph) else graph


def _from_graph(graph: Any, columns: NetworkColumns) -> LinkList:
    edges = [attributes for *_, attributes in graph.edges(data=True)]
    known = {fold(key): str(key) for attributes in edges for key in attributes}
    # A `value` is the weight in many GML and JSON files, but a sign or a word in others.
    values = [attributes.get(known.get("value"), 1) for attributes in edges]
    usual = ["weight", *["value"] * all(isinstance(v, int | float) and v > 0 for v in values)]
    usual = [word for word in usual if word in known and word not in map(fold, columns.ignore)]
    named = next((key for key in (columns.distance, columns.strength) if key is not None), None)
    if named is not None and fold(named) not in known:
        raise ScenarioError(f'its edges have no "{named}". {suggest(named, known.values())}')
    weight = next((known[key] for key in (usual if named is None else [fold(named)])), None)
    labels = [str(label) for _, label in graph.nodes(data="label") if label is not None]
    repeats = len(labels) - len(set(labels))
    unused = [
        key for key in map(known.get, ("value", "distance", "length")) if key and key != weight
    ]
    notes = {
        f"Nodes that repeat another's label: {repeats:,}. Agents are named by node id.": repeats,
        f'The "{weight}" of each edge is read as its strength.': named is None
        and fold(weight) == "value",
        f"Edge attributes left out: {some(unused)}.": unused,
    }
    listed = replace(from_networkx(graph, weight), notes=tuple(filter(notes.get, notes)))
    return weighted(listed, are_distances=columns.distance is not None)


def _matrix_market(path: Path) -> LinkList:
    from scipy.io import mmread

    with parsing(path, "Matrix Market"):
        matrix = mmread(io.BytesIO(read_bytes(path)))
    if matrix.shape[0] > _MOST_MATRIX_ROWS:
        raise ScenarioError(f"has {matrix.shape[0]:,} rows. The limit is {_MOST_MATRIX_ROWS:,}.")
    return from_matrix(matrix)


def _stored_matrix(variables: Variables, variable: str | None) -> LinkList:
    square = variables.shaped(lambda shape: len(shape) == 2 and shape[0] == shape[1] > 1)
    gspbox = [name for name in square if name.endswith(".W")]
    name = variables.require("variable", variable, ["adjacency"], gspbox or square)
    listed = from_matrix(variables.arrays[name], variables.labels(None, ["agents"]))
    struct = name[: name.rfind(".") + 1]
    places = variables.find(
        None, [prefix + word for prefix in (struct, "") for word in POSITION_NAMES]
    )
    if places and np.shape(variables.arrays[places]) == (len(listed.labels), 2):
        positions = variables.numbers(places).real
        return replace(listed, positions=np.where(np.isfinite(positions), positions, np.nan))
    return listed
