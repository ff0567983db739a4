"""The promises of docs/architecture.md, on seeded random scenarios.

For more of them: pytest tests/test_promises.py --scenarios 5000
"""

import pytest

import adaptnet
from adaptnet.orchestrator.engines import local
from adaptnet.testing import (
    assert_same_run,
    check_books,
    check_scenario,
    random_scenario,
    replayable,
)


@pytest.mark.slow
def test_on_the_local_engine(local_seed):
    check_scenario(random_scenario(local_seed))


@pytest.mark.slow
def test_in_blocks_on_threads(local_seed, small_blocks):
    with replayable(random_scenario(local_seed)) as scenario:
        whole = adaptnet.run(scenario, {"threads": 1}).data
        with small_blocks():
            assert_same_run(
                adaptnet.run(scenario, {"threads": 1 + 3 * (local_seed % 2)}).data, whole
            )


@pytest.mark.slow
def test_with_algorithms_on_threads(local_seed, monkeypatch):
    with replayable(random_scenario(local_seed)) as scenario:
        whole = adaptnet.run(scenario, {"threads": 1}).data
        monkeypatch.setattr(local, "LEAST_LINK_ROUNDS", 0)
        assert_same_run(adaptnet.run(scenario, {"threads": 8}).data, whole)


@pytest.mark.ray
def test_on_actors(actor_seed, shared_ray):
    with replayable(random_scenario(1_000_000 + actor_seed, most_agents=6)) as scenario:
        actors = 2 + actor_seed % (scenario["network"]["agents"] - 1)
        data = adaptnet.run(scenario, engine={"actors": actors}).data
        check_books(data)
        assert_same_run(data, adaptnet.run(scenario).data)
