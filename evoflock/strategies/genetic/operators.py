"""Genetic operators on whole populations: arrays with one row an individual."""

import numpy as np

from evoflock.search.space.base import Array


def fitness_of(losses: Array) -> Array:
    """Higher is fitter, and never negative: 1 / loss as in the papers, shifted if a loss is not positive."""
    lowest = losses.min()
    if np.isinf(lowest):
        return np.zeros(len(losses))
    return np.asarray(1 / np.maximum(losses if lowest > 0 else losses - lowest + 1, 1e-100))


def ranks(fitness: Array) -> Array:
    """From near 0 for the least fit to near 1 for the fittest. Ties share a rank."""
    ordered = np.sort(fitness)
    return np.asarray((ordered.searchsorted(fitness) + ordered.searchsorted(fitness, "right")) / (2 * len(fitness)))


def roulette(weights: Array, count: int, random: np.random.Generator) -> Array:
    """`count` indices, each drawn in proportion to its weight."""
    edges = np.cumsum(weights if weights.any() else np.ones(len(weights)))
    return np.asarray(edges.searchsorted(random.random(count) * edges[-1], "right").clip(max=len(edges) - 1))


def mix(first: Array, second: Array, shares: Array) -> tuple[Array, Array]:
    """Each parent moved `shares` of the way to the other."""
    step = second - first
    step *= shares
    return first + step, second - step


def blend(first: Array, second: Array, alpha: float, random: np.random.Generator) -> tuple[Array, Array]:
    """BLX-alpha: each gene lands between its parents', or up to `alpha` of their distance beyond."""
    return mix(first, second, random.uniform(-alpha, 1 + alpha, first.shape))


def arithmetic(first: Array, second: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Two points on the line between the parents."""
    return mix(first, second, random.random((len(first), 1)))


def non_uniform(genes: Array, low: Array, high: Array, progress: float, random: np.random.Generator) -> Array:
    """Each gene moves towards one of its bounds, by (r (1 - progress))^2 of the gap."""
    bound = np.where(random.random(genes.shape) < 0.5, low, high)
    return np.asarray(genes + (bound - genes) * (random.random(genes.shape) * (1 - progress)) ** 2)


def any_scale(genes: Array, low: Array, high: Array, random: np.random.Generator) -> Array:
    """A Gaussian step whose size is drawn log-evenly, from half the range down to a 500th of it."""
    return np.asarray(genes + (high - low) * 2 ** random.uniform(-9, -1, genes.shape) * random.normal(size=genes.shape))
