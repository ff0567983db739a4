"""The rule that keeps rounds synchronous: which frames count, and when a round is complete."""

from collections.abc import Mapping, Sequence
from enum import Enum

from adaptnet.protocols.frames import MAX_NAME_BYTES, Frame, Message, ProtocolError

Shape = list[dict[str, int]]  # per message, the bytes in each field


class Verdict(Enum):
    ACCEPTED = "accepted"
    EARLY = "early"  # kept for the next round
    STALE = "stale"  # ignored
    DUPLICATE = "duplicate"  # ignored: the first one counts


def shape_of(messages: Sequence[Message]) -> Shape:
    return [{name: len(values) for name, values in message.items()} for message in messages]


class RoundInbox:
    """Collects one frame from each neighbor. A frame that it refuses leaves it unchanged."""

    def __init__(self, owner: int, expected: Mapping[int, Shape], epoch: int, now: int) -> None:
        self.owner, self.epoch, self.round = owner, epoch, now
        self._expected = expected
        self._early: dict[int, Sequence[Message]] = {}
        self.arrived: dict[int, Sequence[Message]] = {}

    @property
    def missing(self) -> list[int]:
        return [sender for sender in self._expected if sender not in self.arrived]

    def max_frame_bytes(self, sender: int) -> int:
        """The payload, with room for the widest msgpack spelling of all that surrounds it."""
        per_field = MAX_NAME_BYTES + 10
        messages = self._expected[sender]
        return 256 + sum(5 + per_field * len(fields) + sum(fields.values()) for fields in messages)

    def offer(self, frame: Frame) -> Verdict:
        epoch, now, sender, receiver, messages = frame
        if receiver != self.owner:
            raise ProtocolError(f"{self.owner} got a frame meant for {receiver}")
        if sender not in self._expected:
            raise ProtocolError(f"{self.owner} got a frame from {sender}, which is not a neighbor")
        if (epoch, now) < (self.epoch, self.round):
            return Verdict.STALE
        # A neighbor cannot finish our round without our frame, so it is at most one ahead.
        if epoch > self.epoch or now > self.round + 1:
            raise ProtocolError(
                f"{sender} sent round {now} of epoch {epoch}, "
                f"but {self.owner} is in round {self.round} of epoch {self.epoch}"
            )
        if shape_of(messages) != self._expected[sender]:
            raise ProtocolError(
                f"{sender} sent fields of {shape_of(messages)!s:.200} bytes in round {now}, "
                f"but {self._expected[sender]!s:.200} are expected"
            )
        held = self.arrived if now == self.round else self._early
        if sender in held:
            return Verdict.DUPLICATE
        held[sender] = messages
        return Verdict.ACCEPTED if now == self.round else Verdict.EARLY

    def close_round(self) -> dict[int, Sequence[Message]]:
        """Give what arrived, and go on to the next round."""
        arrived, self.arrived, self._early = self.arrived, self._early, {}
        self.round += 1
        return arrived
