"""The result of a run: its dataset, and the ways to read and keep it."""

import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import xarray as xr

from adaptnet.analysis.dataset import FORMAT, dataset_of
from adaptnet.environment.errors import ScenarioError
from adaptnet.orchestrator.planning import Setup
from adaptnet.orchestrator.run import Run
from adaptnet.orchestrator.saving import (
    RESULT_FILE,
    SavedScenario,
    claim_folder,
    input_files,
    replacing,
)


@dataclass
class Result:
    data: xr.Dataset
    _scenario: SavedScenario
    _setup: Setup | None = None

    @classmethod
    def of(cls, run: Run) -> Self:
        saved = SavedScenario.of(run.setup.scenario.model_copy(update={"rounds": run.now}))
        return cls(dataset_of(run, saved.text), saved, run.setup)

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder if folder.is_file() else folder / RESULT_FILE
        if not path.is_file():
            unfinished = " The run did not finish: resume it." * any(folder.glob("checkpoint-*"))
            raise ScenarioError(f"there is no {RESULT_FILE}.{unfinished}")
        try:
            data = xr.load_dataset(path, engine="h5netcdf")
            version, text = data.attrs["format"], data.attrs["scenario"]
        except (OSError, ValueError, KeyError) as error:
            raise ScenarioError(
                f"{path.name} is damaged, or not a result of adaptnet ({error})."
            ) from None
        if version > FORMAT:
            raise ScenarioError(f"{path.name} has format {version}, which needs a newer adaptnet.")
        return cls(data, SavedScenario(text, input_files(path.parent)))

    @property
    def notes(self) -> list[str]:
        """What the run found in its inputs, or did differently than asked."""
        return list(json.loads(self.data.attrs["notes"]))

    @property
    def recoveries(self) -> list[dict[str, Any]]:
        """For each lost actor: the `round`, the round it `resumed_from`, and the `cause`."""
        return list(json.loads(self.data.attrs["recoveries"]))

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write a run folder. It must be new or empty."""
        folder = claim_folder(Path(folder))
        self._scenario.write(folder)
        self.write_outputs(folder)
        return folder

    def write_outputs(self, folder: Path) -> None:
        with replacing(folder / RESULT_FILE) as draft:
            self.data.to_netcdf(draft, engine="h5netcdf")
