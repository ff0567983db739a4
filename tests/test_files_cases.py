"""Made-up files in the shapes of public ones, from `init` to what a run then reads."""

import shlex
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_equal
from test_network import both_ways, links_of

from adaptnet.base.errors import ScenarioError
from adaptnet.commands.options import as_changes
from adaptnet.orchestrator.planning.scenario import Scenario
from adaptnet.orchestrator.planning.toml import read_toml
from adaptnet.starter import write_starter

FILES = Path(__file__).parent / "files"
PIER = [10.0, 10.7, 11.2, 11.7, 11.9, 12.0, 11.8, 11.4, 10.9]
MILL = [14.7, 14.9, 15.0, 14.8, 14.4, 13.9, 13.3, 12.6, 12.0]
BOTH = {"pier": PIER, "mill": MILL}
MOTES = {1: MILL[1:], 2: [17.4, 16.9, 16.3, nan, 15.0], 3: [18.6, 18.0]}
IDS = {50117: [61.5, 61.75], 50209: [55.5, 55], 50342: [48.25, 49.25]}
LINE = both_ways([(0, 1), (1, 2), (2, 3)])
CORNERS = [[0, 0], [1, 0], [1, 1], [2, 1]]


def started(folder, options, answer):
    """What `init` writes, at once or after the one of its choices that mentions `answer`."""
    words = shlex.split(options)
    files = {word[2:]: FILES / after for word, after in pairwise(words)}
    paths = [files.get(key) for key in ("data", "coordinates", "network")]
    changes = [word for word in words if "=" in word]
    if answer:
        with pytest.raises(ScenarioError) as error:
            write_starter(folder, None, *paths, as_changes(changes))
        choices = [line for line in str(error.value).splitlines()[1:] if answer in line]
        changes += shlex.split(choices[0], comments=True)[1::2]
    said = write_starter(folder, None, *paths, as_changes(changes))
    scenario = Scenario.parse(read_toml(folder / "scenario.toml"), folder=folder)
    return scenario, scenario.network.build(0), " ".join(said)


@pytest.mark.parametrize(
    ("options", "answer", "expected", "count", "gaps", "said"),
    [
        ("numeric-ids.csv", "", IDS, 8, 0, "no times"),
        (
            "numeric-ids.csv --network adjacency.csv network.layout=matrix",
            "in its order",
            {0: [61.5], 1: [48.25], 2: [55.5]},
            *(8, 0, "Links: 2."),
        ),
        (
            "compact-hours.txt",
            "",
            {71: PIER, 905: []},
            48,
            0,
            "to 2024-05-07 23:00:00 in steps of 1h",
        ),
        (
            "compact-hours.txt data.columns.agent=STATIONS_ID data.columns.time=MESS_DATUM",
            *("", {71: PIER, 905: []}, 48, 0, "left out: eor"),
        ),
        ("compact-month-end.csv", "", BOTH, 48, 0, "from 2024-05-31 to 2024-06-01 23:00"),
        ("column-Y.csv data.columns.x=TEMP", "", BOTH, 6, 0, "Target: its next value"),
        (
            "column-T.csv data.columns.x=T",
            "",
            {"pier": [14, 12, 13], "mill": [15, 11, 12]},
            3,
            0,
            "1h",
        ),
        ("headless-dates.csv", "", {0: PIER, 1: MILL}, 6, 0, "from 2024-05-10"),
        ("id-and-date-columns.txt", "", {412: [0, 7, 3, 10]}, 12, 0, 'Input: column "RD"'),
        ("year-month-day.csv", "", BOTH, 12, 0, "2024-05-10 to 2024-05-21 in steps of 1D"),
        ("stations-as-rows.csv", "each row", {0: PIER, 1: MILL, 2: [17.8]}, 9, 0, "agent's row"),
        ("location.csv", '"temp"', BOTH, 5, 0, "left out: wind"),
        (
            "spaced-thousands.csv",
            "",
            {"pier": [998.5], "mill": [1004.5, 1003.25, 1006, 1002.5]},
            4,
            0,
            "",
        ),
        ("eof.txt", "", BOTH, 5, 0, "closing lines: line 7"),
        ("toa5.dat", "", {"Soil_1": PIER, "Soil_2": [14.7, 14.9, nan]}, 6, 1, "left out: RECORD"),
        ("ymdh.csv data.columns.x=pm", "", BOTH, 6, 0, "from 2024-05-06 21:00:00"),
        ("dst-local.csv", "they are local", BOTH, 8, 0, "steps of 1h"),
        ("motes.txt", "column 4", MOTES, 8, 1, "Input: column 5"),
        ("motes-headed.txt data.columns.x=temperature", "moteid", MOTES, 8, 1, "steps of 30s"),
        (
            "motes-headed.txt data.columns.x=temperature data.format.in_order=true",
            *("moteid", MOTES, 8, 1, "steps of 30s"),
        ),
        ("readings.csv.gz", "", BOTH, 5, 0, ""),
        ("readings.data", "", BOTH, 5, 0, ""),
    ],
)
def test_readings(tmp_path, options, answer, expected, count, gaps, said):
    scenario, topology, printed = started(tmp_path, f"--data {options}", answer)
    recording = scenario.data.read(topology)
    values = np.vstack([recording.last_value[:1], recording.offset + recording.d])
    assert topology.labels.tolist() == list(expected)
    assert (len(values), np.isnan(values).sum()) == (count, gaps)
    for column, first in zip(values.T, expected.values(), strict=True):
        assert_allclose(column[: len(first)], first[:count], atol=1e-12)
    assert said in printed and recording.notes[0].startswith(f"Read {count} readings")


def test_one_feature_of_three_axes(tmp_path):
    scenario, topology, _ = started(tmp_path, "--data three-axes.npz data.columns.x=data", ":, 1]")
    recording = scenario.data.read(topology)
    assert_equal(recording.last_value, np.load(FILES / "three-axes.npz")["data"][:-1, :, 1])


@pytest.mark.parametrize(
    ("options", "answer", "links", "strengths", "positions"),
    [
        *((name, "", LINE, None, None) for name in ("graph.mtx", "graph.net", "graph.gexf")),
        *((name, "", LINE, None, None) for name in ("graph.json", "v73.mat")),
        ("out.graph", "", both_ways([(1, 2), (2, 3), (3, 4)]), None, None),
        *((name, "", LINE, None, CORNERS) for name in ("xy.mat", "struct.mat", "bundle.npz")),
        ("struct.mat network.variable=G.W", "", LINE, None, CORNERS),
        ("value-weights.gml", "", both_ways([(0, 1), (1, 2)]), [9, 9, 2, 2], None),
        ("default-weight.graphml", "", both_ways(["ab", "bc"]), [2, 2, 5, 5], None),
        ("nested.graphml", "", both_ways(["ab", "bc"]), None, None),
        (
            "zero-weight.csv",
            "",
            both_ways(["ab", "cd", "da"]),
            [0.8, 0.2, 0.8, 0.4, 0.2, 0.4],
            None,
        ),
        ("distances.csv", "alike", {(7001 + a, 7001 + b) for a, b in LINE}, None, None),
        (
            *("distances.csv", "near agents", {(7001 + a, 7001 + b) for a, b in LINE}),
            np.exp(-((np.repeat([150.5, 9200, 310], 2) / 3440.125) ** 2)),
            None,
        ),
    ],
)
def test_networks(tmp_path, options, answer, links, strengths, positions):
    topology = started(tmp_path, f"--network {options}", answer)[1]
    assert links_of(topology) == links and topology.agents == len({a for a, _ in links})
    assert_equal(topology.positions, positions)
    assert topology.strength == (strengths if strengths is None else pytest.approx(strengths))


def test_coordinates(tmp_path):
    options = "--coordinates lat-lon.csv network.nearest=1"
    topology = started(tmp_path / "a", options, "latitude, then")[1]
    assert links_of(topology) == both_ways([(0, 1), (1, 3), (2, 4)]) and topology.geographic
    topology = started(tmp_path / "b", "--coordinates dms.csv", "")[1]
    assert_allclose(topology.positions[0], [-2.25, 47.175])
    assert_equal(started(tmp_path / "c", "--coordinates bundle.npz", "")[1].positions, CORNERS)


def test_an_empty_weight_names_its_line(tmp_path):
    with pytest.raises(ScenarioError, match='line 3, column "weight"'):
        started(tmp_path, "--network empty-weight.csv", "")
