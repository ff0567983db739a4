"""Runs on the head of a three-host cluster. test_deploy.py starts it there."""

import os
import signal
import subprocess

import numpy as np
import psutil
import pytest
from hardship import SCENARIO, assert_unharmed, run_disturbed
from test_plugins import from_file

import adaptnet

ADDRESS = "10.77.0.1:6379"
HOSTS = os.environ["CLUSTER_HOSTS"].split()


@pytest.fixture(scope="module", autouse=True)
def joined():
    with adaptnet.hold_ray(ADDRESS):
        yield


def processes_on(host):
    return set(map(int, subprocess.check_output(["ip", "netns", "pids", host]).split()))


def test_actors_spread_over_the_hosts_and_agree_with_the_local_engine():
    with adaptnet.Simulation(SCENARIO, {"address": ADDRESS, "actors": 6}) as simulation:
        simulation.step(SCENARIO["rounds"])
        assert [len(processes_on(host) & set(simulation._run.engine.pids)) for host in HOSTS] == [
            2,
            2,
            2,
        ]
        data = simulation.result().data
    assert data.attrs["engine"] == "6 Ray actors, on 3 nodes"
    assert_unharmed(data)


def test_plugins_and_recordings_need_no_shared_files(tmp_path):
    u = np.random.default_rng(0).normal(size=(20, 20, 3))
    table = from_file(tmp_path) | {"data": {"kind": "samples", "u": u, "d": u.sum(2)}}
    scenario = adaptnet.scenario(table)
    (tmp_path / "rule.py").unlink()
    for engine in ({"actors": 3}, {"kind": "tasks"}):
        there = adaptnet.run(scenario, engine | {"address": ADDRESS})
        np.testing.assert_array_equal(there.data.w, adaptnet.run(scenario).data.w)


def test_trials_and_cells_spread_as_tasks():
    scenario = SCENARIO | {"trials": 20}
    data = adaptnet.run(scenario, {"kind": "tasks", "address": ADDRESS}).data
    assert data.attrs["engine"] == "3 blocks of trials as Ray tasks"
    assert_unharmed(data, scenario)
    grid = {"seed": range(5)}
    there, here = (
        adaptnet.sweep(SCENARIO, grid, {"address": ADDRESS}),
        adaptnet.sweep(SCENARIO, grid),
    )
    np.testing.assert_allclose(there.data.msd, here.data.msd, rtol=1e-12)


def test_a_host_goes_dark():
    def pull_the_plug(run):
        subprocess.run(["ip", "-n", HOSTS[2], "link", "set", "eth0", "down"], check=True)
        for pid in processes_on(HOSTS[2]):
            if psutil.pid_exists(pid):
                os.kill(pid, signal.SIGKILL)

    result = run_disturbed({"address": ADDRESS, "actors": 6, "timeout_s": 5}, pull_the_plug)
    assert result.recoveries and result.data.attrs["engine"] == "6 Ray actors, on 2 nodes"
    assert_unharmed(result.data)
