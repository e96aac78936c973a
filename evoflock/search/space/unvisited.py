"""Keeps named parameters from being evaluated twice at one point, until the space is spent."""

import sys
from collections.abc import Iterator
from itertools import chain

import numpy as np

from evoflock.search.seeds import stream
from evoflock.search.space.base import Array, Params, Space, Visited

FEW_POINTS = 4096
STEPS = np.geomspace(1e-3, 1, 24)
"""How far the neighbours of a repeat lie, as a share of a gene's range."""


class Unvisited(Visited):
    """The points of a space that no round has asked for yet."""

    def __init__(self, space: Space, seed: int) -> None:
        self._space, self._seed = space, seed
        self._visited: set[str] = set()
        finite = not any(parameter.is_continuous for parameter in space.axes().values())
        self._scan = chain.from_iterable(space.grid(sys.maxsize, 1)) if finite else None
        self._first_open = next(self._scan) if self._scan else None
        few = next(space.grid(sys.maxsize, FEW_POINTS + 1)) if finite else []
        self._few = few if len(few) <= FEW_POINTS else []
        self._few_genes = self._encode(self._few)

    @property
    def exhausted(self) -> bool:
        while self._scan and self._first_open is not None and repr(self._first_open) in self._visited:
            self._first_open = next(self._scan, None)
        return self._scan is not None and self._first_open is None

    def _encode(self, points: list[Params]) -> Array:
        return self._space.encode(points, np.full((len(points), self._space.size), 0.5))

    def _by_distance(self, point: Params, trial: int) -> Iterator[Params]:
        """In a small space every point, and in a large one some neighbours and then some from anywhere."""
        genes, space = self._encode([point]), self._space
        if self._few:
            yield from (self._few[row] for row in np.abs(self._few_genes - genes).sum(axis=1).argsort(kind="stable"))
            return
        random = stream(self._seed, "repeat", trial)
        neighbours = np.repeat(genes, len(STEPS), axis=0)
        moved = random.integers(space.size, size=len(STEPS))
        neighbours[np.arange(len(STEPS)), moved] += STEPS * random.choice([-1, 1], len(STEPS))
        # Only the gene that moved may change its value, so the others are not decoded again.
        names = list(space.axes())
        for gene, drawn in zip(moved, space.decode(neighbours.clip(0, 1)), strict=True):
            yield from space.from_axes([drawn | {name: point[name] for name in point if name != names[gene]}])
        yield from space.decode(random.random((len(STEPS), space.size)))

    def mark(self, points: list[Params]) -> None:
        self._visited.update(map(repr, points))

    def visit(self, asked: list[Params], first_trial: int) -> list[Params]:
        visited = []
        for trial, point in enumerate(asked, first_trial):
            if self.exhausted:
                break
            if repr(point) in self._visited:
                new = (each for each in self._by_distance(point, trial) if repr(each) not in self._visited)
                point = next(new, self._first_open or point)
            self.mark([point])
            visited.append(point)
        return visited
