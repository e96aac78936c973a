"""Compares rows to predict with those of the training. A whole column unlike them stops; odd rows are marked."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from evoflock.search.space.base import Array

FEWEST_ROWS = 5
"""Fewer say nothing of a whole column."""
QUANTILES = [0, 0.01, 0.05, 0.95, 0.99, 1]
FEW_VALUES = 10


def _widened(low: float, high: float, margin: float, factor: float) -> tuple[float, float]:
    """An amount that is always positive is far away at a fraction of its lowest, however wide its range."""
    return max(low - margin, low / factor) if low > 0 else low - margin, high + margin


def _outside(values: Array, ends: tuple[float, float]) -> Array:
    return np.asarray((values < ends[0]) | (values > ends[1]))


@dataclass(frozen=True)
class SeenNumbers:
    """A numeric column in training. The fields are saved with a model."""

    missing: float
    quantiles: list[float]
    has_zeros: bool
    """Zeros are left out of the quantiles, since they are the same in any unit."""

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        values = column.dropna().to_numpy()
        others = values[values != 0] if values.any() else np.zeros(1)
        quantiles = np.quantile(others, QUANTILES)
        if len(np.unique(others)) <= FEW_VALUES:
            quantiles = np.repeat(quantiles[[0, -1]], len(QUANTILES) // 2)
        return cls(float(column.isna().mean()), quantiles.tolist(), bool((values == 0).any()))

    def _judged(self, column: pd.Series) -> Array:
        return np.asarray(column.notna() & ((column != 0) | (not self.has_zeros)))

    def odd(self, column: pd.Series) -> Array:
        lowest, low, _, _, high, highest = self.quantiles
        return self._judged(column) & _outside(column.to_numpy(), _widened(lowest, highest, high - low, 2))

    def unlike(self, column: pd.Series) -> str | None:
        values = column.to_numpy()[self._judged(column)]
        if len(values) < FEWEST_ROWS:
            return None
        lowest, low, usual_low, usual_high, high, highest = self.quantiles
        margin, middle = (high - low) / 10, np.median(values)
        mostly_beyond = _outside(values, _widened(low, high, margin, 1.25)).mean() > 0.5
        # A subgroup, such as the oldest patients, is unusual too, but stays within what was seen.
        shifted = not usual_low <= middle <= usual_high
        often_unseen = _outside(values, _widened(lowest, highest, margin, 1.25)).mean() > 0.2
        if mostly_beyond or (shifted and often_unseen):
            return f"has a median of {middle:.4g}, but was mostly from {usual_low:.4g} to {usual_high:.4g} in training"
        return None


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


def unlike_training(seen: SeenNumbers | SeenLabels, column: pd.Series) -> str | None:
    """The rest of a sentence that says how, if the column as a whole is."""
    if column.isna().all() and len(column) >= FEWEST_ROWS and seen.missing ** len(column) < 1e-3:
        return "is empty, but had values in training"
    return seen.unlike(column)


def oddities(name: str, seen: SeenNumbers | SeenLabels, column: pd.Series) -> dict[str, Array]:
    """Words for the output, each with the rows that they are for."""
    what = "an unknown category" if isinstance(seen, SeenLabels) else "far outside the training range"
    return {
        f"{name} is {what}": seen.odd(column),
        f"{name} is empty": np.asarray(column.isna()) & (seen.missing == 0),
    }
