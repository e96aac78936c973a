"""Numbers written as text, with either decimal mark and perhaps with their thousands grouped."""

import pyarrow as pa
import pyarrow.compute as pc

from evoflock.models.data.words import bytes_of
from evoflock.search.space import Array

MARKS = (".", ",")
_DASHES = pa.array([".", "..", "-", "--", "\u2013", "\u2014"])
_WITH_UNIT = r"^(?:-?(?P<before>\p{Sc}) ?-?\d[\d., ]*|[-+]?\d[\d., ]*(?P<after>(?:[\pL%°]|\p{Sc})[\pL/²³]*))$"


def _pattern(decimal: str) -> str:
    grouping = "[, ']" if decimal == "." else "[. ']"
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+)"
    return rf"(?i)^[-+]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf|infinity)$"


def plainly(cells: pa.Array) -> pa.Array | None:
    """The numbers, if every cell is one as Python writes it. Each is the nearest float, as with `float`."""
    try:
        # Arrow goes through a whole column even after a failure, and failures are slow.
        cells[:20].cast(pa.float64())
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def respelled(cells: pa.Array) -> pa.Array:
    """With ASCII digits, and signs in front. A lone dash or dot, as statistics programs leave, is missing."""
    cells = pc.if_else(pc.is_in(cells, _DASHES), None, cells)
    if not (written := bytes_of(cells)).isascii():
        for wide, narrow in zip("０１２３４５６７８９．－\u2212\u2019", "0123456789.--'", strict=True):  # noqa: RUF001
            cells = pc.replace_substring(cells, wide, narrow)
    if b"-" in written or b")" in written:
        # Accounts write -5 as (5) or 5-.
        cells = pc.replace_substring_regex(cells, r"^(?:\(([\d., ]+)\)|([\d., ]+)-)$", r"-\1\2")
    return cells


def fits(cells: pa.Array, decimal: str) -> Array:
    """Which cells are numbers under this decimal mark, or are missing."""
    return pc.match_substring_regex(cells, _pattern(decimal)).fill_null(True).to_numpy(False)  # type: ignore[no-any-return]


def like_numbers(cells: pa.Array) -> Array:
    cells = respelled(cells)
    return fits(cells, ".") | fits(cells, ",")


def marked(cells: pa.Array) -> Array:
    """Which cells have a point or a comma."""
    return pc.match_substring_regex(cells, "[.,]").fill_null(False).to_numpy(False)  # type: ignore[no-any-return]


def parse(cells: pa.Array, decimal: str) -> pa.Array:
    """Every cell `fits`."""
    written = bytes_of(cells)
    for grouping in " '" + ("," if decimal == "." else "."):
        cells = pc.replace_substring(cells, grouping, "") if grouping.encode() in written else cells
    return pc.replace_substring(cells, ",", ".").cast(pa.float64())


def usual_unit(cells: pa.Array) -> tuple[str, Array]:
    """The commonest unit beside the numbers, such as the "kg" of "12 kg" or the "$" of "$5", and where it is."""
    parts = pc.extract_regex(cells, _WITH_UNIT).flatten()
    units = pc.binary_join_element_wise(*parts, "").to_pandas()
    unit = next(iter(units.value_counts().index), "")
    return unit, (units == unit).to_numpy(bool)
