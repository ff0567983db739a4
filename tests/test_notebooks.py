"""A rule in a notebook's cell, which is edited and run again."""

import sys
from types import ModuleType

import pytest
from hardship import Saboteur, interrupt

import adaptnet

CELL = """
import adaptnet

class Mine(adaptnet.Policy):
    kind = "from-a-cell"
    floor: float = {floor}

    def weigh(self, neighbors):
        distance2 = ((neighbors.psi - neighbors.w) ** 2).sum(-1)
        return neighbors.normalize((self.floor + distance2) ** -{power})
"""
CHANGES = {"algorithms": [{"step_size": 0.05, "policy": "from-a-cell"}]}


@pytest.fixture
def run_cell(monkeypatch):
    notebook = ModuleType("notebook")
    monkeypatch.setitem(sys.modules, "notebook", notebook)

    def run_cell(floor=0.1, power=1, **variables):
        vars(notebook).update(variables)
        exec(CELL.format(floor=floor, power=power), vars(notebook))
        return notebook.Mine

    yield run_cell
    del adaptnet.Policy.kinds["from-a-cell"]


@pytest.mark.parametrize("edit", [{"power": 2}, {"floor": 0.2}])
def test_a_scenario_does_not_run_a_rule_that_was_edited_since(run_cell, edit):
    run_cell()
    scenario = adaptnet.scenario("intruder", CHANGES)
    run_cell()
    assert adaptnet.run(scenario).data.sizes["algorithm"] == 1
    run_cell(**edit)
    with pytest.raises(adaptnet.ScenarioError, match="Mine has changed"):
        adaptnet.run(scenario)


def test_a_run_resumes_only_with_the_rule_that_it_began_with(run_cell, tmp_path):
    run_cell()
    scenario = adaptnet.scenario("intruder", CHANGES)
    with pytest.raises(KeyboardInterrupt):
        adaptnet.run(scenario, out=tmp_path, progress=Saboteur(1, interrupt))
    with pytest.raises(adaptnet.ScenarioError, match="resume the run"):
        adaptnet.run(scenario, out=tmp_path)
    run_cell(power=2)
    with pytest.raises(adaptnet.ScenarioError, match='"from-a-cell" has changed'):
        adaptnet.resume(tmp_path)
    run_cell(w=3)  # a variable that only shares its name with neighbors.w
    assert adaptnet.resume(tmp_path).data.w.equals(adaptnet.run(scenario).data.w)


def test_the_class_itself_names_a_rule(run_cell):
    algorithms = [{"step_size": 0.05, "policy": run_cell()}]
    by_class = adaptnet.run(adaptnet.scenario("intruder", {"algorithms": algorithms}))
    assert by_class.data.w.equals(adaptnet.run(adaptnet.scenario("intruder", CHANGES)).data.w)
