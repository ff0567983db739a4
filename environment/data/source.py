"""Data as agents meet them: a [data] section joined to a network, with all constants drawn."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from adaptnet.base.errors import ScenarioError
from adaptnet.base.values import Floats, Integers, Numbers
from adaptnet.environment.world import World

MAX_DIM = 100_000


@dataclass(frozen=True, kw_only=True)
class Source(ABC):
    dim: int
    is_complex: bool
    model: Numbers | None  # [agent, dim]
    noise_var: Floats | None
    regressor_var: Floats  # the mean power of a regressor's entries
    batch: int = 1  # samples per agent and round; above 1 they are in `world.batch`
    notes: tuple[str, ...] = ()  # what loading found, for the user

    is_recorded: ClassVar[bool] = False

    @property
    def parts(self) -> int:
        return 2 if self.is_complex else 1

    @property
    def size(self) -> int:
        """How many real numbers a vector has."""
        return self.dim * self.parts

    @property
    def default_cost(self) -> dict[str, Any]:
        """The cost that suits these data, as a scenario would give it."""
        return {"kind": "least-squares"}

    @property
    def has_gaps(self) -> bool:
        """Whether some agent can be without a usable sample, so that messages must say so."""
        return not self.regressor_var.all()

    @property
    def has_one_model(self) -> bool:
        """Whether all agents have the same one, and are scored against it."""
        model = self.model
        return model is not None and self.minimizer is model and bool((model == model[0]).all())

    @property
    def scale(self) -> float:
        """The mean square of d at the agent where it is largest."""
        assert self.model is not None and self.noise_var is not None
        signal = self.regressor_var * squared_norms(self.model)
        return float((signal + self.noise_var).max())

    def reference(self, model: Numbers, agents: Integers) -> Numbers:
        """What estimates are scored against where `model` makes those agents' data."""
        return model

    @cached_property
    def minimizer(self) -> Numbers | None:
        """The reference before any event."""
        return (
            None if self.model is None else self.reference(self.model, np.arange(len(self.model)))
        )

    def regressor_energy(self) -> Floats:
        """Tr R per agent."""
        return self.dim * self.regressor_var

    def noise_factor(self) -> Floats:
        """theta^2 per agent, up to a common factor (Sayed 2014, eq. 14.13)."""
        if self.noise_var is None:
            raise ScenarioError("this rule needs the noise profile. Give data.noise_var.")
        return self.noise_var

    def gradient_noise(self) -> Floats:
        """Tr G per agent (Sayed 2014, eq. 14.26)."""
        return self.noise_factor() * self.regressor_energy()

    @abstractmethod
    def install(self, world: World) -> None:
        """Add the steps that fill `world.sample`."""


def as_components(vectors: Numbers, is_complex: bool) -> Floats:
    """Vectors as real numbers, with real and imaginary parts in turn."""
    return np.ascontiguousarray(vectors, complex if is_complex else float).view(float)


def squared_norms(vectors: Numbers) -> Floats:
    norms: Floats = np.einsum("km,km->k", vectors.conj(), vectors).real
    return norms


def as_vectors(components: Floats, is_complex: bool) -> Numbers:
    return np.ascontiguousarray(components).view(complex if is_complex else float)


def vectors_for(value: Numbers, agents: int, dim: int, is_complex: bool) -> Numbers:
    """[agent, dim] from a number that fills a vector, from a vector, or from one per agent."""
    if value.shape not in ((), (dim,), (agents, dim)):
        raise ScenarioError(
            f"has shape {value.shape}. Expected a number, a vector of {dim} values, "
            f"or {agents} such vectors."
        )
    if np.iscomplexobj(value) and not is_complex:
        raise ScenarioError("is complex, but the data are real. Set data.complex = true.")
    return np.broadcast_to(value.astype(complex if is_complex else float), (agents, dim))


def unit_vectors(count: int, dim: int, is_complex: bool, rng: np.random.Generator) -> Numbers:
    components = rng.standard_normal((count, dim * (1 + is_complex)))
    return as_vectors(components / np.linalg.norm(components, axis=1, keepdims=True), is_complex)
