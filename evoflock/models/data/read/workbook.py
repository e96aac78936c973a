"""Excel workbooks."""

import io
import warnings
import zipfile
import zlib
from itertools import islice, zip_longest
from typing import Any

import pandas as pd

from evoflock.models.data.read.frames import as_column
from evoflock.models.data.read.grid import HEAD, Grid, body, find_header, texts
from evoflock.models.data.read.limits import check_size
from evoflock.models.data.read.settings import ReadSettings
from evoflock.models.data.read.spelling import name_key, quoted, tidy
from evoflock.search.errors import InputError, suggest


def _rows(sheet: Any) -> Any:
    # Some programs record a wrong size.
    sheet.reset_dimensions()
    return sheet.iter_rows(values_only=True)


def _holds_a_table(sheet: Any) -> bool:
    widths = [sum(map(bool, texts(row))) for row in islice(_rows(sheet), HEAD)]
    return sheet.sheet_state == "visible" and sum(width > 1 for width in widths) > 1


def _choose(name: str, sheets: list[Any], wanted: str | int | None) -> Any:
    titles = [tidy(sheet.title) for sheet in sheets]
    if wanted is None:
        tables = [sheet for sheet in sheets if _holds_a_table(sheet)] or sheets[:1]
        if len(tables) > 1:
            found = ", ".join(quoted(sheet.title) for sheet in tables)
            raise InputError(f"{name} has a table on each of the sheets {found}. Choose one with data.sheet.")
        return tables[0]
    for sheet, title in zip(sheets, titles, strict=True):
        if name_key(title) == name_key(str(wanted)):
            return sheet
    if isinstance(wanted, int) and 1 <= wanted <= len(sheets):
        return sheets[wanted - 1]
    raise InputError(f"{name} has no sheet {quoted(wanted)}. {suggest(str(wanted), titles)}")


def _cells(name: str, data: bytes, wanted: str | int | None) -> list[Any]:
    import openpyxl

    check_size(name, size=sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()))
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    rows, width = [], 0
    for row in _rows(_choose(name, book.worksheets, wanted)):
        rows.append(row)
        if row:
            check_size(name, rows=len(rows), columns=(width := max(width, len(row))))
    return rows


def read_workbook(name: str, data: bytes, settings: ReadSettings) -> Grid:
    try:
        # openpyxl warns of styles and extensions that it skips.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            rows = _cells(name, data, settings.sheet)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, LookupError, OSError, SyntaxError, ValueError):
        raise InputError(f"{name} is not an .xlsx workbook, or is damaged. Save it as .xlsx or CSV.") from None
    at = find_header(name, rows[: max(HEAD, settings.header_row or 0)], settings.header_row)
    cells = pd.DataFrame(dict(enumerate(column[1:] for column in zip_longest(*rows[at:]))), dtype=object)
    # Formatting alone makes a row part of a sheet.
    cells = cells.loc[: cells.last_valid_index()]
    return body(name, rows[at], at, cells.apply(as_column))
