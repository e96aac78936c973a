"""What spaces of finitely many arrays have in common: operators of their own, and no point scored twice."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from hashlib import blake2b
from itertools import islice
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from evoflock.search.errors import InputError
from evoflock.search.seeds import stream
from evoflock.search.settings import Settings
from evoflock.search.space.arrays import Arrays
from evoflock.search.space.base import Array, Operators, Params, Values, Visited

MAX_SIZE = 100_000
TRIES = 24
"""Ever more distant mutants, in search of a point that is new."""


class DiscreteSettings(Settings):
    size: int


class Discrete(Arrays, Operators):
    """A point, as floats, is its own genes."""

    what: ClassVar[str]
    """A point, in words."""

    def __init__(self, size: int) -> None:
        if not isinstance(size, Integral) or not 2 <= size <= MAX_SIZE:
            raise InputError(f"{type(self).__name__} has 2 to {MAX_SIZE:,} places, but its size is {size!r}.")
        self.size, self.operators = int(size), self

    @classmethod
    def from_spec(cls, table: Mapping[str, Any]) -> Self:
        return cls(DiscreteSettings.parse(table, cls.table).size)

    def to_spec(self) -> dict[str, Any]:
        return {"size": self.size}

    @abstractmethod
    def every_point(self) -> Iterator[Sequence[Any]]: ...

    def snap(self, genes: Array) -> Array:
        return np.asarray(self.decode(genes), np.float64)

    def encode(self, values: Values, like: Array) -> Array:
        same = (self.decode(like) == values).all(axis=1, keepdims=True)
        return np.where(same, like, values)

    def on_axes(self, values: Values, random: np.random.Generator) -> list[Params]:
        return [{f"x{at}": value for at, value in enumerate(row)} for row in values.tolist()]

    def from_axes(self, drawn: list[Params]) -> Values:
        return self.decode(np.array([[params[f"x{at}"] for at in range(self.size)] for params in drawn], np.float64))

    def grid(self, steps: int, count: int) -> Iterator[Values]:
        points = self.every_point()
        while some := list(islice(points, count)):
            yield np.array(some)

    def continuous_genes(self, point: Any) -> Array:
        return np.empty(0, np.int64)

    def checked_starts(self, rows: Array) -> Array:
        if rows.shape[1:] != (self.size,) or (self.decode(rows) != rows).any():
            raise InputError(f"start is a list of points, each {self.what.format(size=self.size, last=self.size - 1)}.")
        return np.asarray(self.decode(rows))

    def visits(self, seed: int) -> Visited:
        return UnvisitedArrays(self, seed)


class UnvisitedArrays(Visited):
    def __init__(self, space: Discrete, seed: int) -> None:
        self._space, self._seed = space, seed
        self._visited: set[bytes] = set()
        self._scan = map(np.array, space.every_point())
        self._first_open: Array | None = next(self._scan)

    def _has(self, point: Array) -> bool:
        return _digest(point) in self._visited

    @property
    def exhausted(self) -> bool:
        while self._first_open is not None and self._has(self._first_open):
            self._first_open = next(self._scan, None)
        return self._first_open is None

    def mark(self, points: Values) -> None:
        self._visited.update(map(_digest, points))

    def _new_near(self, point: Array, random: np.random.Generator) -> Any:
        mutant = point[None]
        for tries in range(TRIES):
            mutant = self._space.decode(self._space.mutate(mutant if tries > TRIES // 3 else point[None], random))
            if not self._has(mutant[0]):
                return mutant[0]
        return self._first_open

    def visit(self, asked: Values, first_trial: int) -> Values:
        visited, random = asked.copy(), stream(self._seed, "repeat", first_trial)
        for row, point in enumerate(asked):
            if self.exhausted:
                return visited[:row]
            if self._has(point):
                visited[row] = self._new_near(point, random)
            self.mark(visited[row : row + 1])
        return visited


def _digest(point: Array) -> bytes:
    return blake2b(point.tobytes(), digest_size=16).digest()
