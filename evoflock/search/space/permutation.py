"""An order of things, such as a route."""

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import Any

import numpy as np

from evoflock.search.space.base import Array, Customs, Values
from evoflock.search.space.discrete import Discrete
from evoflock.search.space.parameters import Float


def _with_stretch(donor: Array, other: Array, start: int, stop: int) -> Array:
    """A stretch of the donor in its own place, and the rest in the other's order."""
    taken = np.zeros(len(donor), bool)
    taken[donor[start:stop]] = True
    rest = other[~taken[other]]
    return np.concatenate([rest[:start], donor[start:stop], rest[start:]])


class Permutation(Discrete):
    """The numbers from 0 to `size` - 1, each once. Any genes stand for their ranks."""

    table = "permutation"
    what = "with the numbers from 0 to {last}, once each"

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.low, self.high = np.zeros(size), np.full(size, size - 1.0)
        self.customs = Customs("ga", modelled_budget=0, budget=10_000, population=20, draws=32)

    def decode(self, genes: Array) -> Values:
        return genes.argsort(axis=1, kind="stable").argsort(axis=1)

    def axes(self) -> dict[str, Float]:
        return {f"x{at}": Float(0, self.size - 1) for at in range(self.size)}

    def every_point(self) -> Iterator[Sequence[Any]]:
        return permutations(range(self.size))

    def _stretches(self, count: int, random: np.random.Generator) -> list[list[int]]:
        """The start and stop of two places or more."""
        ends = np.sort(random.integers(self.size - 1, size=(count, 2)), axis=1)
        return list((ends + np.array([0, 2])).tolist())

    def crossover(self, first: Array, second: Array, random: np.random.Generator) -> tuple[Array, Array]:
        """Linear order crossover."""
        pairs = zip(self.decode(first), self.decode(second), self._stretches(len(first), random), strict=True)
        children = [(_with_stretch(one, other, *ends), _with_stretch(other, one, *ends)) for one, other, ends in pairs]
        both = np.array(children, np.float64)
        return both[:, 0], both[:, 1]

    def mutate(self, genes: Array, random: np.random.Generator) -> Array:
        """A stretch is reversed, which suits a route; or turned by one place, a schedule; or has its ends swapped."""
        mutants, moves = self.snap(genes), random.integers(6, size=len(genes))
        for mutant, move, (start, stop) in zip(mutants, moves, self._stretches(len(genes), random), strict=True):
            stretch = mutant[start:stop]
            if move < 2:
                stretch[:] = stretch[::-1].copy()
            elif move < 4:
                stretch[:] = np.roll(stretch, 1 if move == 2 else -1)
            else:
                stretch[[0, -1]] = stretch[[-1, 0]]
        return mutants
