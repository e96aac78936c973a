"""A run of CMA-ES that scores only as much of a generation as a quadratic model needs to rank it (Hansen, 2019)."""

import math

import numpy as np

from evoflock.search.results import INFEASIBLE_FROM
from evoflock.search.space.base import Array
from evoflock.strategies.portfolio import Search
from evoflock.strategies.portfolio.gaussian import Gaussian
from evoflock.strategies.portfolio.quadratic import Quadratic

TRUSTED, USELESS = 0.85, 0.5
"""Kendall's tau above which the model ranks a generation, and below which the next is scored in one round."""
JUDGED_ON = 15


def mirrored(samples: Array) -> Array:
    """The faces of the cube are mirrors."""
    return np.asarray(1 - np.abs(samples % 2 - 1))


def _rank(points: Array, model: Quadratic, first: int) -> Search[tuple[Array, Array, float]]:
    """Gives what to rank by, the losses (NaN where not scored), and how well the model did."""
    losses, wanted, agreement = np.full(len(points), np.nan), first, 0.0
    order = model.predict(points).argsort(kind="stable") if model.is_ready else np.arange(len(points))
    while len(rows := order[np.isnan(losses[order])][:wanted]):
        losses[rows] = yield points[rows]
        sound = rows[losses[rows] < INFEASIBLE_FROM]
        model.add(points[sound], losses[sound])
        scored = int(np.count_nonzero(~np.isnan(losses)))
        if len(sound) < len(rows) or not model.is_ready or wanted >= len(points) > scored:
            wanted = len(points)
            continue
        model.fit()
        agreement = model.agreement(max(JUDGED_ON, int(min(1.2 * scored, 0.75 * len(points)))))
        modelled = model.predict(points)
        if agreement >= TRUSTED and scored < len(points):
            return modelled, losses, agreement
        order, wanted = modelled.argsort(kind="stable"), max(first, math.ceil(scored / 2))
    return losses, losses, agreement


def evolve(gaussian: Gaussian, fewest: int, random: np.random.Generator) -> Search[float]:
    """Until it has converged or stalled. A round has at least `fewest` points. Gives its lowest loss."""
    size, population = len(gaussian.mean), gaussian.population
    model, agreement, lowest_point = Quadratic(gaussian), 0.0, None
    bests: list[float] = []
    window = 10 + math.ceil(30 * size / population)
    while True:
        samples = gaussian.sample(random)
        if lowest_point is not None:
            samples[0] = lowest_point
        first = max(fewest, 1 + population // 50) if agreement > USELESS else population
        ranking, losses, agreement = yield from _rank(mirrored(samples), model, first)
        lowest_point = gaussian.from_whitened(model.lowest_point()) if agreement > USELESS else None
        gaussian.update(samples[ranking.argsort(kind="stable")])
        if lowest_point is not None:
            lowest_point = gaussian.from_whitened(gaussian.whitened(lowest_point))
        if model.is_ready:
            model.fit()
        bests.append(float(np.nanmin(losses)))
        if _is_spent(gaussian, bests, window):
            return min(bests)


def _is_spent(gaussian: Gaussian, bests: list[float], window: int) -> bool:
    if not 1e-13 < gaussian.sigma * gaussian.lengths[-1] < 1e3 or gaussian.lengths[-1] > 5e7 * gaussian.lengths[0]:
        return True
    if bests[-1] == math.inf:
        return min(bests[-3:]) == math.inf
    recent = bests[-max(10, window // 3) :]
    if len(bests) >= 10 and max(recent) - min(recent) <= 1e-13 * abs(bests[-1]):
        return True
    return len(bests) > 3 * window and bool(np.median(bests[-window:]) >= np.median(bests[-3 * window : -2 * window]))
