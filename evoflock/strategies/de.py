"""Differential evolution: current-to-pbest/1 with binomial crossover, and a step size drawn for each child."""

import numpy as np
from pydantic import Field

from evoflock.search.space.base import Array
from evoflock.search.strategy import PopulationSettings
from evoflock.strategies.individuals import Individuals


class DESettings(PopulationSettings):
    population: int = Field(50, ge=4, le=100_000)
    min_step: float = Field(0.4, gt=0)
    max_step: float = Field(0.9, gt=0)
    crossover_rate: float = Field(0.9, ge=0, le=1)
    leaders: float = Field(0.2, gt=0, le=1)


class DE(Individuals):
    Settings = DESettings

    def breed(self, round: int, random: np.random.Generator) -> tuple[Array, Array]:
        settings, genes = self.settings, self.genes
        count, everyone = len(genes), np.arange(len(genes))
        leader = random.integers(max(1, int(settings.leaders * count)), size=count)
        first = random.integers(count, size=count)
        second = (first + random.integers(1, count, size=count)) % count
        step = settings.min_step + (settings.max_step - settings.min_step) * random.random((count, 1))
        donors = genes + step * (genes[leader] - genes + genes[first] - genes[second])
        taken = random.random(genes.shape) < settings.crossover_rate
        taken[everyone, random.integers(self.space.size, size=count)] = True
        # Halfway to a bound that was crossed, so that the population does not pile up on it.
        bounded = donors.clip(self.space.low, self.space.high)
        return np.where(taken, np.where(bounded == donors, donors, (bounded + genes) / 2), genes), everyone

    def replace(self, children: Array, losses: Array) -> tuple[Array, Array]:
        better = losses <= self.losses
        return np.where(better[:, None], children, self.genes), np.where(better, losses, self.losses)
