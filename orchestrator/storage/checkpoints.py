"""Checkpoints on disk: one .npz of plain arrays each, written atomically. The last two are kept."""

import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from adaptnet.base.errors import RunError, ScenarioError
from adaptnet.base.values import Numbers
from adaptnet.environment.site import Piece, Snapshot
from adaptnet.orchestrator.planning.naming import default_names
from adaptnet.orchestrator.planning.plugins import unsaved_code
from adaptnet.orchestrator.planning.scenario import Scenario
from adaptnet.orchestrator.storage.journal import Journal
from adaptnet.orchestrator.storage.migrations import (
    names_from_format_1,
    record_from_format_2,
    state_from_format_1,
)
from adaptnet.orchestrator.storage.records import Record
from adaptnet.orchestrator.storage.saving import SCENARIO_FILE, digest, input_files, replacing

FORMAT = 3
_PATTERN = "checkpoint-*.npz"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    ValueError,
    OSError,
    NotImplementedError,
    RuntimeError,
)


@dataclass(frozen=True)
class Checkpoint:
    now: int
    state: Snapshot
    records: dict[str, Record]
    journal: Journal


class CheckpointFolder:
    def __init__(self, folder: Path, scenario: Scenario) -> None:
        self._algorithms = scenario.algorithms
        self._folder, self._code = folder, unsaved_code(scenario)
        inputs = {SCENARIO_FILE: folder / SCENARIO_FILE, **input_files(folder)}
        self._digests = {place: digest(file) for place, file in inputs.items()}
        self._last_good: Path | None = None

    def write(self, checkpoint: Checkpoint) -> None:
        path = self._folder / _PATTERN.replace("*", f"{checkpoint.now:010d}")
        try:
            with replacing(path) as draft, draft.open("wb") as file:
                np.savez(file, allow_pickle=False, **self._arrays(checkpoint))
        except OSError as error:
            kept = f" {self._last_good.name} is whole: resume from it." if self._last_good else ""
            raise RunError(f"could not write {path}: {error.strerror or error}.{kept}") from None
        if path != self._last_good:
            self.clear(keep=(path, self._last_good))
        self._last_good = path

    def read(self) -> Checkpoint:
        """The newest one that is whole."""
        damaged = []
        for path in sorted(self._folder.glob(_PATTERN), reverse=True):
            try:
                with np.load(path, allow_pickle=False) as archive:
                    checkpoint = self._parse(dict(archive))  # reading checks each member's CRC
            except ScenarioError:
                raise
            except _DAMAGE:
                damaged.append(path.name)
                continue
            checkpoint.journal.notes += [
                f"{name} is damaged, so the run went on from {path.name}." for name in damaged
            ]
            self._last_good = path
            return checkpoint
        found = (
            f"{' and '.join(damaged)} cannot be read (damaged)"
            if damaged
            else "there is no checkpoint"
        )
        raise ScenarioError(f"{found}. Run {self._folder / SCENARIO_FILE} afresh instead.")

    def clear(self, keep: tuple[Path | None, ...] = ()) -> None:
        for path in set(self._folder.glob(f"*{_PATTERN}")) - set(keep):
            path.unlink()

    def _arrays(self, checkpoint: Checkpoint) -> dict[str, Numbers]:
        header = {
            "format": FORMAT,
            "round": checkpoint.now,
            "inputs": self._digests,
            "code": self._code,
            "journal": vars(checkpoint.journal),
            "state": list(checkpoint.state),
            "records": list(checkpoint.records),
        }
        arrays: dict[str, Numbers] = {"header": np.frombuffer(json.dumps(header).encode(), "u1")}
        for n, piece in enumerate(checkpoint.state.values()):
            arrays |= {f"owners/{n}": piece.owners, f"values/{n}": piece.values}
        for n, record in enumerate(checkpoint.records.values()):
            arrays |= {f"record/{n}/{name}": array for name, array in record.to_arrays().items()}
        return arrays

    def _parse(self, arrays: dict[str, Numbers]) -> Checkpoint:
        header = json.loads(arrays["header"].tobytes())
        if header["format"] > FORMAT:
            raise ScenarioError(
                f"the checkpoint has format {header['format']}, which needs a newer adaptnet."
            )
        for place, expected in header["inputs"].items():
            if self._digests.get(place) != expected:
                raise ScenarioError(
                    f"{place} has changed since the run began, so it cannot be resumed."
                )
        for plugin, expected in header["code"].items():
            if self._code.get(plugin, expected) != expected:
                raise ScenarioError(
                    f'the class of kind "{plugin.rpartition(" ")[0]}" has changed since the run '
                    "began. Define it as it was, or run afresh."
                )
        state = {
            name: Piece(arrays[f"owners/{n}"], arrays[f"values/{n}"])
            for n, name in enumerate(header["state"])
        }
        records = {}
        for n, name in enumerate(header["records"]):
            own = {k.split("/")[2]: v for k, v in arrays.items() if k.startswith(f"record/{n}/")}
            is_old = header["format"] <= 2
            records[name] = Record.from_arrays(record_from_format_2(own) if is_old else own)
        if header["format"] == 1:
            names = names_from_format_1(list(records), default_names(self._algorithms))
            state = state_from_format_1(state, names, self._algorithms, header["round"])
            records = {names[name]: record for name, record in records.items()}
        return Checkpoint(header["round"], state, records, Journal(**header["journal"]))
