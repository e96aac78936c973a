"""A Gaussian process with a Matérn 5/2 kernel, a length for each gene, a constant mean and warped outputs."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from evoflock.search.space.base import Array

USUAL_LENGTH, LENGTH_SPREAD = 0.3, 0.7
"""The prior on a length: its median, for each root of the count of genes, and the standard deviation of its log."""
USUAL_NOISE, NOISE_SPREAD = -7.0, 4.0
USUAL_OFFSET, OFFSET_SPREAD, SMALLEST_OFFSET = 0.0, 1.5, -4.0
MOST_AT_ONCE, MOST_BELIEVED = 128, 256
"""Of many it takes the latest. Beyond the second number it forgets all, which bounds the cost of a large round."""


class Shape(NamedTuple):
    """What is fitted, as logarithms."""

    lengths: Array
    noise: float
    """Its variance, as a share of the signal's."""
    offset: float
    """Of the warp: see `Warp`."""


class Warp:
    """log(loss - lowest + offset), with the offset as a multiple of the usual distance from the lowest.

    A small offset spreads the good losses and draws in the bad ones. A large one changes nothing.
    """

    def __init__(self, losses: Array) -> None:
        self.lowest = losses.min()
        gaps = losses[losses > self.lowest] - self.lowest
        self.unit = np.median(gaps) if len(gaps) else 1.0

    def shifted(self, losses: Array, offset: float) -> Array:
        return np.asarray((losses - self.lowest) / self.unit + np.exp(offset))

    def undo(self, warped: Array, offset: float) -> Array:
        return np.asarray((np.exp(warped.clip(max=50)) - np.exp(offset)) * self.unit + self.lowest)


def _distances(first: Array, second: Array) -> Array:
    squares = first @ (-2 * second.T)
    squares += np.einsum("ij,ij->i", first, first)[:, None]
    squares += np.einsum("ij,ij->i", second, second)
    return np.asarray(np.sqrt(np.maximum(squares, 0, out=squares), out=squares))


def _matern(distances: Array) -> Array:
    """The distances have the kernel's factor of the root of 5 in them."""
    kernel = distances / 3
    kernel += 1
    kernel *= distances
    kernel += 1
    kernel *= np.exp(-distances)
    return kernel


def _whitener(kernel: Array, noise: float) -> Array:
    """The inverse of the Cholesky factor."""
    while True:
        factor, failed = lapack.dpotrf(kernel + noise * np.eye(len(kernel)), lower=True)
        if not failed:
            return np.asarray(lapack.dtrtri(factor, lower=True)[0])
        noise *= 10


class Process:
    """Conditioned on some outputs. The mean and the signal's variance are their most likely values."""

    def __init__(self, features: Array, owners: Array, outputs: Array, shape: Shape) -> None:
        self.scales = np.sqrt(5) * np.exp(-shape.lengths)[owners]
        self.centre = features[outputs.argmin()]
        self.points = self.scaled(features)
        self.noise = float(np.exp(shape.noise))
        self.distances = _distances(self.points, self.points)
        self.whitener = _whitener(_matern(self.distances), self.noise)
        ones, white = self.whitener.sum(axis=1), self.whitener @ outputs
        self.mean = ones @ white / (ones @ ones)
        white -= self.mean * ones
        self.variance = max(white @ white / len(outputs), 1e-200)
        self.weights = self.whitener.T @ white
        self._observed = len(outputs)

    def scaled(self, features: Array) -> Array:
        return np.asarray((features - self.centre) * self.scales)

    def predict(self, features: Array) -> tuple[Array, Array]:
        """The mean and the standard deviation, without the noise."""
        kernel = _matern(_distances(self.scaled(features), self.points))
        white = kernel @ self.whitener.T
        left = 1 - np.einsum("ij,ij->i", white, white)
        return self.mean + kernel @ self.weights, np.sqrt(self.variance * np.maximum(left, 1e-12))

    def believe(self, features: Array) -> None:
        """Take it that these points will come out as predicted: that leaves the mean, and lowers the doubt."""
        points = self.scaled(features[-MOST_AT_ONCE:])
        if len(self.points) + len(points) > self._observed + MOST_BELIEVED:
            kept = slice(self._observed)
            self.whitener, self.points, self.weights = self.whitener[kept, kept], self.points[kept], self.weights[kept]
        white = _matern(_distances(points, self.points)) @ self.whitener.T
        # Only rounding explains a point more than wholly, and that would grow with each such point.
        is_sound = np.einsum("ij,ij->i", white, white) <= 1
        points, white, known = points[is_sound], white[is_sound], len(self.points)
        if not len(points):
            return
        # The Cholesky factor gains a block row, and so does its inverse.
        corner = _whitener(_matern(_distances(points, points)) - white @ white.T, self.noise)
        grown = np.zeros((known + len(points),) * 2)
        grown[:known, :known], grown[known:, known:] = self.whitener, corner
        grown[known:, :known] = -(corner @ white) @ self.whitener
        self.whitener, self.points = grown, np.vstack([self.points, points])
        self.weights = np.append(self.weights, np.zeros(len(points)))


def _prior(widths: Array) -> tuple[Array, Array, list[tuple[float, float]]]:
    """The middle, the spread and the bounds of each of a shape's numbers."""
    lengths = np.log(USUAL_LENGTH * np.sqrt(len(widths)) * widths)
    middle = np.append(lengths, [USUAL_NOISE, USUAL_OFFSET])
    spread = np.array([LENGTH_SPREAD] * len(widths) + [NOISE_SPREAD, OFFSET_SPREAD])
    return middle, spread, [*zip(lengths - 5, lengths + 5, strict=True), (-18, 1), (SMALLEST_OFFSET, 6)]


def _cost(numbers: Array, features: Array, owners: Array, values: Array, warp: Warp | None) -> tuple[float, Array]:
    """The negative log of the marginal likelihood, and its gradient."""
    shape, count = Shape(numbers[:-2], *numbers[-2:]), len(values)
    shifted = warp.shifted(values, shape.offset) if warp else values
    process = Process(features, owners, np.log(shifted) if warp else values, shape)
    whitener, weights, points, distances = process.whitener, process.weights, process.points, process.distances
    cost = count / 2 * np.log(process.variance) - np.log(whitener.diagonal()).sum()
    # The cost's slope in each entry of the kernel, twice over.
    slopes = whitener.T @ whitener - np.outer(weights, weights / process.variance)
    gradient = np.zeros(len(numbers))
    gradient[-2] = slopes.trace() * process.noise / 2
    slopes *= (1 + distances) * np.exp(-distances) / 3
    # Half the sum over pairs of slope times squared difference, for each feature.
    by_feature = slopes.sum(axis=1) @ np.square(points) - np.einsum("ij,ij->j", points, slopes @ points)
    gradient[:-2] = np.bincount(owners, by_feature, len(shape.lengths))
    if warp:
        cost += np.log(shifted).sum()
        gradient[-1] = (weights / process.variance + 1) @ (np.exp(shape.offset) / shifted)
    return cost, gradient


def fit_shape(features: Array, owners: Array, values: Array, warped: bool, widths: Array | float = 1.0) -> Shape:
    """The most probable one, for points that lie within these `widths` of the genes."""
    middle, spread, bounds = _prior(widths * np.ones(owners.max() + 1))
    warp = Warp(values) if warped else None

    def with_prior(numbers: Array) -> tuple[float, Array]:
        cost, gradient = _cost(numbers, features, owners, values, warp)
        away = (numbers - middle) / spread
        return cost + away @ away / 2, gradient + away / spread

    options = {"maxiter": 25, "ftol": 1e-4}
    found = minimize(with_prior, middle, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return Shape(found[:-2], *found[-2:])
