"""Stratified splits that keep groups whole, in time that grows with the rows."""

import numpy as np

from evoflock.models.task import PredictionTask
from evoflock.search.space.base import Array

BINS = 10


def strata(task: PredictionTask, truth: Array) -> Array:
    """A number for each row: its classes, the rarest lowest, or the tenth that its first target is in."""
    if task.kind == "regression":
        return np.searchsorted(np.quantile(truth[:, 0], np.arange(1, BINS) / BINS), truth[:, 0])
    _, combination, counts = np.unique(truth, axis=0, return_inverse=True, return_counts=True)
    return counts.argsort(kind="stable").argsort()[combination.ravel()]


def deal(strata: Array, groups: Array | None, random: np.random.Generator) -> Array:
    """Each row's place in a pack of groups that is sorted by stratum and size, and otherwise shuffled.

    Dealing that pack out in turn gives each hand its share of every stratum.
    """
    group = np.arange(len(strata)) if groups is None else np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(group)
    stratum = np.full(len(sizes), strata.max())
    np.minimum.at(stratum, group, strata)
    # Sizes in powers of two, or groups of distinct sizes would be dealt alike for every seed.
    return np.lexsort((random.random(len(sizes)), np.log2(sizes).astype(int), stratum)).argsort()[group]


def every_nth(places: Array, share: float) -> Array:
    """Picks `share` of the places, evenly spread."""
    return np.asarray(np.floor((places + 1) * share + 0.5) > np.floor(places * share + 0.5))
