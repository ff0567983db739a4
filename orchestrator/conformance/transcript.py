"""A case, and all that is said in it: the requests, and what adaptnet's own agent answers."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import msgpack
import numpy as np

from adaptnet.agents.runtime.cohort import Cohort
from adaptnet.agents.runtime.delivery import TOO_LARGE
from adaptnet.agents.runtime.plan import Plan
from adaptnet.base.errors import ScenarioError
from adaptnet.base.values import Floats
from adaptnet.environment.world import check_usable
from adaptnet.orchestrator.conformance.faults import ENDINGS, FAULTS, Traffic
from adaptnet.orchestrator.conformance.place import Place, Table, as_bytes
from adaptnet.protocols.frames import Frame, ProtocolError, as_map, decode
from adaptnet.protocols.inbox import RoundInbox


class Input(NamedTuple):
    """What a round brings, before any fault."""

    u: Floats
    d: Floats
    mail: Floats  # [neighbor, column]


class Turn(NamedTuple):
    """One round's requests and answers."""

    round: int
    situation: str
    sample: Table
    message: dict[str, bytes]
    verdicts: list[tuple[bytes, str]]  # per body
    outcome: dict[str, bytes]


class Transcript(NamedTuple):
    start: Table
    turns: list[Turn]


@dataclass(frozen=True)
class Case:
    """One run of the program."""

    name: str
    plan: Plan  # of one algorithm and one trial
    agent: int
    inputs: Sequence[Input]
    faults: Mapping[int, str]  # by the place of their round among the inputs
    numbers: Sequence[int] = ()  # what the pipe calls each agent
    epoch: int = 1  # so that there is an earlier one to send stale frames from
    first_round: int = 0
    d_is_error: bool = False  # u w is added to each, so that no increment is mere rounding
    has_exact_floor: bool = False

    @cached_property
    def transcript(self) -> Transcript:
        twin = Twin(self)
        return Transcript(twin.start, list(twin.turns()))

    def situation(self, n: int) -> str:
        if n in self.faults:
            return f"with {self.faults[n]}"
        return f"one round after {self.faults[n - 1]}" if n - 1 in self.faults else ""


class Twin:
    """adaptnet's own agent in the program's seat, with the case in place of the world."""

    def __init__(self, case: Case) -> None:
        cohort = Cohort(case.plan, np.array([case.agent]))
        (learner,), world = cohort.learners, cohort.world
        before, after = learner.phases
        self._before = cohort.program(
            [check_usable(world.site.each_agent, world.sample, world.conditions), *before]
        )
        self._after = cohort.program(after)
        self._case, self._random = case, np.random.default_rng(case.plan.seed)
        self._place = place = Place(learner, case.agent, numbers=case.numbers)
        self.start = place.briefing(case.epoch)
        means = learner.arrays.get("policy gamma2")
        self._gamma2 = (
            np.zeros(len(place.weights)) if means is None else place.in_trial(means)[:, 0]
        )
        shape = [{name: 8 * len(span) for name, span in place.spans.items()}]
        expected = dict.fromkeys(place.link_of, shape)
        self._inbox = RoundInbox(place.number, expected, case.epoch, case.first_round)
        known = {place.number, *place.link_of}
        near = {0, *(n + step for n in known for step in (-1, 1, 256, 65536))}
        self._strangers = [
            n for n in self._random.permutation(list(near - known)).tolist() if n >= 0
        ]

    def turns(self) -> Iterator[Turn]:
        case, place = self._case, self._place
        for n, now in enumerate(range(case.first_round, case.first_round + len(case.inputs))):
            self._adapt(case.inputs[n], now)
            sample, message = place.sample(), place.as_message(place.sent)
            verdicts = [(body, self._judge(body)) for body in self._bodies(n)]
            self._combine(now)
            outcome = {"weights": as_bytes(place.weights), "w": as_bytes(place.w)}
            yield Turn(now, case.situation(n), sample, message, verdicts, outcome)

    def _adapt(self, given: Input, now: int) -> None:
        place = self._place
        place.u[:], place.d[:] = given.u, given.d
        if self._case.d_is_error:
            dtype = complex if self.start["complex"] else float
            prediction = place.u.copy().view(dtype) @ place.w.copy().view(dtype)
            place.d += np.array([prediction]).view(float)
        self._before.run(now, now + 1)
        if not (abs(place.w) < math.sqrt(TOO_LARGE)).all():
            raise ScenarioError(
                f"the algorithm diverges by round {now}, so nothing can be compared. "
                "Use a smaller step_size."
            )

    def _frames(self, n: int) -> dict[int, Table]:
        case, place = self._case, self._place
        rows = case.inputs[min(n, len(case.inputs) - 1)].mail
        return {
            sender: as_map(
                Frame(
                    case.epoch, case.first_round + n, sender, place.number, [place.as_message(row)]
                )
            )
            for sender, row in zip(place.link_of, rows, strict=True)
        }

    def _bodies(self, n: int) -> list[bytes]:
        honest, missing, place = self._frames(n), self._inbox.missing, self._place
        # A frame that came early is at times not sent again, so a program must have kept it.
        senders = missing if self._random.random() < 0.7 else list(honest)
        frames: Sequence[Table | bytes] = [honest[sender] for sender in senders]
        if n in self._case.faults and missing:
            faulty = missing[self._random.integers(len(missing))]
            others = [honest[sender] for sender in senders if sender != faulty]
            gamma2 = self._gamma2[place.link_of[faulty]]
            upcoming, strangers = self._frames(n + 1)[faulty], self._strangers[:8]
            frames = (FAULTS | ENDINGS)[self._case.faults[n]].frames(
                Traffic(honest[faulty], others, upcoming, strangers, place.w, gamma2, self._random)
            )
        return [frame if isinstance(frame, bytes) else msgpack.packb(frame) for frame in frames]

    def _judge(self, body: bytes) -> str:
        try:
            return self._inbox.offer(decode(body)).value
        except ProtocolError:
            return "refused"

    def _combine(self, now: int) -> None:
        place, arrived = self._place, self._inbox.close_exchange()
        for sender in place.link_of:
            # A message that is not finite is rejected, which is the same as losing it.
            row = place.as_row(arrived[sender][0]) if sender in arrived else math.nan
            place.mail_from(sender)[:] = row
        self._after.run(now, now + 1)
