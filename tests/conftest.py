import os
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

import adaptnet
from adaptnet.kernels import blocks

os.environ["MPLBACKEND"] = "agg"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def small_blocks():
    """A context in which a few agents are cut into blocks, as a large network's are."""
    return partial(mock.patch.multiple, blocks, BLOCK_NUMBERS=1, THREAD_NUMBERS=1)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture
def public_data():
    """A folder of public files as users have them, which the repository does not carry."""
    if "ADAPTNET_TEST_DATA" not in os.environ:
        pytest.skip("ADAPTNET_TEST_DATA names no folder of public data files")
    return Path(os.environ["ADAPTNET_TEST_DATA"])


@pytest.fixture(scope="module")
def shared_ray():
    """One Ray and one pool of actors for all the tests of a file."""
    with adaptnet.hold_ray():
        yield


def pytest_addoption(parser):
    parser.addoption(
        "--scenarios", type=int, default=100, help="random scenarios; a tenth as many run on actors"
    )


def pytest_generate_tests(metafunc):
    count = metafunc.config.getoption("scenarios")
    for name, seeds in (("local_seed", count), ("actor_seed", count // 10)):
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, range(seeds))
