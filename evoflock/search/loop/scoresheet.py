"""A batch whose results come in piece by piece."""

import numpy as np

from evoflock.search.results import Batch, Results
from evoflock.search.space.base import Array


class Scoresheet:
    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.seconds = 0.0
        self._parts: list[tuple[Array, Results]] = []
        self._part_of = np.full(len(batch), -1)

    @property
    def scored(self) -> Array:
        return self._part_of >= 0

    @property
    def has_results(self) -> bool:
        return bool(self._parts)

    def add(self, trials: Array, results: Results, seconds: float = 0.0) -> None:
        rows = np.searchsorted(self.batch.trials, trials)
        self._part_of[rows] = len(self._parts)
        self._parts.append((rows, results))
        self.seconds += seconds

    def results(self, rows: Array) -> Results:
        """Of rows that are scored."""
        if len(self._parts) == 1 and len(rows) == len(self._parts[0][0]):
            return self._parts[0][1]
        parts = [self._parts[number] for number in np.unique(self._part_of[rows])]
        joined = Results.join([results for _, results in parts], [self.batch.take(at).values for at, _ in parts])
        at = np.concatenate([at for at, _ in parts])
        order = np.argsort(at, kind="stable")
        return joined.take(order[np.searchsorted(at[order], rows)])
