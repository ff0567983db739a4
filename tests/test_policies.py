"""One contract for every policy: valid weights or a clear refusal, and never NaN."""

import numpy as np
import pytest
from awkward import networks_and_data
from bed import bed, db
from hypothesis import example, given, settings
from hypothesis import strategies as st

import adaptnet
from adaptnet.agents.policies.defense import ForAtcLms
from adaptnet.orchestrator.planning.schema import built_in_kinds

POLICIES = built_in_kinds(adaptnet.Policy)
ADAPTIVE = [name for name, kind in POLICIES.items() if not issubclass(kind, adaptnet.StaticPolicy)]


@st.composite
def situations(draw):
    return draw(networks_and_data(directed=st.booleans())) | {
        "algorithm": {
            "strategy": draw(st.sampled_from(["atc", "atc", "cta", "consensus"])),
            "normalized": draw(st.booleans()),
        },
    }


@pytest.mark.parametrize("name", POLICIES)
@settings(max_examples=25)
@given(situations())
@example({"network": {"agents": 1, "links": []}, "data": {}, "algorithm": {}})
@example(
    {"network": {"links": [[0, 1], [2, 3]]}, "data": {"noise_var": 0, "model": 0}, "algorithm": {}}
)
@example(
    {
        "network": {"links": [[0, 1], [1, 2]], "directed": True},
        "data": {"regressor_var": 0},
        "algorithm": {},
    }
)
def test_contract(name, situation):
    network = situation["network"]
    agents = network.get("agents") or np.max(network["links"]) + 1
    policy = {"kind": name} | ({"matrix": np.eye(agents)} if name == "matrix" else {})
    algorithm = situation["algorithm"] | {"step_size": 0.02, "policy": policy}
    try:
        data = adaptnet.run(
            {
                "rounds": 25,
                "trials": 3,
                "network": network,
                "data": situation["data"],
                "algorithms": [algorithm],
            }
        ).data
    except adaptnet.ScenarioError as refusal:
        one_way = network.get("directed") and "has no return link" in str(refusal)
        assert one_way or (algorithm["strategy"] != "atc" and issubclass(POLICIES[name], ForAtcLms))
        assert refusal.key == "algorithms[0].policy" and f'"{name}"' in str(refusal)
        return
    assert np.isfinite(data.w).all() and np.isfinite(data.msd).all()
    if adaptnet.Policy.parse(policy).gives_weights:
        assert (data.weight_history >= 0).all()
        np.testing.assert_allclose(data.weight_history.groupby("receiver").sum(), 1, atol=1e-12)
    else:
        assert np.isnan(data.weights).all()


@pytest.mark.parametrize("neighbors", [*range(1, 20), 32, 33, 100])
def test_the_median_of_any_number_of_neighbors(neighbors):
    start = np.random.default_rng(neighbors).normal(size=(neighbors + 1, 4))
    algorithm = {"strategy": "cta", "step_size": 1e-300, "policy": "median", "initial": start}
    network = {"links": [[0, k + 1] for k in range(neighbors)]}
    data = adaptnet.run(
        {"rounds": 1, "network": network, "data": {"dim": 4}, "algorithms": [algorithm]}
    ).data
    np.testing.assert_allclose(data.w[0, 0, 0], np.median(start, 0), atol=1e-15)


def with_matrix(matrix):
    algorithm = {"step_size": 0.05, "policy": {"kind": "matrix", "matrix": matrix}}
    return {
        "rounds": 20,
        "network": {"links": [[0, 1], [1, 2]]},
        "algorithms": [algorithm, {"step_size": 0.05, "policy": "uniform"}],
    }


UNIFORM = np.array([[1 / 2, 1 / 3, 0], [1 / 2, 1 / 3, 1 / 2], [0, 1 / 3, 1 / 2]])


def test_a_users_matrix_is_read_by_columns():
    w = adaptnet.run(with_matrix(UNIFORM)).data.w
    np.testing.assert_allclose(w[0], w[1], atol=1e-14)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (UNIFORM.T, "looks transposed"),
        (np.full((3, 3), 1 / 3), "0 -> 2, which is not a link"),
        (np.eye(2), "3 x 3"),
        (2 * UNIFORM - np.eye(3), "gives 1 -> 1 the weight -0.33"),
    ],
)
def test_a_bad_matrix_is_explained(matrix, message):
    with pytest.raises(adaptnet.ScenarioError, match=message):
        adaptnet.run(with_matrix(matrix))


@pytest.mark.parametrize("policy", ADAPTIVE)
@pytest.mark.parametrize("readings", [0, 1, 40], ids=["none", "one", "a few"])
def test_a_station_without_readings_does_not_hold_back_its_neighbors(policy, readings):
    rng = np.random.default_rng(0)
    model, u = rng.normal(size=4), rng.normal(size=(600, 8, 4))
    d = u @ model + 0.1 * rng.normal(size=(600, 8))
    d[:readings, 0], d[readings:, 0] = (
        1e-6,
        np.nan,
    )  # readings so quiet that they would earn all the weight

    def others_msd(links):
        data = {"kind": "samples", "u": u, "d": d, "model": model}
        scenario = {
            "network": {"agents": 8, "links": links},
            "data": data,
            "algorithms": [{"step_size": 0.03, "policy": policy}],
        }
        return db(adaptnet.run(scenario).data.agent_msd[0, 60:, 1:].mean())

    ring = [[k, k % 7 + 1] for k in range(1, 8)]
    assert others_msd(ring + [[0, k] for k in range(1, 8)]) < others_msd(ring) + 1


def test_a_lone_ledger_is_lms():
    algorithms = [
        {"step_size": 0.02, "policy": "ledger"},
        {"step_size": 0.02, "strategy": "noncooperative"},
    ]
    w = adaptnet.run(
        {"rounds": 200, "network": {"agents": 1, "links": []}, "algorithms": algorithms}
    ).data.w
    np.testing.assert_array_equal(w[0], w[1])


def test_scaling_the_data_scales_the_ledger():
    def run(scale):
        data = {"model": scale * np.linspace(-1, 1, 10), "noise_var": 0.01 * scale**2}
        return (
            adaptnet.run(bed([{"step_size": 0.02, "policy": "ledger"}], data, rounds=300)).data.w
            / scale
        )

    np.testing.assert_allclose(run(1), run(1e4), atol=1e-9)
