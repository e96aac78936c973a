"""What a forecast rests on: the steps before its origin, and what is known of those after it."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from evoflock.search.space.base import Array


class Spans(NamedTuple):
    history: int
    """The steps of the target that the smoothing sees."""
    window: int
    """The steps of the features that a network may see."""
    horizon: int


@dataclass(frozen=True)
class Origins:
    """A row for each forecast. What lies before a series' start is NaN."""

    past: Array
    """Of the target, with shape (rows, history)."""
    features: Array
    """With shape (rows, window, columns)."""
    known: Array
    """The columns that are known in advance, with shape (rows, history + horizon, columns)."""
    index: pd.Index
    lead: Array | None = None
    """For a table of forecasts: which of its row's outputs each shows, from 0."""
    distance: Array | None = None
    """And how many steps that lies after the last true value."""

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        names = [name for name, value in vars(parts[0]).items() if isinstance(value, np.ndarray)]
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return replace(parts[0], index=parts[0].index.append([part.index for part in parts[1:]]), **arrays)

    def take(self, rows: Array) -> Self:
        return replace(self, **{name: value[rows] for name, value in vars(self).items() if value is not None})


def origins_in(frame: pd.DataFrame, steps: Array, spans: Spans, known_columns: int) -> Origins:
    """`frame` has one series: its target, its features, and last the known columns. `steps` are the first forecast."""
    before, after = max(spans.history, spans.window), spans.horizon
    values = np.pad(frame.ffill().to_numpy(), [(before, after), (0, 0)], constant_values=np.nan)
    target, features, known = np.split(values, [1, values.shape[1] - known_columns], axis=1)
    origins = before + steps[:, None]
    return Origins(
        target[origins + np.arange(-spans.history, 0), 0],
        features[origins + np.arange(-spans.window, 0)],
        known[origins + np.arange(-spans.history, after)],
        frame.index[steps],
    )
