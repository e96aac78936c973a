"""What strategies that move one search distribution have in common."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from evoflock.search.space.base import Array
from evoflock.search.strategy import Context, Population


class Distribution(Population):
    """It keeps only its best point, which is its one emigrant."""

    evolves = True

    def __init__(self, context: Context, settings: Any) -> None:
        super().__init__(context, settings)
        self.best_genes, self.best_loss = self.space.low, math.inf

    @abstractmethod
    def move_to(self, shares: Array) -> None:
        """Put its centre at this place of the unit cube."""

    def at_start(self, shares: Array) -> Array:
        """The place of the user's first starting point, with `shares` for what that leaves out."""
        genes = self.space.genes_at(shares[None])
        point = self.space.with_starts(self.space.decode(genes), self.context.start[:1])
        return np.asarray(self.space.shares_of(self.space.encode(point, like=genes))[0])

    def notice(self, genes: Array, losses: Array) -> bool:
        """Says whether one of these is the new best."""
        if better := bool(len(losses) and losses.min() < self.best_loss):
            self.best_genes, self.best_loss = genes[losses.argmin()], float(losses.min())
        return better

    def emigrants(self, count: int) -> tuple[Array, Array]:
        return self.best_genes[None][:count], np.array([self.best_loss])[:count]

    def immigrate(self, genes: Array, losses: Array) -> None:
        """It moves to an immigrant that beats all it has seen."""
        if self.notice(genes, losses):
            self.move_to(self.space.shares_of(self.best_genes))
