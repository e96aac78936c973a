"""A space as the unit cube, and its points as the features between which distance is measured."""

from numbers import Real

import numpy as np

from evoflock.search.space.base import Array, Space, Values
from evoflock.search.space.parameters import Choice


def _levels(parameter: Choice) -> Array:
    """The features of each option: its rank among numbers, or else a corner of its own."""
    count = len(parameter.forms)
    if count == 2:
        return np.array([[0.0], [1.0]])
    if all(isinstance(form, Real) for form in parameter.forms):
        ranks: Array = np.argsort(np.argsort(parameter.forms))
        return ranks[:, None] / (count - 1)
    return np.diag(np.full(count, np.sqrt(0.5)))


class Cube:
    def __init__(self, space: Space) -> None:
        self.space, self.size = space, space.size
        axes = list(space.axes().values())
        self._choices = {at: (each, _levels(each)) for at, each in enumerate(axes) if isinstance(each, Choice)}
        self._ranges = np.array([at for at in range(self.size) if at not in self._choices], np.int64)
        widths = [(at, levels.shape[1]) for at, (_, levels) in self._choices.items()]
        self.owners = np.array([*self._ranges, *(at for at, width in widths for _ in range(width))], np.int64)
        """The gene that each feature comes from."""
        self.discrete = np.array([not each.is_continuous for each in axes] or [True])
        self.unordered = np.isin(np.arange(self.size), list(self._choices))

    def values(self, shares: Array) -> Values:
        return self.space.decode(self.space.genes_at(shares))

    def shares(self, values: Values, like: Array) -> Array:
        return self.space.shares_of(self.space.encode(values, self.space.genes_at(like)))

    def features(self, shares: Array) -> Array:
        """A parameter that is not in use lies in the middle of its range, or of its options."""
        snapped = self.space.shares_of(self.space.snap(self.space.genes_at(shares)))
        unused = np.isnan(snapped)
        snapped[unused] = 0.5
        parts = [snapped[:, self._ranges]]
        for at, (choice, levels) in self._choices.items():
            parts.append(levels[choice.indices(snapped[:, at])])
            parts[-1][unused[:, at]] = levels.mean(axis=0)
        return np.concatenate(parts, axis=1)


def nearest_failed(features: Array, tried: Array, failed: Array) -> Array:
    """For each row of `features`, whether the nearest of the points `tried` is one that `failed`."""
    if failed.all() or not failed.any():
        return np.zeros(len(features), bool)
    # The squared distance, less the part that is the same for every point tried.
    apart = np.square(tried).sum(axis=1) - 2 * np.einsum("ik,jk->ij", features, tried)
    return np.asarray(failed[apart.argmin(axis=1)])


def mirrored(samples: Array) -> Array:
    """Brought into the cube, whose faces are mirrors."""
    return np.asarray(1 - np.abs(samples % 2 - 1))
