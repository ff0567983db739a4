"""The time of a round with each feature, over that of plain neighbor-centered ATC."""

from collections.abc import Iterator

import numpy as np

import adaptnet
from adaptnet.orchestrator.planning.schema import built_in_kinds
from benchmarks.actors import round_s
from benchmarks.jobs import Table, job
from benchmarks.own_algorithms import MyNeighborCentered
from benchmarks.timing import heading, row

SHAPES = {
    "Sparse: 20 agents, 100 trials": job(20, 300, 100),
    "Dense: 60, 7 trials, dim 3": job(
        60, 200, 7, 3, network={"generator": "complete", "agents": 60}
    ),
    "Hubs: 2,000, 1 trial": job(2000, 60, network={"generator": "scale-free", "agents": 2000}),
    "Long: 30, 9 trials, dim 200": job(30, 60, 9, 200),
    "Large: 30,000, 1 trial": job(30_000, 50),
}
EVENTS = {
    "model-change": {"model": {"distance": 1}, "on": 5, "off": 5},
    "noise-change": {"noise_var": 0.1, "on": 5, "off": 5},
    "crash": {"agents": [1, 2], "reset": True},
    "link-loss": {"probability": 0.3, "burst_rounds": 3},
    "link-delay": {"rounds": 3},
    "link-delay, jitter": {"jitter": 3},
    "bit-flip": {"probability": 0.01},
    "idle": {"probability": 0.3},
    "link-noise": {"variance": 1e-4},
    "link-down": {"on": 5, "off": 5},
    "partition": {"groups": [[0, 1, 2]]},
}


def variants(base: Table) -> Iterator[tuple[str, Table]]:
    agents, dim = base["network"]["agents"], base["data"]["dim"]
    (plain,) = base["algorithms"]

    def algorithm(**keys) -> Table:
        return {"algorithms": [plain | keys]}

    for name in [*built_in_kinds(adaptnet.Policy), MyNeighborCentered.kind]:
        if name != "matrix":  # it runs as any static rule does
            yield f"policy {name}", algorithm(policy=name)
    for name in ("cta", "consensus"):
        yield f"strategy {name}", algorithm(strategy=name)
    for name in ("noncooperative", "centralized", "incremental", "push-sum", "multitask"):
        yield f"strategy {name}", algorithm(strategy=name, policy=None)
    for name in ("exact-diffusion", "extra", "gradient-tracking"):
        yield f"strategy {name}", algorithm(strategy=name, policy="metropolis")
    for name in ("affine-projection", "rls"):
        yield f"update {name}", algorithm(update=name)
    for code in ({"kind": "quantize", "bits": 4}, {"kind": "top-k", "count": 2}):
        yield f"compression {code['kind']}", algorithm(compression=code)
    for cost in ("huber", "correntropy"):
        yield f"cost {cost}", algorithm(cost=cost)
    yield "cost with l1", algorithm(cost={"kind": "least-squares", "l1": 1e-3})
    yield "sharing", algorithm(policy="metropolis", sharing="metropolis")
    yield "normalized", algorithm(normalized=True)
    adaptive = {"kind": "adaptive", "beta": 0.03, "mu_s": 0.22}
    yield "sampling adaptive", algorithm(sampling=adaptive)
    yield "sampling censored", algorithm(sampling=adaptive | {"censor": True})
    yield "sampling random", algorithm(sampling={"kind": "random", "count": 5})
    yield "sampling bernoulli", algorithm(sampling={"kind": "bernoulli", "probability": 0.3})
    recorded = np.random.default_rng(0).normal(size=(4 * base["rounds"] + 1, agents, dim))
    for name, data in {
        "complex": {"complex": True},
        "covariance": {"covariance": np.eye(dim) + 0.1 / dim},
        "autoregressive": {"correlation": 0.5},
        "delay line": {"delay_line": True},
        "walk, impulses": {"walk_var": 1e-6, "impulses": {"probability": 0.01, "variance": 1}},
        "logistic": {"kind": "logistic"},
        "graph-filter": {"kind": "graph-filter"},
        "signals": {"kind": "signals", "x": recorded[..., 0]},
    }.items():
        yield f"data {name}", {"data": {"dim": dim} | data}
    yield "data samples", {"data": {"kind": "samples", "u": recorded, "d": recorded.sum(2)}}
    x = recorded[:20].reshape(-1, dim)
    yield "data dataset", {"data": {"kind": "dataset", "x": x, "y": np.sign(x.sum(1))}}
    for name in built_in_kinds(adaptnet.Attack):
        intruders = list(range(0, agents, 10))
        yield (
            f"attack {name}",
            {"events": [{"kind": "intruder", "agents": intruders, "attack": name}]},
        )
    for name, keys in EVENTS.items():
        yield f"event {name}", {"events": [{"kind": name.partition(",")[0], **keys}]}


def _table(shapes: dict[str, Table], engine: Table | str) -> None:
    heading("Feature", *shapes)
    for across in zip(*map(variants, shapes.values()), strict=True):
        times = (
            round_s([(base | changes, engine), (base, engine)])
            for base, (_, changes) in zip(shapes.values(), across, strict=True)
        )
        row(across[0][0], *(feature / plain for feature, plain in times))


def locally() -> None:
    _table(SHAPES, "local")


def on_actors() -> None:
    with adaptnet.hold_ray():
        _table({"20 agents on 4 actors, 7 trials": job(20, 500, 7)}, {"actors": 4})
