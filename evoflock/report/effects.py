"""How much each parameter explains: main effects in an additive model of the trials' ranks.

Ranks keep one wild score from deciding everything. Fitting all parameters together keeps one that merely
narrowed as the search went on from taking the credit of another.
"""

import numpy as np

from evoflock.search.space.base import Array

SWEEPS, MOST_BINS = 25, 12
SHRINK = 1.0
"""A level's effect is pulled towards none as if by this many more trials."""


def binned(values: Array) -> Array:
    """Levels of about equal count for numbers. NaN, for unused, becomes -1."""
    used = np.isfinite(values)
    bins = int(np.clip(np.sqrt(used.sum() / 2), 2, MOST_BINS))
    edges = np.unique(values[used])
    if len(edges) > bins:
        edges = np.unique(np.quantile(values[used], np.arange(1, bins + 1) / bins, method="lower"))
    return np.where(used, np.searchsorted(edges, values), -1)


def main_effects(levels: list[Array], losses: Array) -> Array:
    """For each parameter's levels, the share of the ranks' variance that it explains beyond chance."""
    ordered = np.sort(losses)
    ranks = (np.searchsorted(ordered, losses, "left") + np.searchsorted(ordered, losses, "right")) / 2
    left, total = ranks - ranks.mean(), ranks.var()
    shifted = [each + 1 for each in levels]
    counts = [np.bincount(each, minlength=2) for each in shifted]
    effects = np.zeros((len(levels), len(losses)))
    for _ in range(SWEEPS):
        for effect, level, count in zip(effects, shifted, counts, strict=True):
            left += effect
            sums = np.bincount(level, left, minlength=2)
            # Whether a parameter is in use at all is the effect of the one that it depends on.
            sums[1:] -= count[1:] * sums[1:].sum() / max(1, count[1:].sum())
            sums[0] = 0
            effect[:] = (sums / (count + SHRINK))[level]
            left -= effect
    freedom = np.array([max(0, np.count_nonzero(count[1:]) - 1) for count in counts])
    spare = len(losses) - 1 - freedom.sum()
    if not total or spare < len(losses) / 4:
        return np.zeros(len(levels))
    noise = (left**2).sum() / spare
    shares = (effects.var(axis=1) - freedom * noise / len(losses)).clip(0)
    return np.asarray(shares / (shares.sum() or 1) * max(0, 1 - noise / total))
