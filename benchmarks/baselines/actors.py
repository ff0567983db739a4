"""The ordinary way to run one agent per Ray actor: one actor call per agent and round.

The job: ATC diffusion LMS with neighbor-centered weights on real data, one trial, each
agent in a process of its own. Start-up is not timed.

    python actors.py [--agents N --dim M --rounds T]

Prints a line when the first round is done, and then a JSON line with rounds per second.
Needs ray, numpy, networkx and msgpack.
"""

import argparse
import json
import os
import secrets
import time
from unittest import mock

# Ray reads these at import. They keep it on loopback.
os.environ.update(
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_AUTH_MODE="token",
    RAY_AUTH_TOKEN=secrets.token_hex(32),
)

import msgpack
import networkx as nx
import numpy as np
import ray

MU, ZETA = 0.01, 0.01


@ray.remote(num_cpus=0, enable_task_events=False)
class Agent:
    def __init__(self, seed: int, dim: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.model, self.w, self.gamma = np.ones(dim) / dim**0.5, np.zeros(dim), 0.0

    def step(self, messages: list[bytes]) -> bytes:
        """Combine the neighborhood's last messages, adapt, and return the next one."""
        if messages:
            psi = np.array([np.frombuffer(msgpack.unpackb(m)["psi"]) for m in messages])
            self.gamma = (1 - ZETA) * self.gamma + ZETA * ((psi - self.w) ** 2).sum(1)
            self.w = (1 / self.gamma) @ psi / (1 / self.gamma).sum()
        u = self.rng.standard_normal(len(self.w))
        error = u @ (self.model - self.w) + 0.1 * self.rng.standard_normal()
        return msgpack.packb({"psi": (self.w + MU * error * u).tobytes()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in (("agents", 20), ("dim", 10), ("rounds", 400)):
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    graph = nx.circulant_graph(args.agents, [1, 2])
    with mock.patch("ray._private.services.start_api_server", return_value=(None, None)):
        ray.init(
            address="local",
            include_dashboard=False,
            num_gpus=0,
            resources={"TPU": 0},
            object_store_memory=100 * 2**20,
            log_to_driver=False,
        )
    agents = [Agent.remote(k, args.dim) for k in graph]
    sent = ray.get([agent.step.remote([]) for agent in agents])
    print("first round", flush=True)
    began = time.perf_counter()
    for _ in range(args.rounds):
        inboxes = [[sent[j] for j in (k, *graph[k])] for k in graph]
        sent = ray.get([a.step.remote(inbox) for a, inbox in zip(agents, inboxes, strict=True)])
    seconds = time.perf_counter() - began
    ray.shutdown()
    print(json.dumps({"rounds_per_s": round(args.rounds / seconds, 1)}))


if __name__ == "__main__":
    main()
