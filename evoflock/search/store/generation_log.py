"""One row of figures for each generation of each island."""

from typing import Any

import numpy as np

from evoflock.search.results import FAILED, Results, Score
from evoflock.search.store.records import Generations


class GenerationLog:
    """`score` is the best of the candidates that a generation evaluated; the strategy adds its own columns.

    A strategy's `best` and `mean` are losses, and are logged as scores.
    """

    def __init__(self, score: Score) -> None:
        self._score = score
        self._rows: list[dict[str, float]] = []

    def add(self, island: int, generation: int, results: Results, columns: dict[str, float]) -> None:
        losses = results.losses[results.eligible, 0]
        row = {
            "island": island,
            "generation": generation,
            "evaluations": len(results),
            "failed": np.count_nonzero(results.statuses == FAILED),
            "passes": results.passes.sum(),
            "score": losses.min() if len(losses) else np.nan,
        } | columns
        self._rows.append(
            row | {key: self._score.from_loss(row[key]) for key in row.keys() & {"score", "best", "mean"}}
        )

    def record(self, **more: Any) -> Generations:
        columns = list(dict.fromkeys(column for row in self._rows for column in row))
        rows = [[row.get(column, np.nan) for column in columns] for row in self._rows]
        return Generations(columns, np.array(rows, dtype=np.float64), **more)
