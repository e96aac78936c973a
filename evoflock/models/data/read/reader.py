"""The one reader of users' tables, for training and for prediction."""

import gzip
import os
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evoflock.models.data.read.cells import Cleaning, typed
from evoflock.models.data.read.delimited import read_delimited
from evoflock.models.data.read.frames import read_frame, read_parquet
from evoflock.models.data.read.grid import Grid
from evoflock.models.data.read.limits import LIMITS, check_size
from evoflock.models.data.read.settings import EVERY_COLUMN, Names, ReadSettings
from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.read.spelling import tidy
from evoflock.models.data.read.workbook import read_workbook
from evoflock.search.errors import InputError

__all__ = ["Names", "ReadSettings", "Sheet", "read_like", "read_table"]


def _read_file(name: str, path: Path, settings: ReadSettings) -> Grid:
    try:
        check_size(name, size=path.stat().st_size)
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            data = file.read(LIMITS["bytes"] + 1 if path.suffix == ".gz" else -1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {tidy(str(path))}: {getattr(error, 'strerror', None) or error}.") from None
    check_size(name, size=len(data))
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        return read_parquet(name, data)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(name, data, settings)
    return read_delimited(name, data, settings, path.absolute() if path.is_file() and path.suffix != ".gz" else None)


def _distinct(names: list[str]) -> list[str]:
    """A column without a name is called by its position, and a second "dose" is "dose (2)"."""
    given, seen, distinct = set(names), Counter[str](), []
    for position, name in enumerate(names, 1):
        base = candidate = name or f"column {position}"
        seen[base] += 1
        while seen[base] > 1 or (not name and base in given):
            if (candidate := f"{base} ({seen[base]})") not in given:
                break
            seen[base] += 1
        distinct.append(candidate)
    return distinct


def _cleaning(sheet: Sheet, strict: bool) -> dict[str, Cleaning]:
    """Unless `strict`, the settings may speak of columns that the table lacks."""
    settings, find = sheet.settings, sheet.column if strict else sheet.find
    markers = dict.fromkeys(sheet.frame.columns, settings.missing.get(EVERY_COLUMN, []))
    for key, more in settings.missing.items():
        if key != EVERY_COLUMN and (column := find(key)):
            markers[column] = markers[column] + more
    units = {column: unit for key, unit in settings.units.items() if (column := find(key))}
    return {column: Cleaning(settings, markers[column], units.get(column)) for column in markers}


def _read(source: Any, settings: ReadSettings, text: Iterable[str | None], name: str | None, strict: bool) -> Sheet:
    if isinstance(source, pd.DataFrame):
        grid = read_frame(name := name or "The DataFrame", source)
    elif isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        grid = _read_file(name := name or tidy(path.name), path, settings)
    else:
        raise InputError(f"Data must be a file's path or a pandas DataFrame, but it is a {type(source).__name__}.")
    names = _distinct(grid.names)
    positions = np.arange(len(grid.cells)) if grid.filled is None else np.flatnonzero(grid.filled)
    check_size(name, rows=len(positions), columns=len(names))
    if not names or not len(positions):
        raise InputError(f"{name} has no rows of data.")
    row_labels = names[: grid.row_labels or int(grid.names[0] in ("", "Unnamed: 0"))]
    header = pd.DataFrame(np.empty((0, len(names))), columns=names)
    sheet = Sheet(name, header, settings, tuple(grid.notes), tuple(row_labels), len(grid.cells), positions)
    places = dict(zip(names, grid.cells.columns, strict=True))
    cleaning = {places[column]: each for column, each in _cleaning(sheet, strict).items()}

    def spellings(wanted: list[str]) -> dict[str, pd.Series]:
        cells = grid.spelled([places[column] for column in wanted])
        return {column: cleaning[at].text(cells[at]) for column in wanted if (at := places[column]) in cells}

    kept_as_text = {places[column] for key in text if key and (column := sheet.find(key))}
    frame = typed(grid, cleaning, kept_as_text, settings.decimal).set_axis(names, axis=1).set_axis(grid.row_numbers)
    return replace(sheet, frame=frame if grid.filled is None else frame[grid.filled], spellings=spellings)


def read_table(
    source: Any, settings: ReadSettings | None = None, text: Iterable[str | None] = (), name: str | None = None
) -> Sheet:
    """Read a DataFrame, or a CSV, TSV, xlsx or Parquet file.

    The columns named in `text` stay as they were written, such as the codes "0389" and "250.10". A doubtful cell
    is refused only when its column is asked for. `name` is what messages call the table.
    """
    return _read(source, settings or ReadSettings(), text, name, strict=True)


def read_like(source: Any, saved: Mapping[str, Any], text: Iterable[str | None] = (), **options: Any) -> Sheet:
    """Read more rows, under what `ReadSettings.saved` gave and any `options`, which are keys of `ReadSettings`.

    Those may speak of columns that this table lacks, such as the target.
    """
    settings, given = ReadSettings.parse(saved, "data"), ReadSettings.parse(options, "data")
    changes = {key: getattr(given, key) for key in options}
    changes |= {"missing": settings.missing | given.missing, "units": settings.units | given.units}
    return _read(source, settings.model_copy(update=changes), text, None, strict=False)
