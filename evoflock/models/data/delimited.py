"""CSV and TSV files."""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
from pyarrow import csv as arrow_csv

from evoflock.models.data.layout import HEAD, Grid, body, find_header
from evoflock.models.data.limits import check_size
from evoflock.models.data.read_settings import ReadSettings
from evoflock.search.errors import InputError

SEPARATORS = "\t;,|"
"""Ties go to the first, as a comma may be a decimal mark."""
_MARKED = {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16", codecs.BOM_UTF8[:2]: "utf-8"}
_ENCODINGS = 'Set data.encoding, such as "cp1252" (Western), "cp1251" (Russian) or "gb18030" (Chinese).'


def _as_utf8(name: str, data: bytes, encoding: str | None) -> bytes:
    encoding = _MARKED.get(data[:2], encoding or "utf-8")
    if encoding == "utf-8" and data.isascii() and b"\0" not in data[:4]:
        return data
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise InputError(f'There is no encoding "{encoding}". {_ENCODINGS}') from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}, line {line}, is not {encoding} text. {_ENCODINGS}") from None
    if "\0" in text[:4]:
        raise InputError(f'{name} is not {encoding} text. If it is a table, set data.encoding, such as "utf-16-le".')
    return text.encode()


def _rows(data: bytes, separator: str, strict: bool = False) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _separator(data: bytes) -> str:
    """The one that cuts the largest share of the rows into one number of cells."""

    def evenness(separator: str) -> float:
        widths = Counter[int]()
        try:
            widths.update(map(len, islice(_rows(data, separator, strict=True), HEAD)))
        except csv.Error:
            widths[0] += HEAD
        return max((count / widths.total() for width, count in widths.items() if width > 1), default=0)

    return max(SEPARATORS, key=evenness)


def _quickly(data: bytes, separator: str, skip: int, width: int) -> list[pa.Array] | None:
    """The columns, unless rows differ in length or quotes are in unusual places."""
    quotes = b'"' in data
    if separator == " " or (quotes and (data.count(b'"') % 2 or f'{separator} "'.encode() in data)):
        return None
    names = [str(position) for position in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(data),
            arrow_csv.ReadOptions(
                use_threads=False, block_size=1 << 24, column_names=names, skip_rows_after_names=skip
            ),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=quotes, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]


def _row_by_row(name: str, data: bytes, separator: str, skip: int, header: list[str]) -> list[pa.Array]:
    width, named = len(header), max(position for position, cell in enumerate(header, 1) if cell.strip())
    rows: list[list[str]] = []
    end = 0
    try:
        for row in islice(_rows(data, separator, strict=True), skip, None):
            if "".join(row[width:]).strip() or (len(row) < named and "".join(row[1:]).strip()):
                raise InputError(
                    f"{name}, row {skip + len(rows) + 1}, has {len(row)} cells, but the header in row {skip} has "
                    f"{named}. Mend that row, or set data.separator (now {separator!r}) or data.header_row."
                )
            rows.append(row[:width] + [""] * (width - len(row)))
            end = len(rows) if len(row) > 1 or named == 1 else end
    except csv.Error as error:
        raise InputError(f"{name}, row {skip + len(rows) + 1}, has a stray quote ({error}).") from None
    # Lines without a separator below the last row are remarks, such as "(768 rows)".
    return [pa.array([row[position] or None for row in rows[:end]], pa.string()) for position in range(width)]


def read_delimited(name: str, data: bytes, settings: ReadSettings) -> Grid:
    data = _as_utf8(name, data, settings.encoding)
    # Excel's own way to name the separator.
    hint = chr(data[4]) if data[:4].lower() == b"sep=" and data[5:6] in (b"\r", b"\n") else None
    separator = settings.separator or hint or _separator(data)
    try:
        head = list(islice(_rows(data, separator), max(HEAD, settings.header_row or 0)))
    except csv.Error as error:
        raise InputError(f"{name} has a stray quote in its first rows, or is not a table ({error}).") from None
    check_size(name, rows=data.count(b"\n") - len(head), columns=max(map(len, head), default=0))
    at = find_header(name, [[], *head[1:]] if hint else head, settings.header_row)
    header, below = head[at], [row for row in head[at + 1 :] if row]
    # R's write.table has no cell above its row labels.
    if len(below) > 1 and all(len(row) == len(header) + 1 and row[-1].strip() for row in below):
        header = ["", *header] if len({row[0] for row in below}) == len(below) and separator != "," else header
    columns = _quickly(data, separator, at + 1, len(header)) or _row_by_row(name, data, separator, at + 1, header)
    return body(name, header, at, columns, separator)
