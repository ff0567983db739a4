import numpy as np
import pandas as pd
import pytest
import xarray as xr

import adaptnet
from adaptnet import sweeps

SCENARIO = {
    "rounds": 100,
    "trials": 3,
    "network": {"generator": "ring", "agents": 6},
    "data": {"dim": 3},
    "algorithms": [{"step_size": 0.05, "policy": p} for p in ("uniform", "neighbor-centered")],
}


@pytest.fixture
def cells_run(monkeypatch):
    calls, run_cell = [], sweeps.run_cell
    monkeypatch.setattr(sweeps, "run_cell", lambda setup: calls.append(setup) or run_cell(setup))
    return calls


def test_each_cell_is_the_run_of_its_settings():
    sweep = adaptnet.sweep(SCENARIO, {"algorithms.step_size": [0.01, 0.1], "rounds": [50, 100]})
    cell = sweep.data.sel({"algorithms.step_size": 0.1, "rounds": 50})
    run = adaptnet.run(adaptnet.scenario(SCENARIO, {"algorithms.step_size": 0.1, "rounds": 50}))
    np.testing.assert_array_equal(cell.msd[:, :50], run.data.msd)
    np.testing.assert_array_equal(cell.msd_db, run.summary().msd_db)
    assert np.isnan(cell.msd[:, 50:]).all()


def test_a_diverged_or_failed_cell_does_not_stop_the_rest():
    sweep = adaptnet.sweep(SCENARIO, {"algorithms.step_size": [-1, 9, 0.05]})
    assert list(sweep.failures) == ["algorithms.step_size = -1.0"]
    failed, diverged, fine = sweep.data.msd_db.values
    assert np.isnan(failed).all() and np.isinf(diverged).all() and (fine < -20).all()
    assert sum("diverged" in finding for finding in sweep.findings()) == 2


@pytest.mark.slow
def test_a_rerun_skips_what_is_finished_and_whole(tmp_path, cells_run):
    adaptnet.sweep(SCENARIO, {"seed": [0, 1, 2]}, out=tmp_path)
    next((tmp_path / "cells").iterdir()).write_bytes(b"junk")
    again = adaptnet.sweep(SCENARIO, {"seed": [0, 1, 2, 3]}, out=tmp_path)
    assert len(cells_run) == 3 + 2
    xr.testing.assert_equal(again.data, adaptnet.sweep(SCENARIO, {"seed": [0, 1, 2, 3]}).data)
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "sweep.nc").msd, again.data.msd)


@pytest.mark.slow
def test_a_changed_plugin_is_run_again(tmp_path, cells_run):
    plugin, levels = tmp_path / "rule.py", []
    for own_share in (1, 1, 5):
        plugin.write_text(f"""import adaptnet
class Rule(adaptnet.Policy):
    kind = "swept"
    def weigh(self, neighbors):
        return neighbors.normalize(1 + {own_share} * neighbors.is_self)
""")
        scenario = SCENARIO | {"plugins": [plugin]}
        sweep = adaptnet.sweep(scenario, {"algorithms[0].policy": ["swept"]}, out=tmp_path / "out")
        levels.append(sweep.data.msd_db[0, 0])
    assert len(cells_run) == 2 and levels[0] == levels[1] != levels[2]


@pytest.mark.slow
def test_names_stay_text_in_the_outputs(tmp_path):
    scenario = adaptnet.scenario(SCENARIO, {"algorithms[0].name": r"=$\bad{$"})
    sweep = adaptnet.sweep(scenario, {"seed": [1, 50], "description": ["@x", "$y"]}, out=tmp_path)
    table = pd.read_csv(tmp_path / "summary.csv")
    assert (table.description[0], table.algorithm[0]) == ("'@x", r"'=$\bad{$")
    assert table.msd_db.values == pytest.approx(sweep.data.msd_db.values.ravel())
    assert {path.name for path in tmp_path.glob("*.png")} == {"heatmap.png", "lines.png"}


def test_figures_show_the_score():
    sweep = adaptnet.sweep(SCENARIO, {"algorithms.step_size": [0.1, 0.001]})
    shown = sweep.plot.heatmap(score="worst_agent_db").collections[0].get_array()
    np.testing.assert_array_equal(shown, sweep.data.worst_agent_db.T)
    np.testing.assert_array_equal(
        sweep.plot.lines().lines[1].get_ydata(), sweep.data.msd_db[::-1, 1]
    )


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        ({}, "nothing varies"),
        ({"seed": 3}, "list of values"),
        ({"data.dimm": [1, 2]}, 'Did you mean "dim"'),
        ({"seed": range(1000), "trials": range(1, 1000)}, "over the limit"),
    ],
)
def test_a_bad_grid_is_refused(grid, cause, tmp_path):
    with pytest.raises(adaptnet.ScenarioError, match=cause):
        adaptnet.sweep(SCENARIO, grid, out=tmp_path / "out")
    assert not any(tmp_path.iterdir())
