"""Fifty runs, each with an actor killed at a random moment. None may hang or differ."""

import os
import random
import signal
import time
from statistics import median

import adaptnet
from benchmarks.timing import heading, row
from tests.hardship import SCENARIO, assert_unharmed, run_disturbed

RUNS = 50


def main() -> None:
    rng, times, recoveries = random.Random(0), [], 0
    scenario = SCENARIO | {"rounds": 2000}
    with adaptnet.hold_ray():
        for _ in range(RUNS):
            actors, began = rng.randint(2, 6), time.perf_counter()
            result = run_disturbed(
                {"actors": actors},
                lambda run: os.kill(rng.choice(run.engine.pids), signal.SIGKILL),
                at=rng.randrange(1, 1500),
                after_s=rng.uniform(0, 0.03),
                scenario=scenario,
            )
            times.append(time.perf_counter() - began)
            assert result.recoveries
            assert_unharmed(result.data, scenario)
            recoveries += len(result.recoveries)
    heading("Runs with the right result", "Recoveries", "Median seconds", "Longest")
    row(len(times), recoveries, median(times), max(times))
