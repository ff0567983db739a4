"""A result in other programs' formats. Users' names stay text in each of them."""

from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from adaptnet.analysis.scores import HEADINGS, scores
from adaptnet.environment.errors import ScenarioError

_THEORY_GROUP = "theory"
_MAT_VARIABLE_BYTES = 2**31
# pandas leaves these alone, and LaTeX's default font encoding prints them as other signs.
_LATEX_SIGNS = str.maketrans({"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"})


def write_netcdf(data: xr.Dataset, theory: xr.Dataset | None, path: Path) -> None:
    image = BytesIO()  # HDF5 crashes the process if a disk fills up under it
    data.to_netcdf(image, engine="h5netcdf")
    if theory is not None:
        theory.to_netcdf(image, mode="a", group=_THEORY_GROUP, engine="h5netcdf")
    path.write_bytes(image.getbuffer())


def read_netcdf(path: Path) -> tuple[xr.Dataset, xr.Dataset]:
    data = xr.load_dataset(path, engine="h5netcdf")
    return data, xr.load_dataset(path, group=_THEORY_GROUP, engine="h5netcdf")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """A spreadsheet runs a cell that starts like a formula, unless a quote comes first."""
    table.reset_index().replace(r"^(?=\s*[=+\-@]|[\t\r])", "'", regex=True).to_csv(
        path, index=False
    )


def readable(summary: pd.DataFrame) -> pd.DataFrame:
    """The scores as text, under their headings, with the digits that mean something."""
    return pd.DataFrame({HEADINGS[n]: summary[n].apply(spelled, score=n) for n in summary})


def spelled(value: float, score: str) -> str:
    if np.isnan(value):
        return ""
    if score.startswith("rmse"):
        return f"{value:#.4g}"
    if score.endswith("_db"):
        return f"{value:.2f}" if score == "msd_ci_db" else f"{value:.1f}"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def write_latex(summary: pd.DataFrame, path: Path) -> None:
    """A tabular for the booktabs package, with the algorithms across, so that it fits a page."""
    table = readable(summary).rename_axis(index=None)
    table = table.T if len(table) <= table.shape[1] else table
    styler = table.style.format(lambda cell: cell.replace("-", "$-$").replace("inf", r"$\infty$"))
    for axis in (0, 1):
        # In braces, a leading [ or * is not an option of the line break before it.
        styler.format_index(_braced, escape="latex", axis=axis)
    columns = "l" + "r" * table.shape[1]
    path.write_text(styler.to_latex(hrules=True, column_format=columns), encoding="utf-8")


def _braced(name: str) -> str:
    return f"{{{' '.join(name.split()).translate(_LATEX_SIGNS)}}}"


def write_mat(data: xr.Dataset, theory: xr.Dataset, path: Path) -> None:
    """Arrays keep their order of dimensions, which the struct `dims` names."""
    from scipy.io import savemat

    for name, variable in data.variables.items():
        if variable.nbytes >= _MAT_VARIABLE_BYTES:
            raise ScenarioError(f"{name} passes the 2 GB that a .mat file allows. Export to .nc.")
    dims = {str(name): " ".join(map(str, v.dims)) for name, v in data.variables.items()}
    structs = {"theory": _arrays(theory), "scores": _arrays(scores(data)), "attrs": data.attrs}
    savemat(path, _arrays(data) | structs | {"dims": dims}, oned_as="column", long_field_names=True)


def _arrays(data: xr.Dataset) -> dict[str, Any]:
    """Text and dates become cell arrays of text."""
    arrays = {str(name): variable.values for name, variable in data.variables.items()}
    return {
        name: np.asarray(values.astype(str), object) if values.dtype.kind in "UOMT" else values
        for name, values in arrays.items()
    }
