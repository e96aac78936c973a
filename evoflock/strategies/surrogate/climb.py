"""Finds the most promising new points of the cube, by mutating the best of a pool."""

import numpy as np

from evoflock.search.space.base import Array
from evoflock.strategies.cube import Cube
from evoflock.strategies.surrogate.promise import Promise

NEAR, FAR = 192, 128
"""The mutants of the best trials, and the points from anywhere, for every `REFILL_EVERY` that are chosen."""
REFILL_EVERY = 4
DRAWS = 8
"""A point that is not climbed to is the best of so many mutants."""
POOL, PARENTS, CHILDREN = 128, 6, 96
STEPS = (0.2, 0.1, 0.03)
"""The largest of each generation of mutants."""


class Climb:
    """`seen` are the features of the trials so far. Its steps are `reach` times their usual size."""

    def __init__(
        self, cube: Cube, promise: Promise, seen: set[bytes], random: np.random.Generator, reach: float
    ) -> None:
        self.cube, self.promise, self.seen, self.random, self.reach = cube, promise, seen, random, reach
        self._taken: set[bytes] = set()
        self.shares, self.features = np.empty((0, cube.size)), np.empty((0, len(cube.owners)))
        self.scores = np.empty(0)

    def _mutants(self, parents: Array, count: int, smallest: float, largest: float) -> Array:
        random, size = self.random, self.cube.size
        children = parents[random.integers(len(parents), size=count)]
        steps = np.exp(random.uniform(np.log(smallest), np.log(largest), (count, 1))) * self.reach
        moved = random.random((count, size)) < random.random((count, 1)) ** 2
        moved[np.arange(count), random.integers(size, size=count)] = True
        # A small step would leave a whole number or a choice as it is.
        leaps = self.cube.discrete & (random.random((count, size)) < 1.5 / size)
        steps = np.where(leaps, 0.25, steps)
        stepped = np.where(moved, children + steps * random.normal(size=(count, size)), children).clip(0, 1)
        return np.where(moved & leaps & self.cube.unordered, random.random((count, size)), stepped)

    def _add(self, shares: Array) -> None:
        features = self.cube.features(shares)
        rows = {each.tobytes(): row for row, each in enumerate(features)}
        if new := [row for key, row in rows.items() if not self._is_known(key)]:
            self.shares = np.vstack([self.shares, shares[new]])
            self.features = np.vstack([self.features, features[new]])
            self.scores = np.append(self.scores, self.promise(features[new]))

    def _keep(self) -> None:
        order = np.argsort(-self.scores, kind="stable")[:POOL]
        self.shares, self.features, self.scores = self.shares[order], self.features[order], self.scores[order]

    def _screened(self, leaders: Array, count: int) -> Array:
        """Chance keeps these apart, at a small part of the cost of believing in each."""
        parents = np.vstack([leaders, self.shares[:PARENTS]])
        shares = self._mutants(parents, DRAWS * count, 0.003, 0.4)
        features = self.cube.features(shares)
        keys = [row.tobytes() for row in features]
        scores, chosen = self.promise(features).reshape(count, DRAWS), []
        for first, own in zip(range(0, len(shares), DRAWS), scores, strict=True):
            new = (row for row in first + np.argsort(-own, kind="stable") if not self._is_known(keys[row]))
            if (row := next(new, None)) is None:
                chosen.append(self.random.random(self.cube.size))
            else:
                self._taken.add(keys[row])
                chosen.append(shares[row])
        return np.array(chosen)

    def _is_known(self, key: bytes) -> bool:
        return key in self.seen or key in self._taken

    def best(self, leaders: Array, count: int, taken: Array, climbs: int) -> Array:
        """So many new points. Up to `climbs` are each chosen as if those before it had come out as predicted.

        `taken` are features.
        """
        self._taken.update(row.tobytes() for row in taken)
        chosen: list[Array] = []
        for at in range(count):
            if at == climbs:
                return np.vstack([chosen, self._screened(leaders, count - at)])
            if at % REFILL_EVERY == 0:
                near = self._mutants(leaders, NEAR, 0.003, 0.4)
                far = self.random.random((FAR, self.cube.size))
                self._add(np.vstack([near, far]))
            for largest in STEPS[: 1 if at else None]:
                self._keep()
                if len(self.scores):
                    self._add(self._mutants(self.shares[:PARENTS], CHILDREN, largest / 30, largest))
            self._keep()
            if not len(self.scores):
                chosen.append(self.random.random(self.cube.size))
                continue
            chosen.append(self.shares[0])
            if at + 1 < count:
                self._taken.add(self.features[0].tobytes())
                self.promise.believe(self.features[:1])
                left = (self.features != self.features[0]).any(axis=1)
                self.shares, self.features = self.shares[left], self.features[left]
                self.scores = self.promise(self.features)
        return np.array(chosen)
