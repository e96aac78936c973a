"""Compares rows to predict with those of the training. A whole column unlike them stops; odd rows are marked."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import pandas as pd

from evoflock.search.space.base import Array

FEWEST_ROWS = 5
"""Fewer say nothing of a whole column."""
FEWEST_IF_SPARSE = 20
"""Of a column that is nearly all zeros, training too saw few other values, and so little of their range."""
QUANTILES = [0, 0.01, 0.05, 0.95, 0.99, 1]
SIZE_QUANTILES = [0.01, 0.15, 0.5, 0.85, 0.99]
FEW_VALUES, FEWEST_OF_A_CODE, FEWEST_SIZES = 12, 3, 10
LARGEST_CODE = 20
SOMETIMES = 0.1
OFTEN = 0.2
"""A subgroup, such as the oldest patients, is unusual, but has less than this share of values that were never seen."""
CALENDARS = ((1900, 2100), (190_001, 210_053), (19_000_101, 21_001_231), (9e8, 2.2e9))
"""The ranges of years, of months and weeks such as 202401, of dates such as 20240131, and of Unix times."""


def _widened(low: float, high: float, margin: float, factor: float) -> tuple[float, float]:
    """An amount that is always positive is far away at a fraction of its lowest, however wide its range."""
    return max(low - margin, low / factor) if low > 0 else low - margin, high + margin


def _outside(values: Array, ends: tuple[float, float]) -> Array:
    return np.asarray((values < ends[0]) | (values > ends[1]))


def _log_sizes(values: Array) -> Array:
    """A change of unit moves these all alike."""
    return np.asarray(np.log(np.abs(values[values != 0])))


@dataclass(frozen=True)
class SeenNumbers:
    """A numeric column in training. The fields are saved with a model."""

    missing: float
    quantiles: list[float]
    has_zeros: bool
    """Zeros are left out of the quantiles, since they are the same in any unit."""
    log_sizes: list[float] | None = None
    """Their `SIZE_QUANTILES`."""
    codes: list[float] | None = None
    """Every value, if they are two or a few small whole numbers, and each is common."""
    calendar: tuple[float, float] | None = None
    """The one of `CALENDARS` that it counts in. New rows are expected to be later."""
    rises: bool = False
    """Whether it rose from row to row, as the number of a week or a wave does."""

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        values = column.dropna().to_numpy()
        others = values[values != 0] if values.any() else np.zeros(1)
        distinct, counts = np.unique(values, return_counts=True)
        few = 0 < len(distinct) <= FEW_VALUES
        quantiles = np.quantile(others, [0, 0, 0, 1, 1, 1] if few else QUANTILES)
        like_codes = len(distinct) == 2 or bool(((distinct % 1 == 0) & (np.abs(distinct) <= LARGEST_CODE)).all())
        calendars = [ends for ends in CALENDARS if not _outside(others, ends).any()]
        return cls(
            missing=float(column.isna().mean()),
            quantiles=quantiles.tolist(),
            has_zeros=bool((values == 0).any()),
            log_sizes=np.quantile(_log_sizes(values), SIZE_QUANTILES).tolist() if len(distinct) > FEW_VALUES else None,
            codes=distinct.tolist() if few and like_codes and counts.min() >= FEWEST_OF_A_CODE else None,
            calendar=calendars[0] if calendars else None,
            rises=bool(len(distinct) > 2 and (np.diff(values) >= 0).all()),
        )

    def _judged(self, column: pd.Series) -> Array:
        judged = column.notna() & ((column != 0) | (not self.has_zeros))
        return np.asarray(judged & ~column.between(*self.calendar) if self.calendar else judged)

    def odd(self, column: pd.Series) -> Array:
        lowest, low, _, _, high, highest = self.quantiles
        if self.codes:
            return self._judged(column) & ~np.isin(column, self.codes)
        return self._judged(column) & _outside(column.to_numpy(), _widened(lowest, highest, high - low, 2))

    def _goes_on(self, column: pd.Series) -> bool:
        lowest, *_, highest = self.quantiles
        return self.rises and bool(column.dropna().between(highest, 2 * highest - lowest).all())

    def _is_recoded(self, column: pd.Series, codes: list[float]) -> bool:
        unseen = column[self.odd(column)].to_numpy()
        # A flag that went from 0 and 1 to 1 and 2 has few unseen values if it is rare.
        replaced = len(codes) == 2 and len(unseen) > 0 and not np.isin(codes, column).all()
        beyond = _outside(unseen, (codes[0], codes[-1])).sum()
        return bool(replaced or beyond > OFTEN * column.count() or len(unseen) > column.count() / 2)

    def _is_rescaled(self, values: Array) -> bool:
        """Other units may leave a wide column within its range. Unlike a subgroup, they leave it as wide."""
        if self.log_sizes is None or np.count_nonzero(values) < FEWEST_SIZES:
            return False
        sizes = _log_sizes(values)
        _, low, middle, high, _ = np.quantile(sizes, SIZE_QUANTILES)
        smallest, seen_low, seen_middle, seen_high, largest = self.log_sizes
        width, seen_width = high - low, seen_high - seen_low
        extreme = _outside(sizes, (smallest, largest)).mean()
        by_chance = 2.5 * seen_width / np.sqrt(len(values))
        moved = abs(middle - seen_middle) > max(np.log(1.8 if extreme > 0.5 else 5), by_chance)
        return bool(moved and extreme > SOMETIMES and 0.7 * seen_width <= width <= 1.5 * seen_width)

    def unlike(self, column: pd.Series) -> str | None:
        if column.count() < FEWEST_ROWS or self._goes_on(column):
            return None
        if self.codes:
            if not self._is_recoded(column, self.codes):
                return None
            known = ", ".join(f"{code:g}" for code in self.codes)
            return f"has values such as {column[self.odd(column)].iloc[0]:g}, but in training it had {known}"
        values = column.to_numpy()[self._judged(column)]
        if len(values) < max(FEWEST_ROWS, min(FEWEST_IF_SPARSE, SOMETIMES * column.count())):
            return None
        lowest, low, usual_low, usual_high, high, highest = self.quantiles
        middle, unseen = np.median(values), _outside(values, _widened(lowest, highest, (high - low) / 10, 1.25))
        shifted = not usual_low <= middle <= usual_high
        if unseen.mean() > (OFTEN if shifted and unseen.sum() >= FEWEST_ROWS else 0.5) or self._is_rescaled(values):
            return f"has a median of {middle:.4g}, but was mostly from {usual_low:.4g} to {usual_high:.4g} in training"
        return None


@dataclass(frozen=True)
class SeenScale:
    """A numeric column of a model of format 1, which has only what its scaling shows."""

    missing: float
    centre: float
    spread: float

    def _beyond(self, column: pd.Series, spreads: float) -> Array:
        """Never a rare flag, or the next year, however many spreads from the mean they are."""
        values = column.to_numpy()
        flag = 0 <= self.centre <= 1 and np.isin(values, [0, 1])
        next_to_usual = (values % 1 == 0) & (np.abs(values - self.centre) <= 2 * self.spread + 1)
        ends = _widened(self.centre - 2 * self.spread, self.centre + 2 * self.spread, (spreads - 2) * self.spread, 3)
        return np.asarray(_outside(values, ends) & (values != 0) & ~(flag | next_to_usual))

    def odd(self, column: pd.Series) -> Array:
        return self._beyond(column, spreads=8)

    def unlike(self, column: pd.Series) -> str | None:
        if column.count() < FEWEST_ROWS or self._beyond(column.dropna(), spreads=4).mean() <= 0.5:
            return None
        return f"has a median of {column.median():.4g}, but was around {self.centre:.4g} in training"


@dataclass(frozen=True)
class SeenLabels:
    """A categorical column in training. The fields are saved with a model."""

    missing: float
    levels: list[str]
    other: float
    """The share of new rows that can be expected to have none of the levels."""

    @classmethod
    def of(cls, column: pd.Series, levels: list[str]) -> Self:
        counts = column.value_counts()
        unlisted = counts[~counts.index.isin(levels) | (counts == 1)].sum()
        return cls(float(column.isna().mean()), levels, float(unlisted / max(1, counts.sum())))

    def _unknown(self, column: pd.Series) -> Array:
        return np.asarray(column.notna() & ~column.isin(self.levels))

    def odd(self, column: pd.Series) -> Array:
        return self._unknown(column) & (self.other < 0.1)

    def unlike(self, column: pd.Series) -> str | None:
        unknown, filled = self._unknown(column), column.count()
        if filled < FEWEST_ROWS or unknown.sum() <= filled * (1 + self.other) / 2:
            return None
        known = ", ".join(f'"{level}"' for level in self.levels[:6] if level)
        return f'has categories such as "{column[unknown].iloc[0]}", but in training it had {known}'


Seen: TypeAlias = SeenNumbers | SeenScale | SeenLabels


def _is_emptied(seen: Seen, column: pd.Series) -> bool:
    return bool(column.isna().all() and len(column) >= FEWEST_ROWS and seen.missing ** len(column) < 1e-3)


def unlike_training(seen: Mapping[str, Seen], rows: pd.DataFrame, dates: Collection[str]) -> dict[str, str | None]:
    """For each column, the rest of a sentence that says how, if it is as a whole. Dates are expected to be later."""
    found = {name: each.unlike(rows[name]) for name, each in seen.items() if name not in dates}
    subgroup = any(rows[name].nunique() == 1 for name in seen)
    for name, each in seen.items():
        # What was often empty may never be filled for a subgroup, as pregnancies are not for men.
        if _is_emptied(each, rows[name]) and not (subgroup and each.missing >= SOMETIMES):
            found[name] = "is empty, but had values in training"
    return found


def oddities(seen: Mapping[str, Seen], rows: pd.DataFrame, dates: Collection[str]) -> dict[str, Array]:
    """Words for the output, each with the rows that they are for."""
    marks = {}
    for name, each in seen.items():
        column = rows[name]
        coded = isinstance(each, SeenLabels) or (isinstance(each, SeenNumbers) and each.codes)
        if name not in dates:
            what = "an unknown category" if coded else "far outside the training range"
            marks[f"{name} is {what}"] = each.odd(column)
        marks[f"{name} is empty"] = np.asarray(column.isna()) & (each.missing == 0 or _is_emptied(each, column))
    return marks
