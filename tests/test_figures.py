import matplotlib as mpl
import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest

import adaptnet
from adaptnet.analysis.figures.charts import thin
from adaptnet.analysis.figures.paper import style_of
from adaptnet.analysis.figures.scene import Scene

NAMES = ["_first", r"$\nonsense{$"]


def run(**changes):
    scenario = {
        "rounds": 200,
        "trials": 4,
        "network": {"generator": "ring", "agents": 8, "neighbors": 4},
        "data": {"dim": 2, "noise_var": 0.001},
        "algorithms": [
            {"name": NAMES[0], "step_size": 0.1, "policy": "neighbor-centered"},
            {"name": NAMES[1], "step_size": 0.1, "sampling": {"kind": "random", "count": 4}},
        ],
    }
    return adaptnet.run(scenario | changes)


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_learning_curves_show_the_data_with_theory_and_bands():
    result = run()
    ax = result.plot.msd()
    np.testing.assert_allclose(ax.lines[1].get_ydata(), 10 * np.log10(result.data.msd[1]))
    np.testing.assert_allclose(ax.lines[2].get_ydata(), 10 * np.log10(result.theory.msd[0]))
    assert legend_of(ax) == [*NAMES, "theory (some approximate)"]
    assert ax.lines[2].get_color() == ax.lines[0].get_color() != ax.lines[1].get_color()
    assert len(ax.collections) == 2
    assert not run(trials=2).plot.msd().collections


def test_the_error_is_drawn_against_the_bits_sent():
    policies = ({"policy": "uniform"}, {"policy": "agent-centered"}, {"strategy": "noncooperative"})
    result = run(algorithms=[{"step_size": 0.1} | policy for policy in policies])
    plain, wordy = result.plot.bits().lines
    rounds, links = np.arange(1, 11), 8 * 4
    np.testing.assert_allclose(plain.get_xdata()[:10], 64 * 2 * links * rounds)
    np.testing.assert_allclose(wordy.get_xdata()[:10], 64 * 3 * links * rounds)
    np.testing.assert_allclose(plain.get_ydata()[:10], 10 * np.log10(result.data.msd[0, :10]))


def test_a_crash_is_drawn_as_silence():
    plot = run(events=[{"kind": "crash", "agents": [3], "at": 100}]).plot
    for ax in (plot.network(), plot.network(round=150, algorithm=NAMES[1])):
        assert legend_of(ax) == ["silent link", "crashed"]


def test_a_figure_goes_on_the_given_axes_and_an_algorithm_keeps_its_color():
    result, (figure, (left, right)) = run(), plt.subplots(1, 2)
    size = figure.get_size_inches().tolist()
    assert result.plot.msd(left) is left
    result.plot.msd(right, algorithms=NAMES[1:], theory=False)
    assert [line.get_color() for line in right.lines] == [left.lines[1].get_color()]
    assert (plt.get_fignums(), figure.get_size_inches().tolist()) == ([figure.number], size)


def test_many_algorithms_all_look_different():
    assert len({tuple(style_of(number).values()) for number in range(56)}) == 56


def test_thinning_averages_and_skips_gaps():
    np.testing.assert_array_equal(
        thin(np.array([1, 3, np.nan, 5, np.nan, np.nan, np.inf]), 4), [2, 5, np.nan, np.inf]
    )
    assert len(run(rounds=20_000).plot.mse().lines[0].get_xdata()) <= 600


def test_a_diverging_curve_does_not_flatten_the_others():
    algorithms = [{"name": "calm", "step_size": 0.1}, {"name": "wild", "step_size": 3}]
    ax = run(algorithms=algorithms).plot.msd()
    assert np.nanmax(ax.lines[1].get_ydata()) > 80
    assert ax.get_ylim()[1] < 45


def test_the_network_shows_an_intruder_being_cut_off():
    result = run(events=[{"kind": "intruder", "agents": [3], "attack": "constant", "at": 100}])
    assert result.plot.network(round=90).get_legend() is None
    ax = result.plot.network()
    assert legend_of(ax) == ["cut link", "intruder", "cut off"]
    starts = [segment[0] for segment in ax.collections[1].get_segments()]
    np.testing.assert_array_equal(starts, 4 * [Scene.of(result.data).positions[3]])


def test_agents_keep_their_coordinates_and_the_others_go_near_their_neighbors():
    graph = nx.path_graph(4)
    graph.add_node(4)
    nx.set_node_attributes(graph, {0: {"x": 0, "y": 0}, 1: {"x": 10, "y": 0}, 3: {"x": 10, "y": 8}})
    positions = Scene.of(run(network={"graph": graph}).data).positions
    np.testing.assert_array_equal(positions[[0, 1, 3]], [[0, 0], [10, 0], [10, 8]])
    np.testing.assert_allclose(positions[2], [10, 4], atol=0.5)
    assert np.isfinite(positions).all()


def test_a_large_network_shows_the_part_around_its_intruder():
    network = {"generator": "ring", "agents": 3000, "neighbors": 2}
    events = [{"kind": "intruder", "agents": [1500], "attack": "constant"}]
    result = run(network=network, events=events, trials=1, rounds=50)
    assert np.abs(Scene.of(result.data).agents - 1500).max() == 60
    assert "120 of 3,000 agents" in legend_of(result.plot.network())
    assert len(result.plot.agents().lines[0].get_xdata()) == 101


@pytest.mark.slow
def test_saved_figures_embed_truetype_and_leave_no_trace(tmp_path):
    settings = dict(mpl.rcParams)
    links = [[NAMES[1], "b"], ["b", "c"], ["c", "_d"]]
    paths = run(network={"links": links}).save_figures(tmp_path)
    assert {path.stem for path in paths} == {
        *("msd", "emse", "mse", "agents", "profiles", "gamma2"),
        *("sampled", "sampling", "network", "costs", "bits"),
    }
    for pdf in (path.read_bytes() for path in paths):
        assert b"/FontFile2" in pdf
        assert b"/Type3" not in pdf
    assert (dict(mpl.rcParams), plt.get_fignums()) == (settings, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [
        {"rounds": 1, "trials": 1},
        {"network": {"graph": nx.empty_graph(1)}, "algorithms": [{"step_size": 0.1}]},
        {"data": {"dim": 1, "noise_var": 0, "model": [0]}},
        {"algorithms": [{"step_size": 1e9}]},
        {"algorithms": [{"step_size": 0.1, "strategy": "centralized"}]},
        {"events": [{"kind": "crash", "agents": list(range(8))}]},
        {"data": {"kind": "samples", "u": np.ones((200, 8, 1)), "d": np.full((200, 8), 1j)}},
    ],
)
@pytest.mark.filterwarnings("error")
def test_odd_results_can_be_drawn_and_reported(changes, tmp_path):
    result = run(**changes)
    paths = [*result.save_figures(tmp_path, "svg"), result.export(tmp_path / "report.html")]
    assert all(path.stat().st_size > 1000 for path in paths)


def test_a_figure_that_does_not_apply_says_why():
    result = run(algorithms=[{"step_size": 0.1}], rounds=5)
    with pytest.raises(adaptnet.ScenarioError, match="needs recorded data"):
        result.plot.predictions()
    with pytest.raises(adaptnet.ScenarioError, match="needs a policy that estimates gamma2"):
        result.plot.gamma2()
    assert plt.get_fignums() == []


def test_approximate_theory_is_labeled_so():
    algorithms = [
        {"name": "static", "step_size": 0.05},
        {"name": "adaptive", "step_size": 0.05, "policy": "neighbor-centered"},
    ]
    plot = adaptnet.run(
        adaptnet.scenario("intruder", {"algorithms": algorithms, "events": []})
    ).plot
    legends = (
        plot.msd(algorithms=names).get_legend() for names in (["static"], ["adaptive"], None)
    )
    labels = [legend.get_texts()[-1].get_text() for legend in legends]
    assert labels == ["theory", "approximate theory", "theory (some approximate)"]
