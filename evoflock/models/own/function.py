"""A plain or batched Python function as an objective."""

import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from evoflock.models.own.descent import descend
from evoflock.search.objective import Batch, Detail, Objective, Results, Score
from evoflock.search.space import Array, Space, Values


def _failure(error: Exception) -> Detail:
    return Detail(error=f"{type(error).__name__}: {error}", traceback=traceback.format_exc())


def _private(values: Values) -> Values:
    """A copy, so that a function which changes its argument cannot change the search."""
    return values.copy() if isinstance(values, np.ndarray) else [dict(point) for point in values]


class Function(Objective):
    """It takes a dict, or an array for a vector space. A batched one takes a list of dicts, or a 2-D array."""

    def __init__(self, function: Callable[..., Any], space: Space, scores: tuple[Score, ...], batched: bool) -> None:
        self.function, self.space, self.scores, self.batched = function, space, scores, batched
        self.cheap = batched

    def cut(self, batch: Batch) -> list[Array] | None:
        return [np.arange(len(batch))] if self.batched and not batch.descend else None

    def _call(self, values: Values) -> Array:
        """Scores of shape (points, objectives)."""
        given = _private(values)
        returned = self.function(given) if self.batched else [self.function(point) for point in given]
        scores = np.array(returned.tolist() if hasattr(returned, "tolist") else returned)
        if scores.dtype.kind not in "biuf" or scores.size != len(values) * len(self.scores):
            found = returned if self.batched else returned[0]
            raise TypeError(
                f"The function must return {len(self.scores)} number(s) a point, but returned {found!r:.200}."
            )
        return scores.astype(np.float64).reshape(len(values), -1)

    def _attempt(self, values: Values, descending: bool) -> Results:
        try:
            if descending:
                return descend(self._call, self.space, self.scores[0], values)
            return Results(self._call(values), np.ones(len(values)))
        except Exception as error:
            failed = np.full((len(values), len(self.scores)), np.nan)
            return Results(failed, np.ones(len(values)), [_failure(error)] * len(values))

    def evaluate(self, batch: Batch) -> Results:
        if self.batched and not batch.descend:
            return self._attempt(batch.values, descending=False)
        points = [batch.values[row : row + 1] for row in range(len(batch))]
        return Results.join([self._attempt(point, batch.descend) for point in points], points)
