"""Where each row of a series stands in time, and how to write such a time as its file does."""

from dataclasses import dataclass, replace
from datetime import timezone, tzinfo
from itertools import permutations
from typing import Self

import numpy as np
import pandas as pd

from evoflock.models.data.read import dates
from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.read.spelling import TEXT
from evoflock.models.data.series.cadence import moments
from evoflock.models.data.series.periods import FIRST_YEAR, LAST_YEAR, Periods
from evoflock.search.errors import InputError

MOST_COLUMNS = 30


def time_columns(sheet: Sheet, time: str) -> list[str]:
    """One column, or several as in "year,week" and "year,month,day"."""
    names = [time] if sheet.find(time) else time.split(",")
    return [sheet.column(name.strip()) for name in names]


def _rise_in_steps(sheet: Sheet, columns: list[str]) -> bool:
    """Whether these columns are periods that follow one another, as measurements would not."""
    found = Periods.read(sheet, columns)
    return bool(found and np.mean(np.diff(np.unique(found[1])) == 1) > 0.5)


def _holds_spans(sheet: Sheet, name: str) -> bool:
    """Such as 2014-01-06/2014-01-12, which is how pandas writes a week."""
    column = sheet.frame[name]
    if column.dtype != TEXT or column.isna().all():
        return False
    return bool(column.str.fullmatch(r"\d{4}-\d\d-\d\d/\d{4}-\d\d-\d\d").all())


def find_time(sheet: Sheet) -> list[str]:
    """What could be the time column, each as `time_columns` takes it."""
    frame, names = sheet.frame, list(sheet.frame.columns[:MOST_COLUMNS])
    if dated := [name for name in frame.columns if sheet.kind(name) == "date" or _holds_spans(sheet, name)]:
        return dated
    if single := [name for name in names if _rise_in_steps(sheet, [name])]:
        return single
    years = [
        name for name in names if frame[name].dtype.kind == "f" and frame[name].between(FIRST_YEAR, LAST_YEAR).all()
    ]
    pairs = [list(pair) for pair in permutations(names, 2) if pair[0] in years]
    if paired := [",".join(pair) for pair in pairs if _rise_in_steps(sheet, pair)]:
        return paired
    if yearly := [name for name in years if (np.diff(np.unique(frame[name])) == 1).all() and frame[name].nunique() > 1]:
        return yearly
    return [name for name in names if dates.without_year(sheet.text(name)).fillna(False).mean() > 0.8]


def _from_parts(sheet: Sheet, columns: list[str]) -> pd.Series:
    if len(columns) != 3:
        raise InputError(
            f"{sheet.name}: two time columns are a year and then its week, month or quarter, and three are a year, "
            f"a month and a day. These are not: {', '.join(columns)}."
        )
    parts = dict(zip(("year", "month", "day"), (sheet.numbers(name).array for name in columns), strict=True))
    days = pd.to_datetime(pd.DataFrame(parts), errors="coerce")
    if days.isna().any():
        sheet.refuse(columns[-1], days.isna(), f"which with {columns[0]} and {columns[1]} makes no date.")
    return days


@dataclass(frozen=True)
class Timeline:
    columns: list[str]
    times: pd.Index
    """Each row's: numbers, or times without a zone."""
    periods: Periods | None = None
    offsets: pd.Series | None = None
    """By time, in order: how far ahead of UTC it was given."""
    zone: tzinfo | None = None
    local: bool = False
    """Whether `times` are on the local clock. A day is a step there, even when the clocks change."""

    @classmethod
    def read(cls, sheet: Sheet, time: str, periods: Periods | None = None, may_be_periods: bool = True) -> Self:
        """`periods` are those of training, if it had any."""
        columns = time_columns(sheet, time)
        if _holds_spans(sheet, columns[0]):
            first_days = sheet.text(columns[0]).str.partition("/")[0]
            sheet = replace(sheet, frame=sheet.frame.assign(**{columns[0]: first_days.astype(TEXT).array}))
        dated = sheet.kind(columns[0]) == "date" and periods is None
        if may_be_periods and not dated and (found := Periods.read(sheet, columns, periods)):
            return cls(columns, pd.Index(found[1], name=time), found[0])
        if len(columns) > 1:
            return cls(columns, pd.Index(_from_parts(sheet, columns), name=time))
        times, offsets = pd.Index(moments(sheet, time), name=time), sheet.utc_offsets(time)
        if offsets.isna().all():
            return cls(columns, times)
        ahead = offsets.fillna(pd.Timedelta(0)).to_numpy()
        local = bool(times.sort_values().diff().median() >= pd.Timedelta(hours=23))
        times = times + ahead if local else times
        zone = getattr(sheet.frame[columns[0]].dtype, "tz", None)
        return cls(columns, times, None, pd.Series(ahead, times).sort_index(), zone, local)

    def joined(self, later: Self) -> Self:
        """Able to write the times of a later file too."""
        if self.offsets is None or later.offsets is None:
            return self
        return replace(self, offsets=pd.concat([self.offsets, later.offsets]).sort_index())

    def _offsets_at(self, times: pd.Index) -> pd.TimedeltaIndex:
        assert self.offsets is not None
        return pd.TimedeltaIndex(self.offsets.iloc[(self.offsets.index.searchsorted(times, "right") - 1).clip(0)])

    def in_utc(self, times: pd.Index) -> pd.Index:
        return (times - self._offsets_at(times)).rename(times.name) if self.local else times

    def labels(self, times: pd.Index) -> pd.DataFrame:
        """The time columns for any times, past the end too."""
        if self.periods:
            return self.periods.labels(times.to_numpy(), self.columns)
        if len(self.columns) > 1:
            return pd.DataFrame(dict(zip(self.columns, (times.year, times.month, times.day), strict=True)))
        if self.zone and self.local:
            times = times.tz_localize(self.zone, ambiguous=np.zeros(len(times), bool), nonexistent="shift_forward")
        elif self.zone:
            times = times.tz_localize("UTC").tz_convert(self.zone)
        elif self.offsets is not None:
            instants, offsets = self.in_utc(times).tz_localize("UTC"), self._offsets_at(times)
            times = pd.Index([each.tz_convert(timezone(ahead)) for each, ahead in zip(instants, offsets, strict=True)])
        return pd.DataFrame({self.columns[0]: times})

    def spelled(self, times: pd.Index) -> str:
        """Some times, for a message."""
        shown = ", ".join(self.labels(times[:5]).astype(str).agg("-".join, axis=1))
        return shown if len(times) <= 5 else f"{shown} and {len(times) - 5:,} more"
