"""Feeds a recording to the agents, one row per round."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from adaptnet.base.errors import blame
from adaptnet.base.values import Floats, Numbers
from adaptnet.environment.data.graph_shift import GraphShift
from adaptnet.environment.data.recording import Recording
from adaptnet.environment.data.source import Source, as_components, vectors_for
from adaptnet.environment.data.synthetic import respond
from adaptnet.environment.network.topology import Topology
from adaptnet.environment.world import World
from adaptnet.kernels.lanes import NOW, Block, Matrices, Round
from adaptnet.kernels.step import kernel

if TYPE_CHECKING:
    from adaptnet.environment.data.recorded import Recorded


@dataclass(frozen=True, kw_only=True)
class RecordedSource(Source):
    recording: Recording
    shift: GraphShift | None

    is_recorded: ClassVar[bool] = True

    @classmethod
    def of(cls, data: "Recorded", topology: Topology) -> Self:
        recording = data.read(topology)
        inputs = _inputs(recording)
        dim = getattr(data, "dim", 0) or inputs.shape[2]
        is_complex = np.iscomplexobj(inputs) or np.iscomplexobj(recording.d)
        with blame("model"):
            model = (
                None
                if data.model is None
                else vectors_for(data.model, topology.agents, dim, is_complex)
            )
        return cls(
            dim=dim,
            is_complex=is_complex,
            model=model,
            noise_var=None if data.noise_var is None else np.asarray(data.noise_var),
            regressor_var=(abs(inputs) ** 2).mean((0, 2)),
            notes=recording.notes,
            recording=recording,
            shift=GraphShift.of(topology) if recording.u is None else None,
        )

    @property
    def rounds(self) -> int:
        return len(self.recording.d)

    @cached_property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.recording.d).any() or not _inputs(self.recording).any(2).all())

    @property
    def scale(self) -> float:
        return float((abs(np.nan_to_num(self.recording.d)) ** 2).mean(0).max())

    def regressor_energy(self) -> Floats:
        if self.shift:
            return self.shift.energy(self.regressor_var, self.dim)
        return super().regressor_energy()

    def install(self, world: World) -> None:
        site, sample, recording = world.site, world.sample, self.recording

        def play(series: Numbers, into: Floats, is_complex: bool = False) -> None:
            world.sensing.append(replay(as_components(series[:, site.agents], is_complex), into))

        d = recording.d[..., None]
        play(np.where(np.isnan(d), 0, d), sample.d, self.is_complex)
        play(~np.isnan(d), sample.has_target[:, :, None])
        if recording.unit is not None:
            play(recording.unit[..., None], sample.unit[:, :, None])
        if self.shift:
            x = site.trials.zeros(len(site.agents), 1)
            play(_inputs(recording), x)
            self.shift.install(world, x, np.ones(len(site.agents)))
        else:
            play(_inputs(recording), sample.u, self.is_complex)
        world.sensing.append(respond(world.site.each_agent, sample, world.model))


def _inputs(recording: Recording) -> Numbers:
    """[round, agent, entry]."""
    return np.asarray(recording.x)[..., None] if recording.u is None else recording.u


@kernel
def replay(series: Matrices, into: Block, now: Round = NOW) -> None:
    for k in range(series.shape[1]):
        for m in range(series.shape[2]):
            into[k, m] = series[now, k, m]
