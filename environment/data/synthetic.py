"""Simulated data of the form d = u w + v (Sayed 2014, eq. 14.5)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from adaptnet.base.errors import ScenarioError, blame
from adaptnet.base.settings import Settings
from adaptnet.base.values import (
    Array,
    Floats,
    OptionalVariances,
    VariancePerAgent,
    generator,
)
from adaptnet.environment.data.graph_shift import GraphShift
from adaptnet.environment.data.regressors import Regressors, check_covariance
from adaptnet.environment.data.section import Data
from adaptnet.environment.data.source import MAX_DIM, Source, unit_vectors, vectors_for
from adaptnet.environment.network.topology import Topology
from adaptnet.environment.randomness import draw_normal, draw_uniform
from adaptnet.environment.world import Sample, World
from adaptnet.kernels.lanes import Block, Each, Row, few, where
from adaptnet.kernels.step import kernel
from adaptnet.kernels.vectors import product, row_for


class Impulses(Settings):
    """Rare, large noise on top of the usual."""

    probability: float = Field(gt=0, le=1)
    """The chance of an impulse, per agent and round."""
    variance: float = Field(gt=0, lt=1e100)
    """The variance of an impulse."""


class Synthetic(Data):
    dim: int | None = Field(None, ge=1, le=MAX_DIM)
    """The length of the model. Default: that of `model`, or else 10."""
    regressor_var: VariancePerAgent = 1.0
    """Per agent, the variance of each entry of the input."""

    @property
    def length(self) -> int:
        return self.dim or (
            self.model.shape[-1] if self.model is not None and self.model.ndim else 10
        )

    def _common(self, agents: int, seed: int, is_complex: bool) -> dict[str, Any]:
        dim, model = self.length, self.model
        if dim == 0:
            raise ScenarioError("is empty.", "model")
        if model is None:
            model = unit_vectors(1, dim, is_complex, generator(seed, "model"))[0]
        with blame("model"):
            model = vectors_for(model, agents, dim, is_complex)
        return {"dim": dim, "is_complex": is_complex, "model": model, "noise_var": self.noise_var}


class Gaussian(Synthetic):
    covariance: Array | None = None
    """The regressors' covariance E u^H u, or one per agent. `regressor_var` scales it."""
    correlation: float = Field(0.0, gt=-1, lt=1)
    """Makes the input first-order autoregressive, with this correlation between adjacent taps."""
    delay_line: bool = False
    """Shift one new input per round through a tapped delay line, instead of drawing u afresh."""

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if self.covariance is not None and (self.correlation or self.delay_line):
            raise ScenarioError("cannot be combined with correlation or delay_line.", "covariance")
        return self

    def _gaussian(self, agents: int, seed: int, is_complex: bool) -> dict[str, Any]:
        covariance = self.covariance
        power = variance = np.asarray(self.regressor_var)
        if covariance is not None:
            with blame("covariance"):
                covariance = check_covariance(covariance, agents, self.length, is_complex)
            power = variance * covariance.diagonal(axis1=1, axis2=2).real.mean(1)
        regressors = Regressors(variance, covariance, self.correlation, self.delay_line)
        return self._common(agents, seed, is_complex) | {
            "regressors": regressors,
            "regressor_var": power,
        }


class Noisy(Synthetic):
    noise_var: OptionalVariances = 0.01
    """Per agent, the variance of the noise in d."""
    impulses: Impulses | None = None
    """Impulsive noise."""
    walk_var: float = Field(0.0, ge=0, lt=1e100)
    """The variance of the step that each entry of the model takes in every round.

    The walk so far is added to whichever model is in force, so `model-change` moves its origin.
    """


class Linear(Noisy, Gaussian):
    """Gaussian regressors, and a noisy linear response."""

    kind = "linear"

    complex: bool = False
    """Circular complex data."""

    def source(self, topology: Topology, seed: int) -> Source:
        common = self._gaussian(topology.agents, seed, self.complex)
        return LinearSource(**common, impulses=self.impulses, walk_var=self.walk_var)


class GraphFilter(Noisy):
    """White input that spreads over the graph, one hop per round, through `dim` taps."""

    kind = "graph-filter"

    def source(self, topology: Topology, seed: int) -> Source:
        return GraphFilterSource(
            **self._common(topology.agents, seed, is_complex=False),
            regressor_var=np.asarray(self.regressor_var),
            shift=GraphShift.of(topology),
            impulses=self.impulses,
            walk_var=self.walk_var,
        )


@dataclass(frozen=True, kw_only=True)
class NoisySource(Source):
    impulses: Impulses | None
    walk_var: float

    @property
    def scale(self) -> float:
        return super().scale + self.walk_var + (self.impulses.variance if self.impulses else 0)

    def _respond(self, world: World) -> None:
        site, parts = world.site, self.parts
        world.noise_std[...] = np.sqrt(site.own(self.noise_var) / parts)[:, None]
        model = self._walk(world) if self.walk_var else world.model
        noise = site.trials.zeros(len(site.agents), parts)
        world.sensing += [
            respond(site.each_agent, world.sample, model),
            draw_normal(noise, site.stream(site.agents, "noise")),
            add_noise(site.each_agent, world.sample, noise, world.noise_std),
        ]
        if self.impulses:
            chance = site.trials.zeros(len(site.agents), 1)
            std = np.sqrt(self.impulses.variance / parts)
            world.sensing += [
                draw_uniform(chance, site.stream(site.agents, "impulse chance")),
                draw_normal(noise, site.stream(site.agents, "impulse")),
                add_impulses(
                    site.each_agent, world.sample.d, chance, self.impulses.probability, noise, std
                ),
            ]

    def _walk(self, world: World) -> Floats:
        # Every site draws the same walk.
        site, shared = world.site, np.zeros(1, np.int64)
        walked, step = site.state("walk", shared, self.size), site.trials.zeros(1, self.size)
        world.reference = site.trials.zeros(len(site.agents), self.size)
        world.sensing += [
            draw_normal(step, site.stream(shared, "walk")),
            walk(step, np.sqrt(self.walk_var / self.parts), walked, world.model, world.reference),
        ]
        return world.reference


@dataclass(frozen=True, kw_only=True)
class LinearSource(NoisySource):
    regressors: Regressors

    def install(self, world: World) -> None:
        world.sensing += self.regressors.steps(world)
        self._respond(world)


@dataclass(frozen=True, kw_only=True)
class GraphFilterSource(NoisySource):
    shift: GraphShift

    def regressor_energy(self) -> Floats:
        return self.shift.energy(self.regressor_var, self.dim)

    def install(self, world: World) -> None:
        site = world.site
        x = site.trials.zeros(len(site.agents), 1)
        world.sensing.append(draw_normal(x, site.stream(site.agents, "regressor")))
        self.shift.install(world, x, np.sqrt(site.own(self.regressor_var)))
        self._respond(world)


@kernel
def respond(agents: Each, sample: Sample, model: Block) -> None:
    for k in agents:
        own = row_for(model, k)
        sample.clean[k, 0], sample.clean[k, 1] = product(sample.u[k], own, sample.is_complex)


@kernel
def add_noise(agents: Each, sample: Sample, noise: Block, std: Row) -> None:
    for k in agents:
        for part in few(noise.shape[1]):
            sample.d[k, part] = sample.clean[k, part] + std[k] * noise[k, part]


@kernel
def add_impulses(
    agents: Each, d: Block, chance: Block, probability: float, impulse: Block, std: float
) -> None:
    for k in agents:
        for part in range(impulse.shape[1]):
            d[k, part] += where(chance[k, 0] < probability, std * impulse[k, part], 0.0)


@kernel
def walk(step: Block, std: float, walked: Block, origin: Block, model: Block) -> None:
    for m in range(step.shape[1]):
        walked[0, m] += std * step[0, m]
    for k in range(len(model)):
        for m in range(step.shape[1]):
            model[k, m] = row_for(origin, k)[m] + walked[0, m]
