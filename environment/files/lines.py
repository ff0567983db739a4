"""Text files and workbooks as lines of cells, before anything is known about their meaning."""

import csv
import io
import re
import sys
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from numbers import Number
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from adaptnet.base.errors import ScenarioError, suggest
from adaptnet.environment.files.opening import (
    WORKBOOKS,
    is_text,
    parsing,
    read_bytes,
    read_text,
    require_small,
    suffix_of,
)
from adaptnet.environment.files.options import FileFormat
from adaptnet.environment.files.questions import question

MOST_CELLS = 100_000_000
_LARGEST_UNPACKED_WORKBOOK = 10**9
_WORKBOOK_ROWS = 2**20
# A marker and a space, since "#7", "#N/A" and a heading "#" are cells.
_REMARK = re.compile(r" *(#+|%+|//)( |$)")


class Line(NamedTuple):
    number: int
    cells: list[Any]  # text, or numbers where the source has types; "" is an empty cell
    remark: bool = False  # a comment, which may still hold the headings

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


def read_lines(path: Path, style: FileFormat) -> tuple[list[Line], str]:
    """The lines, and the delimiter between cells: a space for blanks, or none in a workbook."""
    wanted = slice((style.first_line or 1) - 1, style.last_line)
    if suffix_of(path) in WORKBOOKS:
        return _workbook_lines(path, style.sheet, wanted), ""
    if not is_text(path):
        raise ScenarioError(f"cannot read {path.suffix} files. Save the table as .csv or .xlsx.")
    text = read_text(path, style)
    if "\0" in text:
        raise ScenarioError(f'{path.name} is not plain text. Is format.encoding = "utf-16-le"?')
    texts = text.split("\n")[wanted]
    with parsing(path, "a table"):
        delimiter = style.delimiter or _delimiter(texts)
        return list(_text_lines(texts, delimiter, wanted.start)), delimiter


def as_cell(value: Any) -> Any:
    """A typed value as a cell. Numbers stay numbers, so that no decimal mark applies to them."""
    if pd.isna(value) is True:
        return ""
    return value if isinstance(value, Number) else str(value).strip()


def _workbook_lines(path: Path, sheet: str | None, wanted: slice) -> list[Line]:
    import openpyxl

    content = io.BytesIO(read_bytes(path))
    with parsing(path, "a workbook"):
        unpacked = sum(part.file_size for part in zipfile.ZipFile(content).infolist())
        require_small(path, unpacked, _LARGEST_UNPACKED_WORKBOOK)
        book = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)
        if sheet is not None and sheet not in book.sheetnames:
            raise ScenarioError(f'there is no sheet "{sheet}". {suggest(sheet, book.sheetnames)}')
        chosen = [page for page in book.worksheets if sheet in (None, page.title)]
        sheets = {page.title: rows for page in chosen if (rows := dict(_filled_rows(page, wanted)))}
    if len(sheets) > 1:
        raise question("has several sheets.", {name: {"format.sheet": name} for name in sheets})
    rows = next(iter(sheets.values()), {})
    # Only the rows and columns in use are laid out, so that a stray cell far away costs nothing.
    columns = sorted({column for cells in rows.values() for column in cells})
    require_small(path, len(rows) * len(columns), MOST_CELLS)
    return [Line(n, [cells.get(column, "") for column in columns]) for n, cells in rows.items()]


def _filled_rows(page: Any, wanted: slice) -> Iterator[tuple[int, dict[int, Any]]]:
    """Each row that has cells, by column, and the first of each run of empty rows between."""
    page.reset_dimensions()
    seen, last = 0, 0
    numbers = range(1, _WORKBOOK_ROWS + 1)[wanted]
    rows = page.iter_rows(min_row=numbers.start, values_only=True)
    for number, row in zip(numbers, rows, strict=False):
        if (seen := seen + len(row)) > MOST_CELLS:
            raise ScenarioError(f"spans over {MOST_CELLS:,} cells. Delete those that lie far out.")
        if cells := {column: as_cell(v) for column, v in enumerate(row) if v is not None}:
            yield from [(last + 1, {})] * (0 < last < number - 1)
            yield (last := number), cells


def _split(texts: Iterable[str], delimiter: str) -> Any:
    if delimiter == " ":
        texts = (text.replace("\t", " ").strip() for text in texts)
    return csv.reader(texts, delimiter=delimiter, skipinitialspace=True)


def _text_lines(texts: list[str], delimiter: str, lines_above: int) -> Iterator[Line]:
    remarks = {number for number, text in enumerate(texts, 1) if _REMARK.match(text)}
    for number in remarks:
        texts[number - 1] = texts[number - 1].lstrip("#%/ ").replace('"', "")
    reader = _split((text + "\n" for text in [*texts, ""]), delimiter)
    for cells in filter(None, reader):
        if reader.line_num > len(texts):
            raise ScenarioError('a quotation mark (") is opened and never closed.')
        cells = list(map(sys.intern, map(str.strip, cells)))
        yield Line(lines_above + reader.line_num, cells, reader.line_num in remarks)


def _delimiter(texts: list[str]) -> str:
    """The delimiter that splits most lines, and on a tie the one least likely inside a cell."""
    written = (text for text in texts if text.strip() and not _REMARK.match(text))
    sample = [text for _, text in zip(range(200), written, strict=False)] or [""]
    widths = {mark: [len(cells) for cells in _split(sample, mark)] for mark in "\t;|, "}
    usual = {mark: Counter(found).most_common(1)[0][0] for mark, found in widths.items()}
    if usual[" "] > usual[","] and not any(re.search(r"\D,|,\D", text) for text in sample):
        del widths[","]  # these are decimal commas
    splitting = (
        mark for mark, found in widths.items() if 2 * sum(n > 1 for n in found) >= len(found)
    )
    return next(splitting, ",")
