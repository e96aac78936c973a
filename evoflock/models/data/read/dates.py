"""Dates written as text."""

import pandas as pd

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME = r"(?:[T ,]+\d\d?:\d\d.*)?$"
_YEAR_FIRST = rf"^[12]\d{{3}}(?:[-/.]\d\d?[-/.]\d\d?|[-/](?:0\d|1[012])|年\d\d?月(?:\d\d?日)?){_TIME}"
_YEAR_LAST = rf"^\d\d?(?:[-/]\d\d?[-/]|\.\d\d?\.)(?:\d\d)?\d\d{_TIME}"
_NAMED = rf"(?i)^(?:\d\d?[- ]?{_MONTH}[-, ]*(?:\d\d)?\d\d|{_MONTH}[-. ]+(?:\d\d?,? )?\d{{4}}){_TIME}"
_PARTS = r"^(\d+)\D(\d+)\D(\d+)"


def like_dates(cells: pd.Series) -> pd.Series:
    return cells.str.match(_YEAR_FIRST) | cells.str.match(_YEAR_LAST) | cells.str.match(_NAMED)


def year_last(cells: pd.Series) -> pd.Series:
    """The cells in which the day may come before or after the month."""
    return cells[cells.str.match(_YEAR_LAST)]


def shows_day_first(cells: pd.Series) -> bool | None:
    """What cells with the year last show: a number over 12 is a day, and dots go with the day first."""
    first, second = (cells.str.replace(_PARTS + ".*", part, regex=True).astype(int) for part in (r"\1", r"\2"))
    days, months = (first > 12).sum(), (second > 12).sum()
    if days or months:
        return bool(days >= months)
    return True if (first == second).all() or cells.str.match(r"\d+\.").all() else None


def parse(cells: pd.Series, day_first: bool) -> pd.Series:
    """Times in UTC without a zone, and NaT for a cell that is no date. No cell is missing."""
    text = cells.where(like_dates(cells)).str.replace("[年月]", "-", regex=True).str.replace("日|-$", "", regex=True)
    turned = year_last(cells).str.replace(_PARTS, r"\3-\2-\1" if day_first else r"\3-\1-\2", regex=True)
    # The centuries of two-digit years, as POSIX has them.
    turned = turned.str.replace(r"^(69|[789]\d)-", r"19\1-", regex=True).str.replace(r"^(\d\d)-", r"20\1-", regex=True)
    text[turned.index] = turned
    parsed = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
    worded = text[parsed.isna() & text.str.contains(f"(?i){_MONTH}|[ap]m$", na=False)]
    if len(worded):
        parsed[worded.index] = pd.to_datetime(worded, format="mixed", utc=True, errors="coerce").dt.as_unit("us")
    return parsed.dt.tz_localize(None)


def utc_offsets(cells: pd.Series) -> pd.Series:
    """How far ahead of UTC each time says that it is, and NaT where it does not say."""
    parts = cells.str.extract(r"\d:\d\d[\d:.]* ?(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?|(?P<utc>Z|UTC))$")
    minutes = 60 * parts["hours"].astype(float) + parts["minutes"].astype(float).fillna(0)
    ahead = minutes.where(parts["sign"].fillna("") != "-", -minutes).where(parts["utc"].isna(), 0)
    return pd.to_timedelta(ahead, unit="min")


def without_year(cells: pd.Series) -> pd.Series:
    """Which cells are a day and a month only, such as "5 Jan", "Jan-05" or "01/05"."""
    return cells.str.fullmatch(rf"(?i)\d\d?[-. ]*{_MONTH}|{_MONTH}[-. ]*\d\d?|\d\d?[-/]\d\d?|\d\d?\.\d\d?\.")
