"""Adds up the sites' logs into one record per algorithm."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from adaptnet.agents.runtime.observer import Log
from adaptnet.agents.runtime.plan import Plan
from adaptnet.agents.runtime.tally import ATTACKED, DEVIATION, ERROR, SAMPLED, SCORED, TARGETS
from adaptnet.base.values import Floats, Integers, Numbers

AGENT_HISTORIES = ("agent_msd", "agent_mse", "agent_sampled")
_PER_LINK = ("weight_frames", "cut_frames")
_PER_ROUND = ("totals", "msd_stderr", "predictions")
_SERIES = (
    *_PER_ROUND,
    "frame_rounds",
    *AGENT_HISTORIES,
    *_PER_LINK,
    "trial_frames",
    "task_frames",
)


class Series:
    """Rows that are added to. Room for those to come costs no memory until they do."""

    def __init__(self, rows: Numbers) -> None:
        self.rows = self._room = rows

    def extend(self, rows: Numbers, expected: int) -> None:
        """`expected` is how many there will be in the end, unless the run is made longer."""
        start, stop = len(self.rows), len(self.rows) + len(rows)
        if stop > len(self._room):
            self._room = np.empty((max(expected, stop, 2 * start), *rows.shape[1:]), rows.dtype)
            self._room[:start] = self.rows
        self._room[start:stop] = rows
        self.rows = self._room[:stop]


@dataclass
class Record:
    """What an algorithm has done so far. Totals are means over trials."""

    diverged_at: Floats  # [trial], infinite if it has not
    uncut_until: Floats  # [trial]: the round after the last with an attacked link that was not cut
    open_frame: Floats  # [trial, (msd, mse), (sum, count)] since the last frame
    series: dict[str, Series] = field(default_factory=dict)

    @classmethod
    def start(cls, trials: int) -> Self:
        return cls(np.full(trials, np.inf), np.zeros(trials), np.zeros((trials, 2, 2)))

    def __getitem__(self, name: str) -> Numbers:
        return self.series[name].rows if name in self.series else np.empty(0)

    @np.errstate(all="ignore")  # diverged trials, and rounds in which nobody is scored
    def add(self, logs: list[Log], plan: Plan, start: int, stop: int) -> None:
        trials, frames = plan.trials.count, plan.cadence.frames(start, stop)
        totals = sum((log.totals for log in logs[1:]), logs[0].totals) / trials
        deviation, error, uncut = np.moveaxis(
            sum((log.per_trial for log in logs[1:]), logs[0].per_trial), 2, 0
        )
        msd = deviation / totals[:, SCORED]
        self.diverged_at = np.min([self.diverged_at, *(log.diverged_at for log in logs)], 0)
        if totals[:, ATTACKED].any():
            self.uncut_until = np.maximum(
                self.uncut_until, ((uncut > 0) * np.arange(start + 1, stop + 1)).max(1)
            )

        new = {
            "totals": totals,
            "msd_stderr": np.sqrt(((msd - msd.mean(0)) ** 2).sum(0) / (trials - 1) / trials),
            "frame_rounds": frames,
            "trial_frames": self._close_frames(
                (deviation, error), totals[:, [SCORED, TARGETS]], frames - start
            ),
        }
        if len(frames):
            spans = np.diff(frames, prepend=self["frame_rounds"].max(initial=-1))
            new |= agent_means(_of_all_sites(logs, "agent_frames", "agents"), spans, trials)
        for name, owners in (*((name, "links") for name in _PER_LINK), ("predictions", "agents")):
            if (sums := getattr(logs[0], name)) is not None and len(sums):
                new[name] = _of_all_sites(logs, name, owners) / trials
        if task_sums := [log.task_sums for log in logs if log.task_sums is not None]:
            scored = totals[frames - start, SCORED, None]
            new["task_frames"] = np.moveaxis(np.sum(task_sums, 0) / scored, 0, 1)
        for name, stretch in new.items():
            if len(stretch):
                expected = plan.rounds if name in _PER_ROUND else plan.cadence.most_frames
                self.series.setdefault(name, Series(stretch[:0])).extend(stretch, expected)

    def _close_frames(self, sums: tuple[Floats, Floats], counts: Floats, ends: Integers) -> Floats:
        """[frame, trial, (msd, mse)] for the frames that end in this window."""
        starts = np.append(0, ends + 1)
        inside = starts < len(counts)
        parts = np.zeros((len(starts), *self.open_frame.shape))
        for quantity, values in enumerate(sums):
            parts[inside, :, quantity, 0] = np.add.reduceat(values, starts[inside], axis=1).T
        parts[inside, :, :, 1] = np.add.reduceat(counts, starts[inside])[:, None]
        parts[0] += self.open_frame
        self.open_frame = parts[-1]
        return parts[:-1, ..., 0] / parts[:-1, ..., 1]

    def widen(self, old_links: Integers, new_links: Integers) -> None:
        """Give links that an injected event adds a past with no weight."""
        for name in _PER_LINK:
            if len(new_links) > len(old_links) and len(frames := self[name]):
                self.series[name] = Series(np.zeros((len(frames), len(new_links))))
                self[name][:, np.searchsorted(new_links, old_links)] = frames

    def to_arrays(self) -> dict[str, Numbers]:
        running = {name: value for name, value in vars(self).items() if name != "series"}
        return running | {name: series.rows for name, series in self.series.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Numbers]) -> Self:
        series = {name: Series(arrays[name]) for name in _SERIES if name in arrays}
        return cls(arrays["diverged_at"], arrays["uncut_until"], arrays["open_frame"], series)


@np.errstate(all="ignore")
def agent_means(sums: Floats, spans: Numbers, trials: int) -> dict[str, Floats]:
    """From [frame, agent, tally], summed over that many rounds and trials. NaN means unscored."""

    def mean(total: int, count: int) -> Floats:
        means: Floats = sums[..., total] / sums[..., count]
        means[np.isnan(sums[..., total])] = np.inf
        return means

    sampled = sums[..., SAMPLED] / (trials * spans[:, None])
    return dict(
        zip(AGENT_HISTORIES, (mean(DEVIATION, SCORED), mean(ERROR, TARGETS), sampled), strict=True)
    )


def _of_all_sites(logs: list[Log], name: str, owners: str) -> Floats:
    """A series whose second axis is over the sites' "agents" or "links", in the network's order."""
    parts: list[Floats] = [getattr(log, name) for log in logs]
    if len(parts) == 1:
        return parts[0]
    order = np.argsort(np.concatenate([getattr(log, owners) for log in logs]), kind="stable")
    return np.concatenate(parts, axis=1).take(order, axis=1)
