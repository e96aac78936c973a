"""Finds the table in a grid of cells: its header, below any titles, and its end, above any totals and notes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from evoflock.models.data.read.spelling import TEXT, tidy
from evoflock.search.errors import InputError
from evoflock.search.space.base import Array

HEAD = 100
"""The rows in which the header is looked for."""
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+")
_TOTALS = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|итого|всего|合计|总计|合計):?")


@dataclass(frozen=True)
class Grid:
    """A table whose cells are as its format holds them."""

    names: list[str]
    cells: pd.DataFrame
    """A row a record, some perhaps empty. Rows and columns are labelled by their positions in the source."""
    row_numbers: pd.Index
    """As a spreadsheet shows them, or a DataFrame's own index."""
    filled: Array | None = None
    """Which records are not empty, where some are."""
    row_labels: int = 0
    """How many of the first columns were a DataFrame's index."""
    notes: list[str] = field(default_factory=list)
    separator: str | None = None
    decimal_shown: str | None = None
    """The decimal mark, if the first rows of a text file show it."""
    parse_as_text: Callable[[list[int]], pd.DataFrame] | None = None

    def spelled(self, columns: list[int]) -> dict[int, pd.Series]:
        """Those of these columns that the source holds as text, exactly as it does."""
        found = {at: self.cells[at] for at in columns if self.cells[at].dtype == TEXT}
        if self.parse_as_text and (parsed := [at for at in columns if at not in found]):
            found |= dict(self.parse_as_text(parsed).loc[self.cells.index].items())
        return found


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
    named = used - {min(used)}
    counts = [len(used) if each and each >= named else len(each) for each in filled]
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


def _filled(column: pd.Series) -> Array:
    if column.dtype == TEXT:
        return (column.ne("") & ~column.str.isspace()).to_numpy(bool, na_value=False)  # type: ignore[no-any-return]
    return np.asarray(pd.notna(column.to_numpy()))


def _is_totals(cells: pd.DataFrame, row: int, first_filled: int) -> bool:
    """Whether the row starts with a word such as "Total", which no other row has there."""
    column = cells.iloc[:, first_filled]
    return bool(_TOTALS.fullmatch(tidy(str(column.iloc[row]))) and (column == column.iloc[row]).sum() == 1)


def body(name: str, header: Sequence[Any], header_at: int, cells: pd.DataFrame, **more: Any) -> Grid:
    """The table in the `cells` below a header. `more` are further fields of the grid."""
    names = texts(header) + [""] * (cells.shape[1] - len(header))
    filled = np.array([_filled(column) for _, column in cells.items()])
    used = np.flatnonzero(np.array(names, bool) | filled.any(axis=1))
    counts, row_numbers = filled.sum(axis=0), cells.index + header_at + 2
    rows, end, notes = np.flatnonzero(counts), len(cells), []
    after_gaps = np.flatnonzero(np.diff(row_numbers[rows]) > 1) + 1
    if footnotes := [at for at in after_gaps[-HEAD:] if len(used) > 1 and (counts[rows[at:]] == 1).all()]:
        notes.append(f"Left out the notes below the table in {name}, from row {row_numbers[rows[footnotes[0]]]}.")
        rows = rows[: footnotes[0]]
    if len(rows) > 1 and _is_totals(cells, rows[-1], int(filled[:, rows[-1]].argmax())):
        notes.append(f"Left out row {row_numbers[rows[-1]]} of {name}, which holds totals.")
        rows = rows[:-1]
    if notes:
        end = rows[-1] + 1
    if header_at:
        notes.append(f"The column names of {name} are in row {header_at + 1}.")
    grid = Grid([names[at] for at in used], cells.iloc[:end, used], row_numbers[:end], notes=notes, **more)
    return grid if len(rows) == end else replace(grid, filled=counts[:end] > 0)
