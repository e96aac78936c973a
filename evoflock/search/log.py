"""One row of figures for each generation of each island."""

from typing import Any

import numpy as np

from evoflock.search.objective import FAILED, PRUNED, Results, Score


class GenerationLog:
    """`score` is the best of the candidates that a generation evaluated; the strategy adds its own columns.

    A strategy's `best` and `mean` are losses, and are logged as scores.
    """

    def __init__(self, score: Score) -> None:
        self._sign = -1.0 if score.maximize else 1.0
        self._rows: list[dict[str, float]] = []

    def add(self, island: int, generation: int, results: Results, columns: dict[str, float]) -> None:
        losses = self._sign * results.scores[:, 0]
        statuses = results.statuses()
        losses = losses[np.isfinite(losses) & (statuses <= PRUNED)]
        row = {
            "island": island,
            "generation": generation,
            "evaluations": len(results),
            "failed": np.count_nonzero(statuses == FAILED),
            "passes": results.passes.sum(),
            "score": self._sign * losses.min() if len(losses) else np.nan,
        }
        self._rows.append(row | columns | {key: self._sign * columns[key] for key in columns.keys() & {"best", "mean"}})

    def record(self) -> dict[str, Any]:
        columns = list(dict.fromkeys(column for row in self._rows for column in row))
        rows = [[row.get(column, np.nan) for column in columns] for row in self._rows]
        return {"columns": columns, "rows": np.array(rows, dtype=np.float64)}
