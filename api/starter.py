"""The files that `adaptnet init` writes."""

import json
import os
import re
from pathlib import Path

from adaptnet import bundled
from adaptnet.environment.errors import ScenarioError, blame, suggest
from adaptnet.environment.recorded import Signals
from adaptnet.orchestrator.schema import json_schema

SCHEMA_FILE = "scenario.schema.json"

_SIMULATED_NETWORK = """\
generator = "geometric"       # or ring, small-world, scale-free, random, grid, star, complete, line
agents = 20
# Instead: file = "net.graphml", or links = [[0, 1], [1, 2]],
# or coordinates = "places.csv" with nearest = 6"""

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
# columns = {{ time = "date", agent = "sensor", x = "value" }}   # if a message asks which is which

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
) -> list[Path]:
    """Give the files written. None that exists is changed, except the schema."""
    if sum(map(bool, (example, coordinates, network))) > 1 or (example and data):
        raise ScenarioError(
            "give --example alone, or --data with one of --coordinates and --network."
        )
    path = path if path.suffix else path / "scenario.toml"
    for given in filter(None, (data, coordinates, network)):
        if not given.is_file():
            raise ScenarioError(f"there is no file {given}.")
    text, companions = (
        _example(example) if example else (_template(path.parent, data, coordinates, network), [])
    )
    files = {path: f"#:schema ./{SCHEMA_FILE}\n{text}".encode()}
    files |= {path.parent / companion.name: companion.read_bytes() for companion in companions}
    for file, content in files.items():
        if file.exists() and (file == path or file.read_bytes() != content):
            raise ScenarioError(f"{file} already exists. Name another file.")
    files[path.parent / SCHEMA_FILE] = json.dumps(json_schema(), indent=1).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    for file, content in files.items():
        file.write_bytes(content)
    return list(files)


def _example(name: str) -> tuple[str, list[Path]]:
    if name not in bundled.examples():
        raise ScenarioError(
            f'there is no example "{name}". {suggest(name, bundled.examples())}', "--example"
        )
    text = bundled.examples()[name].read_text(encoding="utf-8")
    mentioned = set(re.findall(r"[\w-]+\.\w+", text))
    return text, [file for file in sorted(bundled.FOLDER.iterdir()) if file.name in mentioned]


def _template(
    folder: Path, data: Path | None, coordinates: Path | None, network: Path | None
) -> str:
    def quoted(file: Path) -> str:
        return json.dumps(os.path.relpath(file, folder), ensure_ascii=False)

    if coordinates:
        section = f"coordinates = {quoted(coordinates)}\nnearest = 3                   # or radius"
    elif network:
        section = f"file = {quoted(network)}"
    elif data:
        with blame("--data"):
            names = Signals.parse({"file": data, "dim": 1}).agent_names()
        section = (
            '# Everyone hears everyone. Better: file = "links.csv",\n'
            '# or coordinates = "places.csv" with nearest = 3\n'
            f'generator = "complete"\nagents = {json.dumps(names.tolist(), ensure_ascii=False)}'
        )
    else:
        section = _SIMULATED_NETWORK
    return (
        _RECORDED.format(network=section, data=quoted(data))
        if data
        else _SIMULATED.format(network=section)
    )
