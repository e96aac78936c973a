"""One vector of real numbers. Its genes are its values."""

from collections.abc import Iterator, Mapping
from itertools import islice, product
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from evoflock.search.errors import InputError
from evoflock.search.settings import Settings
from evoflock.search.space.arrays import Arrays
from evoflock.search.space.base import Array, Customs, Params, Values
from evoflock.search.space.parameters import Float

MAX_SIZE = 1_000_000
MOST_GENES = 10_000_000
"""In a round of the default size."""


class VectorSettings(Settings):
    size: int
    low: float | list[float]
    high: float | list[float]


class Vector(Arrays):
    """`size` real numbers between `low` and `high`: numbers, or one bound for each."""

    table = "vector"

    def __init__(self, size: int, low: ArrayLike, high: ArrayLike) -> None:
        if not isinstance(size, Integral) or not 1 <= size <= MAX_SIZE:
            raise InputError(f"A vector has 1 to {MAX_SIZE:,} numbers, but its size is {size!r}.")
        self.size = int(size)
        try:
            self.low, self.high = (np.full(size, end, dtype=np.float64) for end in (low, high))
        except (TypeError, ValueError):
            raise InputError(f"A vector's bounds are numbers, or lists of {size} numbers.") from None
        if not (np.isfinite(self.high - self.low) & (self.low < self.high)).all():
            raise InputError("The vector's range is empty: each low must be finite and below its high.")
        most = MOST_GENES // self.size
        modelled = min(300, 30 * self.size) if self.size <= 200 else 0
        population, draws = min(100 if self.size > 20 else 50, most), min(200, most)
        self.customs = Customs("de", modelled, 10_000, population, draws)

    @classmethod
    def from_spec(cls, table: Mapping[str, Any]) -> Self:
        return cls(**vars(VectorSettings.parse(table, cls.table)))

    def to_spec(self) -> dict[str, Any]:
        low, high = (end[0].item() if np.ptp(end) == 0 else end.tolist() for end in (self.low, self.high))
        return {"size": self.size, "low": low, "high": high}

    def decode(self, genes: Array) -> Values:
        return genes

    def encode(self, values: Values, like: Array) -> Array:
        return np.asarray(values)

    def axes(self) -> dict[str, Float]:
        return {f"x{at}": Float(*ends) for at, ends in enumerate(zip(self.low, self.high, strict=True))}

    def on_axes(self, values: Values, random: np.random.Generator) -> list[Params]:
        return [{f"x{at}": value for at, value in enumerate(row)} for row in values.clip(self.low, self.high).tolist()]

    def from_axes(self, drawn: list[Params]) -> Values:
        return np.array([[params[f"x{at}"] for at in range(self.size)] for params in drawn])

    def grid(self, steps: int, count: int) -> Iterator[Values]:
        points = product(*np.linspace(self.low, self.high, steps).T)
        while some := list(islice(points, count)):
            yield np.array(some)

    def continuous_genes(self, point: Any) -> Array:
        return np.arange(self.size)

    def checked_starts(self, rows: Array) -> Array:
        if rows.shape[1:] != (self.size,) or not ((self.low <= rows) & (rows <= self.high)).all():
            raise InputError(f"start is a list of vectors, each of {self.size} numbers within the bounds.")
        return rows
