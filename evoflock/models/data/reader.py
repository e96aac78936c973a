"""The one reader of users' tables, for training and for prediction."""

import gzip
import os
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from evoflock.models.data.cells import typed
from evoflock.models.data.delimited import read_delimited
from evoflock.models.data.frames import read_frame, read_parquet
from evoflock.models.data.layout import Grid
from evoflock.models.data.limits import LIMITS, check_size
from evoflock.models.data.read_settings import EVERY_COLUMN, Names, ReadSettings
from evoflock.models.data.sheet import Sheet
from evoflock.models.data.words import tidy
from evoflock.models.data.workbook import read_workbook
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
    return read_delimited(name, data, settings)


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


def _read(source: Any, settings: ReadSettings, text: Iterable[str | None], name: str | None, strict: bool) -> Sheet:
    if isinstance(source, pd.DataFrame):
        grid = read_frame(name := name or "The DataFrame", source)
    elif isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        grid = _read_file(name := name or tidy(path.name), path, settings)
    else:
        raise InputError(f"Data must be a file's path or a pandas DataFrame, but it is a {type(source).__name__}.")
    names = _distinct(grid.names)
    check_size(name, rows=len(grid.index), columns=len(names))
    if not names or not len(grid.index):
        raise InputError(f"{name} has no rows of data.")
    labelled = grid.row_labels or int(grid.names[0] in ("", "Unnamed: 0"))
    sheet = Sheet(name, pd.DataFrame(columns=names), settings, tuple(grid.notes), tuple(names[:labelled]))
    find = sheet.column if strict else sheet.find
    markers = {column: settings.missing.get(EVERY_COLUMN, []) for column in names}
    for key, more in settings.missing.items():
        if key != EVERY_COLUMN and (column := find(key)):
            markers[column] = markers[column] + more
    units = {column: unit for key, unit in settings.units.items() if (column := find(key))}
    kept = {column for key in text if key and (column := sheet.find(key))}
    columns = typed(dict(zip(names, grid.columns, strict=True)), markers, units, kept, settings, grid.separator)
    return replace(sheet, frame=pd.DataFrame(columns).set_axis(grid.index))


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
