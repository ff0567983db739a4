"""Time and memory as a job grows. Each run is a new process, and includes building the graph."""

import json

from benchmarks.jobs import job
from benchmarks.timing import heading, python, row

RUN = """
import json, sys, time, adaptnet
scenario = json.loads(sys.argv[1])
adaptnet.run(adaptnet.scenario(scenario, {"rounds": 1, "network.agents": 9}))
began = time.perf_counter()
adaptnet.run(scenario)
print(json.dumps({"seconds": time.perf_counter() - began}))
"""
SIZES = {
    "agents": [job(agents, 100) for agents in (1000, 10_000, 100_000, 1_000_000)],
    "agents, 16 trials": [job(agents, 200, 16) for agents in (100, 1000, 10_000, 100_000)],
    "rounds": [job(20, rounds, 16) for rounds in (10_000, 100_000, 1_000_000)],
    "trials": [job(20, 2000, trials) for trials in (10, 100, 1000, 10_000)],
}


def main() -> None:
    heading("Agents, trials, rounds", "Seconds", "Over the row above", "Peak GB")
    for scenarios in SIZES.values():
        earlier = None
        for scenario in scenarios:
            finished = python("-c", RUN, json.dumps(scenario))
            seconds = finished.reply["seconds"]
            size = (
                f"{scenario['network']['agents']:,}; {scenario['trials']:,}; {scenario['rounds']:,}"
            )
            row(size, seconds, seconds / earlier if earlier else "", finished.peak_gb)
            earlier = seconds
    geometric = job(0, 100, network={"generator": "geometric", "agents": 1_000_000})
    finished = python("-c", RUN, json.dumps(geometric))
    row("1,000,000, geometric; 1; 100", finished.reply["seconds"], "", finished.peak_gb)
