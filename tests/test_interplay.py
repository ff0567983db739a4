"""Features that are each right alone, where they meet."""

import tomllib

import numpy as np
import pytest
from bed import db

import adaptnet

ADAPTIVE_SAMPLING = {"kind": "adaptive", "beta": 0.1, "mu_s": 0.5}
INTRUDER = {"kind": "intruder", "agents": [1], "attack": "constant", "at": 10}


def ring(*events, rounds=300, data=None, trials=8, **algorithm):
    return {
        "rounds": rounds,
        "trials": trials,
        "network": {"generator": "ring", "agents": 8},
        "data": {"dim": 3} | (data or {}),
        "algorithms": [{"step_size": 0.05} | algorithm],
        "events": list(events),
    }


@pytest.mark.parametrize("decimals", [1, 9])
@pytest.mark.parametrize("steps", [("difference",), ("center",), ("difference", "center")])
def test_scaling_survives_first_readings_that_are_alike(steps, decimals):
    x = np.round(20 + np.random.default_rng(1).normal(0, 0.5, (400, 500)).cumsum(0), decimals)
    x[:9, 0] = 20 + 0.1 * np.arange(9)
    scenario = {
        "network": {"generator": "ring", "agents": 500},
        "data": {"kind": "signals", "x": x, "dim": 2, "scale": True} | dict.fromkeys(steps, True),
        "algorithms": [{"step_size": 0.1, "normalized": True}],
    }
    summary = adaptnet.run(scenario).summary().squeeze()
    assert summary.rmse < (1.2 if "difference" in steps else 3) * summary.rmse_last_value


@pytest.mark.parametrize("rounds", [7, 500, 1050])
def test_an_early_result_scores_as_its_replay_does(rounds):
    with adaptnet.Simulation(ring(INTRUDER | {"at": 5000}, rounds=100_000)) as simulation:
        simulation.step(rounds)
        live = simulation.result()
        assert simulation.scenario.rounds == 100_000
    replay = adaptnet.run(tomllib.loads(live.data.attrs["scenario"]))
    assert abs(live.summary().worst_agent_db - replay.summary().worst_agent_db).item() < 0.5
    np.testing.assert_allclose(live.theory.msd, replay.theory.msd, equal_nan=False)


@pytest.mark.parametrize("down", [[], [{"kind": "link-down", "links": [[0, 4]], "at": 3}]])
def test_a_censored_neighbor_with_no_recent_estimate_is_left_out(down):
    up = {"kind": "link-up", "links": [[0, 4]]}
    events = [*[up] * len(down), *down, up | {"at": 2500}]
    scenario = ring(*events, rounds=2600, sampling=ADAPTIVE_SAMPLING | {"censor": True})
    msd = db(adaptnet.run(scenario).data.msd[0])
    assert msd[2500:].max() < msd[2400:2500].max() + 2


def test_a_crashed_neighbors_last_error_does_not_keep_agents_sampling():
    crash = {"kind": "crash", "agents": [0, 4], "at": 3}
    data = adaptnet.run(ring(crash, rounds=5000, sampling=ADAPTIVE_SAMPLING)).data
    assert data.sampled[0, -1000:].mean() < 6 * 0.01 / 0.1


def test_events_that_have_not_begun_do_not_hide_a_divergence():
    late = [
        INTRUDER | {"attack": {"kind": "constant", "target": 1e30}},
        {"kind": "model-change", "model": 1e30, "at": 250},
    ]
    plain, eventful = (
        adaptnet.run(ring(*events, step_size=1, strategy="centralized", data={"dim": 30})).data
        for events in ([], late)
    )
    assert (plain.diverged_at > 0).all() and (eventful.diverged_at == plain.diverged_at).all()


def test_a_large_change_of_model_is_no_divergence():
    data = adaptnet.run(ring({"kind": "model-change", "model": 1e30, "at": 250})).data
    assert (data.diverged_at == -1).all()


@pytest.mark.parametrize(
    "scenario",
    [
        ring(INTRUDER | {"attack": "sign-flip"}, rounds=1500, step_size=2, policy="uniform"),
        ring(INTRUDER, {"kind": "crash", "agents": [1], "at": 100}, policy="uniform"),
        ring(INTRUDER, {"kind": "link-loss", "probability": 0.95}, policy="uniform"),
        ring(INTRUDER, {"kind": "partition", "groups": [[1]]}, policy="uniform"),
    ],
)
def test_silence_and_divergence_are_not_a_defense(scenario):
    result = adaptnet.run(scenario)
    assert result.cut_off() == [] and (result.data.cut_off_at == -1).all()
    assert not any(result.summary().get("honest_links_cut", []))


def test_an_intruder_is_cut_off_through_heavy_loss():
    loss = {"kind": "link-loss", "probability": 0.5}
    assert adaptnet.run(ring(INTRUDER, loss, policy="neighbor-centered")).cut_off() == [1]


def test_a_change_of_model_does_not_end_an_attack():
    change = {"kind": "model-change", "model": {"scale": -1}, "at": 100}
    data = adaptnet.run(ring(INTRUDER | {"attack": "other-model"}, change)).data
    assert db(data.msd[0, -1]) > -10


def test_partitions_add_up():
    halves = {"kind": "partition", "groups": [[0, 1, 2, 3]]}
    one_more = {"kind": "partition", "groups": [[7]], "at": 10, "until": 20}
    data = adaptnet.run(ring(halves, one_more)).data
    assert data.dropped[0, [5, 15, 25]].values.tolist() == [12, 16, 12]


def test_a_saved_folder_holds_the_inputs_that_ran(tmp_path):
    u, d = np.ones((30, 8, 1)), np.ones((30, 8))
    result = adaptnet.run(ring(rounds=30) | {"data": {"kind": "samples", "u": u, "d": d}})
    d *= 5
    replay = adaptnet.run(result.save(tmp_path / "a") / "scenario.toml")
    np.testing.assert_array_equal(replay.data.w, result.data.w)

    np.savez(file := tmp_path / "samples.npz", u=u, d=d)
    result = adaptnet.run(ring(rounds=30) | {"data": {"kind": "samples", "file": file}})
    np.savez(file, u=u[:9], d=d[:9])
    with pytest.raises(adaptnet.ScenarioError, match="has changed since the run"):
        result.save(tmp_path / "b")


@pytest.mark.parametrize("data", [{"walk_var": 1e-3}, {"model": np.eye(8, 3)}])
def test_no_bound_on_sampling_where_the_error_stays_above_the_noise(data):
    assert np.isnan(adaptnet.predict(ring(data=data, sampling=ADAPTIVE_SAMPLING)).sampled_max)


def test_theory_notices_an_unstable_warm_up():
    scenario = ring(data={"dim": 10}, step_size=0.3, policy="uniform")
    assert adaptnet.predict(scenario).stable == 1
    scenario["algorithms"][0]["warmup"] = {"rounds": 200}
    theory = adaptnet.predict(scenario)
    assert theory.stable == 0 and np.isnan(theory.steady_msd)
    assert (adaptnet.run(scenario).data.diverged_at > 0).any()


def test_a_swept_table_does_not_overwrite_a_key_inside_it():
    grid = {"algorithms.policy.zeta": [0.01, 0.9], "algorithms.policy": ["neighbor-centered"]}
    levels = adaptnet.sweep(ring(), grid).data.msd_db.squeeze()
    assert levels[1] > levels[0] + 3
    assert (
        adaptnet.sweep(ring(), grid, changes={"algorithms.policy.zeta": 0.9}).data.msd_db
        == levels[1]
    )
    with pytest.raises(adaptnet.ScenarioError, match="the list is empty"):
        adaptnet.sweep(ring(), {"events.probability": [0.1, 0.9]})


def test_swept_lists_of_algorithms_are_joined_by_name():
    a, b, c = ({"name": name, "step_size": 0.05} for name in "abc")
    sweep = adaptnet.sweep(ring(), {"algorithms": [[a, b], [b, c]], "seed": [1, 2**64]})
    assert sweep.data.algorithm.values.tolist() == ["a", "b", "c"]
    assert sweep.data.seed.dtype.kind == "U"
