"""Finds the table in a grid of cells: its header, below any titles, and its end, above any totals and notes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evoflock.models.data.words import bytes_of, tidy
from evoflock.search.errors import InputError

HEAD = 100
"""The rows in which the header is looked for."""
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+")
_TOTALS = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|итого|всего|合计|总计|合計):?")


@dataclass
class Grid:
    """A table whose cells are as its format holds them."""

    names: list[str]
    columns: list[pa.Array]
    index: pd.Index
    """Row numbers as a spreadsheet shows them, or a DataFrame's own index."""
    separator: str | None = None
    row_labels: int = 0
    """How many of the first columns were a DataFrame's index."""
    notes: list[str] = field(default_factory=list)


def texts(row: Sequence[Any]) -> list[str]:
    return ["" if cell is None else tidy(str(cell)) for cell in row]


def find_header(name: str, head: Sequence[Sequence[Any]], wanted: int | None) -> int:
    """The position of the first row that names most columns, or of a fuller one above the first number."""
    rows = [texts(row) for row in head]
    if wanted is not None:
        if wanted > len(rows) or not any(rows[wanted - 1]):
            raise InputError(f"data.header_row is {wanted}, but that row of {name} is empty.")
        return wanted - 1
    filled = [{at for at, cell in enumerate(row) if cell} for row in rows]
    used = set().union(*filled)
    if not used:
        raise InputError(f"{name} is empty.")
    # pandas and R give no name to their first column, of row labels.
    counts = [len(used) if each and each >= used - {min(used)} else len(each) for each in filled]
    at = next(at for at, count in enumerate(counts) if 2 * count > max(counts))
    first_data = next((row for row in range(at + 1, len(rows)) if any(map(_NUMBER.fullmatch, rows[row]))), at + 1)
    at = max(range(at, first_data), key=counts.__getitem__)
    numbers = [float(cell.replace(",", ".")) for cell in rows[at] if _NUMBER.fullmatch(cell)]
    # Years and wavelengths are names, and come in order.
    if len(numbers) == len(filled[at]) and len({a < b for a, b in pairwise(numbers)}) > 1:
        raise InputError(
            f"{name} has no header: row {at + 1} holds only numbers. "
            f"Add a row of column names, or set data.header_row = {at + 1} if these are the names."
        )
    return at


def _filled(column: pa.Array) -> Any:
    written = bytes_of(column) if pa.types.is_string(column.type) else b""
    if b" " in written or b"\t" in written:
        column = pc.not_equal(pc.ascii_trim_whitespace(column), "").fill_null(False)
        return column.to_numpy(False)
    return column.is_valid().to_numpy(False)


def _is_totals(columns: list[pa.Array], row: int) -> bool:
    """Whether the row starts with a word such as "Total", which no other row has there."""
    column = next(column for column in columns if _filled(column[row : row + 1])[0])
    cell = column[row].as_py()
    return bool(_TOTALS.fullmatch(tidy(str(cell))) and pc.sum(pc.equal(column, cell)).as_py() == 1)


def body(name: str, header: Sequence[Any], at: int, columns: list[pa.Array], separator: str | None = None) -> Grid:
    """The table in the rows below the header, which was at position `at`."""
    names, notes = texts(header) + [""] * (len(columns) - len(header)), []
    cells, used = np.zeros(len(columns[0]), int), []
    for position, column in enumerate(columns):
        cells += (filled := _filled(column))
        if names[position] or filled.any():
            used.append(position)
    rows = np.flatnonzero(cells)
    gaps = np.flatnonzero(np.diff(rows) > 1) + 1
    footnotes = [gap for gap in gaps[-HEAD:] if len(used) > 1 and (cells[rows[gap:]] == 1).all()]
    if footnotes:
        notes.append(f"Left out the notes below the table in {name}, from row {rows[footnotes[0]] + at + 2}.")
        rows = rows[: footnotes[0]]
    if len(rows) > 1 and _is_totals(columns, rows[-1]):
        notes.append(f"Left out row {rows[-1] + at + 2} of {name}, which holds totals.")
        rows = rows[:-1]
    if at:
        notes.append(f"The column names of {name} are in row {at + 1}.")
    kept = [columns[position] if len(rows) == len(cells) else columns[position].take(rows) for position in used]
    return Grid([names[position] for position in used], kept, pd.Index(rows + at + 2), separator, notes=notes)
