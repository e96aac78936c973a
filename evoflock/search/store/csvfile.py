"""The one writer of CSV files."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from evoflock.search.errors import InputError
from evoflock.search.store.folder import write_whole

_FORMULA = re.compile(r"\s*[-+=@]|\t")
_HARMLESS = re.compile(r"[-+/]+|[-+](\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?%?|[-+](inf|ve)", re.IGNORECASE)


def _as_text(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    # Python's writer does not quote a carriage return, which would then start a new row.
    text = cell.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def to_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe. Numbers and labels such as "+" do not."""
    table = table.rename(columns=_as_text)
    for position, (_, column) in enumerate(list(table.items())):
        if column.dtype.kind in "OU":
            table.isetitem(position, pd.Series([_as_text(cell) for cell in column.tolist()], table.index, object))
    return str(table.to_csv(index=False, lineterminator="\n")).encode(errors="backslashreplace")


def write_csv(out: Path, table: pd.DataFrame) -> int:
    """To a path that the user chose. Gives the number of rows."""
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_whole(out, to_csv(table))
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from None
    return len(table)
