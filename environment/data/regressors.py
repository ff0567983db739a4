"""Gaussian regressors: white, with a covariance, autoregressive, or from a delay line."""

from dataclasses import dataclass

import numpy as np

from adaptnet.base.errors import ScenarioError
from adaptnet.base.portable import portable
from adaptnet.base.values import Floats, Numbers
from adaptnet.environment.randomness import draw_normal
from adaptnet.environment.world import World
from adaptnet.kernels.lanes import Block, Each, Matrices, Vector, sqrt
from adaptnet.kernels.step import Schedule, Step, kernel
from adaptnet.kernels.vectors import fill_row, scale_row


@dataclass(frozen=True)
class Regressors:
    """R_k = variance[k] times a shape: the identity, `covariance`, or correlation^|i - j|."""

    variance: Floats
    covariance: Numbers | None = None  # [1 or agents, dim, dim]
    correlation: float = 0.0
    delay_line: bool = False

    @property
    def is_white(self) -> bool:
        return self.covariance is None and not self.correlation

    def shape(self, dim: int) -> Numbers:
        """[1 or agents, dim, dim]."""
        if self.covariance is not None:
            return self.covariance
        return self.correlation ** abs(np.subtract.outer(range(dim), range(dim)))[None]

    def steps(self, world: World) -> list[Step]:
        site, u, parts = world.site, world.sample.u, 1 + world.sample.is_complex
        std = np.sqrt(site.own(self.variance) / parts)
        stream = site.stream(site.agents, "regressor")
        own = u[:, : len(site.agents)]
        if self.covariance is not None:
            white = site.trials.zeros(len(site.agents), world.size)
            shape = self.covariance[site.agents] if len(self.covariance) > 1 else self.covariance
            return [
                draw_normal(white, stream),
                color(site.each_agent, white, std, _factor(shape, parts), u),
            ]
        fresh = [
            draw_normal(own, stream),
            autoregress(site.each_agent, own, std, self.correlation, parts),
        ]
        if not self.delay_line:
            return fresh
        # The line starts full, so that it is stationary from the first round.
        site.keep("delay line", site.agents, own)
        newest = site.trials.zeros(len(site.agents), parts)
        later = [
            draw_normal(newest, stream),
            shift_in(site.each_agent, newest, std, self.correlation, u),
        ]
        return [s.during(Schedule(0, 1)) for s in fresh] + [s.during(Schedule(1)) for s in later]


def check_covariance(covariance: Numbers, agents: int, dim: int, is_complex: bool) -> Numbers:
    if covariance.shape not in ((dim, dim), (agents, dim, dim)):
        raise ScenarioError(
            f"has shape {covariance.shape}. Expected a {dim} x {dim} matrix, or {agents} of them."
        )
    if np.iscomplexobj(covariance) and not is_complex:
        raise ScenarioError("is complex, but the data are real. Set data.complex = true.")
    covariance = covariance.reshape(-1, dim, dim)
    slack = 1e-9 * abs(covariance).max()
    if abs(covariance - covariance.conj().mT).max() > slack:
        raise ScenarioError("must equal its conjugate transpose.")
    if (lowest := np.linalg.eigvalsh(covariance).min()) < -slack:
        raise ScenarioError(f"must be positive semidefinite, but has the eigenvalue {lowest:.3g}.")
    return covariance


def square_root(covariance: Numbers) -> Numbers:
    values, vectors = np.linalg.eigh(covariance)
    root: Numbers = (vectors * np.sqrt(values.clip(0))[..., None, :]) @ vectors.conj().mT
    return root


def _factor(covariance: Numbers, parts: int) -> Floats:
    """F such that u = z F has E u^H u = covariance, acting on real components."""
    root = square_root(covariance)
    root = portable(root, abs(root).max((-2, -1), keepdims=True))
    if parts == 2:
        root = np.kron(root.real, np.eye(2)) + np.kron(root.imag, np.array([[0, 1], [-1, 0]]))
    return np.ascontiguousarray(root, float)


@kernel
def color(agents: Each, white: Block, std: Vector, factor: Matrices, u: Block) -> None:
    for k in agents:
        own = factor[k % len(factor)]
        fill_row(u[k], 0.0)
        for i in range(len(own)):
            entry = std[k] * white[k, i]
            for m in range(len(own)):
                u[k, m] += entry * own[i, m]


@kernel
def autoregress(agents: Each, u: Block, std: Vector, correlation: float, parts: int) -> None:
    """Turns white noise into a stationary first-order process along the vector."""
    innovation = sqrt(1 - correlation * correlation)
    for k in agents:
        scale_row(u[k], std[k])
        if correlation != 0:
            for m in range(parts, u.shape[1]):
                u[k, m] = correlation * u[k, m - parts] + innovation * u[k, m]


@kernel
def shift_in(agents: Each, newest: Block, std: Vector, correlation: float, u: Block) -> None:
    innovation = sqrt(1 - correlation * correlation)
    parts = newest.shape[1]
    for k in agents:
        for m in range(u.shape[1] - 1, parts - 1, -1):
            u[k, m] = u[k, m - parts]
        for m in range(parts):
            u[k, m] = correlation * u[k, m] + innovation * std[k] * newest[k, m]
