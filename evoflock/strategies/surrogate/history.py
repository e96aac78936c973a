"""What the trials so far came to, as the targets of Gaussian processes."""

import numpy as np

from evoflock.search.results import COMPLETE, FAILED, PRUNED, Results
from evoflock.search.space.base import Array

GOOD_SHARE, FEWEST_GOOD = 0.4, 25


class History:
    """A row a trial. `losses` and `constraints` are NaN where unknown."""

    def __init__(self, genes: int, features: int, objectives: int) -> None:
        self.shares, self.features = np.empty((0, genes)), np.empty((0, features))
        self.losses, self.constraints = np.empty((0, objectives)), np.empty((0, 0))
        self.statuses = np.empty(0, np.int64)

    def __len__(self) -> int:
        return len(self.statuses)

    def add(self, shares: Array, features: Array, results: Results) -> None:
        self.shares, self.features = np.vstack([self.shares, shares]), np.vstack([self.features, features])
        self.losses = np.vstack([self.losses, results.losses])
        self.statuses = np.append(self.statuses, results.statuses)
        stated = [detail.get("constraints", []) for detail in results.each_detail()]
        earlier, known = self.constraints.shape
        constraints = np.full((len(self), max(known, *map(len, stated))), np.nan)
        constraints[:earlier, :known] = self.constraints
        for row, values in zip(constraints[earlier:], stated, strict=True):
            row[: len(values)] = values
        self.constraints = constraints

    def targets(self, count: int) -> Array:
        """The losses of the first so many trials, with those of the pruned ones put where complete ones would be."""
        return final_losses(self.losses[:count], self.statuses[:count])

    def conditions(self, count: int) -> Array:
        """A column for each thing that must not be above zero: the constraints, and failure."""
        constraints, statuses = self.constraints[:count], self.statuses[:count]
        unmet = (statuses == FAILED) | np.isposinf(constraints).any(axis=1)
        return np.column_stack([np.where(np.isfinite(constraints), constraints, np.nan), np.where(unmet, 1.0, -1.0)])


def final_losses(losses: Array, statuses: Array) -> Array:
    """A pruned trial's loss is that of an early step, and so says only how it ranks among the pruned.

    They are spread, in that order, over the worse half of the complete trials' losses.
    """
    pruned, complete = statuses == PRUNED, losses[statuses == COMPLETE]
    if not pruned.any() or len(complete) < 2:
        return losses
    ranks = losses[pruned, 0].argsort(kind="stable").argsort()
    final = losses.copy()
    final[pruned] = np.quantile(complete, 0.5 + 0.5 * (ranks + 1) / len(ranks), axis=0)
    return final


def without_long_tail(losses: Array) -> Array:
    """Beyond the good ones, losses count by rank, and reach at most as far again."""
    if len(losses) <= FEWEST_GOOD:
        return losses
    share = max(GOOD_SHARE, FEWEST_GOOD / len(losses))
    edge = np.quantile(losses, share)
    if edge == losses.min():
        return losses
    ranks = np.sort(losses).searchsorted(losses) / len(losses)
    return np.asarray(np.minimum(losses, edge + (edge - losses.min()) * (ranks - share).clip(0) / (1 - share)))
