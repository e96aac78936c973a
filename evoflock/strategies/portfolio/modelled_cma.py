"""A run of CMA-ES that scores only as much of a generation as a quadratic model needs to rank it (Hansen, 2019)."""

import math

import numpy as np

from evoflock.search.results import INFEASIBLE_FROM
from evoflock.search.space.base import Array
from evoflock.strategies.cube import mirrored
from evoflock.strategies.portfolio import Search
from evoflock.strategies.portfolio.gaussian import Gaussian
from evoflock.strategies.portfolio.quadratic import Quadratic

TRUSTED, USELESS = 0.85, 0.5
"""Kendall's tau above which the model ranks a generation, and below which the next is scored in one round."""
JUDGED_ON, RETRY_EVERY, LARGEST_MODELLED = 15, 3, 60


def _rank(points: Array, model: Quadratic, first: int) -> Search[tuple[Array, Array, float]]:
    """Gives what to rank by, the losses (NaN where not scored), and how well the model did."""
    losses, wanted, agreement = np.full(len(points), np.nan), first, 0.0
    order = model.predict(points).argsort(kind="stable")
    while len(rows := order[np.isnan(losses[order])][:wanted]):
        losses[rows] = yield points[rows]
        model.add(points[rows], losses[rows])
        scored = int(np.count_nonzero(~np.isnan(losses)))
        model.fit()
        agreement = model.agreement(max(JUDGED_ON, int(min(1.2 * scored, 0.75 * len(points)))))
        modelled = model.predict(points)
        # The model knows nothing of failures and constraints.
        if agreement >= TRUSTED and scored < len(points) and np.nanmax(losses) < INFEASIBLE_FROM:
            return modelled, losses, agreement
        order, wanted = modelled.argsort(kind="stable"), max(first, math.ceil(scored / 2))
    return losses, losses, agreement


def evolve(gaussian: Gaussian, fewest: int, random: np.random.Generator) -> Search[None]:
    """Until it has converged or stalled. A round has at least `fewest` points."""
    size, population = len(gaussian.mean), gaussian.population
    model, agreement = Quadratic(gaussian), 0.0
    bests: list[float] = []
    window = 10 + math.ceil(30 * size / population)
    while True:
        samples = gaussian.sample(random)
        if agreement > USELESS:
            # Brought within the reach of the distribution as it now is.
            samples[0] = gaussian.from_whitened(gaussian.whitened(model.lowest_point()))
        points = mirrored(samples)
        if agreement > USELESS:
            ranking, losses, agreement = yield from _rank(points, model, max(fewest, 1 + population // 50))
        else:
            ranking = losses = yield points
            model.add(points, losses)
            if size <= LARGEST_MODELLED and model.is_ready and gaussian.generations % RETRY_EVERY == 0:
                model.fit()
                agreement = model.agreement(max(JUDGED_ON, int(0.75 * population)))
        gaussian.update(samples[ranking.argsort(kind="stable")])
        bests.append(float(np.nanmin(losses)))
        if _is_spent(gaussian, bests, window):
            return


def _is_spent(gaussian: Gaussian, bests: list[float], window: int) -> bool:
    if not 1e-13 < gaussian.sigma * gaussian.lengths[-1] < 1e3 or gaussian.lengths[-1] > 5e7 * gaussian.lengths[0]:
        return True
    if bests[-1] == math.inf:
        return min(bests[-3:]) == math.inf
    recent = bests[-max(10, window // 3) :]
    if len(bests) >= 10 and max(recent) - min(recent) <= 1e-13 * abs(bests[-1]):
        return True
    return len(bests) > 3 * window and bool(np.median(bests[-window:]) >= np.median(bests[-3 * window : -2 * window]))
