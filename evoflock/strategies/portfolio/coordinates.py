"""For a loss that is a sum of terms with one gene each: a global search along every gene (Baudiš and Pošík, 2015)."""

import numpy as np

from evoflock.search.results import INFEASIBLE_FROM
from evoflock.search.space.base import Array
from evoflock.strategies.portfolio import Search

CROSSINGS = 3
FINEST = 1e-11


def is_separable(size: int, random: np.random.Generator) -> Search[bool]:
    """If it is, then two points that swap some genes keep the sum of their losses."""
    first, second = random.random((2, size))
    swapped = random.random((CROSSINGS, size)) < 0.5
    swapped[:, 0], swapped[:, -1] = True, False
    crossed = np.where(swapped, first, second), np.where(swapped, second, first)
    losses = yield np.vstack([first, second, *crossed])
    if losses.max() >= INFEASIBLE_FROM:
        return False
    sums = losses[2:].reshape(2, CROSSINGS).sum(axis=0)
    return bool(np.abs(sums - losses[:2].sum()).max() < 1e-9 * np.ptp(losses))


def _next_place(places: Array, losses: Array, explore: bool) -> float:
    """The bottom of the most promising parabola, or else the middle of the gap where a new low is most plausible."""
    order = places.argsort()
    places, heights = places[order], (losses - losses.min())[order]
    gaps, margin = np.diff(places).clip(FINEST / 4), 1e-12 * np.median(heights) + 1e-300
    slopes = np.diff(heights) / gaps
    valleys = np.flatnonzero((slopes[:-1] < 0) & (slopes[1:] > 0))
    if len(valleys) and not explore:
        bends = (slopes[valleys + 1] - slopes[valleys]) / (gaps[valleys] + gaps[valleys + 1])
        shifts = -(slopes[valleys] + bends * gaps[valleys]) / (2 * bends)
        depths = np.where(np.abs(shifts) > FINEST, heights[valleys + 1] - bends * shifts**2, np.inf)
        if depths.min() < -margin:
            return float((places[valleys + 1] + shifts)[depths.argmin()])
    roots = np.sqrt(heights + 1e6 * margin)
    easiest = ((roots[:-1] + roots[1:]) / gaps).argmin()
    return float(places[easiest] + gaps[easiest] / 2)


def along_each_gene(base: Array, loss: float, turns: int) -> Search[Array]:
    """Gives the point that joins the best place of each gene."""
    size, genes = len(base), np.arange(len(base))
    places, losses = base[None], np.full((1, size), loss)
    for turn in range(turns):
        if turn < 2:
            tried = np.full(size, float(turn))
        else:
            tried = np.array([_next_place(places[:, at], losses[:, at], turn % 4 == 0) for at in genes])
        found = yield np.where(np.eye(size, dtype=bool), tried, base)
        places, losses = np.vstack([places, tried]), np.vstack([losses, np.minimum(found, INFEASIBLE_FROM)])
        if turn % 8 == 7:
            yield places[losses.argmin(axis=0), genes][None]
    return np.asarray(places[losses.argmin(axis=0), genes])
