"""The regular steps of a series: which step each row is, and which steps are missing."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from evoflock.models.data.read.sheet import Sheet
from evoflock.search.errors import InputError
from evoflock.search.space.base import Array

DAY = 86_400
TOLERANCE = 0.1
"""How far, in steps, a time may be from its place. Years such as 1949.083 are rounded."""
Unit = Literal["number", "second", "weekday", "month"]


def moments(sheet: Sheet, name: str) -> pd.Series:
    """A column that puts rows in order: numbers or dates, in every row."""
    column = sheet.frame[sheet.column(name)]
    if column.isna().any():
        sheet.refuse(name, column.isna(), "but every row needs its place in time.")
    if sheet.kind(name) != "number":
        return sheet.dates(name)
    numbers = sheet.numbers(name)
    if (numbers % 1).any():
        return numbers
    # 20240131 is a date, unless some neighbour shows that the column counts.
    days = pd.to_datetime(numbers.astype(np.int64).astype(str), format="%Y%m%d", errors="coerce")
    return days if numbers.between(1e7, 3e7).all() and days.notna().all() else numbers.astype(np.int64)


def _in_units(times: pd.Index, unit: Unit) -> Array:
    if unit == "number":
        return np.asarray(times, np.float64)
    if unit == "month":
        return np.asarray(times.year * 12 + times.month, np.float64)
    if unit == "weekday":
        days = times.to_numpy().astype("datetime64[D]")
        # A weekend falls between two steps.
        return np.asarray(np.busday_count(days[0], days) - 0.5 * ~np.is_busday(days))
    return np.asarray((times - times[0]).total_seconds())


@dataclass(frozen=True)
class Cadence:
    unit: Unit
    stride: float

    @classmethod
    def of(cls, times: pd.Index) -> Self:
        """From sorted, distinct times. The stride is their usual distance."""
        unit: Unit = "number"
        if isinstance(times, pd.DatetimeIndex):
            apart = np.diff(_in_units(times, "second")) / DAY
            short, usual = np.quantile(apart, [0.1, 0.5], method="lower")
            one_a_month = np.diff(_in_units(times, "month")).all()
            if (short >= 28 or (usual >= 28 and one_a_month)) and (apart % 7).any():
                unit = "month"
            else:
                unit = "weekday" if usual == 1 and times.day_of_week.max() < 5 else "second"
        apart = np.diff(_in_units(times, unit))
        shortest, short, usual = np.quantile(apart, [0, 0.1, 0.5], method="lower")
        # Where most steps have no row, the usual distance is several of them. A stray row does not set the stride.
        if short > 0 and (apart % short > 0).mean() > 0.2:
            short = shortest
        sparse = short > 0 and (apart % short == 0).all()
        return cls(unit, float(short if sparse else usual))

    def __str__(self) -> str:
        count, unit = self.stride, str(self.unit)
        if unit == "second":
            sizes = {"week": 7 * DAY, "day": DAY, "hour": 3600, "minute": 60}
            count, unit = next(((count / n, name) for name, n in sizes.items() if count % n == 0), (count, unit))
        return f"{count:g}" if unit == "number" else f"{count:g} {unit}{'s' * (count != 1)}"

    @property
    def season(self) -> int | None:
        """Steps in the calendar's next cycle: an hour, a day, a week or a year."""
        if self.unit == "number":
            return None
        cycles = {"second": (3600, DAY, 7 * DAY, 364 * DAY), "weekday": (5,), "month": (12,)}[self.unit]
        steps = [cycle / self.stride for cycle in cycles]
        if self.unit == "second" and self.stride >= 600:
            steps = steps[1:]
        return next((int(count) for count in steps if count >= 2 and count % 1 == 0), None)

    def steps(self, times: pd.Index, where: str) -> Array:
        """The step of each of these sorted, distinct times, from 0."""
        apart = np.diff(_in_units(times, self.unit)) / self.stride
        if len(odd := np.flatnonzero((np.abs(apart - apart.round()) > TOLERANCE) | (apart < 0.5))):
            before, after = times[odd[0] : odd[0] + 2].astype(str)
            raise InputError(
                f"{where}: a series needs regular steps, here of {self}, but {before} is followed by {after}. "
                "Add up or average the rows to one a step."
            )
        return np.array(np.r_[0, apart.round().cumsum()], np.int64)

    def later(self, time: Any, steps: int) -> Any:
        count = steps * self.stride
        if self.unit == "number":
            return time + (int(count) if self.stride % 1 == 0 else count)
        if self.unit == "month":
            return time + (pd.offsets.MonthEnd(int(count)) if time.is_month_end else pd.DateOffset(months=int(count)))
        return time + (pd.offsets.BDay(int(count)) if self.unit == "weekday" else pd.Timedelta(seconds=count))
