"""Brings a checkpoint of an earlier format up to date."""

import re
from collections.abc import Iterator

import numpy as np

from adaptnet.agents.algorithm import Algorithm
from adaptnet.base.values import Numbers
from adaptnet.environment.site import Piece, Snapshot
from adaptnet.orchestrator.storage.records import agent_means

_RENAMED = {
    "alpha": "sampling alpha",
    "eps2": "sampling eps2",
    "patience": "sampling patience",
    "last psi": "sampling last_psi",
    "message": "mail 0",
}
_OF_POLICIES = re.compile(
    r"gamma2|loss|radius2|x|accounts|samples_seen|mean_gain|mean_rate|error_power|agreement"
    r"|correction_power|(link|agent) .*"
)


def record_from_format_2(arrays: dict[str, Numbers]) -> dict[str, Numbers]:
    """Each agent's history was kept as sums and counts, which were means over trials."""
    if "agent_frames" not in arrays:
        return arrays
    return arrays | agent_means(
        arrays["agent_frames"], np.diff(arrays["frame_rounds"], prepend=-1), 1
    )


def names_from_format_1(old: list[str], new: list[str]) -> dict[str, str]:
    """Default names were numbered. Baselines come last, and are named after their algorithms."""
    names = dict(zip(old, new, strict=False))
    alone = {f"{before} alone": f"{after} alone" for before, after in names.items()}
    return names | {name: alone.get(name, name) for name in old[len(new) :]}


def state_from_format_1(
    state: Snapshot, names: dict[str, str], algorithms: list[Algorithm], now: int
) -> Snapshot:
    """`names` has each algorithm's old name and its new one, in the scenario's order."""
    migrated, held = {}, {name: dict[str, Piece]() for name in names}
    for key, piece in state.items():
        name, _, variable = key.rpartition("/")
        if name in held:
            held[name][variable] = piece
        else:
            migrated[key] = piece
    for number, (old, new) in enumerate(names.items()):
        algorithm = algorithms[number] if number < len(algorithms) else None  # or a baseline
        migrated |= {f"{new}/{key}": piece for key, piece in _variables(held[old], algorithm, now)}
    return migrated


def _variables(
    held: Snapshot, algorithm: Algorithm | None, now: int
) -> Iterator[tuple[str, Piece]]:
    """Where a name depends on the algorithm, every candidate is given. A site takes its own."""
    for key, piece in held.items():
        yield f"policy {key}" if _OF_POLICIES.fullmatch(key) else _RENAMED.get(key, key), piece
    if "gamma2" in held:
        yield "policy link gamma2", held["gamma2"]
    if queues := [key for key in held if re.fullmatch(r"delay \S+", key)]:
        yield from _one_queue(held, queues, now)
    if algorithm and "message" in held:
        # What an agent announces was kept in its message, behind the vector.
        message, size = held["message"], held["w"].values.shape[-1]
        fields = [*getattr(algorithm.policy, "message", ()), "sampled", "eps2"]
        for column, field in zip(range(size, message.values.shape[-1]), fields, strict=False):
            piece = Piece(message.owners, message.values[..., column])
            for key in ("announced {}", "policy own_{}", "sampling own_{}"):
                yield key.format(field), piece


def _one_queue(held: Snapshot, queues: list[str], now: int) -> Iterator[tuple[str, Piece]]:
    """Each delay had a ring of its own, whose slots said only whether they were full."""
    links = np.unique(np.concatenate([held[key].owners for key in queues]))
    trials, _, _, width = held[queues[0]].values.shape
    slots = max(held[key].values.shape[2] for key in queues)
    ring, counts = np.zeros((trials, len(links), slots, width)), np.zeros((trials, len(links)))
    for key in sorted(queues, key=lambda key: -held[key].values.shape[2]):  # the newest last
        old, rows = held[key].values, np.searchsorted(links, held[key].owners)
        trial, link, slot = np.nonzero(old[..., -1])
        due = now + (slot - now) % old.shape[2]
        ring[trial, rows[link], due % slots] = np.column_stack([old[trial, link, slot, :-1], due])
        counts[:, rows] += held[f"{key} count"].values
    yield "mail 0 queue", Piece(links, ring)
    yield "mail 0 queued", Piece(links, counts)
