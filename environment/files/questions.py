"""Where a file has several sensible readings, the run stops and offers the keys for each."""

import json
import re
from collections.abc import Mapping

from adaptnet.base.errors import ScenarioError

_CHOICE = re.compile(r"^  (\S+ = .*?)   # (.*)$", re.MULTILINE)
_ASSIGNMENT = re.compile(r'([\w.]+) = ((?:"(?:\\.|[^"\\])*"|[^"])+?)(?: and |$)')

Keys = Mapping[str, object]


def question(problem: str, choices: Mapping[str, Keys]) -> ScenarioError:
    """`choices` gives the keys for each reading, by its meaning in words. Some may have none."""
    offered = [(meaning, keys) for meaning, keys in choices.items() if keys]
    lines = [
        " and ".join(f"{key} = {json.dumps(keys[key], ensure_ascii=False)}" for key in keys)
        + f"   # {' '.join(meaning.split())}"
        for meaning, keys in offered[:20] + offered[20:][-4:]
    ]
    lead = " Set one of:" if len(lines) > 1 else " Set this, if it holds:" * len(lines)
    return ScenarioError("\n  ".join([problem + lead, *lines]))


def choices_in(message: str) -> dict[str, dict[str, str]]:
    """The choices of a question, with their values as TOML."""
    return {meaning: dict(_ASSIGNMENT.findall(keys)) for keys, meaning in _CHOICE.findall(message)}
