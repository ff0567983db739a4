from contextlib import suppress
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_equal
from scipy.io import savemat

from adaptnet.base.errors import ScenarioError
from adaptnet.environment.data.recorded import Samples, Signals
from adaptnet.environment.network.section import Network

X = np.array([[1.5, 10], [2, nan], [-3, 1200.25]])


def line(agents):
    return Network.parse({"generator": "line", "agents": agents}).build(0)


def read(path, agents=("a", "b"), **keys):
    return Signals.parse({"file": path, "dim": 1, **keys}).read(line(agents))


def readings(recording):
    return np.vstack([recording.last_value[:1], recording.d])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def save(text):
        path.write_bytes(text.replace("|", "\n").encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        "date,a,b|2025-01-12,1.5,10|2025-01-13,2,|2025-01-14,-3,1200.25",
        "\ufeffMy data;;\r||B;A;Datum\r|10;1,5;12.01.2025\r|;;\r|-;2;13.01.2025\r|"
        "1.200,25;-3;14.01.2025",
        'when,a,b,note|1/14/25,-3,"1,200.25",x|1/12/25,1.5,10,|1/13/25,2,NA,',
        "a\tb\tDate|1.5\t10\t31 Jan 2025|2\tn/a\t1 Feb 2025|\u22123\t1200.25\t2 Feb 2025",
        "day a b|20250131 1.5 10|20250201 2 NaN|20250202 -3 1200.25",
        "month,a,b|2025-01-31,1.5,10|2025-02-28,2,|2025-03-31,-3,1200.25",
        "n,a,b|3,-3,1200.25|1,1.5,10|2,2,",
        "time,a,b|0.333,1.5,10|0.667,2,|1,-3,1200.25",
        "a,b,other|1.5,10,7|2,,7|-3,1200.25,7",
        "t,a,b|s,°C,°C|1,1.5,10|2,2,|3,-3,1200.25",
        "t,a,b|,°C,°C|1,1.5,10|2,2,|3,-3,1200.25",
        "t,a,b|1,1.5,10|2,2,|3,-3,1200.25|Total,0.5,1210.25",
        "# b,a|10,1.5|nan,2|1200.25,-3",
        "1.5,10|2,|-3,1200.25",
        "1.5,2,-3|10,,1200.25",
        "b,10,,1200.25|a,1.5,2,-3",
        "Ort,height,t9,t10,t11|b,5,10,,1200.25|a,5,1.5,2,-3",
        "date,station,temp|2025-01-03,b,1200.25|2025-01-01,a,1.5|2025-01-01,b,10|"
        "2025-01-02,a,2|2025-01-03,a,-3",
    ],
)
def test_signals_as_people_save_them(saved, text):
    assert_equal(readings(read(saved(text))), X)


@pytest.mark.parametrize(
    "text",
    [
        "2,1|10,1.5|,2|1200.25,-3",
        ",2,1|0,10,1.5|1,,2|2,1200.25,-3",
        ",0,1,2|2,10,,1200.25|1,1.5,2,-3",
        "2,10,,1200.25|1,1.5,2,-3",
        "Node,0,1,2|2,10,,1200.25|1,1.5,2,-3",
        "round,agent,x|0,2,10|0,1,1.5|1,1,2|2,1,-3|2,2,1200.25",
    ],
)
def test_integer_names_are_not_taken_for_readings(saved, text):
    assert_equal(readings(read(saved(text), agents=[1, 2])), X)


def test_a_missing_date_is_a_gap_unless_rows_are_taken_in_order(saved):
    path = saved("date,a,b|2025-01-03,1,2|2025-01-06,3,4|2025-01-07,5,6")
    recording = read(path)
    assert_equal(recording.d, [[nan, nan], [nan, nan], [3, 4], [5, 6]])
    assert_equal(recording.times, np.arange("2025-01-04", "2025-01-08", dtype="datetime64[D]"))
    assert "gaps: 2 (the first after 2025-01-03)" in recording.notes[1]
    assert_equal(read(path, format={"in_order": True}).d, [[3, 4], [5, 6]])


def test_an_agent_without_readings_is_noted(saved):
    recording = read(saved("t,a|0,1|1,2"))
    assert_equal(recording.d, [[2, nan]])
    assert recording.notes[1:] == ("Agents with no readings: 1 (b).",)


def test_the_scenario_settles_what_the_file_leaves_open(saved):
    path = saved("date;a;b|01/02/2025;1,500;-9999|02/02/2025;2;x|03/02/2025;3;4")
    style = {"dates": "%d/%m/%Y", "decimal": ",", "missing": [-9999, "x"]}
    assert_equal(readings(read(path, format=style)), [[1.5, nan], [2, nan], [3, 4]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,a,b|01/02/2025,1,2|01/03/2025,3,4", "day from month"),
        ("date,a,b|2025-01-01,1,2|2025-01-01,3,4", "more than once"),
        ("date,a,b|2025-01-01,1,2|2025-01-02,3,4|2052-01-03,5,6", "not evenly spaced"),
        ("date,a,b|2025-02-28,1,2|2025-02-30,3,4", "2025-02-30"),
        ("date,a,b|2025-01-01,1,2|2025-01-02,3,4|Gesamt,4,6", "Gesamt"),
        ("time,a,b|23:00,1,2|00:00,3,4", "in_order"),
        ("t,a,b|0,1,2|2,3,4|5,5,6", "not evenly spaced"),
        ("t;a;b|0;1.234;2|1;3;4", "format.decimal"),
        ("t;a;b|0;1,5;2|1;3.5;4", 'line 3, column "a"'),
        ("t,a,b|0,(1.5),2|1,3,4", 'line 2, column "a"'),
        ("t,a,b|0,1,2|1,3,5,4|2,1,1", "line 3 has 4 cells"),
        ("t,a,b|0,inf,2|1,3,4", "inf"),
        ("t,a,A|0,1,2|1,3,4", "two sets"),
        ("t,a,c|0,1,2|1,3,4", "none for its agents b"),
        ("t,p,q|0,1,2|1,3,4", "p, q, not in the network"),
        ("a,b|1,2|,|3,4", "line 3 is empty"),
        ("t,agent,x|0,a,1|0,b,1|0,a,2", '"0" comes more than once for agent "a"'),
        ("t,agent,x|0,a,1|0,b,1|1,a.,2|1,b,2", 'Did you mean "a"'),
        ("t,agent,wind,rain|0,a,1,1|0,b,1,1", "columns.x"),
        ("station,zone1,2,3|a,7,3,2|b,8,3,2", '"zone1"'),
        ("station,May,June,Mean|a,1,3,2|b,1,3,2", "columns.first"),
    ],
)
def test_doubtful_signals_name_the_cause(saved, text, message):
    with pytest.raises(ScenarioError, match=message) as error:
        read(saved(text))
    assert error.value.key == "file"


CELLS = ["", "a", "b", "0", "1", "2", "1.5", "1,5", "-", "t", "x", "y", "id", "to", "# ", '"', "1j"]
CELLS += ["2025-01-01", "13/01/25", "lat", "lon", "from", "d", "u0", "1e400"]


@given(
    rows=st.lists(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4), max_size=5),
    delimiter=st.sampled_from(",; \t"),
)
def test_any_table_loads_or_is_refused_with_a_message(saved, rows, delimiter):
    path = saved("|".join(delimiter.join(row) for row in rows))
    for load in (
        lambda: read(path),
        lambda: read(path, agents=2),
        lambda: Samples.parse({"file": path}).read(line(2)),
    ):
        with suppress(ScenarioError):
            assert load().d.shape[1] == 2
    for keys in ({"file": path}, {"coordinates": path, "radius": 1}):
        with suppress(ScenarioError):
            assert Network.parse(keys).build(0).agents


def test_workbook_numbers_ignore_the_decimal_mark_of_text(tmp_path):
    frame = pd.DataFrame(X, pd.date_range("2025-01-01", periods=3), ["a", "b"]).astype(object)
    frame.iloc[0, 0] = "1,5"
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        frame.to_excel(book, sheet_name="Days", startrow=2, startcol=1)
        frame.head(1).to_excel(book, sheet_name="Notes")
    with pytest.raises(ScenarioError, match=r'format\.sheet = "Days"'):
        read(path)
    assert_equal(readings(read(path, format={"sheet": "Days"})), X)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.npz", lambda path: np.savez(path, x=X[::-1, ::-1], agents=["b", "a"], times=[3, 2, 1])),
        ("a.mat", lambda path: savemat(path, {"temperature": X.T, "N": 2})),
        ("a.mat", lambda path: savemat(path, {"X": X[:, ::-1], "agents": np.array([*"ba"], "O")})),
    ],
)
def test_stored_signals(tmp_path, name, write):
    write(tmp_path / name)
    assert_equal(readings(read(tmp_path / name)), X)


def test_samples_are_the_same_from_every_kind_of_file(tmp_path):
    rng = np.random.default_rng(0)
    u, d = rng.normal(size=(3, 2, 11, 2)) @ [1, 1j], rng.normal(size=(3, 2, 2)) @ [1, 1j]
    np.savez(tmp_path / "a.npz", u=u, d=d)
    savemat(tmp_path / "a.mat", {"u": u, "d": d})
    index = pd.MultiIndex.from_product([range(3), range(2)], names=["round", "agent"])
    frame = pd.DataFrame(u.reshape(6, 11), index).add_prefix("u").assign(d=d.ravel())
    frame = frame.sort_index(axis=1).iloc[::-1]
    frame.to_csv(tmp_path / "a.csv")
    for source in (tmp_path / "a.npz", tmp_path / "a.mat", tmp_path / "a.csv", frame):
        recording = Samples.parse({"file": source}).read(line(2))
        assert_equal((recording.u, recording.d), (u, d))


def test_the_bundled_weather_files():
    folder = files("adaptnet") / "examples"
    stations = Network.parse({"coordinates": folder / "weather-stations.csv", "nearest": 6}).build(
        0
    )
    path = folder / "weather-temperatures.csv"
    recording = Signals.parse({"file": path, "dim": 5}).read(stations)
    assert (stations.agents, len(stations.sender), len(recording.notes)) == (144, 2 * 509, 1)
    assert_equal(recording.d, pd.read_csv(path)[stations.labels].to_numpy()[1:])


def test_a_public_workbook_gives_both_coordinates_and_signals(public_data):
    path = public_data / "brazil-temperature.xlsx"
    stations = Network.parse({"coordinates": path, "nearest": 6}).build(0)
    columns = {"first": "Janeiro", "last": "Dezembro"}
    recording = Signals.parse({"file": path, "dim": 2, "columns": columns}).read(stations)
    assert recording.d.shape == (11, 299) and np.isnan(readings(recording)).sum() == 3
    [first] = stations.index([82704])
    assert stations.positions[first] == pytest.approx([-72 - 40 / 60, -7 - 38 / 60])
    assert readings(recording)[[0, 6, 11], first].tolist() == [25.3, 23.8, 25.2]


@pytest.mark.parametrize(
    "text",
    [
        "Time,a,b,Date|23:00,1.5,10,2025-01-01|0:00,2,,2025-01-02|1:00,-3,1200.25,2025-01-02",
        "Date,Sunrise,a,b|2025-01-01,7:55,1.5,10|2025-01-02,7:59,2,|2025-01-03,7:01,-3,1200.25",
        "id,date,time,x|a,2025-01-01,1:00,1.5|a,2025-01-01,2:00,2|a,2025-01-01,3:00,-3|"
        "b,2025-01-01,1:00,10|b,2025-01-01,3:00,1200.25",
        "Date,Time,a,b|2025-01-01,23:00,1.5,10|2025-01-02,0:00,2,|2025-01-02,01:00,-3,1200.25",
        "Datum;Zeit;a;b|13.01.2025;10:00:00;1,5;10|13.01.2025;10:00:30;2;|13.01.2025;10:01:00;-3;1200,25",
    ],
)
def test_a_date_and_a_clock_time_are_one_time(saved, text):
    assert_equal(readings(read(saved(text))), X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,a,b|1,1.5,10|2,-9999,11|3,2,12", r"format.missing = \[-9999\]"),
        ("t,a,b|1,1.5,10|2,-999.9,9999|3,2,12", r"format.missing = \[-999.9\]"),
        ("t,a,b|1,1.5,10|2,1.6,11|3,1", "(?s)line 4.*cut short"),
        ("t,a,b|01/02/2025 10:00,1,2|01/02/2025 11:00,1,2", '"%d/%m/%Y %H:%M"'),
    ],
)
def test_what_loggers_leave_behind_is_named(saved, text, message):
    with pytest.raises(ScenarioError, match=message):
        read(saved(text))


def test_a_usual_mark_of_a_gap_can_be_a_reading(saved):
    assert read(saved("t,a,b|1,9000,10|2,9999,11|3,9500,12")).d[0, 0] == 9999
    assert read(saved("t,a,b|1,1,10|2,9999,11|3,2,12"), format={"missing": []}).d[0, 0] == 9999
