"""The best candidates of a run so far."""

from typing import Any

import numpy as np

from evoflock.search.objective import PRUNED, Batch, Results, Score
from evoflock.search.space import Array, Values, join, take

KEPT = 16


class Leaders:
    """The best distinct candidates by the first score, best first.

    Ties go to the earlier trial, so the order of arrival does not matter. Pruned trials rank last, and infeasible
    ones do not count.
    """

    def __init__(self, score: Score) -> None:
        self.score = score
        self.trials: Array = np.empty(0, np.int64)
        self.losses: Array = np.empty(0)
        self.pruned: Array = np.empty(0, bool)
        self.values: Values = []

    def __len__(self) -> int:
        return len(self.trials)

    @property
    def scores(self) -> Array:
        return -self.losses if self.score.maximize else self.losses

    def add(self, batch: Batch, results: Results) -> None:
        losses = -results.scores[:, 0] if self.score.maximize else results.scores[:, 0]
        bar = self.losses[-1] if len(self) == KEPT and not self.pruned[-1] else np.inf
        statuses = results.statuses()
        rows = np.flatnonzero((losses <= bar) & np.isfinite(results.scores).all(axis=1) & (statuses <= PRUNED))
        if len(rows):
            pruned = statuses[rows] == PRUNED
            self.merge(batch.trials[rows], losses[rows], pruned, take(results.points(batch.values), rows))

    def merge(self, trials: Array, losses: Array, pruned: Array, values: Values) -> None:
        if not len(trials):
            return
        if len(self):
            trials, losses = join([self.trials, trials]), join([self.losses, losses])
            pruned, values = join([self.pruned, pruned]), join([self.values, values])
        distinct: dict[Any, int] = {}
        for row in np.lexsort((trials, losses, pruned)).tolist():
            distinct.setdefault(values[row].tobytes() if isinstance(values, np.ndarray) else repr(values[row]), row)
            if len(distinct) == KEPT:
                break
        rows = np.array(list(distinct.values()))
        self.trials, self.losses, self.pruned = trials[rows], losses[rows], pruned[rows]
        self.values = take(values, rows)

    def state(self) -> list[Any]:
        """The arguments of a `merge` that adds these leaders to others."""
        return [self.trials, self.losses, self.pruned, self.values]
