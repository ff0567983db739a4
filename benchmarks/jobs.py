"""The scenario that most sections vary."""

from typing import Any

Table = dict[str, Any]
NEIGHBOR_CENTERED = {"step_size": 0.01, "policy": {"kind": "neighbor-centered", "zeta": 0.01}}


def job(agents: int, rounds: int, trials: int = 1, dim: int = 10, **changes: Any) -> Table:
    """ATC with neighbor-centered weights on a small world with 6 neighbors."""
    return {
        "rounds": rounds,
        "trials": trials,
        "network": {"generator": "small-world", "agents": agents, "neighbors": 6},
        "data": {"dim": dim},
        "algorithms": [NEIGHBOR_CENTERED | {"step_size": min(0.01, 0.1 / dim)}],
        **changes,
    }
