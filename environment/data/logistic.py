"""Labels d = +-1 drawn with P(d = 1 | u) = sigmoid(u . model), and their regularized risk."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from adaptnet.base.errors import ScenarioError
from adaptnet.base.values import Floats, Integers, Numbers
from adaptnet.environment.data.regressors import Regressors, square_root
from adaptnet.environment.data.source import Source
from adaptnet.environment.data.synthetic import Gaussian, respond
from adaptnet.environment.network.topology import Topology
from adaptnet.environment.randomness import draw_uniform
from adaptnet.environment.world import Sample, World
from adaptnet.kernels.lanes import Block, Each, Lanes, exp, inline, where
from adaptnet.kernels.step import kernel

# The trapezoid rule is exact to rounding on these smooth, fast-decaying integrands.
_GRID, _SPACING = np.linspace(-9, 9, 181, retstep=True)


class Logistic(Gaussian):
    """Gaussian features with labels of +1 or -1. MSD is taken against the risk's minimizer."""

    kind = "logistic"

    rho: float = Field(0.01, ge=0)
    """The risk is E log(1 + exp(-d u.w)) + rho |w|^2 / 2."""

    def source(self, topology: Topology, seed: int) -> Source:
        if self.noise_var is not None:
            raise ScenarioError("labels have no additive noise. Remove this key.", "noise_var")
        return LogisticSource(**self._gaussian(topology.agents, seed, False), rho=self.rho)


@dataclass(frozen=True, kw_only=True)
class LogisticSource(Source):
    regressors: Regressors
    rho: float

    @property
    def default_cost(self) -> dict[str, Any]:
        return {"kind": "logistic", "rho": self.rho}

    @property
    def scale(self) -> float:
        return 1.0

    def reference(self, model: Numbers, agents: Integers) -> Numbers:
        """The minimizer. Stein's lemma makes its gradient R (b w - a model) + rho w.

        Here a and b are the sigmoid's mean slope at u . model and at u . w.
        """
        from scipy.optimize.elementwise import find_root

        if self.rho == 0:
            return model.copy()
        spectrum, basis = np.linalg.eigh(self.regressors.shape(self.dim))
        if len(basis) > 1:
            spectrum, basis = spectrum[agents], basis[agents]
        spectrum = self.regressors.variance[agents, None] * spectrum.clip(0)
        truth = np.einsum("...m,...mi->...i", model, basis)
        pull = _mean_slope((spectrum * truth**2).sum(1))[:, None] * spectrum * truth

        def minimizer(slope: Floats, k: Integers) -> Floats:
            w: Floats = pull[k] / (slope[:, None] * spectrum[k] + self.rho)
            return w

        def mismatch(slope: Floats, k: Integers) -> Floats:
            return slope - _mean_slope((spectrum[k] * minimizer(slope, k) ** 2).sum(1))

        everyone = np.arange(len(agents))
        slope = find_root(mismatch, (0.0, 0.26), args=(everyone,)).x
        found: Floats = np.einsum("...i,...mi->...m", minimizer(slope, everyone), basis)
        return found

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """Per agent, the Hessian H and the gradient noise covariance G at the minimizer."""
        assert self.model is not None
        agents = np.arange(len(self.model))
        roots = np.sqrt(self.regressors.variance)[:, None, None] * square_root(
            self.regressors.shape(self.dim)
        )
        best = self.reference(self.model, agents)
        alike = np.column_stack([roots.reshape(len(agents), -1), self.model])
        _, first, copy_of = np.unique(alike, axis=0, return_index=True, return_inverse=True)
        both = np.array([_moments(roots[k], self.model[k], best[k], self.rho) for k in first])
        return both[copy_of, 0], both[copy_of, 1]

    def noise_factor(self) -> Floats:
        hessian, noise = self.moments
        factor: Floats = np.trace(np.linalg.pinv(hessian) @ noise, axis1=1, axis2=2)
        return factor

    def gradient_noise(self) -> Floats:
        trace: Floats = np.trace(self.moments[1], axis1=1, axis2=2)
        return trace

    def install(self, world: World) -> None:
        site = world.site
        world.reference = site.trials.zeros(len(site.agents), self.size)
        chance = site.trials.zeros(len(site.agents), 1)
        world.sensing += [
            *self.regressors.steps(world),
            respond(site.each_agent, world.sample, world.model),
            draw_uniform(chance, site.stream(site.agents, "label")),
            label(site.each_agent, world.sample, chance),
        ]


def _mean_slope(variance: Floats) -> Floats:
    """E sigmoid'(x) for x ~ N(0, variance)."""
    std = np.sqrt(variance).clip(1e-100)[:, None]
    reach = np.minimum(std, 4)  # the narrower of the two factors sets the grid
    z = _GRID * reach / std
    slope: Floats = (_normal_density(z) * _slope(z * std) * _SPACING * reach / std).sum(1)
    return slope


def _moments(root: Floats, model: Floats, best: Floats, rho: float) -> tuple[Floats, Floats]:
    # Both integrands depend on the whitened u only through a plane.
    plane, coordinates = np.linalg.qr(root @ np.column_stack([model, best]))
    points = np.stack(np.meshgrid(*[_GRID] * plane.shape[1])).reshape(plane.shape[1], -1)
    mass = (_normal_density(points) * _SPACING).prod(0)
    true_margin, margin = coordinates.T @ points

    def weighted_covariance(weight: Floats) -> Floats:
        inside = plane @ ((points * weight * mass) @ points.T) @ plane.T
        outside = (weight @ mass) * (np.eye(len(root)) - plane @ plane.T)
        covariance: Floats = root @ (inside + outside) @ root
        return covariance

    expected, predicted = np.tanh(true_margin / 2), np.tanh(margin / 2)
    squared_error = 1 - 2 * expected * predicted + predicted**2
    hessian = weighted_covariance(_slope(margin)) + rho * np.eye(len(root))
    return hessian, weighted_covariance(squared_error / 4) - rho**2 * np.outer(best, best)


def _slope(x: Floats) -> Floats:
    slope: Floats = (1 - np.tanh(x / 2) ** 2) / 4
    return slope


def _normal_density(z: Floats) -> Floats:
    density: Floats = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    return density


@inline
def expected_label(margin: Lanes) -> Lanes:
    return 2.0 / (1.0 + exp(-margin)) - 1.0


@kernel
def label(agents: Each, sample: Sample, chance: Block) -> None:
    for k in agents:
        expected = expected_label(sample.clean[k, 0])
        sample.clean[k, 0] = expected
        sample.d[k, 0] = where(2.0 * chance[k, 0] - 1.0 < expected, 1.0, -1.0)


@kernel
def expect_labels(agents: Each, sample: Sample) -> None:
    for k in agents:
        sample.clean[k, 0] = expected_label(sample.clean[k, 0])
