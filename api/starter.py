"""The files that `adaptnet init` writes."""

import json
import os
import re
import shlex
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tomli_w

from adaptnet import bundled
from adaptnet.base.errors import ScenarioError, blame, suggest
from adaptnet.base.values import Numbers
from adaptnet.environment.data.recorded import Signals
from adaptnet.environment.data.sensor_log import SensorLog
from adaptnet.environment.files.questions import choices_in
from adaptnet.environment.network.names import require_one_spelling, some
from adaptnet.environment.network.section import Network
from adaptnet.orchestrator.planning.overrides import overridden
from adaptnet.orchestrator.planning.schema import json_schema

SCHEMA_FILE = "scenario.schema.json"

_SIMULATED_NETWORK = """\
generator = "geometric"       # or ring, small-world, scale-free, random, grid, star, complete, line
agents = 20
# Instead: file = "net.graphml", or links = [[0, 1], [1, 2]],
# or coordinates = "places.csv" with nearest = 6"""

_COMPLETE_NETWORK = """\
# Everyone hears everyone. Better: file = "links.csv",
# or coordinates = "places.csv" with nearest = 3
generator = "complete"
agents = {}"""

_SIMULATED = """\
description = "Fixed against adaptive weights"
seed = 0
rounds = 1000
trials = 50

[network]
{network}

[data]
kind = "linear"               # or logistic, graph-filter; for your readings: init --data FILE
dim = 10
noise_var = {{ log_uniform = [1e-3, 1e-1] }}   # a number, one per agent, or a distribution

[[algorithms]]
step_size = 0.02
policy = "metropolis"

[[algorithms]]
step_size = 0.02
policy = {{ kind = "neighbor-centered", zeta = 0.1 }}

# [[events]]
# at = 500
# kind = "intruder"
# agents = [3]
# attack = "sign-flip"

# [engine]
# kind = "ray"
"""

_RECORDED = """\
description = "Forecast each sensor's next reading"

[network]
{network}

[data]
kind = "signals"
file = {data}
dim = 3                       # taps: how many rounds back, and hops away, a forecast looks
difference = true             # learn from changes since the last reading
# How the file was read:
{decisions}

[[algorithms]]
name = "diffusion"
step_size = 0.02
normalized = true
policy = "metropolis"
"""


def write_starter(
    path: Path,
    example: str | None,
    data: Path | None,
    coordinates: Path | None,
    network: Path | None,
    changes: dict[str, Any],
) -> list[str]:
    """Say what was found and written. No file that exists is changed, except the schema."""
    if sum(map(bool, (example, coordinates, network))) > 1 or (example and data):
        raise ScenarioError(
            "give --example alone, or --data with one of --coordinates and --network."
        )
    path = path if path.suffix else path / "scenario.toml"
    for given in filter(None, (data, coordinates, network)):
        if not given.is_file():
            raise ScenarioError(f"there is no file {given}.")
    try:
        text, companions, notes = (
            _example(example) if example else _own(path.parent, data, coordinates, network, changes)
        )
    except ScenarioError as error:
        raise _in_options(error) from None
    if changes:
        text = tomli_w.dumps(overridden(tomllib.loads(text), changes))
    files = {path: f"#:schema ./{SCHEMA_FILE}\n{text}".encode()}
    files |= {path.parent / companion.name: companion.read_bytes() for companion in companions}
    for file, content in files.items():
        if file.exists() and (file == path or file.read_bytes() != content):
            raise ScenarioError(f"{file} already exists. Name another file.")
    files[path.parent / SCHEMA_FILE] = json.dumps(json_schema(), indent=1).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    for file, content in files.items():
        file.write_bytes(content)
    return [*notes, *(f"Wrote {file}" for file in files)]


class _Draft(NamedTuple):
    text: str
    companions: list[Path]  # files to copy beside it
    notes: list[str]


class _FoundNetwork(NamedTuple):
    section: str = ""  # the keys of [network]
    labels: Numbers | None = None
    notes: tuple[str, ...] = ()


def _own(
    folder: Path,
    data: Path | None,
    coordinates: Path | None,
    network: Path | None,
    changes: dict[str, Any],
) -> _Draft:
    """A scenario for the user's files, which are read as a run will read them."""
    with blame("network"):
        found = _network(folder, coordinates, network, changes)
    if not data:
        text = _SIMULATED.format(network=found.section or _SIMULATED_NETWORK)
        return _Draft(text, [], [*found.notes])
    with blame("data"):
        log = _signals(data, found.labels, changes)
    text = _RECORDED.format(
        network=found.section or _COMPLETE_NETWORK.format(_inline(np.asarray(log.agents).tolist())),
        data=_quoted(data, folder),
        decisions="\n".join(f"{key} = {_inline(value)}" for key, value in log.decisions.items()),
    )
    return _Draft(text, [], [*found.notes, *log.described(), *log.notes])


def _network(
    folder: Path, coordinates: Path | None, file: Path | None, changes: dict[str, Any]
) -> _FoundNetwork:
    def parsed(**usual: Any) -> Network:
        return Network.parse(overridden({"network": usual}, changes)["network"])

    if coordinates:
        agents = len(parsed(coordinates=coordinates, nearest=1).places().labels)
        nearest = max(min(3, agents - 1), 1)
        network = parsed(coordinates=coordinates, nearest=nearest)
        section = (
            f"coordinates = {_quoted(coordinates, folder)}\nnearest = {nearest:<20}# or radius"
        )
    elif file:
        network, section = parsed(file=file), f"file = {_quoted(file, folder)}"
    else:
        return _FoundNetwork()
    topology = network.build(0)
    labels, links = topology.labels, len(topology.sender) // (2 - topology.directed)
    found = f"Agents: {len(labels):,} ({some(labels)}). Links: {links:,}."
    return _FoundNetwork(section, labels, (found, *topology.notes))


def _signals(file: Path, labels: Numbers | None, changes: dict[str, Any]) -> SensorLog:
    signals = Signals.parse(overridden({"data": {"file": file, "dim": 1}}, changes)["data"])
    with blame("file"):
        log = signals.log(labels)
        if labels is None:
            labels = np.arange(log.inputs.shape[1]) if log.agents is None else log.agents
            require_one_spelling(labels)
        return log.joined(labels, signals.match == "position")


def _in_options(error: ScenarioError) -> ScenarioError:
    """The same error, with the keys that it asks for as options of the command."""
    section, choices = error.key.partition(".")[0], choices_in(error.problem)
    lines = [
        " ".join(f"--set {shlex.quote(f'{section}.{key}={value}')}" for key, value in keys.items())
        + f"   # {meaning}"
        for meaning, keys in choices.items()
    ]
    problem = error.problem.rsplit("\n", len(lines))[0]
    if not choices and re.search(r"\b(format|columns)\.\w", problem):
        problem += f" Here that is --set {section}.KEY=VALUE."
    return ScenarioError("\n  ".join([problem, *lines]), error.key)


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_inline(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _example(name: str) -> _Draft:
    if name not in bundled.examples():
        raise ScenarioError(
            f'there is no example "{name}". {suggest(name, bundled.examples())}', "--example"
        )
    text = bundled.examples()[name].read_text(encoding="utf-8")
    mentioned = set(re.findall(r"[\w-]+\.\w+", text))
    files = [file for file in sorted(bundled.FOLDER.iterdir()) if file.name in mentioned]
    return _Draft(text, files, [])


def _quoted(file: Path, folder: Path) -> str:
    file = file.absolute()
    if file.drive == folder.absolute().drive:  # Windows has no relative path between drives
        file = Path(os.path.relpath(file, folder))
    return json.dumps(file.as_posix(), ensure_ascii=False)
