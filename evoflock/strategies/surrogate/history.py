"""What the trials so far came to."""

from typing import Self

import numpy as np

from evoflock.search.results import COMPLETE, FAILED, INFEASIBLE, PRUNED, Results, pareto
from evoflock.search.space.base import Array

LEADERS, NEAREST = 5, 0.2
FAILURE = 0
"""Its column among the conditions."""
LARGEST = 1e100
"""Sums of squares of larger losses would overflow."""


class History:
    """A row a trial. `losses` and `constraints` are NaN where unknown."""

    def __init__(self, shares: Array, features: Array, losses: Array, constraints: Array, statuses: Array) -> None:
        self.shares, self.features = shares, features
        self.losses, self.constraints, self.statuses = losses, constraints, statuses

    @classmethod
    def empty(cls, genes: int, features: int, objectives: int) -> Self:
        shares, measured, losses, constraints = (np.empty((0, width)) for width in (genes, features, objectives, 0))
        return cls(shares, measured, losses, constraints, np.empty(0, np.int64))

    def __len__(self) -> int:
        return len(self.statuses)

    def take(self, rows: Array | slice) -> "History":
        return History(*(table[rows] for table in vars(self).values()))

    def add(self, shares: Array, features: Array, results: Results) -> None:
        self.shares, self.features = np.vstack([self.shares, shares]), np.vstack([self.features, features])
        self.losses = np.vstack([self.losses, results.losses.clip(-LARGEST, LARGEST)])
        self.statuses = np.append(self.statuses, results.statuses)
        stated = [detail.get("constraints", []) for detail in results.each_detail()]
        earlier, known = self.constraints.shape
        constraints = np.full((len(self), max(known, *map(len, stated))), np.nan)
        constraints[:earlier, :known] = self.constraints
        for row, values in zip(constraints[earlier:], stated, strict=True):
            row[: len(values)] = values
        self.constraints = constraints

    @property
    def feasible(self) -> Array:
        return np.asarray(self.statuses < INFEASIBLE)

    def final_losses(self) -> Array:
        """A pruned trial's loss is that of an early step, and so says only how it ranks among the pruned.

        They are spread, in that order, over the worst quarter of the complete trials' losses.
        """
        pruned, complete = self.statuses == PRUNED, self.losses[self.statuses == COMPLETE]
        if not pruned.any() or len(complete) < 2:
            return self.losses
        ranks = self.losses[pruned, 0].argsort(kind="stable").argsort()
        final = self.losses.copy()
        final[pruned] = np.quantile(complete, 0.75 + 0.25 * (ranks + 1) / len(ranks), axis=0)
        return final

    def conditions(self) -> Array:
        """A column for each thing that must not be above zero: failure, as 1 or -1, and then the constraints."""
        failed = (self.statuses == FAILED) | np.isposinf(self.constraints).any(axis=1)
        stated = np.where(np.isfinite(self.constraints), self.constraints.clip(-LARGEST, LARGEST), np.nan)
        return np.column_stack([np.where(failed, 1.0, -1.0), stated])

    def leaders(self) -> Array:
        """The rows of the best few, best first; with several objectives, those of the front."""
        if self.losses.shape[1] > 1 and len(complete := np.flatnonzero(self.statuses == COMPLETE)):
            return np.asarray(complete[pareto(self.losses[complete])])
        excess = np.nansum(self.constraints.clip(0), axis=1)
        return np.lexsort((self.losses[:, 0], excess, self.statuses))[:LEADERS]

    def remembered(self, limit: int, random: np.random.Generator) -> "History":
        """At most so many: the leaders, the latest, those nearest a leader, and a sample of the rest."""
        count = len(self)
        if count <= limit:
            return self
        leaders = self.leaders()
        centre = leaders[0] if self.losses.shape[1] == 1 else random.choice(leaders)
        nearest = np.square(self.features - self.features[centre]).sum(axis=1).argsort(kind="stable")
        wanted = [
            random.permutation(leaders)[: limit // 3],
            np.arange(count - limit // 4, count),
            nearest[: int(limit * NEAREST)],
            random.choice(count, limit, replace=False),
        ]
        return self.take(np.sort(list(dict.fromkeys(np.concatenate(wanted).tolist()))[:limit]))
