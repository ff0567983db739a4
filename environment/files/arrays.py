"""Named arrays from NumPy and MATLAB files. Nothing is unpickled."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from adaptnet.base.errors import ScenarioError, suggest
from adaptnet.base.values import Numbers
from adaptnet.environment.files.opening import parsing
from adaptnet.environment.files.questions import question

_LARGEST_BYTES = 4 * 10**9
_SPARSE_PARTS = ("data", "indices", "indptr", "shape")


def holds_arrays(source: object) -> bool:
    return isinstance(source, Path) and source.suffix.lower() in (".npz", ".npy", ".mat")


class Variables:
    """The arrays in a file, by name. A field of a struct is named like G.W."""

    def __init__(self, path: Path) -> None:
        is_matlab = path.suffix.lower() == ".mat"
        kind, read = ("a MATLAB file", _matlab) if is_matlab else ("NumPy arrays", _numpy)
        with parsing(path, kind):
            self.arrays = dict(read(path))
            # SciPy's compiled code trusts a sparse matrix's indices.
            for array in self.arrays.values():
                if hasattr(array, "check_format"):
                    array.check_format(full_check=True)

    def shaped(self, fits: Callable[[tuple[int, ...]], bool]) -> list[str]:
        return [name for name, array in self.arrays.items() if fits(np.shape(array))]

    def find(self, named: object, usual: Iterable[str] = ()) -> str | None:
        """The variable that the scenario names, or else the first with a usual name, or None."""
        known = {name.rpartition(".")[2].casefold(): name for name in self.arrays}
        known |= {spell(name): name for spell in (str.casefold, str) for name in self.arrays}
        names = usual if named is None else [str(named)]
        spellings = (spell(name) for name in names for spell in (str, str.casefold))
        found = next(filter(None, map(known.get, spellings)), None)
        if not found and named not in (None, ()):
            raise ScenarioError(f'has no variable "{named}". {suggest(named, self.arrays)}')
        return found

    def require(self, key: str, named: object, usual: Iterable[str], fitting: list[str]) -> str:
        """As `find`, falling back on the only one of the `fitting` variables."""
        if found := self.find(named, usual) or (len(fitting) == 1 and fitting[0]):
            return found
        shapes = {name: np.shape(self.arrays[name]) for name in fitting or self.arrays}
        choices = {f"{name}, of shape {shape}": {key: name} for name, shape in shapes.items()}
        raise question("cannot tell which variable to read.", choices)

    def numbers(self, name: str) -> Numbers:
        array = self.arrays[name]
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "biufc":
            raise ScenarioError(f"expected a dense array of numbers, found {array!r:.60}.")
        return array.astype(complex if array.dtype.kind == "c" else float, copy=False)

    def labels(self, named: object, usual: Iterable[str]) -> Numbers | None:
        """A list of names or times, which MATLAB keeps as a matrix, padded text or cells."""
        if (name := self.find(named, usual)) is None:
            return None
        labels = np.ravel(self.arrays[name])
        if labels.dtype.kind == "O":
            labels = np.array(["".join(map(str, np.ravel(cell))) for cell in labels])
        return labels if labels.dtype.kind in "iuf" else np.strings.strip(labels.astype(str))


def _matlab(path: Path) -> Iterator[tuple[str, Any]]:
    import h5py
    from scipy.io import loadmat

    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            yield from _hdf5_fields(file)
    else:
        stored = loadmat(path).items()
        yield from (one for name, array in stored if name[0] != "_" for one in _fields(name, array))


def _fields(name: str, array: Any) -> Iterator[tuple[str, Any]]:
    if array.dtype.names and array.size == 1:
        for field in array.dtype.names:
            yield from _fields(f"{name}.{field}", array[field].item())
    else:
        yield name, array


def _hdf5_fields(file: Any) -> Iterator[tuple[str, Any]]:
    """MATLAB's v7.3 format, in which arrays lie transposed."""
    import h5py
    from scipy.sparse import csc_array

    paths: list[str] = []
    file.visit(paths.append)  # which follows no link out of the file
    for item, name in ((file[path], path.replace("/", ".")) for path in paths if path[0] != "#"):
        if "MATLAB_sparse" in item.attrs:
            data, rows, starts = (_hdf5_array(item[part]).ravel() for part in ("data", "ir", "jc"))
            shape = int(item.attrs["MATLAB_sparse"]), len(starts) - 1
            yield name, csc_array((data, rows.astype(int), starts.astype(int)), shape)
        elif isinstance(item, h5py.Dataset) and "MATLAB_sparse" not in item.parent.attrs:
            yield name, _hdf5_array(item)


def _hdf5_array(stored: Any) -> Numbers:
    if stored.external or stored.is_virtual or stored.nbytes > _LARGEST_BYTES:
        raise ScenarioError(f"{stored.name} lies in another file, or is over 4 GB.")
    array, kind = np.asarray(stored).T, stored.attrs.get("MATLAB_class")
    if kind == b"char":
        return np.array(["".join(map(chr, row)) for row in np.atleast_2d(array)])
    if kind == b"cell":
        return np.fromiter((_hdf5_array(stored.file[cell]) for cell in array.flat), object)
    return array["real"] + 1j * array["imag"] if array.dtype.names == ("real", "imag") else array


def _numpy(path: Path) -> Iterable[tuple[str, Any]]:
    from scipy.sparse import csr_array, load_npz

    with path.open("rb") as file:
        loaded = np.load(file, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return [(path.stem, loaded)]
        if {"format", "shape", "data"} <= loaded.keys():
            return [(path.stem, load_npz(path))]
        arrays = dict(loaded)
    # A sparse matrix among other arrays is stored as its parts.
    for name in [key.removesuffix("_indptr") for key in arrays if key.endswith("_indptr")]:
        *parts, shape = (arrays.pop(f"{name}_{part}") for part in _SPARSE_PARTS)
        arrays[name] = csr_array(tuple(parts), tuple(shape))
    return arrays.items()
