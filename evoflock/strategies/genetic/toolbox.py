"""A user's DEAP toolbox as a strategy."""

import random as global_random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
from deap import base

from evoflock.search.errors import InputError
from evoflock.search.space.base import Array
from evoflock.strategies.genetic.ga import GA


class _Fitness(base.Fitness):  # type: ignore[misc]
    # Positive and maximised, because `selRoulette` favours the worse individual when minimising.
    weights = (1.0,)


class _Individual(list[float]):
    """A list, because `cxOnePoint` and `cxTwoPoint` corrupt NumPy rows."""

    def __init__(self, genes: Any = ()) -> None:
        super().__init__(genes)
        self.fitness, self.row = _Fitness(), -1


@contextmanager
def _seeded(random: np.random.Generator) -> Iterator[None]:
    """DEAP's operators draw from the global generators. Seed those, and give the user's state back."""
    saved = global_random.getstate(), np.random.get_state()
    seed = int(random.integers(2**32))
    global_random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        global_random.setstate(saved[0])
        np.random.set_state(saved[1])


class ToolboxGA(GA):
    """The usual generational loop, with whichever of `select`, `mate` and `mutate` the toolbox has."""

    toolbox: ClassVar[Any]

    def _individuals(self, genes: Array) -> list[_Individual]:
        """DEAP's operators on bits and on orders need whole numbers."""
        rows = self.space.decode(genes).astype(int) if self.space.operators else genes
        return [_Individual(row) for row in rows.tolist()]

    def first(self, random: np.random.Generator) -> Array:
        if self.space.names or not hasattr(self.toolbox, "individual"):
            return super().first(random)
        with _seeded(random):
            genes = np.array([self.toolbox.individual() for _ in range(self.settings.population)], np.float64)
        if genes.shape[1:] != (self.space.size,):
            raise InputError(f"The space has {self.space.size} genes, but toolbox.individual gives {genes[0].size}.")
        return genes

    def select(self, fitness: Array, count: int, random: np.random.Generator) -> Array:
        if not hasattr(self.toolbox, "select"):
            return super().select(fitness, count, random)
        everyone = self._individuals(self.genes)
        for row, value in enumerate(fitness if fitness.any() else fitness + 1):
            everyone[row].fitness.values, everyone[row].row = (float(value),), row
        with _seeded(random):
            return np.resize([individual.row for individual in self.toolbox.select(everyone, count)], count)

    def crossover(self, first: Array, second: Array, random: np.random.Generator) -> tuple[Array, Array]:
        if not hasattr(self.toolbox, "mate"):
            return super().crossover(first, second, random)
        with _seeded(random):
            pairs = zip(self._individuals(first), self._individuals(second), strict=True)
            children = np.array([self.toolbox.mate(one, other) for one, other in pairs], np.float64)
        return children[:, 0], children[:, 1]

    def mutate(self, genes: Array, random: np.random.Generator) -> Array:
        if not hasattr(self.toolbox, "mutate"):
            return super().mutate(genes, random)
        # DEAP's bounded mutations fail on genes that crossover took out of range.
        inside = genes.clip(self.space.low, self.space.high)
        with _seeded(random):
            return np.array([self.toolbox.mutate(each)[0] for each in self._individuals(inside)], np.float64)


def from_toolbox(toolbox: base.Toolbox) -> type[ToolboxGA]:
    if not any(hasattr(toolbox, name) for name in ("select", "mate", "mutate")):
        raise InputError("The toolbox has none of select, mate and mutate.")
    return type("Toolbox", (ToolboxGA,), {"toolbox": toolbox})
