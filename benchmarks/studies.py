"""What is built on many runs, from Python and from the command line, beside the runs alone."""

import tempfile
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

import tomli_w

import adaptnet
from benchmarks.commands import FOLDERS
from benchmarks.jobs import Table, job
from benchmarks.timing import command, heading, row, seconds

SIZES = {"20 agents": job(20, 600, 16), "2,000 agents": job(2000, 300, 2, 5)}
SEEDS, BUDGET = 20, 40


def main() -> None:
    heading("Work", "Seconds in Python", "In runs", "Seconds as a command")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for size, scenario in SIZES.items():
            _study(size, scenario)


def _study(size: str, scenario: Table) -> None:
    (adaptive,) = scenario["algorithms"]
    static = {"policy": "metropolis", "step_size": 0.02}
    scenario = scenario | {"algorithms": [adaptive, static]}
    Path("study.toml").write_text(tomli_w.dumps(scenario))
    run = partial(adaptnet.run, scenario)
    run()
    run_s = seconds(run)

    def both(title: str, work: Callable[[], object], verb: str, *options: object) -> None:
        work()
        python_s = seconds(work)
        out = ("--out", next(FOLDERS)) if verb != "predict" else ()
        command_s = seconds(partial(command, verb, "study.toml", *options, *out))
        row(f"{size}: {title}", python_s, python_s / run_s, command_s)

    both("a run and its summary", lambda: run().summary(), "run")
    both("`predict`", partial(adaptnet.predict, scenario), "predict")
    seeds, until_settled = list(range(SEEDS)), adaptnet.scenario(scenario, {"rounds": "auto"})
    both(
        f"a sweep of {SEEDS} seeds",
        partial(adaptnet.sweep, scenario, {"seed": seeds}),
        "sweep",
        "--vary",
        f"seed={seeds}",
    )
    both('`rounds = "auto"`', partial(adaptnet.run, until_settled), "run", "--set", "rounds=auto")
    both(
        "`match`, and the run",
        lambda: adaptnet.run(adaptnet.match(scenario, to="metropolis")),
        "run",
        "--match",
        "metropolis",
    )
    both(
        f"a search of {BUDGET} runs",
        partial(adaptnet.search, scenario, algorithm="neighbor-centered", budget=BUDGET),
        "search",
        "--algorithm",
        "neighbor-centered",
        "--budget",
        BUDGET,
    )
