"""A least-squares model of the latest losses: linear, then with squares, then with all products, as points allow."""

from copy import copy

import numpy as np

from evoflock.search.results import INFEASIBLE_FROM
from evoflock.search.space.base import Array
from evoflock.strategies.portfolio.gaussian import Gaussian

MOST_TERMS = 300
SPARE = 1.1
"""Points for each term."""


class Quadratic:
    """It is fitted in the coordinates of the search distribution, which keeps its equations well conditioned."""

    def __init__(self, gaussian: Gaussian) -> None:
        size = len(gaussian.mean)
        self.gaussian, self.points, self.losses = gaussian, np.empty((0, size)), np.empty(0)
        rows, columns = np.triu_indices(size, 1)
        self._rows, self._columns = np.append(np.arange(size), rows), np.append(np.arange(size), columns)
        self._sizes = [1 + size, 1 + 2 * size]
        self._sizes += [terms] if (terms := 1 + size + len(self._rows)) <= MOST_TERMS else []
        self._coefficients, self._frame = np.zeros(1 + size), copy(gaussian)

    def add(self, points: Array, losses: Array) -> None:
        points, losses = points[losses < INFEASIBLE_FROM], losses[losses < INFEASIBLE_FROM]
        kept = max(self.gaussian.population, 2 * self._sizes[-1])
        self.points, self.losses = np.vstack([self.points, points])[-kept:], np.append(self.losses, losses)[-kept:]

    @property
    def is_ready(self) -> bool:
        return len(self.losses) >= max(self.gaussian.population, SPARE * self._sizes[0])

    def _terms(self, points: Array, count: int) -> Array:
        white = self._frame.whitened(points)
        products = count - 1 - white.shape[1]
        pairs = white[:, self._rows[:products]] * white[:, self._columns[:products]]
        return np.column_stack([np.ones(len(white)), white, pairs])

    def fit(self) -> None:
        """To the better points, and the more closely the better they are."""
        self._frame = copy(self.gaussian)
        count = max(size for size in self._sizes if SPARE * size <= len(self.losses))
        best = self.losses.argsort(kind="stable")[: max(int(SPARE * count) + 1, int(0.75 * len(self.losses)))]
        weights = np.linspace(20, 1, len(best))
        terms = self._terms(self.points[best], count) * weights[:, None]
        normal = terms.T @ terms
        normal[np.diag_indices(count)] *= 1 + 1e-13
        normal[np.diag_indices(count)] += 1e-30
        # Only the order of its predictions is used, so the losses may be brought to a safe scale.
        heights = self.losses[best] / 2 - self.losses[best[0]] / 2
        self._coefficients = np.linalg.solve(normal, (weights * (heights / (heights[-1] or 1))) @ terms)

    def predict(self, points: Array) -> Array:
        return np.asarray(self._terms(points, len(self._coefficients)) @ self._coefficients)

    def agreement(self, count: int) -> float:
        """Kendall's tau between the latest losses and the model's."""
        truth, modelled = self.losses[-count:], self.predict(self.points[-count:])
        same = np.sign(truth[:, None] - truth) * np.sign(modelled[:, None] - modelled)
        return float(same.sum() / (len(truth) * (len(truth) - 1)))

    def lowest_point(self) -> Array:
        """Or, if it has none, a point far down its slope."""
        size = len(self.gaussian.mean)
        slope, products = self._coefficients[1 : 1 + size], self._coefficients[1 + size :]
        half = np.zeros((size, size))
        half[self._rows[: len(products)], self._columns[: len(products)]] = products
        bends, axes = np.linalg.eigh(half + half.T) if len(products) > size else (2 * half.diagonal(), np.eye(size))
        floor = 1e-6 * max(float(np.abs(bends).max()), float(np.linalg.norm(slope)), 1e-290)
        return self._frame.from_whitened(-axes @ (slope @ axes / np.maximum(np.abs(bends), floor)))
