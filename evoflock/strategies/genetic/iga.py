"""Wang, Xu and Zhu's improved GA: selection by thirds, and rates that follow the population's convergence."""

import math
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from evoflock.search.space.base import Array
from evoflock.search.strategy import mean_and_spread
from evoflock.strategies.genetic.ga import GA, GeneticSettings


class IGASettings(GeneticSettings):
    k1: float = Field(10.0, ge=0)
    k2: float = Field(2.0, ge=0, le=10)
    crossover_offset: float = Field(0.4, ge=-1, le=1)


class IGA(GA):
    Settings = IGASettings
    paper: ClassVar[dict[str, Any]] = {"elite": 2, "k2": 1.0, "crossover_offset": -0.15}

    def select(self, fitness: Array, count: int, random: np.random.Generator) -> Array:
        """Of those behind the elite: the top third twice and the middle once. A remainder joins the middle."""
        ranked = np.argsort(-fitness, kind="stable")[len(fitness) - count :]
        third = count // 3
        return np.concatenate([ranked[:third], ranked[: count - third]])

    def rates(self, fitness: Array, parents: Array) -> tuple[float, float]:
        """Equations 5 to 9, reconstructed. They use 1/phi, which is 0 and not infinite once all are alike."""
        k = self.settings
        mean, spread = mean_and_spread(fitness)
        inverse_phi = spread / (mean + 1)
        crossover = 1 / (1 + math.exp(-k.k1 * inverse_phi)) + k.crossover_offset
        return min(1.0, max(0.0, crossover)), k.k2 / (5 * (1 + math.exp(inverse_phi)))
