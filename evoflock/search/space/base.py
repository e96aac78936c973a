"""What every kind of space can do.

Each has genes: a box of real numbers that population strategies work in. It also has axes: single parameters, which
samplers that know of ranges and choices work with.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from evoflock.search.space.parameters import Array as Array
from evoflock.search.space.parameters import Parameter

Params: TypeAlias = dict[str, Any]
"""A point by name. Inside a search, a choice's value is its form: see `forms`."""
Values: TypeAlias = Any
"""Several points of a space: a list, or an array with one point a row."""


class Customs(NamedTuple):
    """The defaults that suit a space."""

    strategy: str
    """One that evolves."""
    modelled_budget: int
    """The most evaluations for which a Gaussian process is the best choice."""
    budget: int
    """Of `auto`, and of a strategy that evolves."""
    population: int
    draws: int
    """A round of a strategy that learns nothing."""


class Visited:
    """Which points a search has asked for. This one, for spaces in which a repeat is unlikely, keeps no account."""

    @property
    def exhausted(self) -> bool:
        return False

    def mark(self, points: Values) -> None:
        pass

    def visit(self, asked: Values, first_trial: int) -> Values:
        """`asked`, with each repeat replaced by a new point while any is left."""
        return asked


class Operators(ABC):
    """Crossover and mutation, for points that cannot be blended. They work on genes, with a row an individual."""

    @abstractmethod
    def crossover(self, first: Array, second: Array, random: np.random.Generator) -> tuple[Array, Array]: ...

    @abstractmethod
    def mutate(self, genes: Array, random: np.random.Generator) -> Array: ...


class Space(ABC):
    table: ClassVar[str]
    """Its table in a spec, and its name in the registry."""
    size: int
    low: Array
    high: Array
    customs: Customs
    operators: Operators | None = None
    parameters: Mapping[str, Parameter] = {}
    """Those that a user has named."""
    paths: Mapping[str, tuple[str, ...]] = {}
    """Of those that the user put in groups."""
    names: list[str] | None = None
    """The columns of a point in trials.csv. Without any, that file has a row a generation."""

    @classmethod
    @abstractmethod
    def from_spec(cls, table: Mapping[str, Any]) -> Self: ...

    @abstractmethod
    def to_spec(self) -> dict[str, Any]: ...

    @abstractmethod
    def decode(self, genes: Array) -> Values: ...

    @abstractmethod
    def encode(self, values: Values, like: Array) -> Array:
        """The genes of `values`. Those of `like` are kept where they are unused or mean the same."""

    def genes_at(self, shares: Array) -> Array:
        """From places in the unit cube."""
        return np.asarray(np.minimum(self.low + (self.high - self.low) * shares, self.high))

    def shares_of(self, genes: Array) -> Array:
        return np.asarray((genes - self.low) / (self.high - self.low))

    def snap(self, genes: Array) -> Array:
        """The same genes for all that mean the same point, and NaN for one that the point does not use."""
        return genes

    @abstractmethod
    def axes(self) -> Mapping[str, Parameter]: ...

    @abstractmethod
    def on_axes(self, values: Values, random: np.random.Generator) -> list[Params]:
        """An axis that a point does not use gets a random value, so that it tells a sampler nothing."""

    @abstractmethod
    def from_axes(self, drawn: list[Params]) -> Values: ...

    @abstractmethod
    def grid(self, steps: int, count: int) -> Iterator[Values]:
        """Every combination in order, `count` at a time, with `steps` evenly spread values for a range."""

    @abstractmethod
    def continuous_genes(self, point: Any) -> Array:
        """The positions of the genes along which a descent from this point can move."""

    @abstractmethod
    def starting_points(self, given: Any) -> list[Any]:
        """A user's point or list of points, checked, and as a spec can hold them."""

    @abstractmethod
    def with_starts(self, values: Values, starts: Sequence[Any]) -> Values:
        """`values` with some starting points in the first places."""

    @abstractmethod
    def actual(self, values: Values) -> Values:
        """Points as the user's code takes them. They are copies, so that changing them cannot change the search."""

    @abstractmethod
    def by_name(self, point: Any) -> Params:
        """A point as result.json holds it."""

    def visits(self, seed: int) -> Visited:
        return Visited()


def take(values: Values, rows: Sequence[int] | Array) -> Values:
    """Some of the points in `values`."""
    return values[rows] if isinstance(values, np.ndarray) else [values[row] for row in rows]


def join(parts: Sequence[Values]) -> Values:
    """The points of several `Values`, in order."""
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else [p for part in parts for p in part]
