"""CSV and TSV files. pandas parses them, once their first rows have shown how."""

import codecs
import csv
import io
import re
import warnings
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evoflock.models.data.read import numerals
from evoflock.models.data.read.grid import HEAD, Grid, body, find_header
from evoflock.models.data.read.limits import check_size
from evoflock.models.data.read.settings import ReadSettings
from evoflock.models.data.read.spelling import TEXT
from evoflock.search.errors import InputError

SEPARATORS = "\t;,|"
"""Ties go to the first, as a comma may be a decimal mark."""
_MARKED = {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16", codecs.BOM_UTF8[:2]: "utf-8"}
_ENCODINGS = 'Set data.encoding, such as "cp1252" (Western), "cp1251" (Russian) or "gb18030" (Chinese).'


def _as_utf8(name: str, data: bytes, encoding: str | None) -> bytes:
    encoding = _MARKED.get(data[:2], encoding or "utf-8")
    try:
        if encoding != "utf-8" or not data.isascii():
            data = data.decode(encoding).encode()
    except LookupError:
        raise InputError(f'There is no encoding "{encoding}". {_ENCODINGS}') from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}, line {line}, is not {encoding} text. {_ENCODINGS}") from None
    if b"\0" in data[:4]:
        raise InputError(f'{name} is not {encoding} text. If it is a table, set data.encoding, such as "utf-16-le".')
    return data


def _rows(data: bytes, separator: str, strict: bool = False) -> Any:
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _evenness(data: bytes, separator: str) -> float:
    """The largest share of the first rows that this separator cuts into one number of cells."""
    widths = Counter[int]()
    try:
        widths.update(map(len, islice(_rows(data, separator, strict=True), HEAD)))
    except csv.Error:
        widths[0] += HEAD
    return max((count / widths.total() for width, count in widths.items() if width > 1), default=0)


def _decimal_shown(rows: list[list[str]], markers: set[str]) -> str | None:
    """The mark, if a column of cells such as 0,5 shows one and no column shows the other."""
    patterns = {mark: re.compile(numerals.pattern(mark)) for mark in numerals.MARKS}
    shown: set[str] = set()
    for column in islice(zip_longest(*rows, fillvalue=""), HEAD):
        cells = {cell for cell in column if cell.lower() not in markers}
        fitting = [mark for mark, pattern in patterns.items() if all(map(pattern.fullmatch, cells))]
        shown.update(fitting if len(fitting) == 1 else ())
    return shown.pop() if len(shown) == 1 else None


def _parse(source: Path | bytes, **options: Any) -> pd.DataFrame:
    plain = {"skip_blank_lines": False, "keep_default_na": False, "compression": None}
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(io.BytesIO(source) if isinstance(source, bytes) else source, **plain, **options)


def _is_regular(cells: pd.DataFrame, data: bytes, separator: str, above: list[list[str]]) -> bool:
    """Whether every row is surely one of data. pandas fills up a short row, which would hide a lost cell."""
    gaps = cells.isna().to_numpy()
    separators = len(cells) * (cells.shape[1] - 1) + sum(len(row[1:]) for row in above)
    whole = not gaps[:, -1].any() or data.count(separator.encode()) == separators
    return bool(whole and len(cells) and (cells.shape[1] - gaps.sum(axis=1)).min() > 1)


def _irregular(name: str, data: bytes, separator: str, header: list[str], header_row: int) -> pd.DataFrame:
    """The cells as text, without blank lines and without remarks such as "(768 rows)" below the last row."""
    width, named = len(header), max(position for position, cell in enumerate(header, 1) if cell.strip())
    records: dict[int, list[str]] = {}
    place = last = -1
    try:
        for place, row in enumerate(islice(_rows(data, separator, strict=True), header_row, None)):
            if "".join(row[width:]).strip() or (len(row) < named and "".join(row[1:]).strip()):
                raise InputError(
                    f"{name}, row {header_row + place + 1}, has {len(row)} cells, but the header in row {header_row} "
                    f"has {named}. Mend that row, or set data.separator (now {separator!r}) or data.header_row."
                )
            if len(row) > 1 or width == 1 or "".join(row).strip():
                records[place] = row[:width] + [""] * (width - len(row))
                last = place if len(row) > 1 or named == 1 else last
    except csv.Error as error:
        cause = str(error).replace("\t", r"\t")
        raise InputError(f"{name}, row {header_row + place + 2}, has a stray quote ({cause}).") from None
    return pd.DataFrame(list(records.values()), pd.Index(records, int), range(width), TEXT).loc[:last]


def read_delimited(name: str, stored: bytes, settings: ReadSettings, path: Path | None) -> Grid:
    """`path` is a plain file that holds what is `stored`. pandas reads a file with several threads."""
    data = _as_utf8(name, stored, settings.encoding)
    # Excel's own way to name the separator.
    hint = re.match(rb"(?i)(?:\xef\xbb\xbf)?sep=([ -~\t])[\r\n]", data)
    separator = settings.separator or (hint[1].decode() if hint else max(SEPARATORS, key=partial(_evenness, data)))
    try:
        head = list(islice(_rows(data, separator), max(HEAD, (settings.header_row or 0) + 1)))
    except csv.Error as error:
        raise InputError(f"{name} has a stray quote in its first rows, or is not a table ({error}).") from None
    lines = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
    check_size(name, rows=lines - len(head), columns=max(map(len, head), default=0))
    at = find_header(name, [[], *head[1:]] if hint else head, settings.header_row)
    header, below = head[at], [row for row in head[at + 1 :] if row]
    # R's write.table has no cell above its row labels.
    if len(below) > 1 and all(len(row) == len(header) + 1 and row[-1].strip() for row in below):
        header = ["", *header] if len({row[0] for row in below}) == len(below) and separator != "," else header

    cells, shown = None, _decimal_shown(below, settings.usual_markers())
    markers = [case(word) for word in settings.usual_markers() | {""} for case in (str.lower, str.upper)]
    source = path if path and data == stored else data
    parse = partial(
        _parse, source, sep=separator, skiprows=at + 1, names=range(len(header)), skipinitialspace=b" " in data
    )
    # pandas ends a cell at a null, and loses a separator that follows a lone carriage return.
    safe = b"\0" not in data and not re.search(rb"\r[^\n]", data[:100_000])
    if safe and below and all(len(row) == len(header) for row in head[at + 1 :]):
        with suppress(pd.errors.ParserError):
            cells = parse(decimal=settings.decimal or shown or ".", na_values=markers)
    if cells is None or not _is_regular(cells, data, separator, head[: at + 1]):
        return body(name, header, at, _irregular(name, data, separator, header, at + 1), separator=separator)

    def parse_as_text(columns: list[int]) -> pd.DataFrame:
        return parse(usecols=columns, dtype=TEXT)

    # pandas takes some words for booleans, and gives a mixed column where words come late.
    if mixed := [at for at, kind in cells.dtypes.items() if kind in (bool, object)]:
        cells[mixed] = parse_as_text(mixed)
    cells = cells.astype({at: TEXT for at, kind in cells.dtypes.items() if kind == "str"})
    return body(name, header, at, cells, separator=separator, decimal_shown=shown, parse_as_text=parse_as_text)
