"""The manual's examples run, its links lead somewhere, and its reference is current."""

import os
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import adaptnet

ROOT = Path(__file__).parents[1]
PAGES = {page.stem: page for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}
WITH_EXAMPLES = [
    "search",
    "testing",
    "experiments",
    "README",
    "tutorial",
    "results",
    "theory",
    "attacks",
    "extending",
]


def blocks(name):
    """Each fenced block's language, the file that it stands for, and its text."""
    text = PAGES[name].read_text(encoding="utf-8")
    return re.findall(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*WITH_EXAMPLES, pytest.param("clusters", marks=pytest.mark.ray)])
def test_examples_run(name, tmp_path):
    script = []
    for language, file, text in blocks(name):
        if file:
            script.append(f"open({file!r}, 'w').write({text!r})")
        elif language == "sh":
            script.append(f"__import__('subprocess').run(['sh', '-ec', {text!r}], check=True)")
        elif language == "python":
            script.append(text)
    assert script
    (tmp_path / "page.py").write_text("\n".join(script), encoding="utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MPLBACKEND": "agg"}
    subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=environment, check=True)


def test_the_events_shown_are_valid():
    (text,) = [text for language, _, text in blocks("attacks") if language == "toml"]
    assert len(adaptnet.scenario("intruder", tomllib.loads(text)).events) == 2


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    page = PAGES[name]
    for path, anchor in re.findall(
        r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / path if path else page
        assert target.is_file()
        if anchor:
            headings = re.findall(
                r"^#+ (.*)", target.read_text(encoding="utf-8").lower(), re.MULTILINE
            )
            assert anchor in [heading.replace(" ", "-") for heading in headings]


def test_the_reference_is_current():
    page = runpy.run_path(str(ROOT / "docs/reference.py"))["page"]
    assert page() == PAGES["scenario"].read_text(encoding="utf-8"), "run docs/reference.py"


DOCSTRINGS = """
import doctest, inspect, sys
import numpy as np
import adaptnet

names = {name: getattr(adaptnet, name) for name in dir(adaptnet)}
runner, finder = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS), doctest.DocTestFinder()
for name, public in names.items():
    tests = finder.find(public, name, globs={"np": np, "adaptnet": adaptnet, **names})
    is_error = inspect.isclass(public) and issubclass(public, Exception)
    assert is_error or any(test.examples for test in tests), f"{name} has no example"
    for test in tests if name != "hold_ray" else ():
        runner.run(test)
sys.exit(runner.failures)
"""


@pytest.mark.slow
def test_every_public_name_has_an_example_that_runs(tmp_path):
    environment = os.environ | {"MPLBACKEND": "agg"}
    subprocess.run([sys.executable, "-c", DOCSTRINGS], cwd=tmp_path, env=environment, check=True)
