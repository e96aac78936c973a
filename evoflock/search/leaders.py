"""The best candidates of a run so far."""

from typing import Any

import numpy as np

from evoflock.search.results import COMPLETE, Batch, Results, Score, ranked
from evoflock.search.space.base import Array, Values, join, take

KEPT = 16


class Leaders:
    """The best distinct candidates by the first score, best first. The order of their arrival does not matter."""

    def __init__(self, score: Score) -> None:
        self.score = score
        self.trials: Array = np.empty(0, np.int64)
        self.losses: Array = np.empty(0)
        self.statuses: Array = np.empty(0, np.int64)
        self.values: Values = []

    def __len__(self) -> int:
        return len(self.trials)

    @property
    def scores(self) -> Array:
        return self.score.from_loss(self.losses)

    def add(self, batch: Batch, results: Results) -> None:
        losses = results.losses[:, 0]
        bar = self.losses[-1] if len(self) == KEPT and self.statuses[-1] == COMPLETE else np.inf
        if len(rows := np.flatnonzero((losses <= bar) & results.eligible)):
            points = take(results.points(batch.values), rows)
            self.merge(batch.trials[rows], losses[rows], results.statuses[rows], points)

    def merge(self, trials: Array, losses: Array, statuses: Array, values: Values) -> None:
        if not len(trials):
            return
        if len(self):
            trials, losses = join([self.trials, trials]), join([self.losses, losses])
            statuses, values = join([self.statuses, statuses]), join([self.values, values])
        distinct: dict[Any, int] = {}
        for row in ranked(losses, trials, statuses).tolist():
            distinct.setdefault(values[row].tobytes() if isinstance(values, np.ndarray) else repr(values[row]), row)
            if len(distinct) == KEPT:
                break
        rows = np.array(list(distinct.values()))
        self.trials, self.losses, self.statuses = trials[rows], losses[rows], statuses[rows]
        self.values = take(values, rows)

    def state(self) -> list[Any]:
        """The arguments of a `merge` that adds these leaders to others."""
        return [self.trials, self.losses, self.statuses, self.values]
