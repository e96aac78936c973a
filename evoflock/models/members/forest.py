"""Boosted trees as arrays. Predicting needs only NumPy, and no content of the arrays can make it run code or hang."""

from dataclasses import dataclass

import numpy as np

from evoflock.search.space.base import Array

MAX_DEPTH = 12
CELLS = 50_000
"""Rows times trees in one pass, few enough to stay in the cache."""


@dataclass
class Forest:
    """Nodes of all trees. A node's children are neighbours, and a leaf is its own left child.

    Tests that are no comparison of one input with a threshold become further inputs. First come the inputs with NaN
    as the lowest value, then with NaN as the highest, and then one for each set of categories, which is 1 outside it.
    """

    roots: Array
    """Shape (rounds, outputs)."""
    feature: Array
    threshold: Array
    """A row goes right if it is above this."""
    left: Array
    value: Array
    set_columns: Array
    sets: Array
    """Shape (sets, levels + 1). The last place is for unknown levels."""

    def depth(self) -> int:
        nodes = self.roots.ravel()
        for depth in range(MAX_DEPTH):
            if not len(inner := nodes[self.left[nodes] != nodes]):
                return depth
            nodes = np.unique(np.r_[self.left[inner], self.left[inner] + 1])
        return MAX_DEPTH

    def _tests(self, inputs: Array) -> Array:
        unknown = self.sets.shape[1] - 1
        levels = np.fmin(inputs[:, self.set_columns], unknown).astype(np.intp)
        outside = ~self.sets[np.arange(len(self.sets)), levels]
        return np.hstack([np.nan_to_num(inputs, nan=-np.inf), np.nan_to_num(inputs, nan=np.inf), outside])

    def sums(self, inputs: Array) -> Array:
        """Each row's sum of leaves for each output."""
        feature, left, roots = (each.astype(np.intp) for each in (self.feature, self.left, self.roots.ravel()))
        sums, step = np.empty((len(inputs), self.roots.shape[1])), 1 + CELLS // self.roots.size
        depth = self.depth()
        for start in range(0, len(inputs), step):
            tests = self._tests(inputs[start : start + step])
            row_starts = np.arange(0, tests.size, tests.shape[1])[:, None]
            nodes = np.broadcast_to(roots, (len(tests), len(roots)))
            for _ in range(depth):
                nodes = left.take(nodes) + (tests.take(feature.take(nodes) + row_starts) > self.threshold.take(nodes))
            sums[start : start + step] = self.value.take(nodes).reshape(-1, *self.roots.shape).sum(axis=1)
        return sums
