"""The example agent with one mistake each, and where `conform` should first notice it."""

import sys
from typing import NamedTuple

from adaptnet.bundled import FOLDER

AGENT = FOLDER / "agent.py"


class Mistake(NamedTuple):
    right: str
    wrong: str
    case: str  # the start of its name
    field: str
    situation: str = ""
    round: int | None = None


def edited_agent(folder, right, wrong):
    """The command that runs the example with one passage replaced."""
    source = AGENT.read_text()
    assert source.count(right) == 1, right
    path = folder / "edited_agent.py"
    path.write_text(source.replace(right, wrong))
    return [sys.executable, str(path)]


STATIC, AGENT_CENTERED = "relative-degree, real", "agent-centered, real"
NEIGHBOR_CENTERED = "neighbor-centered, real"

MISTAKES = {
    "no conjugate": Mistake("x.conjugate()", "x", "relative-degree, complex", "psi", round=0),
    "a step that is off by 1e-8": Mistake(
        '["step_size"] *', '["step_size"] * (1 + 1e-8) *', STATIC, "psi", round=0
    ),
    "big-endian numbers": Mistake('f"<{len', 'f">{len', STATIC, "psi", round=0),
    "single precision": Mistake('}d"', '}f"', STATIC, "psi", round=0),
    "rounds counted from 1": Mistake("self.round = 0", "self.round = 1", STATIC, "round", round=0),
    "frames to itself": Mistake('"receiver": neighbor', '"receiver": self.me', STATIC, "receiver"),
    "no gamma2 sent": Mistake(
        'message["gamma2"] = binary', "binary", AGENT_CENTERED, "gamma2", round=0
    ),
    "no memory in gamma2": Mistake(
        "(1 - zeta) * self.gamma2[k] + ", "", AGENT_CENTERED, "gamma2", round=1
    ),
    "distance not squared": Mistake("** 2", "", NEIGHBOR_CENTERED, "weights", round=0),
    "w is not the weighted sum": Mistake("sum(column)", "max(x.real for x in column)", STATIC, "w"),
    "lost weight vanishes": Mistake(
        "weights[self.me] +=", "_ =", STATIC, "weights", "with a lost frame", 20
    ),
    "NaN is let in": Mistake(
        "abs(x) < TOO_LARGE", "not abs(x) >= TOO_LARGE", STATIC, "weights", "with a NaN in psi"
    ),
    "1e100 is let in": Mistake(
        "< TOO_LARGE", "<= TOO_LARGE", STATIC, "weights", "with a psi of 1e100"
    ),
    "a negative variance is let in": Mistake(
        "x >= 0 for", "True for", AGENT_CENTERED, "weights", "with a negative gamma2"
    ),
    "a report of 0 is believed": Mistake(
        "[0]) > 0", "[0]) >= 0", AGENT_CENTERED, "weights", "with a gamma2 of 0"
    ),
    "the last duplicate counts": Mistake(
        'return "duplicate"',
        'held[frame["sender"]] = frame["messages"][0]; return "duplicate"',
        STATIC,
        "w",
        "with a duplicate frame",
    ),
    "weights go by order of arrival": Mistake(
        "in sorted(self.arrived.items()) if",
        "in zip([self.me, *sorted(set(self.arrived) - {self.me})], self.arrived.values()) if",
        STATIC,
        "w",
        "with frames in reverse order",
    ),
    "keys must be in order": Mistake(
        'frame.keys() != {*NUMBERS, "messages"}',
        'list(frame) != [*NUMBERS, "messages"]',
        STATIC,
        "verdict",
        "with keys in reverse order",
    ),
    "epochs are ignored": Mistake(
        '(frame["epoch"], frame["round"]) < (epoch, self.round)',
        'frame["round"] < self.round',
        STATIC,
        "verdict",
        "with a frame of an earlier epoch",
    ),
    "early frames are dropped": Mistake(
        "self.round + 1, self.early, {}",
        "self.round + 1, {}, {}",
        STATIC,
        "weights",
        "one round after a frame of the next round",
    ),
    "strangers are heard": Mistake(
        'frame["sender"] not in self.start["neighbors"]',
        "False",
        STATIC,
        "verdict",
        "with a frame from a non-neighbor",
    ),
    "bad msgpack crashes it": Mistake(
        "except ValueError", "except KeyError", STATIC, "output", "with an empty frame"
    ),
    "a late mean starts from 0": Mistake(
        " if self.gamma2[k] or self.round == 0 else 1",
        "",
        NEIGHBOR_CENTERED,
        "weights",
        "one round after a lost frame",
        1,
    ),
}
