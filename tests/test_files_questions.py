"""A file is read right, or the run asks, and one of the answers that it offers is right."""

import gzip
import tomllib

import h5py
import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_equal
from test_files_readings import line, read, readings
from test_network import both_ways, build, links_of

from adaptnet.base.errors import ScenarioError
from adaptnet.environment.data.dataset import Dataset
from adaptnet.environment.data.recorded import Samples, Signals
from adaptnet.environment.files import opening
from adaptnet.environment.files.questions import choices_in
from adaptnet.orchestrator.planning.overrides import overridden
from adaptnet.starter import write_starter


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        (tmp_path / name).write_text(text.replace("|", "\n"), encoding="utf-8")
        return tmp_path / name

    return save


def answers(error):
    return {
        meaning: {key: tomllib.loads(f"v = {text}")["v"] for key, text in keys.items()}
        for meaning, keys in choices_in(error.problem).items()
    }


def answered(load, keys, *meanings):
    """Load, choosing in turn the answers that mention `meanings`."""
    for meaning in meanings:
        with pytest.raises(ScenarioError) as error:
            load(keys)
        offered = [found for what, found in answers(error.value).items() if meaning in what]
        assert offered, error.value
        keys = overridden(keys, offered[0])
    return load(keys)


def without_network(keys):
    return Signals.parse({"dim": 1, **keys}).log(None)


def outcomes(keys, agents, questions):
    """Every reading that at most that many answers lead to."""
    try:
        yield Signals.parse({"dim": 1, **keys}).log(agents)
    except ScenarioError as error:
        for answer in answers(error).values() if questions else ():
            yield from outcomes(overridden(keys, answer), agents, questions - 1)


def made_up_table(rng, path):
    """Readings in one of the usual layouts, with one of the usual kinds of time and of name."""

    def one(*options):
        return options[rng.integers(len(options))]

    count, agents = one(9, 30), one(2, 3, 6)
    values = rng.normal(20, 5, (count, agents)).round(one(0, 1, 2))
    values[1:][rng.random((count - 1, agents)) < one(0, 0.1)] = nan
    names = one([*"abcefg"], [1, 2, 3, 4, 5, 6], [f"Room {n}01" for n in range(10, 16)])[:agents]
    hours = pd.date_range("2024-02-28 20:00", periods=count, freq="h")
    times = one(
        {one("time", "when", "Datum"): hours},
        {"stamp": hours.strftime("%Y%m%d%H")},
        {"date": hours.strftime("%d.%m.%Y"), "clock": hours.strftime("%H:%M")},
        {"date": hours.strftime("%Y%m%d"), "HH": hours.hour},
        {part: getattr(hours, part) for part in ("year", "month", "day", "hour")},
        {one("t", "round", "millis"): np.arange(count) * one(1, 250)},
    )
    table = pd.DataFrame(times | dict(zip(names, values.T, strict=True)))
    layout = one("wide", "wide", "long", "long", "rows")
    if layout == "long":
        table = table.melt(list(times), var_name=one("station", "who"), value_name=one("T", "x"))
        table = table.sample(frac=1, random_state=0) if one(0, 1) else table
    elif layout == "rows":
        table = pd.DataFrame(values.T, columns=hours).assign(**{one("site", "Ort"): names})
    if layout != "rows" and one(0, 0, 1):
        table["record"] = np.arange(len(table)) + 700
    text = table.to_csv(index=False, sep=one(",", ";", "\t"), float_format="%g")
    path.write_text(one("", "", "Our readings\n\n") + text + one("", "", "EOF\n"), encoding="utf-8")
    return values, np.array(names)


@pytest.mark.parametrize("has_network", [True, False])
def test_made_up_tables_are_read_right_at_once_or_after_answers(tmp_path, has_network):
    at_once = 0
    for seed in range(100):
        values, names = made_up_table(np.random.default_rng(seed), path := tmp_path / "a.csv")
        agents, keys = names if has_network else None, {"file": path}

        def is_right(log, names=names, values=values):
            same = log.agents is not None and sorted(log.agents) == sorted(names.astype(str))
            return same and np.array_equal(log.joined(names, False).inputs, values, equal_nan=True)

        first = list(outcomes(keys, agents, 0))
        right = list(filter(is_right, first or outcomes(keys, agents, 3)))
        assert right, (seed, path.read_text(encoding="utf-8")[:200])
        assert is_right(Signals.parse({"dim": 1} | keys | right[0].decisions).log(names)), seed
        at_once += len(first)
    assert at_once > 60


TWO = [[1.5, 10], [2.5, 30], [0.5, 20], [4.5, 15], [3.5, 25]]


def rows(times, start="a,b"):
    return "|".join([start, *(f"{t},{a},{b}" for t, (a, b) in zip(times, TWO, strict=True))])


@pytest.mark.parametrize(
    ("text", "meanings"),
    [
        (rows([0, 1003, 1998, 3100, 4001], "millis,a,b"), ['time is in column "millis"']),
        (
            rows([f"2024,12,{day}" for day in range(3, 8)], ""),
            ["column 1 then column 2 then column 3"],
        ),
        (rows([f"2024,{day}" for day in range(1, 6)], "year,doy,a,b"), []),
        (
            rows(
                ["2024-05-06,2200", *(f"2024-05-07,{h}" for h in (0, 200, 400, 600))],
                "date,hour,a,b",
            ),
            [],
        ),
        (rows([2024053123, 2024053124, 2024060101, 2024060102, 2024060103], "n,a,b"), []),
        (rows([f"2024-03-31 0{h}:00" for h in (0, 1, 3, 4, 5)], "time,a,b"), ["they are local"]),
        (rows([f"2024-11-03 0{h}:00" for h in (0, 1, 1, 2, 3)], "time,a,b"), ["they are local"]),
        (rows([f"1/2/2025 {h}:00 PM" for h in (12, 1, 2, 3, 4)], "time,a,b"), ["month comes"]),
        (rows([f"{h}:00" for h in (22, 23, 0, 1, 2)], "time,a,b"), ["consecutive"]),
        (rows([0.25, 0.75, 1.25, 1.75, 2.25], "Sekunde,a,b"), ['time is in column "Sekunde"']),
        (rows(["Mo", "Tu", "We", "Th", "Fr"], "Tag,a,b"), ["each column"]),
        (rows(range(5), "t,a,b") + "|Gesamt,12.5,100", ['time is in column "t"', "a total"]),
        (rows(range(5), "t,a,b") + "|5,1", ["cut short"]),
        (rows([f"2024-05-0{n},{n % 2}" for n in range(1, 6)], "date,code,a,b"), ["each column"]),
        (rows(range(5), "Site,Shed,|Height,12,|t,a,b"), []),
        (
            rows(
                ["2024-05-06,22", "2024-05-06,23", *(f"2024-05-07,{h}" for h in range(3))],
                "Datum,Stunde,a,b",
            ),
            ['"Datum" then column "Stunde"'],
        ),
        (
            rows([24050622, 24050623, 24050700, 24050701, 24050702], "n,a,b"),
            ['time is in column "n"', "are dates"],
        ),
        (rows([f"2024-05-0{n},10384,52.5" for n in range(1, 6)], "date,WMO,lat,a,b"), []),
        (rows([f"2024-05-06 0{h}:00" for h in range(5)], "time a b").replace(",", " "), []),
        ("701,702,|" + "|".join(f"{a},{b}," for a, b in TWO), []),
        ("7.01e2,7.02e2|" + "|".join(f"{a},{b}" for a, b in TWO), ["names the columns"]),
        ("701,702|" + "|".join(f"{a},{b}" for a, b in TWO), []),
    ],
)
def test_the_right_answer_gives_the_right_readings(saved, text, meanings):
    log = answered(without_network, {"file": saved(text)}, *meanings)
    assert_equal(log.inputs, TWO)
    assert log.agents is not None or text.startswith("|")


def long_rows(start, times):
    cells = (
        f"{t},{name},{x}"
        for t, both in zip(times, TWO, strict=True)
        for name, x in zip("ab", both, strict=True)
    )
    return "|".join([start, *cells])


@pytest.mark.parametrize(
    ("start", "times"),
    [
        ("Datum,Stunde", [f"2024-05-06,{hour}" for hour in range(5)]),
        ("Jahr,Monat,Tag", [f"2024,12,{day}" for day in range(3, 8)]),
    ],
)
def test_a_long_table_offers_the_parts_of_its_time(saved, start, times):
    keys = {"file": saved(long_rows(f"{start},station,x", times))}
    assert_equal(answered(without_network, keys, " then ").inputs, TWO)


def test_a_year_of_two_digits_needs_its_pattern(saved):
    keys = {"file": saved(rows([f"98,5,{day}" for day in range(1, 6)], "yy,mm,dd,a,b"))}
    with pytest.raises(ScenarioError, match=r'found "98-5-1".*format\.dates'):
        without_network(keys)
    log = without_network(keys | {"format": {"dates": "%y-%m-%d"}})
    assert_equal((log.inputs, log.times[0]), (TWO, np.datetime64("1998-05-01")))


def test_three_rows_do_not_hide_a_time_among_the_agents(saved):
    keys = {"file": saved("Sekunde,a,b|0.5,1.5,10|1,2.5,30|1.5,0.5,20")}
    assert_equal(answered(without_network, keys, '"Sekunde"').inputs, TWO[:3])


def test_a_bare_long_table_is_not_wide_for_having_a_column_per_agent(saved):
    values = np.arange(9).reshape(3, 3) + 0.5
    lines = (f"{t},{71 + k},{values[t, k]}" for t in (2, 0, 1) for k in range(3))
    keys, names = {"file": saved("|".join(lines))}, np.array([71, 72, 73])
    assert not list(outcomes(keys, names, 0))
    assert any(np.array_equal(log.inputs, values) for log in outcomes(keys, names, 2))


def test_two_ids_above_counts_are_not_taken_for_readings(saved):
    log = answered(without_network, {"file": saved("1,2|189,180|227,265|154,190")}, "names the")
    assert_equal(log.inputs, [[189, 180], [227, 265], [154, 190]])


def test_ids_are_headings_beside_a_worded_one(saved):
    path = saved("1,2,flag|" + "|".join(f"{a},{b}.5,ok" for a, b in TWO))
    (log,) = outcomes({"file": path}, np.array([1, 2]), 0)
    assert_equal(log.inputs, np.add(TWO, [0, 0.5]))


def test_a_round_that_all_agents_lack_is_not_dropped(saved):
    keys = {"file": saved("a,1.5,,2.5|b,3.5,,4.5"), "columns": {"agent": 1}}
    assert_equal(without_network(keys).inputs, [[1.5, 3.5], [nan, nan], [2.5, 4.5]])
    with pytest.raises(ScenarioError, match="line 3 is empty"):
        without_network({"file": saved('a|1.5|""|2.5')})


def test_keys_of_another_layout_are_refused(saved):
    keys = {"file": saved(rows(range(5), "t,a,b")), "layout": "column-per-agent"}
    with pytest.raises(ScenarioError, match="columns sets y, which does not fit column-per-agent"):
        without_network(keys | {"columns": {"y": "b"}})


def test_rounds_begin_after_the_names_if_only_the_last_is_given(saved):
    path = saved("height,station,May,June,Mean|7.5,a,1,3,2|8.5,b,4,6,5")
    log = without_network({"file": path, "columns": {"last": "June"}})
    assert (log.agents.tolist(), log.inputs.tolist()) == (["a", "b"], [[1, 4], [3, 6]])


def test_a_row_of_a_frame_can_be_skipped():
    frame = pd.DataFrame([["°C", "°C"], *TWO], columns=[*"ab"])
    assert_equal(answered(without_network, {"file": frame}, "units").inputs, TWO)


def test_a_row_with_a_slip_is_not_taken_for_units(saved):
    path = saved("from,to,weight|a,b,#DIV/0!|b,c,1|c,d,2")
    with pytest.raises(ScenarioError, match="line 2"):
        build(file=path)
    topology = answered(lambda keys: build(**keys), {"file": path}, "units")
    assert links_of(topology) == both_ways(["bc", "cd"])


@pytest.mark.parametrize("cell", ["(1.5)", "1.5-", "1.5 kg", "15%", "$15"])
def test_a_column_of_oddly_written_numbers_is_not_left_out(saved, cell):
    with pytest.raises(ScenarioError, match='line 2, column "b"'):
        without_network({"file": saved(f"t,a,b|0,1,{cell}|1,2,{cell}")})


def test_init_does_not_make_an_agent_of_a_slip(saved, tmp_path):
    path = saved("t,site,x|0,Faro,1|0,Rio,1|1,FARO.,2|1,Rio,3")
    with pytest.raises(ScenarioError, match="one agent or two"):
        write_starter(tmp_path, None, path, None, None, {})


def test_station_codes_are_not_taken_for_readings(saved):
    path = saved(rows([827, 829, 828, 830, 812], "Código,Jan,Fev").replace("0|", "0.5|"))
    keys = {"file": path}
    with pytest.raises(ScenarioError, match=r"columns\.first"):
        answered(without_network, keys, "each row is an agent")


def test_a_frame_keeps_the_columns_that_its_network_may_name():
    frame = pd.DataFrame({"a": range(8), "b": 7, "millis": np.arange(8) ** 2})
    assert_equal(readings(read(frame)), frame[["a", "b"]].to_numpy())
    frame = frame[["a", "b"]].set_axis(pd.Index([7, 6, 5, 4, 3, 2, 1, 0], name="k"))
    assert_equal(readings(read(frame)), frame.to_numpy()[::-1])


def test_utc_that_lacks_the_hour_of_a_clock_change_has_a_gap(saved):
    path = saved(rows([f"2024-03-31 0{h}:00" for h in (0, 1, 3, 4, 5)], "time,a,b"))
    assert_equal(answered(without_network, {"file": path}, "do not change").inputs[2], [nan, nan])


def test_resampling_averages_readings_but_no_marks_of_gaps(saved):
    text = "t,a,b|0.2,1,-9999|0.7,3,5|1.4,4,6|3.6,7,8"
    keys = {"file": saved(text), "format": {"step": 1}}
    log = answered(without_network, keys, "marks a gap")
    assert_equal(log.inputs, [[2, 5], [4, 6], [nan, nan], [7, 8]])
    assert_equal(log.times, [0, 1, 2, 3])


def test_resampled_samples_are_not_mixed(saved):
    path = saved("t,agent,u0,d|0.2,a,1,1|0.7,a,3,-1|0.5,b,5,1")
    recording = Samples.parse({"file": path, "format": {"step": 1}}).read(line(["a", "b"]))
    assert_equal((recording.u, recording.d), ([[[3], [5]]], [[-1, 1]]))


def test_an_agent_that_lacks_a_time_does_not_put_it_out_of_order(saved):
    path = saved("day,agent,x|1,a,1|5,a,3|1,b,4|2,b,5|5,b,6")
    assert_equal(readings(read(path, format={"in_order": True})), [[1, 4], [nan, 5], [3, 6]])


def test_missing_months_of_a_frame_are_gaps_with_their_dates():
    frame = pd.DataFrame(TWO[:4], pd.date_range("2024-01", periods=5, freq="ME").delete(2), [*"ab"])
    recording = read(frame)
    assert_equal(recording.d[1], [nan, nan])
    assert recording.times[1] == np.datetime64("2024-03-31")


def test_a_key_wins_over_every_guess(saved):
    text = "n,a,b|" + "|".join(f"{n},{2 * n},{b}" for n, (_, b) in enumerate(TWO))
    for columns, names in (({}, "b"), ({"ignore": []}, "ab"), ({"time": [], "ignore": []}, "nab")):
        assert without_network({"file": saved(text), "columns": columns}).agents.tolist() == [
            *names
        ]
    path = saved("t,agent,x,y|0,a,1,2|1,a,3,4")
    assert without_network({"file": path}).targets is not None
    assert without_network({"file": path, "columns": {"ignore": ["y"]}}).targets is None
    path = saved("t,p,q|t,a,b|0,1,2|1,3,4|2,5,6")
    log = without_network({"file": path, "format": {"first_line": 2, "last_line": 4}})
    assert (log.agents.tolist(), log.inputs.tolist()) == (["a", "b"], [[1, 2], [3, 4]])


def test_a_data_set_asks_about_text_and_leaves_out_the_numbers_of_rows(saved):
    text = "Id,sex,size,class|" + "|".join(
        f"{n},{'MF'[n % 2]},{n * n % 7},{n > 3}" for n in range(8)
    )

    def load(keys):
        return Dataset.parse(keys | {"standardize": False, "test_share": 0}).source(line(1), 0)

    assert answered(load, {"file": saved(text)}, '"class"', "left out").dim == 2
    source = answered(load, {"file": saved(text)}, '"class"', "is a feature")
    assert_equal(source.task.train.u.sum(0), [14, 4, 4, 8])
    assert "left out: Id." in source.notes[1]
    frame = pd.read_csv(saved(text))[["Id", "size", "class"]]
    assert "left out: Id." in load({"file": frame, "target": "class"}).notes[1]
    headless = load({"file": saved("5.1,3.5,a|4.9,3.0,b|4.7,3.2,a", "iris.data"), "target": -1})
    assert (headless.dim, headless.task.train.d.sum()) == (3, -1)


@pytest.mark.parametrize(("stray", "meanings"), [("x", []), (7, ["is no row"])])
def test_a_workbook_with_a_stray_cell_in_its_last_corner(tmp_path, stray, meanings):
    book = openpyxl.Workbook()
    for row in [["t", "a", "b"], *([t, *both] for t, both in enumerate(TWO))]:
        book.active.append(row)
    book.active["XFD1048576"] = stray
    book.save(path := tmp_path / "a.xlsx")
    assert_equal(answered(without_network, {"file": path}, *meanings).inputs, TWO)


def test_a_packed_file_is_refused_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "LARGEST_TEXT_BYTES", 10**6)
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 10**6))
    with pytest.raises(ScenarioError, match="over 1 MB"):
        read(path)


def test_parquet(tmp_path):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame(TWO, pd.date_range("2025-01-01", periods=5), [*"ab"])
    frame.to_parquet(path := tmp_path / "a.parquet")
    assert_equal(readings(read(path)), TWO)


def test_matlab_73_keeps_directions_names_and_sparse_fields(tmp_path):
    with h5py.File(path := tmp_path / "a.mat", "w", userblock_size=512) as file:
        matrix = file.create_group("G/W")  # 0 sends to 1, and 1 to 2
        matrix.attrs["MATLAB_sparse"] = 3
        matrix.update(data=[2.0, 5], ir=np.uint64([0, 1]), jc=np.uint64([0, 0, 1, 2]))
        file["G/coords"] = [[0.0, 1, 2], [5, 6, 7]]
        for name in "abc":
            file[f"#refs#/{name}"] = np.uint16([[ord(name)]])
            file[f"#refs#/{name}"].attrs["MATLAB_class"] = np.bytes_("char")
        file.create_dataset(
            "agents", data=[[file[f"#refs#/{n}"].ref for n in "abc"]], dtype=h5py.ref_dtype
        )
        file["agents"].attrs["MATLAB_class"] = np.bytes_("cell")
    topology = build(file=path, directed=True)
    assert (links_of(topology), topology.strength.tolist()) == ({("a", "b"), ("b", "c")}, [2, 5])
    assert_equal(topology.positions, [[0, 5], [1, 6], [2, 7]])


def test_gml_exponents_and_labels(saved):
    nodes = 'node [ id 0 label "2e5" ] node [ id 1 label "b" ]'
    topology = build(
        file=saved(f"graph [ {nodes} edge [ source 0 target 1 weight 1e-05 ] ]", "a.gml")
    )
    assert (topology.labels.tolist(), topology.strength.tolist()) == (["2e5", "b"], [1e-5] * 2)


@pytest.mark.parametrize(
    ("name", "write"),
    [("a.graphml.gz", nx.write_graphml), ("a.gexf", nx.write_gexf), ("a.net", nx.write_pajek)],
)
def test_graph_files_keep_weights(tmp_path, name, write):
    write(nx.Graph([("a", "b", {"weight": 2.5}), ("b", "c", {"weight": 0.0})]), tmp_path / name)
    topology = build(file=tmp_path / name)
    assert links_of(topology) == both_ways(["ab"]) and topology.strength.tolist() == [2.5, 2.5]


def test_stations_keep_their_long_names(saved):
    topology = build(coordinates=saved("id,name,x,y|2,Mill,0,0|1,Pier,1,1"), nearest=1)
    assert topology.long_names.tolist() == ["Pier", "Mill"]
