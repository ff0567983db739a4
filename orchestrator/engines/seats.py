"""The local engine, with outside programs in some agents' seats.

The built-in agent still runs there, but the program's message, weights and estimate replace its
own. So the world's samples, faults and attacks reach a program just as they reach any agent.
"""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import msgpack
import numpy as np

from adaptnet.agents.runtime.cohort import Cohort
from adaptnet.agents.runtime.learner import Learner
from adaptnet.agents.runtime.observer import Log
from adaptnet.agents.runtime.plan import Plan
from adaptnet.base.errors import RunError, ScenarioError, blame
from adaptnet.base.values import Floats
from adaptnet.environment.site import Snapshot
from adaptnet.kernels.step import Step
from adaptnet.kernels.vectors import copy_block
from adaptnet.orchestrator.conformance.outside_agent import OutsideAgent, launch
from adaptnet.orchestrator.conformance.place import Place, as_numbers, require_describable
from adaptnet.orchestrator.engines.local import LocalEngine, Status
from adaptnet.orchestrator.engines.taps import admission_of, insert_after
from adaptnet.orchestrator.planning.setup import Setup
from adaptnet.orchestrator.storage.journal import Journal
from adaptnet.protocols.frames import Frame, ProtocolError, as_map

Seats = Mapping[int | str, Sequence[str | os.PathLike[str]]]  # per agent's name, a command
MOST_PROGRAMS = 128  # each takes three threads and three open files


class SeatedEngine(LocalEngine):
    def __init__(self, setup: Setup, seats: Seats, journal: Journal) -> None:
        with blame("seats"):
            self._commands = _commands(setup, seats)
        super().__init__(threads=1)
        self._timeout_s, self._programs = setup.scenario.engine.timeout_s, ExitStack()
        names = ", ".join(str(setup.plan.links.labels[agent]) for agent in self._commands)
        names = f"agent{'s' * (len(self._commands) > 1)} {names}"
        self.description = f"local engine, with outside programs for {names}"
        journal.notes.append(
            f"Outside programs took the place of {names}. The scenario alone runs built-in agents."
        )

    @property
    def cohort(self) -> Cohort:
        return self.cohorts[0]

    def load(self, plan: Plan, state: Snapshot, now: int, status: Status) -> None:
        assert now == 0, "no snapshot holds a program's state"
        status("Starting the outside programs")
        self.cohorts, self._occupants = [Cohort(plan, np.arange(plan.links.agents))], []
        for learner in self.cohort.learners:
            if learner.mailboxes:
                self._occupants += self._seat(learner)
        self.cohort.link()

    def _seat(self, learner: Learner) -> list["Occupant"]:
        (box,), admitted = learner.mailboxes, learner.site.trials.zeros(len(learner.site.links))
        keeping = copy_block(box.valid[:, :, None], admitted[:, :, None])  # delays change the first
        insert_after(self.cohort, admission_of(self.cohort, box), keeping)
        occupants = [
            Occupant(learner, admitted, agent, trial, command, self._timeout_s, self._programs)
            for agent, command in self._commands.items()
            for trial in range(learner.site.trials.count)
        ]
        for phase, action in zip(learner.phases, (Occupant.send, Occupant.combine), strict=True):
            insert_after(self.cohort, phase[-1], Step(partial(_in_turn, action, occupants)))
        return occupants

    def advance(self, start: int, stop: int) -> list[dict[str, Log]]:
        logs = super().advance(start, stop)
        if stop == self.cohort.plan.rounds:
            _in_turn(Occupant.finish, self._occupants, stop - 1)
        return logs

    def close(self) -> None:
        with self._programs:
            super().close()


def _in_turn(
    action: Callable[["Occupant", int], None], occupants: list["Occupant"], now: int
) -> None:
    for occupant in occupants:
        with occupant.blamed(now):
            action(occupant, now)


class Occupant:
    """One process, as one agent in one trial of one algorithm."""

    def __init__(
        self,
        learner: Learner,
        admitted: Floats,
        agent: int,
        trial: int,
        command: list[str],
        timeout_s: float,
        programs: ExitStack,
    ) -> None:
        self._place = place = Place(learner, agent, trial)
        masks = learner.mailboxes[0].valid, learner.world.conditions.open, admitted
        self._valid, self._open, self._admitted = map(place.in_trial, masks)
        self._name = f"agent {learner.site.labels[agent]} ({command[0]})"
        self._job = f'"{learner.name}"' + f", trial {trial}" * (learner.site.trials.count > 1)
        with blame("seats"):
            pipe = launch(command, len(place.sent) + len(place.weights), timeout_s)
        self._pipe = programs.enter_context(closing(pipe))

    def send(self, now: int) -> None:
        place = self._place
        if now == 0:  # a random start is drawn only now
            sizes = {name: 8 * len(span) for name, span in place.spans.items()}
            self._agent = OutsideAgent(self._pipe, place.briefing(epoch=0), sizes)
        message, *others = self._agent.sample(now, place.sample())
        if any(other != message for other in others):
            raise ProtocolError("the program sent its neighbors different messages")
        place.sent[:] = place.as_row(message)

    def combine(self, now: int) -> None:
        place = self._place
        for sender, link in place.link_of.items():
            # An unsound message comes too: it is the program that must reject it.
            if self._valid[link] or self._open[link] > self._admitted[link]:
                message = place.as_message(place.mail_from(sender))
                frame = Frame(0, now, sender, place.number, [message])
                self._agent.offer(msgpack.packb(as_map(frame)), "accepted")
        answer = self._agent.combine()
        place.weights[:], place.w[:] = as_numbers(answer["weights"]), as_numbers(answer["w"])

    def finish(self, now: int) -> None:
        self._pipe.finish()

    @contextmanager
    def blamed(self, now: int) -> Iterator[None]:
        try:
            yield
        except ProtocolError as error:
            stderr = self._pipe.stderr.decode(errors="replace").strip()
            raise RunError(
                f"{self._name} failed in round {now:,} of {self._job}: {error}"
                + f"\nIts standard error ends with:\n{stderr}" * bool(stderr)
            ) from None


def _commands(setup: Setup, seats: Seats) -> dict[int, list[str]]:
    if (kind := setup.scenario.engine.kind) != "local":
        raise ScenarioError(f'need the engine "local", not "{kind}".')
    plan, commands = setup.plan, dict[int, list[str]]()
    networked = [algorithm for algorithm in plan.algorithms if algorithm.is_networked]
    if not networked:
        raise ScenarioError("no algorithm sends a message, so a program would have nothing to do.")
    for name, command in seats.items():
        (agent,) = setup.topology.index([name]).tolist()
        if agent in commands:
            raise ScenarioError(f"agent {name} has two commands.")
        is_list = isinstance(command, list | tuple) and len(command) > 0
        if not is_list or not all(isinstance(word, str | os.PathLike) for word in command):
            raise ScenarioError(
                f'agent {name} needs a list such as ["./agent"], but has {command!r:.100}.'
            )
        commands[agent] = [os.fspath(word) for word in command]
        if not shutil.which(program := commands[agent][0]):
            raise ScenarioError(f'cannot start "{program}": it is not there, or not a program.')
        for algorithm in networked:
            require_describable(plan, algorithm, agent)
    if (count := len(commands) * len(networked) * plan.trials.count) > MOST_PROGRAMS:
        raise ScenarioError(
            f"each seat takes a process per algorithm and trial, which makes {count:,}, but at "
            f"most {MOST_PROGRAMS} are started. Use fewer, as with --set trials=1."
        )
    return commands
