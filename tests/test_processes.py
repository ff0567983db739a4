"""Whole commands with a Ray of their own: where they listen, and what they leave behind."""

import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import tomli_w
from hardship import SCENARIO, assert_unharmed

import adaptnet

pytestmark = pytest.mark.ray
LONG = SCENARIO | {"rounds": 12_000, "engine": {"checkpoint_every": 500}}
FAILING = """import adaptnet
class Failing(adaptnet.Policy):
    kind = "failing"
    def weigh(self, neighbors):
        assert not (neighbors.round == 9 and 7 in neighbors.receiver), "on purpose"
        return neighbors.normalize(1.0)
"""


class Command:
    """`adaptnet run` on two actors. A mark in the environment identifies all that it starts."""

    def __init__(self, folder, scenario):
        folder.mkdir(exist_ok=True)
        (folder / "scenario.toml").write_text(tomli_w.dumps(scenario))
        self.out, self.mark = folder / "out", secrets.token_hex(8)
        self.process = subprocess.Popen(
            [sys.executable, "-m", "adaptnet", "run", "scenario.toml", "--actors=2", "--out=out"],
            cwd=folder,
            env=os.environ | {"TEST_MARK": self.mark},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                ours = os.getsid(process.pid) == self.process.pid
                if ours or process.environ().get("TEST_MARK") == self.mark:
                    found += [process] * (process.status() != psutil.STATUS_ZOMBIE)
        return found

    def await_checkpoint(self):
        while not any(self.out.glob("checkpoint-*[1-9]*")):
            assert self.process.poll() is None, self.process.stdout.read()
            time.sleep(0.02)

    def finish(self):
        printed = self.process.communicate(timeout=200)[0]
        assert self.processes() == []
        return self.process.returncode, printed


def test_two_runs_at_once_stay_on_loopback_and_leave_nothing(tmp_path):
    folders = set(Path("/tmp").glob("ray-*"))
    commands = [Command(tmp_path / name, LONG) for name in "ab"]
    commands[0].await_checkpoint()
    hosts = {
        end.ip.removeprefix("::ffff:")
        for process in commands[0].processes()
        for connection in process.net_connections("inet")
        for end in filter(None, (connection.laddr, connection.raddr))
    }
    assert hosts == {"127.0.0.1"}
    assert not [p for p in commands[0].processes() if "dashboard.py" in " ".join(p.cmdline())]
    for command in commands:
        assert command.finish()[0] == 0
        assert_unharmed(adaptnet.load(command.out).data, LONG)
    assert set(Path("/tmp").glob("ray-*")) <= folders


def test_ctrl_c_saves_a_checkpoint(tmp_path):
    command = Command(tmp_path, LONG)
    command.await_checkpoint()
    os.killpg(command.process.pid, signal.SIGINT)  # as a terminal does
    status, printed = command.finish()
    assert status == 1 and "adaptnet resume out" in printed and "Traceback" not in printed
    assert_unharmed(adaptnet.resume(command.out, "local").data, LONG)


def test_a_killed_orchestrator_takes_its_actors_with_it_and_can_be_resumed(tmp_path):
    def actors():
        return [p for p in started if p.is_running() and p.name().startswith("ray::Actor")]

    command = Command(tmp_path, LONG)
    command.await_checkpoint()
    started = command.processes()
    (scratch,) = {m for p in started for m in re.findall(r"/tmp/ray-\w+", " ".join(p.cmdline()))}
    doomed = actors()
    command.process.kill()
    deadline = time.monotonic() + 30
    while set(doomed) & set(command.processes()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert len(doomed) == 2
    for helper in command.processes():  # two of Ray's own take a minute to give up
        helper.kill()
    shutil.rmtree(scratch, ignore_errors=True)
    assert command.process.wait() == -signal.SIGKILL
    assert_unharmed(adaptnet.resume(command.out, "local").data, LONG)


def test_a_plugins_exception_ends_the_run(tmp_path):
    (tmp_path / "failing.py").write_text(FAILING)
    changes = {"plugins": ["failing.py"], "algorithms": [{"step_size": 0.1, "policy": "failing"}]}
    status, printed = Command(tmp_path, SCENARIO | changes).finish()
    assert status == 1 and "at agent 7 in round 9" in printed
    assert "failing.py" in printed and "AssertionError: on purpose" in printed


def test_ray_still_starts_its_api_server_where_we_stop_it():
    """That server asks cloud metadata addresses where it runs. The patch is private API."""
    import inspect

    from ray._private import node, services

    assert "ray._private.services.start_api_server(" in inspect.getsource(node.Node)
    assert "dashboard.py" in inspect.getsource(services.start_api_server)


def test_twenty_runs_leak_nothing(tmp_path):
    def held():
        me = psutil.Process()
        temporary = [*Path("/tmp").glob("ray-*"), *Path("/tmp").glob("adaptnet-*")]
        return len(me.children(recursive=True)), me.num_fds(), len(temporary), dict(os.environ)

    def five_runs(name):
        scenario = SCENARIO | {"rounds": 30}
        with adaptnet.hold_ray():
            for number, engine in enumerate([{"actors": 2}, "local"] * 2):
                adaptnet.run(scenario, engine, tmp_path / f"{name}{number}")
            adaptnet.run(scenario, "tasks")

    five_runs("first")
    before = held()
    for name in "abc":
        five_runs(name)
    assert held() == before
