"""An array of booleans, such as a choice of features."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from evoflock.search.space.base import Array, Customs, Values
from evoflock.search.space.discrete import Discrete
from evoflock.search.space.parameters import Choice


class Bits(Discrete):
    """`size` booleans."""

    table = "bits"
    what = "of {size} zeros and ones"

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.low, self.high = np.zeros(size), np.ones(size)
        modelled = 500 if size <= 200 else 0
        self.customs = Customs("ga", modelled, budget=10_000, population=20, draws=32)

    def decode(self, genes: Array) -> Values:
        return genes >= 0.5

    def axes(self) -> dict[str, Choice]:
        either = Choice([False, True])
        return {f"x{at}": either for at in range(self.size)}

    def every_point(self) -> Iterator[Sequence[Any]]:
        return product([False, True], repeat=self.size)

    def crossover(self, first: Array, second: Array, random: np.random.Generator) -> tuple[Array, Array]:
        """Uniform: each bit from either parent."""
        swapped = random.random(first.shape) < 0.5
        return self.snap(np.where(swapped, second, first)), self.snap(np.where(swapped, first, second))

    def mutate(self, genes: Array, random: np.random.Generator) -> Array:
        """One bit flips, and now and then a few more."""
        flipped = random.random(genes.shape) < 0.5 / self.size
        flipped[np.arange(len(genes)), random.integers(self.size, size=len(genes))] = True
        return self.snap(self.decode(genes) ^ flipped)
