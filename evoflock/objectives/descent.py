"""A local descent on a function, with SciPy's L-BFGS-B and finite differences."""

from collections.abc import Callable

import numpy as np

from evoflock.search.results import Score
from evoflock.search.space.base import Array, Space, Values

STEP = 1e-8
"""Of a gene's range."""


def descend(call: Callable[[Values], Array], space: Space, score: Score, start: Values) -> tuple[Values, float, int]:
    """The best point that it evaluates, its score and the count of calls. Integers and choices stay as they are."""
    from scipy.optimize import minimize

    origin = space.encode(start, like=np.full((1, space.size), 0.5))[0]
    free = space.continuous_genes(start[0])
    low, high = space.low[free], space.high[free]
    best, best_loss, calls = start, score.as_loss(call(start)[0, 0]), 1

    def loss_and_slope(x: Array) -> tuple[float, Array]:
        """One batch holds the point and a step along each axis."""
        nonlocal best, best_loss, calls
        steps = STEP * (high - low) * np.where(x > (low + high) / 2, -1, 1)
        genes = np.tile(origin, (len(free) + 1, 1))
        genes[:, free] = x.clip(low, high)
        genes[np.arange(len(free)) + 1, free] += steps
        values = space.decode(genes)
        losses = score.as_loss(call(values)[:, 0])
        calls += len(losses)
        losses[~np.isfinite(losses)] = np.inf
        if losses.min() < best_loss:
            best, best_loss = values[losses.argmin() : losses.argmin() + 1], losses.min()
        if np.isinf(losses).any():
            # A finite wall, from which the line search can back away.
            return best_loss + abs(best_loss) + 1, np.zeros(len(free))
        return losses[0], (losses[1:] - losses[0]) / steps

    if len(free) and np.isfinite(best_loss):
        minimize(
            loss_and_slope,
            origin[free],
            jac=True,
            method="L-BFGS-B",
            bounds=np.c_[low, high],
            options={"maxfun": 500},
        )
    return best, float(score.from_loss(best_loss)), calls
