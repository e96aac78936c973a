"""A local descent on a function, on finite differences: SciPy's L-BFGS-B, or with constraints its SLSQP."""

from collections.abc import Callable
from typing import Any

import numpy as np

from evoflock.search.results import Detail, Score, excess
from evoflock.search.space.base import Array, Space, Values

STEP = 1e-8
"""Of a gene's range."""
MARGIN = 1e-7
"""SLSQP ends on a constraint's edge, as often outside as inside, so it is shown one that is this much tighter."""

Call = Callable[[Values], tuple[Array, list[Detail] | None]]


class Descent:
    """Keeps the best point that it evaluates. Integers and choices stay as they are."""

    def __init__(self, call: Call, space: Space, score: Score, start: Values) -> None:
        self._call, self._space, self._score = call, space, score
        self._origin = space.encode(start, like=np.full((1, space.size), 0.5))[0]
        self._free = space.continuous_genes(start[0])
        self.best, self.detail, self.calls = start, Detail(), 0
        self._excess = self._loss = np.inf
        self._constraints = 0
        self._last: tuple[bytes, Array, Array] | None = None
        self._evaluate(start)

    @property
    def score(self) -> float:
        return float(self._score.from_loss(self._loss))

    def _evaluate(self, values: Values) -> Array:
        """A row for each point: its loss, and then its constraints."""
        scores, details = self._call(values)
        stated = [detail.get("constraints", []) for detail in details or [Detail()] * len(scores)]
        self._constraints = self._constraints if self.calls else len(stated[0])
        self.calls += len(scores)
        table = np.full((len(scores), 1 + self._constraints), np.inf)
        for row, (loss, constraints) in enumerate(zip(self._score.as_loss(scores[:, 0]), stated, strict=True)):
            if np.isfinite(loss) and len(constraints) == self._constraints:
                table[row] = loss, *constraints
            rank = excess(constraints), loss
            if np.isfinite(loss) and rank < (self._excess, self._loss):
                self.best, (self._excess, self._loss) = values[row : row + 1], rank
                self.detail = Detail(constraints=constraints) if constraints else Detail()
        return table

    def _around(self, x: Array) -> tuple[Array, Array]:
        """The row of a point, and each column's slope. One batch holds the point and a step along each axis."""
        if self._last is None or self._last[0] != x.tobytes():
            free = self._free
            low, high = self._space.low[free], self._space.high[free]
            steps = STEP * (high - low) * np.where(x > (low + high) / 2, -1, 1)
            genes = np.tile(self._origin, (len(free) + 1, 1))
            genes[:, free] = x.clip(low, high)
            genes[np.arange(len(free)) + 1, free] += steps
            table = self._evaluate(self._space.decode(genes))
            if np.isinf(table).any():
                # A finite wall, from which the line search can back away.
                table[:] = self._loss + abs(self._loss) + 1, *np.ones(self._constraints)
            self._last = x.tobytes(), table[0], (table[1:] - table[0]).T / steps
        return self._last[1:]

    def run(self) -> None:
        from scipy.optimize import minimize

        free = self._free
        if not len(free) or not np.isfinite(self._loss):
            return
        method: dict[str, Any] = {"method": "L-BFGS-B", "options": {"maxfun": 500}}
        if self._constraints:
            room = {"fun": lambda x: -self._around(x)[0][1:] - MARGIN, "jac": lambda x: -self._around(x)[1][1:]}
            method = {"method": "SLSQP", "constraints": {"type": "ineq"} | room, "options": {"ftol": 1e-9}}
        bounds = np.c_[self._space.low[free], self._space.high[free]]
        minimize(self._loss_and_slope, self._origin[free], jac=True, bounds=bounds, **method)

    def _loss_and_slope(self, x: Array) -> tuple[float, Array]:
        row, slopes = self._around(x)
        return row[0], slopes[0].copy()
