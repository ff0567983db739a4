"""Samples that the caller hands to a Simulation, round by round."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from adaptnet.base.errors import ScenarioError, blame
from adaptnet.base.values import Numbers, OptionalVariances, Readings
from adaptnet.environment.data.recording import Recording
from adaptnet.environment.data.replay import RecordedSource
from adaptnet.environment.data.section import Data
from adaptnet.environment.data.source import MAX_DIM, vectors_for
from adaptnet.environment.data.synthetic import respond
from adaptnet.environment.network.topology import Topology
from adaptnet.environment.world import Sample, World
from adaptnet.kernels.lanes import NOW, Indices, Matrices, Round, where
from adaptnet.kernels.step import kernel

_UNKNOWN_SCALE = 1e180  # so only an error that is about to overflow counts as divergence


class Live(Data):
    """Samples that are given to `Simulation.step` as they come."""

    kind = "live"

    dim: int = Field(ge=1, le=MAX_DIM)
    """The length of a regressor."""
    complex: bool = False
    """The samples are complex."""
    regressor_var: OptionalVariances = None
    """Per agent, the power of a regressor's entries. Default: the mean over the first step."""
    u: Readings | None = None
    """The regressors so far, as [round, agent, dim]. A saved run has them, and so it replays."""
    d: Readings | None = None
    """The targets so far, as [round, agent]."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.u is None) != (self.d is None):
            raise ScenarioError("give both u and d, or neither.", "u" if self.u is None else "d")
        return self

    def source(self, topology: Topology, seed: int) -> "LiveSource":
        agents, model = topology.agents, self.model
        with blame("model"):
            model = None if model is None else vectors_for(model, agents, self.dim, self.complex)
        dtype = np.complex128 if self.complex else np.float64
        power = 1 if self.regressor_var is None else self.regressor_var
        source = LiveSource(
            dim=self.dim,
            is_complex=self.complex,
            model=model,
            noise_var=None if self.noise_var is None else np.asarray(self.noise_var),
            regressor_var=np.full(agents, power, float),
            recording=Recording(
                np.zeros((0, agents), dtype), np.zeros((0, agents, self.dim), dtype)
            ),
            shift=None,
        )
        if self.u is None:
            return source
        _, u, d = source.arrivals_of(0, self.u, self.d)
        return replace(source, recording=Recording(d, u), given=len(d))


class Arrivals(NamedTuple):
    start: int
    u: Numbers  # [round, agent, dim]
    d: Numbers  # [round, agent]


@dataclass(frozen=True, kw_only=True)
class LiveSource(RecordedSource):
    """A recording that is written as the run goes. Compiled steps read it in place."""

    given: int = 0  # the rounds that came with the scenario

    @property
    def has_gaps(self) -> bool:
        return True

    @property
    def scale(self) -> float:
        return _UNKNOWN_SCALE

    def with_room(self, rounds: int) -> Self:
        if (more := rounds - self.rounds) <= 0:
            return self
        _, u, d = self.read(0, self.rounds)
        u = np.concatenate([u, np.zeros((more, *u.shape[1:]))])
        d = np.concatenate([d, np.full((more, d.shape[1]), np.nan)])
        return replace(self, recording=Recording(d, u))

    def read(self, start: int, stop: int) -> Arrivals:
        assert self.recording.u is not None
        return Arrivals(start, self.recording.u[start:stop], self.recording.d[start:stop])

    def write(self, arrivals: Arrivals) -> None:
        _, u, d = self.read(arrivals.start, arrivals.start + len(arrivals.d))
        u[...], d[...] = arrivals.u, arrivals.d

    def __setstate__(self, state: dict[str, Any]) -> None:
        """What Ray hands over is read-only."""
        sent = state["recording"]
        vars(self).update(state, recording=Recording(sent.d.copy(), sent.u.copy()))

    def arrivals_of(self, start: int, u: Any, d: Any) -> Arrivals:
        """From one round or several. A sample with a NaN in it is missing."""
        agents = len(self.regressor_var)
        u, d = self._checked(u, "u", (agents, self.dim)), self._checked(d, "d", (agents,))
        if len(u) != len(d):
            raise ScenarioError(f"has {len(d)} rounds, but u has {len(u)}.", "d")
        missing = np.isnan(d) | np.isnan(u).any(2)
        u[missing], d[missing] = 0, np.nan
        return Arrivals(start, u, d)

    def _checked(self, values: Any, key: str, shape: tuple[int, ...]) -> Numbers:
        try:
            array = np.array(values, np.complex128)
        except (TypeError, ValueError, OverflowError):
            raise ScenarioError(f"expected numbers, found {values!r:.60}.", key) from None
        if shape not in (array.shape, array.shape[1:]):
            raise ScenarioError(
                f"has shape {array.shape}. Expected {shape}, or that for each of several rounds.",
                key,
            )
        if not self.is_complex and array.imag[~np.isnan(array)].any():
            raise ScenarioError("is complex, but the data are real. Set data.complex = true.", key)
        if (abs(array) >= 1e100).any():
            raise ScenarioError("holds a value of 1e100 or more. A missing one is NaN.", key)
        return np.ascontiguousarray(array if self.is_complex else array.real).reshape(-1, *shape)

    def install(self, world: World) -> None:
        _, u, d = self.read(0, self.rounds)
        world.sensing += [
            play(u.view(float), d[..., None].view(float), world.site.agents, world.sample),
            respond(world.site.each_agent, world.sample, world.model),
        ]


@kernel
def play(u: Matrices, d: Matrices, agents: Indices, sample: Sample, now: Round = NOW) -> None:
    for k in range(len(agents)):
        for m in range(d.shape[2]):
            sample.d[k, m] = d[now, agents[k], m]
        known = abs(sample.d[k, 0]) >= 0  # which NaN is not
        sample.has_target[k] = known
        sample.d[k, 0] = where(known, sample.d[k, 0], 0.0)
        for m in range(u.shape[2]):
            sample.u[k, m] = u[now, agents[k], m]
