"""The result of a run: its dataset, and the ways to read and keep it."""

import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd
import xarray as xr

from adaptnet.analysis import scores
from adaptnet.analysis.dataset import FORMAT, dataset_of
from adaptnet.analysis.findings import findings
from adaptnet.analysis.trust import Graph, Trust, algorithm_number, members
from adaptnet.environment.errors import ScenarioError
from adaptnet.environment.values import Label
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

    def summary(self) -> pd.DataFrame:
        """A row of scores per algorithm, without the columns that do not apply."""
        return scores.summary(self.data)

    def findings(self) -> list[str]:
        """What happened, in plain sentences."""
        return findings(self.data, self.summary())

    def compare(self, baseline: str) -> pd.DataFrame:
        """Each algorithm's error minus the baseline's in dB, with a paired 95% interval."""
        return scores.compare(self.data, baseline)

    def cut_off(self, algorithm: str | None = None, trial: int | None = None) -> list[Label]:
        """The agents to whom no neighbor listens at the end, judged from the weights alone.

        The defaults are the first algorithm with adaptive weights, and the verdict of most trials.
        """
        trust = self._trust(algorithm, trial)
        return list(trust.graph.labels[trust.mostly(trust.cut_off)].tolist())

    def groups(self, algorithm: str | None = None, trial: int | None = None) -> list[list[Label]]:
        """The groups that the weights form at the end, largest first. Defaults as in `cut_off`."""
        trust = self._trust(algorithm, trial)
        groups = members(trust.usual_groups()[0]) if trust.cases else []
        return [trust.graph.labels[group].tolist() for group in groups]

    def _trust(self, algorithm: str | None, trial: int | None) -> Trust:
        number = algorithm_number(self.data, algorithm)
        return Trust.at_end(self.data, Graph.of(self.data), number, trial)

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write a run folder. It must be new or empty."""
        folder = claim_folder(Path(folder))
        self._scenario.write(folder)
        self.write_outputs(folder)
        return folder

    def write_outputs(self, folder: Path) -> None:
        with replacing(folder / RESULT_FILE) as draft:
            self.data.to_netcdf(draft, engine="h5netcdf")
