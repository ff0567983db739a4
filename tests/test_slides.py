"""Adaptive sampling for graph diffusion LMS (Tiglea, Candido and Silva 2019)."""

import numpy as np
import pytest
from bed import AGENTS, LINKS, db

import adaptnet

CHANGE = 50_000


def scenario(*samplings, **keys):
    dlms = {
        "step_size": 0.02 + 0.08 * ((3 * AGENTS + 5) % 20) / 19,
        "normalized": True,
        "policy": "uniform",
    }
    return {
        "network": {"links": LINKS},
        "data": {"kind": "graph-filter", "noise_var": 0.001 + 0.009 * (7 * AGENTS % 20) / 19},
        "algorithms": [dlms, *(dlms | {"sampling": sampling} for sampling in samplings)],
        **keys,
    }


def test_the_table_of_sampling_step_sizes():
    betas = (0.015, 0.02, 0.03, 1)
    samplings = [{"kind": "adaptive", "beta": beta, "settle_rounds": 10_000} for beta in betas]
    mu_s = adaptnet.predict(scenario(*samplings, rounds=1)).mu_s.values[1:]
    assert [f"{value:.2g}" for value in mu_s] == ["0.88", "0.44", "0.22", "0.0044"]


@pytest.fixture(scope="module")
def result():
    samplings = {"kind": "adaptive", "beta": 0.03, "mu_s": 0.22}, {"kind": "random", "count": 5}
    flip = {"kind": "model-change", "at": CHANGE, "model": {"scale": -1}}
    return adaptnet.run(scenario(*samplings, rounds=55_000, trials=20, events=[flip]))


@pytest.fixture
def late(result):
    return result.data.sel(round=slice(40_000, CHANGE - 1)).mean("round")


@pytest.mark.slow
def test_it_ends_as_low_as_dlms_on_a_few_samples(result, late):
    assert abs(db(late.msd[1] / late.msd[0])) < 1
    assert late.sampled[1] < 4
    assert 0.6 * result.theory.sampled_min[1] <= late.sampled[1] <= result.theory.sampled_max[1]


@pytest.mark.slow
@pytest.mark.parametrize("start", [0, CHANGE])
def test_it_converges_as_fast_as_dlms_and_random_sampling_does_not(result, start):
    dlms, adaptive, random = np.argmax(db(result.data.msd[:, start:]) < -20, 1)
    assert dlms > 500 and abs(adaptive / dlms - 1) < 0.05
    assert 3.5 < random / dlms < 4.5


@pytest.mark.slow
def test_multiplications_are_those_counted_by_hand(result, late):
    assert result.data.multiplications[:, 0].values.tolist() == [2740, 2820, 2260]
    assert late.multiplications[1] == pytest.approx(2160 + 33 * float(late.sampled[1]))
