"""One contract for every strategy, update, cost, sampling rule and compression, and their costs."""

import numpy as np
import pytest
from awkward import networks_and_data
from bed import bed, db
from hypothesis import example, given, settings
from hypothesis import strategies as st

import adaptnet
from adaptnet.orchestrator.planning.schema import built_in_kinds

FAMILIES = ("Strategy", "Update", "Cost", "Sampling", "Compression")
KINDS = [(f.lower(), kind) for f in FAMILIES for kind in built_in_kinds(getattr(adaptnet, f))]
REQUIRED = {
    "adaptive": {"beta": 0.03, "mu_s": 10},
    "bernoulli": {"probability": 0.5},
    "random": {"count": 1},
    "quantize": {"bits": 1},
    "top-k": {"count": 2},
}
PATH = [[0, 1], [1, 2]]
RING = [*PATH, [2, 0]]


@st.composite
def situations(draw):
    situation = draw(networks_and_data(directed=st.sampled_from([False, False, True])))
    agents = situation["network"]["agents"]
    events = [
        {"kind": "link-loss", "probability": 0.7},
        {"kind": "link-delay", "jitter": 3},
        {"kind": "crash", "agents": list(range(agents)), "at": 3, "until": 6},
        {"kind": "crash", "agents": [0], "until": 9, "reset": True},
        {"kind": "intruder", "agents": [0], "attack": "non-finite", "until": 20},
    ]
    return situation | {"events": draw(st.lists(st.sampled_from(events), max_size=1))}


@pytest.mark.parametrize(("family", "kind"), KINDS)
@settings(max_examples=6)
@given(situations())
@example({"network": {"agents": 1, "links": []}, "data": {"dim": 1}})
@example({"network": {"links": [[0, 1], [2, 3]]}, "data": {"dim": 3, "noise_var": 0, "model": 0}})
@example({"network": {"links": PATH}, "data": {"dim": 3, "regressor_var": 0, "complex": True}})
def test_finite_estimates_or_a_clear_refusal(family, kind, situation):
    algorithm = {"step_size": 0.02, family: {"kind": kind, **REQUIRED.get(kind, {})}}
    try:
        data = adaptnet.run(situation | {"rounds": 25, "trials": 3, "algorithms": [algorithm]}).data
    except adaptnet.ScenarioError as refusal:
        reasons = ["has no return link", "no path leads back"] * situation["network"].get(
            "directed", 0
        )
        reasons += {"push-sum": ["count mass twice"], "logistic": ["labels"]}.get(kind, [])
        assert any(reason in str(refusal) for reason in reasons), refusal
        return
    assert np.isfinite(data.w).all() and (data.diverged_at < 0).all()


def run(algorithm, links=PATH, directed=False, **scenario):
    return adaptnet.run(
        {
            "rounds": 4,
            "network": {"links": links, "directed": directed},
            "data": {"dim": 4},
            "algorithms": [{"step_size": 0.01} | algorithm],
        }
        | scenario
    ).data.isel(algorithm=0)


FOUR_BITS = {"compression": {"kind": "quantize", "bits": 4}}
PUSH_SUM = {"strategy": "push-sum"}
CENSORING = {"sampling": {"kind": "adaptive", "censor": True, **REQUIRED["adaptive"]}}
FEATURES = np.random.default_rng(0).normal(size=(60, 4))
BATCHES = {
    "data": {
        "kind": "dataset",
        "x": FEATURES[:, 1:],
        "y": FEATURES[:, 0],
        "batch": "all",
        "test_share": 0,
    }
}
CIRCLING = {"links": RING, "directed": True}


@pytest.mark.parametrize(
    ("algorithm", "scenario", "reason"),
    [
        ({"strategy": "exact-diffusion", "policy": "uniform"}, {}, "symmetric weights, but 1 -> 0"),
        ({"strategy": "extra", "policy": "uniform", "step_size": [3, 2, 3]}, {}, "symmetric"),
        ({"strategy": "extra", "policy": "uniform"}, CIRCLING, "return link 0"),
        ({"strategy": "extra", "warmup": {"rounds": 2, "policy": "uniform"}}, {}, "symmetric"),
        ({"strategy": "gradient-tracking", "policy": "uniform"}, {}, "agent 1 sum to 1.33"),
        ({"strategy": "gradient-tracking", "policy": "median"}, {}, "do not change"),
        (
            {"strategy": "gradient-tracking", "policy": "uniform"},
            {"links": RING, "events": [{"kind": "link-down", "links": [[0, 1]], "at": 2}]},
            "doubly stochastic",
        ),
        (PUSH_SUM, {"directed": True}, "no path leads back across 0 -> 1"),
        (PUSH_SUM, {"events": [{"kind": "link-down", "links": [[0, 1]]}]}, "mass twice"),
        (PUSH_SUM, {"events": [{"kind": "crash", "agents": [0], "reset": True}]}, "mass twice"),
        (FOUR_BITS, {"events": [{"kind": "link-noise", "variance": 1e-4}]}, "copy for good"),
        (FOUR_BITS, {"events": [{"kind": "bit-flip", "probability": 0.1}]}, "copy for good"),
        (FOUR_BITS | CENSORING, {}, "censoring"),
        ({"strategy": "cta"} | CENSORING, {}, "censoring"),
        ({"sharing": "uniform"} | CENSORING, {}, "censoring"),
        ({"sharing": "neighbor-centered"}, {}, "must be static"),
        ({"sharing": "uniform", "policy": "uniform"}, CIRCLING, "no return link"),
        ({"sharing": "uniform"}, BATCHES, "one sample in each round"),
        ({"update": "affine-projection"}, BATCHES, "sharing or batches"),
        ({"strategy": "incremental", "initial": np.ones((3, 4))}, {}, "one vector"),
        ({"sampling": {"kind": "random", "count": 4}}, {}, "there are 3 agents"),
        ({"sampling": {"kind": "adaptive", "beta": [1, 1, 0.01], "settle_rounds": 9}}, {}, "above"),
    ],
)
def test_what_is_not_sound_is_refused_with_the_reason(algorithm, scenario, reason):
    with pytest.raises(adaptnet.ScenarioError, match=reason):
        run(algorithm, **scenario)


# The path has 4 links, and 7 with each agent's link to itself. A vector has 4 entries.
@pytest.mark.parametrize(
    ("algorithm", "real_bits", "complex_bits"),
    [
        ({}, 4 * 64, 8 * 64),
        ({"strategy": "exact-diffusion"}, 4 * 64, 8 * 64),
        ({"strategy": "extra"}, 4 * 64, 8 * 64),
        ({"strategy": "multitask"}, 4 * 64, 8 * 64),
        ({"strategy": "gradient-tracking"}, 8 * 64, 16 * 64),
        (PUSH_SUM, 5 * 64, 9 * 64),
        ({"update": "rls"}, 4 * 64, 8 * 64),
        ({"sharing": "uniform"}, (4 + 4 + 1 + 1) * 64, (8 + 8 + 2 + 1) * 64),  # psi, u, d, a flag
        (FOUR_BITS, 16 + 64 + 4 * 4, 16 + 64 + 8 * 4),  # the header, the range, the entries
        (FOUR_BITS | {"policy": "agent-centered"}, 96 + 64, 112 + 64),
        (FOUR_BITS | {"sharing": "uniform"}, 96 + 6 * 64, 112 + 11 * 64),
        (FOUR_BITS | {"strategy": "gradient-tracking"}, 16 + 2 * 80, 16 + 2 * 96),
        ({"compression": {"kind": "top-k", "count": 3}}, 16 + 3 * (64 + 2), 16 + 3 * (128 + 2)),
    ],
)
def test_bytes_by_hand(algorithm, real_bits, complex_bits):
    for is_complex, bits in ((False, real_bits), (True, complex_bits)):
        found = run(algorithm, data={"dim": 4, "complex": is_complex})
        np.testing.assert_array_equal(found.bytes, 4 * bits / 8)


@pytest.mark.parametrize(
    ("algorithm", "per_agent", "per_link"),
    [
        ({}, 4 + 1 + 4, 4),  # u w, mu e, and that times u; a psi
        ({"strategy": "noncooperative"}, 9, 0),
        ({"normalized": True}, 9 + 4 + 1, 4),
        ({"strategy": "exact-diffusion"}, 9 + 4, 4),  # the halving
        ({"strategy": "extra"}, 9 + 4, 4),
        ({"strategy": "gradient-tracking"}, 9, 8),
        ({"strategy": "multitask"}, 9 + 4, 0),
        (PUSH_SUM, 9 + 4 * 4, 0),  # v w, the part given, the part kept, and z / v
        ({"cost": {"kind": "huber"}}, 9 + 2, 4),
        ({"cost": {"kind": "least-squares", "l1": 0.1}}, 8 + 4 + 4, 4),
        (
            {"update": "rls"},
            16 + 4 + 3 * 16 + 4 + 1 + 4,
            4,
        ),  # P u, u g, P, e, e / scale, g times it
        ({"sharing": "uniform"}, 4, 4 + 4 + 4 + 4),  # mu; u w, u e, c times that, and a psi
    ],
)
def test_multiplications_by_hand(algorithm, per_agent, per_link):
    np.testing.assert_array_equal(run(algorithm).multiplications, 3 * per_agent + 7 * per_link)


@pytest.mark.parametrize("sharing", [{}, {"sharing": "uniform"}], ids=["own", "shared"])
@pytest.mark.parametrize("repeats", [0, 1], ids=["full rank", "a repeated feature"])
def test_rls_still_tracks_after_100_000_rounds(sharing, repeats):
    data = {
        "complex": True,
        "dim": 4,
        "covariance": np.ones((4, 4)) + np.diag([1 - repeats] * 2 + [1, 1]),
    }
    change = {"kind": "model-change", "at": 99_000, "model": [1, 1, -1, 0.5]}
    found = run({"update": "rls"} | sharing, data=data, rounds=100_000, trials=8, events=[change])
    assert found.emse[99_000] > 1
    assert db(found.emse[90_000:99_000].mean()) < -30 and db(found.emse[-100:].mean()) < -30


def test_push_sum_does_not_diverge_when_its_mass_is_held_up():
    ring = [[k, (k + 1) % 12] for k in range(12)]
    events = [
        {"kind": "link-loss", "probability": 0.3},
        {"kind": "crash", "agents": [3], "at": 500, "until": 600},
    ]

    def level(strategy):
        found = run({"strategy": strategy}, ring, True, rounds=2000, trials=8, events=events)
        return db(found.msd[1500:].mean())

    assert level("push-sum") < -35 and level({"kind": "push-sum", "reserve": 0}) == np.inf


@pytest.mark.parametrize(
    "compression", [{"kind": "quantize", "bits": 1}, {"kind": "top-k", "count": 1}]
)
def test_the_default_damping_keeps_the_coarsest_codes_stable(compression):
    algorithms = [
        {"step_size": 0.005, "compression": compression | more} for more in ({}, {"damping": 1})
    ]
    algorithms.append({"step_size": 0.005, "strategy": "noncooperative"})
    msd = adaptnet.run(bed(algorithms, {"dim": 50}, rounds=2000, trials=2)).data.msd
    damped, undamped, alone = msd[:, -500:].mean("round")
    assert damped < alone < 1 < undamped


@pytest.mark.parametrize("more", [{"update": "affine-projection"}, {"strategy": "multitask"}])
def test_only_rls_does_without_a_step_size(more):
    scenario = {"rounds": 2, "network": {"links": PATH}}
    adaptnet.run(scenario | {"algorithms": [{"update": "rls"}]})
    with pytest.raises(adaptnet.ScenarioError, match="step_size: missing"):
        adaptnet.run(scenario | {"algorithms": [{"update": "rls"} | more]})


def test_one_loss_covers_all_exchanges_of_a_round():
    events = [{"kind": "link-loss", "probability": 0.5}]
    one, two = (
        run(more, rounds=50, events=events).dropped for more in ({}, {"sharing": "uniform"})
    )
    assert one.sum() > 50
    np.testing.assert_array_equal(two, 2 * one)


def test_rls_on_whole_batches_solves_least_squares():
    update = {"kind": "rls", "forgetting": 0.5}
    found = run({"update": update}, network={"agents": 1, "links": []}, rounds=60, **BATCHES)
    assert found.msd[-1] < 1e-25 < found.msd[0]
