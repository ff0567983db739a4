import numpy as np
import pytest
from bed import bed

import adaptnet

SCENARIO = bed(
    [{"name": "a", "step_size": 0.02, "policy": "neighbor-centered"}], rounds=100, trials=2
)


def test_an_agent_shows_the_state_that_its_next_combination_came_from():
    with adaptnet.Simulation(SCENARIO) as simulation:
        simulation.step(30)
        agent = simulation.agent(19, "a", trial=1)
        assert list(agent.weights) == [15, 17, 18, 19]
        precision = 1 / np.array(list(agent.gamma2.values()))
        np.testing.assert_allclose(list(agent.weights.values()), precision / precision.sum())
        combined = sum(a * simulation.agent(k, trial=1).psi for k, a in agent.weights.items())
        np.testing.assert_allclose(agent.w, combined)


def test_a_bad_injection_changes_nothing():
    with adaptnet.Simulation(SCENARIO) as simulation:
        simulation.step(40)
        for event, cause in (
            ({"agents": [99]}, "not in the network"),
            ({"agents": [1], "at": 3}, "next round is 40"),
        ):
            with pytest.raises(adaptnet.ScenarioError, match=cause):
                simulation.inject({"kind": "crash", **event})
        simulation.step(60)
        np.testing.assert_array_equal(simulation.result().data.w, adaptnet.run(SCENARIO).data.w)


def test_an_injection_that_an_algorithm_cannot_take_is_refused_at_once():
    forged = {"kind": "intruder", "agents": [1], "attack": "liar"}
    fragile = bed([{"step_size": 0.02, "policy": {"kind": "laplacian", "beta": 0.11}}], rounds=9)
    with adaptnet.Simulation(fragile) as simulation:
        simulation.step(3)
        with pytest.raises(adaptnet.ScenarioError, match="would be negative"):
            simulation.inject({"kind": "link-up", "links": [[12, 2]]})
        with pytest.raises(adaptnet.ScenarioError, match=r"^event\.attack"):
            simulation.inject(forged | {"attack": {"kind": "constant", "field": "nothing"}})
        simulation.step(6)
        assert not simulation.scenario.events


def test_results_along_the_way_do_not_change_afterwards(tmp_path):
    with adaptnet.Simulation(SCENARIO | {"rounds": 100_000}) as simulation:
        simulation.step(5)
        early = simulation.result()
        kept = early.data.copy(deep=True)
        simulation.inject({"kind": "intruder", "agents": [11], "attack": "sign-flip"})
        simulation.step(200)
        late = simulation.result()
    assert early.data.identical(kept)
    early.save(tmp_path / "early")
    np.testing.assert_array_equal(
        adaptnet.run(late.save(tmp_path / "late") / "scenario.toml").data.w, late.data.w
    )
    with pytest.raises(adaptnet.RunError, match="closed"):
        simulation.step()


def test_editing_a_result_leaves_the_run_alone():
    scenario = {
        "rounds": 20,
        "network": {"generator": "ring", "agents": 5},
        "algorithms": [{"step_size": 0.02, "policy": "neighbor-centered"}],
    }
    with adaptnet.Simulation(scenario) as simulation:
        simulation.step(10)
        early = simulation.result().data
        for name in ("agent_msd", "weight_history", "w", "scored"):
            early[name].values[...] = -7
        simulation.step(10)
        assert simulation.result().data.equals(adaptnet.run(scenario).data)


def test_recorded_data_end():
    data = {"kind": "samples", "u": np.ones((5, 2, 1)), "d": np.ones((5, 2))}
    with adaptnet.Simulation(
        {"network": {"links": [[0, 1]]}, "data": data, "algorithms": [{"step_size": 0.1}]}
    ) as simulation:
        with pytest.raises(adaptnet.ScenarioError, match="hold only 5"):
            simulation.step(6)
        simulation.step(5)
        assert simulation.agent(0).w == pytest.approx([1 - 0.9**5])


def test_the_local_engine_says_that_it_skipped_a_kill():
    result = adaptnet.run(SCENARIO | {"events": [{"kind": "kill-actor", "agents": [3], "at": 10}]})
    assert any("kill-actor at round 10 was skipped" in note for note in result.notes)
