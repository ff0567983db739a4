"""One agent's round. The same code is traced for compiling, or run eagerly for debugging.

choose whether to sample → share samples → the strategy, with its exchanges → write state back
"""

from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import replace
from inspect import isgenerator
from typing import TYPE_CHECKING, Any

import numpy as np

from adaptnet.agents.notation import Array, norm2
from adaptnet.agents.runtime import places
from adaptnet.agents.runtime.announcing import Announcer
from adaptnet.agents.runtime.combining import Combiner
from adaptnet.agents.runtime.compressing import FIELDS, Compressor
from adaptnet.agents.runtime.context import Context, InvalidOutputError
from adaptnet.agents.runtime.layout import SILENT, Exchange, Habits
from adaptnet.agents.runtime.memory import Memory
from adaptnet.agents.runtime.received import Received
from adaptnet.agents.runtime.sample import Sample
from adaptnet.agents.runtime.tally import RESULT_NAMES, TALLIES
from adaptnet.agents.state import Scalar, Vector
from adaptnet.agents.views.agent import StrategyAgent
from adaptnet.agents.views.heard import Heard
from adaptnet.kernels.tracing.access import Access
from adaptnet.kernels.tracing.graph import Place, Scope, dtype_of
from adaptnet.protocols.frames import MAX_FIELDS, MAX_NAME_BYTES

if TYPE_CHECKING:
    from adaptnet.agents.algorithm import ResolvedAlgorithm

MOST_EXCHANGES = 64
_PAUSE = object()


class Round(Context):
    def __init__(self, algorithm: "ResolvedAlgorithm", access: Access, habits: Habits) -> None:
        super().__init__(access, habits, algorithm.dim, algorithm.is_complex)
        self.algorithm, self.has_numbered_agents = algorithm, algorithm.has_numbered_agents
        self.estimates = Memory(self, "", {"w": Vector()})
        self.previous_w = self.estimates["w"].copy()
        self.sample, self.combiner = Sample(self), Combiner(self)
        self.prediction = self.sample.predict(self.previous_w)
        self.adaptations: list[Array] = []
        self._announcer = Announcer(self)
        self._increment: Callable[[], Array] | None = None
        self._first: Received | None = None
        self._curves: dict[str, Array] = {}
        self._sent: Array = None
        self._silent: Array = None

    @property
    def first_round(self) -> int:
        """The first whose messages follow an adaptation."""
        return int(not self.habits.adapts_first)

    def run(self) -> Iterator[None]:
        """It pauses wherever all agents must have got that far."""
        self._announcer.choose()
        if self.algorithm.sharing:
            self.sample.take_shared((yield from self._send(self.sample.to_share())))
        memory = Memory.of(self, "strategy", self.algorithm.strategy)
        steps = self.localized("strategy", self.algorithm.strategy).round(
            StrategyAgent(self, memory)
        )
        if isgenerator(steps):
            yield from self._follow(steps)
        elif steps is not None:
            raise InvalidOutputError("`round` returned a value. Set k.w instead")
        memory.commit()
        self._finish()

    def _follow(self, steps: Generator[Any, Any, Any]) -> Iterator[None]:
        reply = None
        while True:
            try:
                message = steps.send(reply)
            except StopIteration as end:
                if end.value is not None:
                    raise InvalidOutputError("`round` returned a value. Set k.w instead") from None
                return
            if message is _PAUSE:
                self.pause(None)
                reply = yield
                continue
            try:
                message = self._checked(message)
            except InvalidOutputError as error:
                steps.throw(error)  # so that it points at the user's line
            reply = yield from self._exchange(message)

    def _checked(self, message: Any) -> dict[str, Array]:
        if self.algorithm.strategy.is_central or len(self.layout.exchanges) == MOST_EXCHANGES:
            raise InvalidOutputError(
                f"a round has at most {MOST_EXCHANGES} exchanges, and a central one none"
            )
        if not isinstance(message, Mapping) or not message:
            raise InvalidOutputError('yield a dict of what to send, such as {"psi": psi}')
        taken = (*self._announcer.names, *{"sampled", SILENT} - set(self._announcer.names))
        taken += FIELDS * bool(self.algorithm.compression)
        names = [*message, *taken]
        if (
            len(set(names)) < len(names)
            or len(names) > MAX_FIELDS
            or not all(
                isinstance(name, str) and len(name.encode()) <= MAX_NAME_BYTES for name in names
            )
        ):
            raise InvalidOutputError(
                f"a message takes at most {MAX_FIELDS} short and distinct names, but with those "
                f"of the other parts it has {names!s:.200}"
            )
        values = {}
        for name, value in message.items():
            value = self.access.array(value)
            if not all(isinstance(length, int) and length for length in value.shape):
                raise InvalidOutputError(
                    f'"{name}" must have a fixed size: all neighbors get the same'
                )
            values[name] = value.astype(dtype_of(value))
        return values

    def _exchange(self, message: dict[str, Array]) -> Generator[None, None, Heard]:
        is_first, judged, compressor = self._first is None, None, None
        if is_first:
            vectors = (name for name, value in message.items() if value.ndim == 1)
            judged = self.algorithm.strategy.judged or next(vectors, None)
            if judged and judged not in message:
                raise InvalidOutputError(f'`judged` is "{judged}", which the first message lacks')
            self._sent = message[judged] if judged else None
        if self.algorithm.compression:
            compressor = Compressor(self, self.algorithm.compression, len(self.layout.exchanges))
            message = compressor.encode(message)
        if is_first:
            message |= self._announcer.announce()
        if self._silent is not None:
            message[SILENT] = self._silent
        received = yield from self._send(message, judged)
        if self._silent is not None:  # delivery has seen to this, but theory reads only the trace
            received.replace(received.valid & (self.access.is_self | ~received[SILENT]), {})
        if compressor:
            compressor.decode(received)
        if is_first:
            self._first = received
            self._announcer.listen(received, judged)
            self.combiner.judge(received, judged)
        return Heard(received, self.combiner, self.habits)

    def _send(
        self, message: dict[str, Array], judged: str | None = None
    ) -> Generator[None, None, Received]:
        mail, fields, width = f"mail {len(self.layout.exchanges)}", {}, 0
        for name, value in message.items():
            fields[name] = Place(mail, Scope.AGENT, value.shape, dtype_of(value), width)
            width += fields[name].columns
        fields = {name: replace(place, row_width=width) for name, place in fields.items()}
        variances = self._announcer.variances
        exchange = Exchange(mail, fields, tuple(n for n in variances if n in fields), judged)
        for name, place in fields.items():
            self.write(place, message[name])
        self.pause(exchange)
        yield
        heard = {name: self.read(replace(p, scope=Scope.HEARD)) for name, p in fields.items()}
        valid = self.read(exchange.valid)
        return Received(self.access, heard, dict(message), valid, valid)

    def keep_silent(self, condition: Array) -> None:
        if self.layout.exchanges or self.algorithm.compression:
            raise ValueError(
                "keep_silent comes before the first yield, without sharing or compression"
            )
        self._silent = self.fitted(condition, (), bool, "the condition")

    def note_adaptation(self, increment: Callable[[], Array], computed: Array) -> None:
        self.adaptations.append(computed)
        if self._increment is None:
            self._increment, self.habits.adapts_first = increment, self._first is None

    @property
    def increment2(self) -> Array:
        """A strategy that adapts by itself is taken to have moved from its last combination."""
        if self._increment:
            return norm2(self._increment())
        if self.habits.adapts_first:
            return norm2(self._sent - self.combiner.previous)
        return self.read(self._last_increment2)

    @property
    def _last_increment2(self) -> Place:
        return self.allocate(Place("increment2", Scope.AGENT), Scalar())

    def pass_around(
        self, start: Array, step: Callable[[Array], Array]
    ) -> Generator[Any, Any, Array]:
        if not self.algorithm.strategy.is_central:
            raise ValueError("only a central strategy reaches all agents. Yield a message instead")
        start = self.access.array(start)
        place = Place(
            f"token {len(self.layout.pauses)}", Scope.SHARED, start.shape, dtype_of(start)
        )
        so_far = np.where(self.read(places.NUMBER) == 0, start, self.read(self.allocate(place)))
        self.write(place, step(so_far))
        yield _PAUSE
        return self.read(place)

    def record(self, name: str, value: Array) -> None:
        if not name.isidentifier() or name[0] == "_" or name in RESULT_NAMES | set(self._curves):
            raise ValueError(f'"{name}" is taken, or is no name for a curve. Choose another')
        value = self.fitted(value, (), float, f'the curve "{name}"')
        self.add_to_curve(
            name, np.where(self.read(places.HONEST) & self.read(places.RUNNING), value, 0)
        )

    def add_to_curve(self, name: str, value: Array) -> None:
        self._curves[name] = self._curves.get(name, 0) + value

    def _finish(self) -> None:
        if self._increment and not self.habits.adapts_first:  # an attack may look at it
            self.write(self._last_increment2, self.increment2, may_be_early=False)
        self._announcer.finish(has_sent=self._first is not None)
        w, prediction = self.estimates["w"], self.prediction
        if (estimate := self.combiner.report(w)) is not None:
            self.estimates.declare("estimate", Vector(start="w"))
            prediction = self.sample.predict(self.estimates["estimate"])
            self.estimates["estimate"] = estimate
        self.write(Place("prediction", Scope.AGENT, (), self.dtype, row_width=2), prediction)
        self.habits.curves = tuple(self._curves)
        for number, value in enumerate(self._curves.values(), TALLIES):
            width = TALLIES + len(self._curves)
            total = Place("tally", Scope.SHARED, offset=number, row_width=width, is_sum=True)
            self.write(total, self.read(total) + value)
        self.sample.commit()
        self.combiner.commit(w)
        self.estimates.commit(may_be_early=False)  # attacks look at their victim's last w
