"""Compares a series to forecast with that of the training. A whole column unlike it stops; odd steps are marked."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from evoflock.search.space.base import Array

OTHER_SCALE = 3
"""A stretch is in other units if it is this many times smaller, or larger, than any like it in training."""


def _sizes(column: pd.Series) -> pd.Series:
    """Without zeros, which are the same in any unit."""
    return column[column != 0].dropna().abs()


@dataclass(frozen=True)
class SeenSteps:
    """A column of a series in training. The fields are saved with a model."""

    low: float
    high: float
    stretches: list[tuple[int, float, float]] = field(default_factory=list)
    """For lengths that double: the length, and the least and the greatest median size of a stretch so long."""

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        sizes, stretches, length = _sizes(column), [], 4
        while length <= len(sizes) / 2:
            medians = sizes.rolling(length).median()
            stretches.append((length, float(medians.min()), float(medians.max())))
            length *= 2
        return cls(float(column.min()), float(column.max()), stretches)

    def odd(self, column: pd.Series) -> Array:
        """A series may trend out of its range, so only twice that range, or a fraction of its lowest value, is far."""
        span = self.high - self.low
        floor = max(self.low - span, self.low / 4) if self.low >= 0 else self.low - span
        return np.asarray((column < floor) | (column > self.high + span))

    def unlike(self, column: pd.Series) -> str | None:
        """The rest of a sentence that says how, if the column as a whole is."""
        if column.isna().all():
            return "is empty, but had values in training"
        if self.odd(column.dropna()).mean() > 0.5:
            return f"has a median of {column.median():.4g}, but was from {self.low:.4g} to {self.high:.4g} in training"
        sizes = _sizes(column)
        if comparable := [stretch for stretch in self.stretches if stretch[0] <= len(sizes)]:
            _, least, greatest = comparable[-1]
            if not least / OTHER_SCALE <= sizes.median() <= greatest * OTHER_SCALE:
                return f"has a usual size of {sizes.median():.4g}, which in training was {least:.4g} to {greatest:.4g}"
        return None
