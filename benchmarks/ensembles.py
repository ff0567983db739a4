"""The local engine against the NumPy, Numba and JAX scripts, on the very same problem.

adaptnet's time is all of `adaptnet.run`, from the scenario to the result. No compiling counts.
"""

from functools import partial

import numpy as np

import adaptnet
from benchmarks.baselines import ensemble
from benchmarks.jobs import Table
from benchmarks.timing import heading, row, side_by_side

SCRIPTS = (ensemble.with_numpy, ensemble.with_numba, ensemble.with_jax)
SHAPES = [  # agents, dim, trials, rounds
    (20, 10, 100, 2000),
    (20, 10, 1000, 200),
    (20, 10, 7, 20_000),
    (20, 10, 4, 20_000),
    (20, 10, 3, 20_000),
    (20, 10, 2, 30_000),
    (20, 10, 1, 40_000),
    (20, 1, 100, 4000),
    (20, 2, 100, 4000),
    (20, 100, 100, 200),
    (37, 200, 13, 400),
    (500, 10, 20, 200),
    (500, 10, 1, 1000),
]


def scenario(problem: ensemble.Problem, trials: int, rounds: int) -> Table:
    policies = [*ensemble.RULES[:3], {"kind": "neighbor-centered", "zeta": ensemble.ZETA}]
    return {
        "rounds": rounds,
        "trials": trials,
        "network": {"graph": problem.linked},
        "data": {
            "complex": True,
            "model": problem.wo,
            "regressor_var": 2 * problem.su**2,
            "noise_var": 2 * problem.sv**2,
        },
        "algorithms": [{"step_size": ensemble.MU, "policy": policy} for policy in policies],
    }


def main() -> None:
    print("Millions of agent updates per second.")
    heading("Agents, dim, trials, rounds", "NumPy", "Numba", "JAX", "adaptnet", "Over the fastest")
    for agents, dim, trials, rounds in SHAPES:
        problem = ensemble.make_problem(agents, dim)
        scripts = [partial(script(problem, trials), rounds) for script in SCRIPTS]
        ours = partial(adaptnet.run, scenario(problem, trials, rounds))
        for curves in [script() for script in scripts]:
            # A fast wrong answer must not count.
            gap_db = 10 * np.log10(ours().data.msd.values.sum(1) / curves.sum(1))
            assert abs(gap_db).max() < 0.5, gap_db
        updates = len(ensemble.RULES) * agents * trials * rounds / 1e6
        rates = [updates / seconds for seconds in side_by_side(*scripts, ours)]
        row(f"{agents}, {dim}, {trials}, {rounds}", *rates, rates[-1] / max(rates[:-1]))
