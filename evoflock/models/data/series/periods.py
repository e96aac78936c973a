"""Times that are a year and a week, month or quarter of it: 201453, 2014-W53, 2014.01, Jan-14, or two columns."""

import calendar
import re
from dataclasses import dataclass
from datetime import date
from itertools import takewhile
from typing import Literal, Self

import numpy as np
import pandas as pd

from evoflock.models.data.read.sheet import Sheet
from evoflock.search.space.base import Array

Calendar = Literal["quarters", "months", "ISO weeks", "CDC weeks", "52 weeks", "53 weeks"]
WEEKS: tuple[Calendar, ...] = ("ISO weeks", "CDC weeks", "52 weeks", "53 weeks")
PARTS = {"quarters": 4, "months": 12, "ISO weeks": 52, "CDC weeks": 52, "52 weeks": 52, "53 weeks": 53}
FIRST_YEAR, LAST_YEAR = 1600, 2400
_MONTHS = [name.lower() for name in calendar.month_abbr]
_PART_NAME = r"(?:(?:[wqm]|wk|kw|week|quarter|month)[-_. ]?)?"
_YEAR_AND_PART = re.compile(rf"(?i)(?P<year>\d{{4}})(?P<between>[-_/.,]? ?{_PART_NAME})(?P<part>\d\d?)")
_PART_AND_YEAR = re.compile(
    rf"(?i)(?P<before>{_PART_NAME})(?P<part>\d\d?)(?P<between>[-_/ ]|, ?| of )(?P<year>\d{{4}})"
)
_WITH_POINT = "{year}.{part:02}"
_MONTH_AND_YEAR = re.compile(r"(?P<month>[A-Za-z]{3})(?P<between>[- ])(?P<year>\d\d)")


def _first_steps(counted_in: Calendar) -> Array:
    """The step with which each year begins, from `FIRST_YEAR` on."""
    years = np.arange(FIRST_YEAR, LAST_YEAR + 2)
    if counted_in not in ("ISO weeks", "CDC weeks"):
        return np.asarray(years * PARTS[counted_in])
    # Week 1 holds 4 January. An ISO week starts on Monday, as the ordinals do, and a CDC week on Sunday.
    fourths = np.array([date(year, 1, 4).toordinal() for year in years])
    return np.asarray((fourths - (counted_in == "ISO weeks")) // 7)


def _split(cell: str) -> tuple[int, int, str] | None:
    """The year, the part, and a format that writes them in the same way."""
    if found := _YEAR_AND_PART.fullmatch(cell):
        digits = "02" if len(found["part"]) == 2 else ""
        return int(found["year"]), int(found["part"]), f"{{year}}{found['between']}{{part:{digits}}}"
    if found := _PART_AND_YEAR.fullmatch(cell):
        digits = "02" if len(found["part"]) == 2 else ""
        return int(found["year"]), int(found["part"]), f"{found['before']}{{part:{digits}}}{found['between']}{{year}}"
    if (found := _MONTH_AND_YEAR.fullmatch(cell)) and found["month"].lower() in _MONTHS:
        year = int(found["year"]) + (1900 if int(found["year"]) >= 69 else 2000)
        return year, _MONTHS.index(found["month"].lower()), f"{{month}}{found['between']}{{short_year:02}}"
    return None


def _written(sheet: Sheet, name: str, known_form: str | None) -> list[str]:
    """Beside 2014.01, the number 2014.1 is 2014.10 that has lost its zero."""
    cells = sheet.text(name).fillna("")
    if not cells.str.fullmatch(r"\d{4}\.\d\d?").all():
        return list(cells)
    if known_form == _WITH_POINT or cells.str.contains(r"\.0").any():
        return list(cells.str.ljust(len("2014.10"), "0"))
    return list(sheet.as_written([name]).text(name))


def _years_and_parts(sheet: Sheet, columns: list[str], known_form: str | None) -> tuple[Array, Array, str] | None:
    cells = [_written(sheet, name, known_form) for name in columns]
    if len(cells) == 2:
        months = [_MONTHS.index(part[:3].lower()) if part[:3].lower() in _MONTHS[1:] else part for part in cells[1]]
        cells = [[f"{year}-{month}" for year, month in zip(cells[0], months, strict=True)]]
    found = list(takewhile(bool, map(_split, cells[0])))
    if len(cells) > 1 or len(found) < len(cells[0]):
        return None
    years, parts, forms = zip(*found, strict=True)
    # A part of one digit shows whether parts are padded.
    return np.array(years), np.array(parts), forms[int(np.argmin(parts))]


@dataclass(frozen=True)
class Periods:
    """Numbers the periods in a row. The fields are saved with a model."""

    counted_in: Calendar
    form: str

    @classmethod
    def read(cls, sheet: Sheet, columns: list[str], before: Self | None = None) -> tuple[Self, Array] | None:
        """The periods in one column or two, if there are any, and each row's step. `before` are those of training."""
        if not (found := _years_and_parts(sheet, columns, before.form if before else None)):
            return None
        years, parts, form = found
        if years.min() < FIRST_YEAR or years.max() > LAST_YEAR or parts.max() > 53:
            return None
        letters = re.sub(r"\{.*?\}|[^a-z]", "", form.lower())
        weekly = "w" in letters or parts.max() > 12 or (before is not None and before.counted_in in WEEKS)
        quarterly = "q" in letters or (before.counted_in == "quarters" if before else parts.max() == 4)
        if "{month}" in form and np.count_nonzero(np.diff(years)) > len(years) / 2:
            # "Jan-05" is then a day, since its number changes from row to row.
            return None
        if parts.min() == 0:
            if not weekly or form == _WITH_POINT or len(np.unique(years)) == 1:
                return None
            reason = "a week 0, which is the rest of the week before. Add its cases to that week, or give dates."
            sheet.refuse(columns[-1], parts == 0, reason)
        # Years differ on which has a week 53. The calendar that leaves the fewest gaps is the file's.
        calendars = WEEKS if weekly else ("quarters",) if quarterly else ("months",)
        ways = [cls(each, form) for each in sorted(calendars, key=lambda each: not before or each != before.counted_in)]
        fitting = [(way, steps) for way in ways if (steps := way._steps(years, parts)) is not None]
        return min(fitting, key=lambda each: np.ptp(each[1]), default=None)

    def _steps(self, years: Array, parts: Array) -> Array | None:
        firsts = _first_steps(self.counted_in)
        steps = firsts[years - FIRST_YEAR] + parts - 1
        return np.asarray(steps) if (steps < firsts[years - FIRST_YEAR + 1]).all() else None

    def labels(self, steps: Array, columns: list[str]) -> pd.DataFrame:
        """These steps, written as the file has them."""
        firsts = _first_steps(self.counted_in)
        places = np.searchsorted(firsts, steps, "right") - 1
        years, parts = FIRST_YEAR + places, steps - firsts[places] + 1
        if len(columns) == 2:
            return pd.DataFrame(dict(zip(columns, (years, parts), strict=True)))
        written = pd.Series([
            self.form.format(year=year, short_year=year % 100, part=part, month=calendar.month_abbr[min(part, 12)])
            for year, part in zip(years.tolist(), parts.tolist(), strict=True)
        ], dtype="str")  # fmt: skip
        return (written.astype(np.int64) if written.str.isdigit().all() else written).to_frame(columns[0])
