"""The Pareto front of a run with several objectives."""

import numpy as np

from evoflock.search.space import Array


def pareto(losses: Array) -> Array:
    """For each row of losses, whether it is finite and no other row is as low in all and lower in one."""
    front = np.zeros(len(losses), bool)
    left = np.flatnonzero(np.isfinite(losses).all(axis=1))
    left = left[np.lexsort(losses[left].T)]
    while len(left):
        # The first in lexical order cannot be dominated.
        best, rest = losses[left[0]], losses[left]
        front[left[(rest == best).all(axis=1)]] = True
        left = left[(rest < best).any(axis=1)]
    return front
