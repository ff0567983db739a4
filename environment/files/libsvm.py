"""LIBSVM files, whose lines read `target index:value index:value ...`."""

import re
from pathlib import Path

import numpy as np

from adaptnet.base.errors import ScenarioError
from adaptnet.environment.data.labelled import LabelledRows, require_fit
from adaptnet.environment.files.opening import is_text, read_text
from adaptnet.environment.files.options import FileFormat

_NUMBER = r"[-+]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+"
_LINE = re.compile(rf"{_NUMBER}(?:\s++\d{{1,18}}+:{_NUMBER})*+", re.ASCII)
_PAIR = re.compile(rf"^\s*+{_NUMBER}[ \t]++\d++:{_NUMBER}(\s|$)", re.ASCII | re.MULTILINE)


def is_libsvm(source: object, style: FileFormat) -> bool:
    return (
        isinstance(source, Path)
        and is_text(source)
        and bool(_PAIR.search(read_text(source, style)[: 10**5]))
    )


def read_libsvm(path: Path, style: FileFormat) -> LabelledRows:
    """Features count from 1, or from 0 if one has that index. Those not listed are 0."""
    lines = [line.partition("#")[0].strip() for line in read_text(path, style).split("\n")]
    for number, line in enumerate(lines, 1):
        if line and not _LINE.fullmatch(line):
            raise ScenarioError(
                f'line {number}: expected a LIBSVM line like "1 3:0.5 7:2", found "{line:.60}".'
            )
    sizes = np.array([line.count(":") for line in lines if line])
    numbers = np.fromstring(" ".join(lines).replace(":", " "), sep=" ")
    starts = np.cumsum(1 + 2 * sizes) - (1 + 2 * sizes)
    indices, values = np.delete(numbers, starts).reshape(-1, 2).T
    places = (indices - min(indices.min(), 1)).astype(np.int64)
    require_fit(len(sizes), places.max() + 1)
    x = np.zeros((len(sizes), places.max() + 1))
    x[np.repeat(np.arange(len(sizes)), sizes), places] = values
    return LabelledRows(x, numbers[starts])
