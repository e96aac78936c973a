"""Numbers written as text, with either decimal mark and perhaps with their thousands grouped."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from evoflock.search.space.base import Array

MARKS = (".", ",")
_DASHES = [".", "..", "-", "--", "\u2013", "\u2014"]
_TO_ASCII = str.maketrans("０１２３４５６７８９．－\u2212\u2019", "0123456789.--'")  # noqa: RUF001
_CURRENCY = "[$\u00a2-\u00a5\u058f\u09f3\u0e3f\u20a0-\u20c0\uffe0\uffe1\uffe5\uffe6]"
_WITH_UNIT = re.compile(
    rf"-?(?P<before>{_CURRENCY}) ?-?\d[\d., ]*|[-+]?\d[\d., ]*(?P<after>(?:[^\W\d_]|[%°]|{_CURRENCY})(?:[^\W\d_]|/)*)"
)


def pattern(mark: str) -> str:
    """What a number looks like with this decimal mark. It means the same to Python and to Arrow."""
    grouping = "[, ']" if mark == "." else "[. ']"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{grouping}[0-9]{{3}})+)"
    decimal = rf"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    return rf"[-+]?(?:{decimal}(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))"


def respelled(cells: pd.Series) -> pd.Series:
    """With ASCII digits, and signs in front. A lone dash or dot, as statistics programs leave, is missing."""
    cells = cells.mask(cells.isin(_DASHES))
    if not cells.str.isascii().all():
        cells = cells.str.translate(_TO_ASCII)
    # Accounts write -5 as (5) or 5-.
    return cells.str.replace(r"^(?:\(([0-9., ]+)\)|([0-9., ]+)-)$", r"-\1\2", regex=True)


def fits(cells: pd.Series, mark: str) -> Array:
    """Which cells are numbers under this decimal mark, or are missing."""
    return np.asarray(cells.str.fullmatch(pattern(mark), na=True), bool)


def like_numbers(cells: pd.Series) -> Array:
    cells = respelled(cells)
    return fits(cells, ".") | fits(cells, ",")


def marked(cells: pd.Series) -> Array:
    """Which cells have a point or a comma."""
    return np.asarray(cells.str.contains("[.,]", na=False), bool)


def parse(cells: pd.Series, mark: str) -> pd.Series:
    """The nearest floats, or integers where those would lose digits. Every cell `fits`."""
    grouping = "[, ']" if mark == "." else "[. ']"
    plain = cells.str.replace(grouping, "", regex=True).str.replace(",", ".")
    if plain.str.fullmatch("-?[0-9]{1,18}", na=False).all():
        return plain.astype("int64[pyarrow]").astype(np.int64)
    return plain.astype("float64[pyarrow]").astype(np.float64)


def usual_unit(cells: pd.Series) -> tuple[str, Array]:
    """The commonest unit beside the numbers, such as the "kg" of "12 kg" or the "$" of "$5", and where it is."""
    matches = map(_WITH_UNIT.fullmatch, cells.fillna("").tolist())
    units = [match and (match["before"] or match["after"]) for match in matches]
    unit = next((unit for unit, _ in Counter(filter(None, units)).most_common(1)), "")
    return unit, np.array([each == unit for each in units], bool)
