"""The adaptive GA of Srinivas and Patnaik (1994): the fitter an individual, the less it is disturbed."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from evoflock.search.space.base import Array
from evoflock.strategies.genetic.ga import GA, RouletteSettings


class AGASettings(RouletteSettings):
    k1: float = Field(1.0, ge=0, le=1)
    k2: float = Field(0.5, ge=0, le=1)
    k3: float = Field(1.0, ge=0, le=1)
    k4: float = Field(0.5, ge=0, le=1)
    min_crossover_rate: float = Field(0.6, ge=0, le=1)
    min_mutation_rate: float = Field(0.05, ge=0, le=1)


class AGA(GA):
    Settings = AGASettings
    paper: ClassVar[dict[str, Any]] = {
        "elite": 1,
        "roulette": "fitness",
        "min_crossover_rate": 0.0,
        "min_mutation_rate": 0.005,
    }

    def rates(self, fitness: Array, parents: Array) -> tuple[Array, Array]:
        k, own = self.settings, fitness[parents]
        best, mean = fitness.max(), fitness.mean()
        # When all are equal the formula is 0/0. They then count as below average, which stirs them up.
        above = (own >= mean) & (best > fitness.min()) & (best > mean)
        shortfall = (best - own) / (best - mean if best > mean else 1)
        crossover, mutation = np.where(above, k.k1 * shortfall, k.k3), np.where(above, k.k2 * shortfall, k.k4)
        return crossover.clip(k.min_crossover_rate), mutation.clip(k.min_mutation_rate)
