"""Attacks that an intruder can make without knowing its victims."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from adaptnet.agents.attacks.attack import Attack, Forgery
from adaptnet.environment.world import assign
from adaptnet.kernels.lanes import Block
from adaptnet.kernels.step import Step, kernel


class Constant(Attack):
    """Sends the target."""

    kind = "constant"

    def steps(self, forgery: Forgery) -> list[Step]:
        return [send_fixed(forgery, forgery.targets)]


class Liar(Attack):
    """Sends the target, and claims to be almost free of noise."""

    kind = "liar"

    claim: float = 1e-20
    """The gamma^2 that it reports under agent-centered weights."""

    def steps(self, forgery: Forgery) -> list[Step]:
        column = forgery.learner.fields.column("gamma2")
        lies = [set_column(forgery.messages, column, self.claim)] if column >= 0 else []
        return [send_fixed(forgery, forgery.targets), *lies]


class NonFinite(Attack):
    """Sends what no receiver accepts."""

    kind = "non-finite"

    value: Literal["nan", "inf", "-inf"] = "nan"
    """What fills the vector."""

    def steps(self, forgery: Forgery) -> list[Step]:
        shape = len(forgery.senders), forgery.learner.world.size
        return [send_fixed(forgery, np.full(shape, float(self.value)))]


class Gaussian(Attack):
    """Sends white noise."""

    kind = "gaussian"

    variance: float = Field(1.0, ge=0)
    """Per entry of the vector."""

    def steps(self, forgery: Forgery) -> list[Step]:
        noise, draw = forgery.draw_noise()
        std = math.sqrt(self.variance / (1 + forgery.learner.sample.is_complex))
        return [draw, send_scaled(noise, std, forgery.learner.world.size, forgery.messages)]


class SignFlip(Attack):
    """Sends minus its own estimate."""

    kind = "sign-flip"

    def steps(self, forgery: Forgery) -> list[Step]:
        return [send_scaled(forgery.messages, -1.0, forgery.learner.world.size, forgery.messages)]


class OtherModel(Attack):
    """Stops listening, learns the target from data of its own, and reports that honestly."""

    kind = "other-model"

    def steps(self, forgery: Forgery) -> list[Step]:
        return []


def send_fixed(forgery: Forgery, vectors: np.ndarray) -> Step:
    return assign(forgery.messages, np.arange(len(vectors)), vectors)


@kernel
def set_column(messages: Block, column: int, value: float) -> None:
    for j in range(len(messages)):
        messages[j, column] = value


@kernel
def send_scaled(vectors: Block, factor: float, size: int, messages: Block) -> None:
    for j in range(len(messages)):
        for m in range(size):
            messages[j, m] = factor * vectors[j, m]
