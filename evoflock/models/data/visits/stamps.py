"""Which rows are one visit, where the column of visits holds time stamps."""

import pandas as pd

from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.read.spelling import quoted
from evoflock.models.data.series.cadence import DAY, moments
from evoflock.search.errors import Answer, Question

DIGIT_FORMATS = {10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
UNITS_A_DAY = {
    "years": 1 / 365.25,
    "days": 1,
    "hours": 24,
    "minutes": 1440,
    "seconds": DAY,
    "milliseconds": DAY * 10**3,
    "microseconds": DAY * 10**6,
    "nanoseconds": DAY * 10**9,
}
UNIX_DAYS, SPREADSHEET_DAYS = (3_650, 25_600), (29_000, 51_200)
"""The years from 1980 to 2040, as each counts them."""
RARE = 0.02


def _times(sheet: Sheet, name: str) -> pd.Series:
    """Dates, also where they are written as 202401311405, or else numbers."""
    times = moments(sheet, name)
    if times.dtype.kind != "i" or not (form := DIGIT_FORMATS.get(len(str(times.min())))):
        return times
    parsed = pd.to_datetime(times.astype(str), format=form, errors="coerce")
    return parsed if parsed.dt.year.between(1900, 2100).all() else times


def visit_of_each_row(sheet: Sheet, name: str, span: float | None) -> pd.Series:
    """What is equal within a visit and rises between visits. Unless `span` says otherwise, a day is one."""
    if span == 0:
        return moments(sheet, name)
    times = _times(sheet, name)
    if times.dtype.kind != "M":
        return times // span if span else times
    local = times + sheet.utc_offsets(name).fillna(pd.Timedelta(0)).array
    return local.dt.floor(pd.Timedelta(days=span or 1))


def _counts_from_an_epoch(times: pd.Series, gaps: pd.Series, day: float) -> bool:
    """Whether these are present-day times in that unit, and a patient often has several in a day."""
    epoch = SPREADSHEET_DAYS if day == 1 else UNIX_DAYS if day >= DAY else None
    if epoch is None or not (times / day).between(*epoch).all():
        return False
    return bool((gaps < day / 2).mean() > RARE and gaps.max() > day / 2)


def _come_in_bursts(gaps: pd.Series, day: float) -> bool:
    """Whether the gaps are either hours at most or days, with hardly any between."""
    short, long = (gaps < day / 4).mean(), (gaps > day * 3 / 4).mean()
    return bool(min(short, long) > RARE and 1 - short - long < min(short, long) / 10)


def ask_if_time_stamps(rows: pd.DataFrame, name: str) -> None:
    """Numbers may count visits, or be time stamps that would split one into many. `rows` are in order of visit."""
    if rows["visit"].dtype.kind == "M":
        return
    gaps = rows.drop_duplicates(["patient", "visit"]).groupby("patient")["visit"].diff().dropna()
    units = {unit: day for unit, day in UNITS_A_DAY.items() if _counts_from_an_epoch(rows["visit"], gaps, day)}
    units = units or {unit: day for unit, day in UNITS_A_DAY.items() if _come_in_bursts(gaps, day)}
    if units:
        raise Question(
            f"A patient's values of {quoted(name)} often lie close together, as time stamps within one visit do. "
            "Taking each for a visit would make the test score too good.",
            *(Answer(f"it counts {unit}, and a day is a visit", {"visit_span": day}) for unit, day in units.items()),
            Answer("each value is a visit", {"visit_span": 0}),
        )
