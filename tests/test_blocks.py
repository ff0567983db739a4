"""Threads share blocks of agents, or algorithms, and no bit changes."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import adaptnet
from adaptnet.kernels import program
from adaptnet.kernels.blocks import stages
from adaptnet.kernels.lanes import NOW, Each, Gathering, Round, Row, ScratchRow, Sums
from adaptnet.kernels.program import Program
from adaptnet.kernels.step import Schedule, kernel
from adaptnet.kernels.trials import Trials
from adaptnet.kernels.vectors import fill
from adaptnet.testing import assert_same_run

ROWS = range(11)


@kernel
def count_up(rows: Each, x: Row, now: Round = NOW) -> None:
    for k in rows:
        x[k] = k + now


@kernel
def mirror(rows: Gathering, x: Row, y: Row) -> None:
    for k in rows:
        y[k] = x[len(x) - 1 - k]


@kernel
def mirror_too_soon(rows: Each, x: Row, y: Row) -> None:
    for k in rows:
        y[k] = x[len(x) - 1 - k]


@kernel
def add_squares(rows: Each, y: Row, square: ScratchRow, total: Sums) -> None:
    for k in rows:
        square[0] = y[k] * y[k]
        total[0] += square[0]


@pytest.fixture
def divisions(monkeypatch):
    """For each stage that was divided, among how many threads."""
    counts, divided = [], program.Divided.__init__

    def noting(self, stage, tiles, width, threads):
        counts.append(threads)
        divided(self, stage, tiles, width, threads)

    monkeypatch.setattr(program.Divided, "__init__", noting)
    return counts


def sums_of_squares(gather, trials, threads):
    x, y, square, total = (trials.zeros(size) for size in (len(ROWS), len(ROWS), 1, 1))
    adding = add_squares(ROWS, y, square, total).during(Schedule(1, 3))
    steps = [count_up(ROWS, x), gather(ROWS, x, y), adding]
    with ThreadPoolExecutor(threads) as pool:
        Program(steps, trials.tiles, trials.width, threads).run(0, 5, pool)
    return set(trials.from_lanes(total)[:, 0])


@pytest.mark.parametrize(("trials", "threads"), [(1, 1), (1, 2), (2, 4), (7, 3), (9, 40)])
def test_every_row_is_done_once_and_in_order(small_blocks, divisions, trials, threads):
    expected = sum((k + now) ** 2 for k in ROWS for now in (1, 2))
    with small_blocks():
        assert sums_of_squares(mirror, Trials(trials), threads) == {expected}
        assert bool(divisions) == (threads > 1)
        assert sums_of_squares(mirror_too_soon, Trials(trials), 1) != {expected}


def test_a_stage_ends_where_rows_are_gathered_or_others_begin():
    x = Trials(1).zeros(len(ROWS))
    steps = [count_up(ROWS, x), mirror(ROWS, x, x), count_up(ROWS, x), count_up(ROWS[1:], x)]
    assert [len(stage.steps) for stage in stages(steps)] == [1, 2, 1]


def test_what_is_not_divided_still_has_its_tiles_on_threads(small_blocks):
    trials, submitted = Trials(2), []
    x = trials.zeros(len(ROWS))
    with small_blocks(), ThreadPoolExecutor(4) as pool:
        submit, pool.submit = pool.submit, lambda *task: submitted.append(task) or submit(*task)
        Program([count_up(ROWS, x), fill(x, 1.0)], trials.tiles, trials.width, 4).run(0, 1, pool)
    assert len(submitted) == 3 + 1 and (x == 1).all()


def large(agents, trials):
    return {
        "rounds": 6,
        "trials": trials,
        "network": {"generator": "small-world", "agents": agents},
        "algorithms": [{"step_size": 0.01, "policy": "neighbor-centered"}],
        "events": [{"kind": "link-loss", "probability": 0.2, "at": 2}],
    }


@pytest.mark.parametrize(
    ("agents", "trials", "is_divided"),
    [(60_000, 1, True), (7000, 5, True), (20, 1, False), (7000, 16, False)],
)
def test_threads_share_the_agents_only_if_they_are_many_and_trials_are_few(
    divisions, agents, trials, is_divided
):
    threaded = adaptnet.run(large(agents, trials), {"threads": 2}).data
    assert bool(divisions) == is_divided
    assert threaded.dropped.sum() > 0
    assert_same_run(threaded, adaptnet.run(large(agents, trials), {"threads": 1}).data)


@pytest.mark.parametrize("name", ["tumors", "weather", "sampling-step"])
def test_every_source_of_data_can_be_cut(small_blocks, divisions, name):
    scenario = adaptnet.scenario(name, {"trials": 1, "rounds": 30})
    whole = adaptnet.run(scenario).data
    with small_blocks():
        assert_same_run(adaptnet.run(scenario, {"threads": 3}).data, whole)
    assert 3 in divisions


@pytest.mark.parametrize(
    ("rounds", "trials", "cohorts"), [(6000, 1, [2, 1]), (6000, 2, [3]), (100, 1, [3])]
)
def test_idle_threads_share_the_algorithms_of_a_long_run(rounds, trials, cohorts):
    policies = ["uniform", "ledger", "neighbor-centered"]
    attack = {"kind": "intruder", "agents": [3], "attack": "replay", "at": 50}
    scenario = large(20, trials) | {"rounds": rounds}
    scenario["algorithms"] = [{"step_size": 0.01, "policy": policy} for policy in policies]
    with adaptnet.Simulation(scenario, {"threads": 2}) as simulation:
        assert [len(cohort.learners) for cohort in simulation._run.engine.cohorts] == cohorts
        simulation.step(50)
        simulation.inject(attack)
        simulation.step(rounds - 50)
        threaded = simulation.result().data
    scenario["events"].append(attack)
    assert_same_run(threaded, adaptnet.run(scenario, {"threads": 1}).data)


def test_an_attack_may_forge_what_only_another_threads_algorithm_sends():
    class Modest(adaptnet.Attack):
        kind = "test-modest"

        def forge(self, message):
            return {"psi": message.target, "gamma2": 1e-9}

    scenario = large(20, 1) | {"rounds": 6000}
    scenario["events"] = [{"kind": "intruder", "agents": [3], "attack": Modest}]
    scenario["algorithms"] = [
        {"step_size": 0.01, "policy": p} for p in ("uniform", "agent-centered")
    ]
    threaded, alone = (adaptnet.run(scenario, {"threads": count}).data for count in (2, 1))
    assert_same_run(threaded, alone)
