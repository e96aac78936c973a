"""The search distribution of CMA-ES, with negative weights. Equations are numbered as in Hansen's tutorial of 2016.

DEAP's has no such weights, which halve the evaluations on a narrow valley.
"""

import math

import numpy as np

from evoflock.search.space.base import Array


class Gaussian:
    def __init__(self, mean: Array, sigma: float, population: int) -> None:
        size = len(mean)
        self.mean, self.sigma, self.population, self.generations = mean, sigma, population, 0
        self.covariance, self.axes, self.lengths = np.eye(size), np.eye(size), np.ones(size)
        self._step_path, self._shape_path = np.zeros(size), np.zeros(size)
        self._usual_norm = math.sqrt(size) * (1 - 1 / (4 * size) + 1 / (21 * size**2))

        weights = math.log((population + 1) / 2) - np.log(np.arange(1, population + 1))  # (49)
        good, bad = weights[weights > 0], weights[weights < 0]
        self._mass = mass = good.sum() ** 2 / (good @ good)
        self._step_rate = (mass + 2) / (size + mass + 3)  # (55)
        self._damping = 1 + 2 * max(0, math.sqrt((mass - 1) / (size + 1)) - 1) + self._step_rate
        self._path_rate = (4 + mass / size) / (size + 4 + 2 * mass / size)  # (56)
        self._rank_one = 2 / ((size + 1.3) ** 2 + mass)  # (57)
        self._rank_mu = min(1 - self._rank_one, 2 * (mass - 1.75 + 1 / mass) / ((size + 2) ** 2 + mass))  # (58)
        bad_total = min(
            1 + self._rank_one / self._rank_mu,  # (50)
            1 + 2 * bad.sum() ** 2 / (bad @ bad) / (mass + 2),  # (51)
            (1 - self._rank_one - self._rank_mu) / (size * self._rank_mu),  # (52)
        )
        self._weights = np.where(weights > 0, weights / good.sum(), -bad_total * weights / bad.sum())  # (53)
        self._decompose_every = max(1, int(1 / (2 * size * (self._rank_one + self._rank_mu))))

    def sample(self, random: np.random.Generator) -> Array:
        normal = random.normal(size=(self.population, len(self.mean)))
        return np.asarray(self.mean + self.sigma * (normal * self.lengths) @ self.axes.T)

    def whitened(self, points: Array) -> Array:
        """In the coordinates in which the distribution is the standard normal."""
        return np.asarray((points - self.mean) @ self.axes / (self.sigma * self.lengths))

    def from_whitened(self, white: Array) -> Array:
        """No farther out than a sample might be."""
        size = len(self.mean)
        farthest = math.sqrt(size) + 2 * size / (size + 2)
        white = white * min(1.0, farthest / max(float(np.linalg.norm(white)), 1e-300))
        return np.asarray(self.mean + self.sigma * self.axes @ (self.lengths * white))

    def update(self, ranked: Array) -> None:
        """From a generation, best first."""
        size, good = len(self.mean), self._weights.clip(0)
        steps, white = (ranked - self.mean) / self.sigma, self.whitened(ranked)
        self.mean = self.mean + self.sigma * good @ steps  # (42)
        self.generations += 1

        rate = self._step_rate
        self._step_path *= 1 - rate
        self._step_path += math.sqrt(rate * (2 - rate) * self._mass) * self.axes @ (good @ white)  # (43)
        stride = np.linalg.norm(self._step_path) / self._usual_norm
        self.sigma *= math.exp(min(1, rate / self._damping * (stride - 1)))  # (44)
        steady = stride / math.sqrt(1 - (1 - rate) ** (2 * self.generations)) < 1.4 + 2 / (size + 1)

        rate = self._path_rate
        self._shape_path *= 1 - rate
        self._shape_path += steady * math.sqrt(rate * (2 - rate) * self._mass) * good @ steps  # (45)
        norms = np.einsum("ij,ij->i", white, white).clip(1e-12)
        weights = np.where(self._weights < 0, self._weights * size / norms, self._weights)  # (46)
        lost = self._rank_one * (1 - (not steady) * rate * (2 - rate)) + self._rank_mu * self._weights.sum()
        self.covariance *= 1 - lost  # (47)
        self.covariance += self._rank_one * np.outer(self._shape_path, self._shape_path)
        self.covariance += self._rank_mu * (steps.T * weights) @ steps
        if self.generations % self._decompose_every == 0:
            variances, self.axes = np.linalg.eigh(self.covariance)
            self.lengths = np.sqrt(variances.clip(1e-16 * variances[-1]))
