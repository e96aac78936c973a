"""Gives each column of a grid its type, and empties the cells that mark a missing value."""

from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evoflock.models.data import numerals
from evoflock.models.data.read_settings import ReadSettings
from evoflock.models.data.sheet import TEXT
from evoflock.models.data.words import bytes_of, tidy, tidy_all

Columns: TypeAlias = Mapping[str, pa.Array]

MISSING = ("", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "\\n")
SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#н/д")
SAMPLE = 200
EXACT = 2**53
"""Floats hold whole numbers up to here. Longer ones, such as identifiers, stay integers."""


def _cleaned(cells: pa.Array, markers: list[str], unit: str | None, settings: ReadSettings) -> pa.Array:
    spared = {word.lower() for word in settings.not_missing}
    words = {*MISSING, *SPREADSHEET_ERRORS} - spared | {tidy(marker).lower() for marker in markers}
    cells = tidy_all(cells)
    cells = pc.if_else(
        pc.is_in((pc.ascii_lower if bytes_of(cells).isascii() else pc.utf8_lower)(cells), pa.array(list(words))),
        None,
        cells,
    )
    return pc.utf8_trim(pc.replace_substring(cells, unit, ""), " ") if unit else cells


def _marks(cells: pa.Array) -> list[str]:
    """The decimal marks under which every cell is a number."""
    return [mark for mark in numerals.MARKS if all(numerals.fits(part, mark).all() for part in (cells[:SAMPLE], cells))]


def _likely_mark(shown: set[str], separator: str | None, cells: pa.Array) -> str | None:
    """For cells such as 1.234 or 1,234 that fit both marks. `shown` are the marks of the other columns."""
    if not numerals.marked(cells).any():
        return "."
    if len(shown) == 1 and separator:
        return next(iter(shown))
    if pc.any(pc.match_substring(cells, ",")).as_py():
        return None
    return None if "," in shown or separator == ";" else "."


def _as_numbers(columns: Columns, plain: Columns, decimal: str | None, separator: str | None) -> Columns:
    """Those of the text columns that are clearly numbers. `plain` are the ones that Python would read."""
    plain = dict(plain)
    others = {name: numerals.respelled(cells) for name, cells in columns.items() if name not in plain}
    marks = {name: _marks(cells) for name, cells in others.items()}
    if decimal == "," or (decimal is None and (separator == ";" or any("," in each for each in marks.values()))):
        # A point may set off thousands here, so the plain columns need a second look.
        others |= {name: columns[name] for name in plain if b"." in bytes_of(columns[name])}
        marks |= {name: _marks(others[name]) for name in others.keys() - marks}
    shown = {each[0] for each in marks.values() if len(each) == 1}
    for name, cells in others.items():
        fitting = marks[name]
        mark = decimal or (_likely_mark(shown, separator, cells) if len(fitting) > 1 else next(iter(fitting), None))
        plain.pop(name, None)
        if mark and mark in fitting:
            plain[name] = numerals.parse(cells, mark)
    return plain


def _values(column: pa.Array, cells: pa.Array, markers: list[str]) -> Any:
    """What the frame holds for a `column`, which was read as `cells`."""
    if pa.types.is_string(column.type):
        return pd.array(column, TEXT)
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("us"), safe=False).to_numpy(False)
    values = column.to_numpy(False).astype(np.float64) + 0.0
    marked = pd.to_numeric([marker.replace(",", ".") for marker in markers], "coerce") if markers else []
    # Rows are compared by their bits, so there is one zero and one NaN.
    values[np.isnan(values) | np.isin(values, marked)] = np.nan
    if np.abs(values).max(initial=0) >= EXACT and not pa.types.is_floating(cells.type):
        try:
            return cells.cast(pa.int64()).to_numpy()
        except pa.ArrowInvalid:
            pass
    return values


def typed(
    columns: Columns,
    markers: Mapping[str, list[str]],
    units: Mapping[str, str],
    text: Collection[str],
    settings: ReadSettings,
    separator: str | None,
) -> dict[str, Any]:
    """The columns of a frame. Those named in `text` are not taken for numbers."""
    cells, plain = dict(columns), {}
    written = [name for name, column in columns.items() if pa.types.is_string(column.type)]
    for name in written:
        if name in text or (numbers := numerals.plainly(cells[name])) is None:
            cells[name] = _cleaned(cells[name], markers[name], units.get(name), settings)
            numbers = None if name in text else numerals.plainly(cells[name])
        if numbers is not None:
            plain[name] = numbers
    open_ones = {name: cells[name] for name in written if name not in text}
    found = _as_numbers(open_ones, plain, settings.decimal, separator)
    return {name: _values(found.get(name, column), column, markers[name]) for name, column in cells.items()}
