"""An evolution strategy whose cost is linear in the genes: mirrored samples, and a spread for each gene.

The slope comes from ranks, as in PGPE (Sehnke and others, 2010). Two points of each generation, ahead of and behind the
centre, set the length of its steps (Hansen, 2008), which takes no more generations with more genes.
"""

import math
from typing import Any

import numpy as np
from pydantic import Field

from evoflock.search.results import Results
from evoflock.search.space.base import Array, Space, Values
from evoflock.search.strategy import Context, PopulationSettings
from evoflock.strategies.distribution import Distribution
from evoflock.strategies.genetic.operators import ranks

STRIDE = 3
"""Of the centre, as a multiple of the slope."""
CAUTION, SMOOTHING, RESPONSE = 0.2, 0.3, 0.2
"""Steps grow while the point ahead outranks the one behind by more than the first of these."""
WIDEST = 0.5


class SeparableSettings(PopulationSettings):
    population: int = Field(32, ge=4, le=100_000)
    sigma: float = Field(0.02, gt=0, le=WIDEST)


class Separable(Distribution):
    """It works in the unit cube. The first pair of a generation lies along the last slope."""

    Settings = SeparableSettings
    saved = ("centre", "spreads", "slope", "sigma", "pace", "best_genes", "best_loss")

    def __init__(self, context: Context, settings: SeparableSettings) -> None:
        super().__init__(context, settings)
        # Not the very middle: zero weights are a saddle, at which mirrored samples tie.
        middle = self.random("centre").uniform(0.4, 0.6, self.space.size)
        self.centre = self.at_start(middle) if context.start else middle
        self.spreads, self.slope = np.ones(self.space.size), np.zeros(self.space.size)
        self.sigma, self.pace = settings.sigma, 0.0

    @classmethod
    def defaults(cls, space: Space, given: dict[str, Any]) -> dict[str, Any]:
        return {"population": min(32, space.customs.population)}

    def move_to(self, shares: Array) -> None:
        self.centre = shares

    def ask(self, round: int) -> Values:
        count, size, random = self.settings.population, self.space.size, self.random(round)
        self._normal = normal = random.standard_normal(((count + 1) // 2, size))
        if self.slope.any():
            normal[0] = self.slope * math.sqrt(size / np.square(self.slope).sum())
        mirrored = np.stack([normal, -normal], axis=1).reshape(-1, size)[:count]
        # While all have failed, it looks everywhere.
        self._lost = round > 0 and self.best_loss == math.inf
        shares = random.random((count, size)) if self._lost else self.centre + self.sigma * self.spreads * mirrored
        self._genes = self.space.genes_at(shares.clip(0, 1))
        return self.space.decode(self._genes)

    def tell(self, round: int, values: Values, results: Results) -> None:
        self._losses = losses = results.first_losses
        genes = self.space.encode(values, like=self._genes)
        if self._lost:
            self.immigrate(genes, losses)
            return
        self.notice(genes, losses)
        if losses.min() == losses.max():
            self.sigma = min(WIDEST, 1.5 * self.sigma)
            return
        pairs = len(losses) // 2
        ahead, behind = ranks(-losses)[: 2 * pairs].reshape(pairs, 2).T
        if self.slope.any():
            self.pace += SMOOTHING * (ahead[0] - behind[0] - CAUTION - self.pace)
            self.sigma = float(np.clip(self.sigma * math.exp(RESPONSE * self.pace), 1e-14, WIDEST))
        self._learn(ahead[1:], behind[1:], self._normal[1:pairs])

    def _learn(self, ahead: Array, behind: Array, normal: Array) -> None:
        """From each pair's ranks. With einsum, since BLAS gives other last bits with more threads."""
        size = self.space.size
        self.slope = np.einsum("i,ij->j", ahead - behind, normal) / len(normal)
        self.centre = (self.centre + STRIDE * self.sigma * self.spreads * self.slope).clip(0, 1)
        together = ahead + behind
        widening = np.einsum("i,ij->j", together - together.mean(), np.square(normal)) / len(normal)
        rate = (3 + math.log(size)) / (5 * math.sqrt(size))
        self.spreads = self.spreads * np.exp(rate * (widening - widening.mean()))

    def generation(self) -> dict[str, float]:
        return self.loss_columns(self._losses) | {"sigma": self.sigma}
