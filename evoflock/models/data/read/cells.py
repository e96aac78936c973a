"""Gives each column of a grid its type, and empties the cells that mark a missing value."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evoflock.models.data.read import numerals
from evoflock.models.data.read.grid import Grid
from evoflock.models.data.read.settings import ReadSettings
from evoflock.models.data.read.spelling import TEXT, tidy, tidy_all

SAMPLE = 200
EXACT = 2**53
"""Floats hold whole numbers up to here. Longer ones, such as identifiers, stay integers."""


@dataclass(frozen=True)
class Cleaning:
    """What the settings say of one column."""

    settings: ReadSettings
    markers: list[str]
    """Its own markers of a missing value."""
    unit: str | None

    def text(self, cells: pd.Series) -> pd.Series:
        """Tidy, without the unit, and missing where a marker stood."""
        places, distinct = cells.factorize()
        tidied = tidy_all(pd.Series(distinct, dtype=TEXT))
        markers = self.settings.usual_markers() | {tidy(marker).lower() for marker in self.markers}
        tidied = tidied.mask(tidied.str.lower().isin(markers))
        if self.unit:
            tidied = tidied.str.replace(self.unit, "").str.strip(" ")
        return pd.Series(tidied.array.take(places, allow_fill=True), cells.index)

    def numbers(self, column: pd.Series) -> pd.Series:
        # Rows are compared by their bits, so there is one zero and one NaN.
        values = column.to_numpy(np.float64, na_value=np.nan) + 0.0
        missing = np.isnan(values)
        if self.markers:
            missing |= np.isin(values, pd.to_numeric([marker.replace(",", ".") for marker in self.markers], "coerce"))
        if column.dtype.kind == "i" and not missing.any() and np.abs(values).max(initial=0) >= EXACT:
            return column.astype(np.int64)
        values[missing] = np.nan
        return pd.Series(values, column.index, copy=False)


def _if_plain(cells: pd.Series) -> pd.Series:
    """As floats if every cell is one as Python writes it, which saves a closer look at them."""
    try:
        numbers = cells.replace("", None).astype("float64[pyarrow]").astype(np.float64)
    except ValueError:
        return cells
    return cells if numbers.abs().max() >= EXACT else numbers


def _fitting_marks(cells: pd.Series) -> list[str]:
    """The decimal marks under which every cell is a number."""
    if not numerals.like_numbers(cells.iloc[:SAMPLE]).all():
        return []
    distinct = numerals.respelled(cells.drop_duplicates())
    return [mark for mark in numerals.MARKS if numerals.fits(distinct, mark).all()]


def _likely_mark(cells: pd.Series, shown: set[str], separator: str | None) -> str | None:
    """For cells such as 1.234 or 1,234 that fit both marks. `shown` are the marks of the other columns."""
    if not numerals.marked(cells).any():
        return "."
    if len(shown) == 1 and separator:
        return next(iter(shown))
    if cells.str.contains(",").any():
        return None
    return None if "," in shown or separator == ";" else "."


def typed(grid: Grid, cleaning: Mapping[int, Cleaning], text: Collection[int], decimal: str | None) -> pd.DataFrame:
    """The grid's cells as numbers, times or tidy text. The columns in `text` are not taken for numbers."""
    columns = dict(grid.cells.items())
    if decimal != "," and not grid.parse_as_text:
        columns |= {at: _if_plain(cells) for at, cells in columns.items() if cells.dtype == TEXT}
    columns |= grid.spelled(list(text))
    columns |= {at: cleaning[at].text(cells) for at, cells in columns.items() if cells.dtype == TEXT}
    fitting = {at: _fitting_marks(cells) for at, cells in columns.items() if cells.dtype == TEXT and at not in text}
    commas = any("," in marks and columns[at].str.contains(",").any() for at, marks in fitting.items())
    if not (decimal or grid.decimal_shown) and (commas or grid.separator == ";"):
        # A point may set off thousands here, so what was parsed as decimals needs a second look.
        for at, cells in grid.spelled([at for at, cells in columns.items() if cells.dtype.kind == "f"]).items():
            columns[at] = cleaning[at].text(cells)
            fitting[at] = _fitting_marks(columns[at])
    shown = {marks[0] for marks in fitting.values() if len(marks) == 1} | set(grid.decimal_shown or "")
    for at, marks in fitting.items():
        mark = decimal or (_likely_mark(columns[at], shown, grid.separator) if marks[1:] else "".join(marks))
        if mark and mark in marks:
            columns[at] = numerals.parse(numerals.respelled(columns[at]), mark)
    columns |= {at: cleaning[at].numbers(cells) for at, cells in columns.items() if cells.dtype.kind in "fiu"}
    return pd.DataFrame(columns, copy=False)
