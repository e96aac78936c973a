"""The generational loop of `ga`, `aga` and `iga`. The paper's operators and rates are reconstructed."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from evoflock.search.space.base import Array, Space
from evoflock.search.strategy import PopulationSettings
from evoflock.strategies.genetic import operators
from evoflock.strategies.individuals import Individuals


class GeneticSettings(PopulationSettings):
    population: int = Field(50, ge=4, le=100_000)
    preset: Literal["paper"] | None = None
    elite: int = Field(2, ge=0)
    crossover: Literal["blend", "arithmetic"] = "blend"
    alpha: float = Field(0.4, ge=0)
    mutation: Literal["any-scale", "non-uniform"] = "any-scale"
    mutated_genes: float = Field(0.02, ge=0, le=1)

    @model_validator(mode="after")
    def _leaves_room(self) -> Self:
        if self.elite > self.population - 2:
            raise ValueError(f"elite ({self.elite}) must leave two of the population ({self.population}) to breed")
        return self


class RouletteSettings(GeneticSettings):
    roulette: Literal["rank", "fitness"] = "rank"


class GASettings(RouletteSettings):
    crossover_rate: float = Field(0.9, ge=0, le=1)
    mutation_rate: float = Field(0.2, ge=0, le=1)


class GA(Individuals):
    """A variant overrides any of `select`, `rates`, `crossover`, `mutate` and `replace`.

    Each draws only from the `random` that it is given. Fitness is never negative, and higher is better.
    """

    Settings: ClassVar[type[GeneticSettings]] = GASettings
    paper: ClassVar[dict[str, Any]] = {
        "elite": 1,
        "roulette": "fitness",
        "crossover_rate": 0.4,
        "mutation_rate": 0.2,
    }
    generations_done = 0.0
    """The share of the horizon that has passed."""
    rates_used = (np.nan, np.nan)

    @classmethod
    def defaults(cls, space: Space, given: dict[str, Any]) -> dict[str, Any]:
        usual = super().defaults(space, given)
        if given.get("preset") != "paper":
            return usual
        return usual | {"crossover": "arithmetic", "mutation": "non-uniform", "mutated_genes": 0.0} | cls.paper

    def select(self, fitness: Array, count: int, random: np.random.Generator) -> Array:
        """The indices of `count` parents."""
        weights = operators.ranks(fitness) ** 3 if self.settings.roulette == "rank" else fitness
        return operators.roulette(weights, count, random)

    def rates(self, fitness: Array, parents: Array) -> tuple[Array | float, Array | float]:
        """The chances of crossover and of mutation: numbers, or one for each of the parents.

        A pair is crossed at the rate of its fitter parent.
        """
        return self.settings.crossover_rate, self.settings.mutation_rate

    def crossover(self, first: Array, second: Array, random: np.random.Generator) -> tuple[Array, Array]:
        """Two children for each pair of rows."""
        if self.space.operators:
            return self.space.operators.crossover(first, second, random)
        if self.settings.crossover == "blend":
            return operators.blend(first, second, self.settings.alpha, random)
        return operators.arithmetic(first, second, random)

    def mutate(self, genes: Array, random: np.random.Generator) -> Array:
        """These individuals after mutation. Genes that leave their range are clipped afterwards."""
        if self.space.operators:
            return self.space.operators.mutate(genes, random)
        count = max(1, round(self.settings.mutated_genes * self.space.size))
        columns = random.integers(self.space.size, size=(len(genes), count))
        at, low, high = (
            (np.arange(len(genes))[:, None], columns),
            self.space.low[columns],
            self.space.high[columns],
        )
        if self.settings.mutation == "any-scale":
            genes[at] = operators.any_scale(genes[at], low, high, random)
        else:
            genes[at] = operators.non_uniform(genes[at], low, high, self.generations_done, random)
        return genes

    def replace(self, children: Array, losses: Array) -> tuple[Array, Array]:
        """The elite and the children. If more are returned than the population holds, the best are kept."""
        genes, kept = self.emigrants(self.settings.elite)
        return np.concatenate([genes, children]), np.concatenate([kept, losses])

    def breed(self, round: int, random: np.random.Generator) -> tuple[Array, Array]:
        settings, fitness = self.settings, operators.fitness_of(self.losses)
        # Unchanged individuals cost nothing, so a run can outlast its horizon. Steps then stay small.
        self.generations_done = min(0.9, round * settings.population * settings.islands / settings.horizon)
        parents = random.permutation(self.select(fitness, settings.population - settings.elite, random))
        crossing, mutating = (rate + np.zeros(len(parents)) for rate in self.rates(fitness, parents))
        first = np.arange(0, len(parents) - 1, 2)
        crossing = crossing[first + (fitness[parents[first + 1]] > fitness[parents[first]])]
        self.rates_used = crossing.mean(), mutating.mean()
        children = self.genes[parents]
        if len(first := first[random.random(len(first)) < crossing]):
            children[first], children[first + 1] = self.crossover(children[first], children[first + 1], random)
        if len(mutants := np.flatnonzero(random.random(len(parents)) < mutating)):
            children[mutants] = self.mutate(children[mutants], random)
        return children, parents

    def generation(self) -> dict[str, float]:
        return super().generation() | dict(zip(("crossover_rate", "mutation_rate"), self.rates_used, strict=True))
