"""Finds features that all but determine a target, as one that was recorded after the outcome does."""

import numpy as np
import pandas as pd

from evoflock.models.task import Target
from evoflock.search.seeds import stream
from evoflock.search.space import Array

UNEXPLAINED = 0.05
MOST_ROWS = 20_000


def _unexplained(column: pd.Series, truth: Array, classes: bool) -> float:
    """How much the targets of rows that are neighbours in this column differ, as a share of how much any two do."""
    labelled = isinstance(column.dtype, pd.CategoricalDtype)
    values = (column.cat.codes if labelled else column).to_numpy()
    order = np.argsort(values, kind="stable")
    steps, tied = np.diff(truth[order]), np.diff(values[order]) == 0
    if tied.mean() >= 0.8:
        steps = steps[tied]
    elif labelled:
        return 1.0
    if not classes:
        return float(np.mean(steps**2) / (2 * truth.var()))
    shares = np.unique(truth, return_counts=True)[1] / len(truth)
    # Sorted by a measurement, even classes that never overlap meet at their borders.
    borders = 0 if len(steps) < len(tied) else len(shares) - 1
    return float((np.count_nonzero(steps) - borders) / len(steps) / (1 - shares @ shares))


def giveaways(features: pd.DataFrame, target: Target, truth: Array) -> list[str]:
    # Shuffled, as a file that is sorted by its target would make every tie look like agreement.
    rows = stream(0, "giveaways").permutation(len(truth))[:MOST_ROWS]
    truth = truth[rows] if target.classes else pd.Series(truth[rows]).rank().to_numpy()
    if np.ptp(truth) == 0:
        return []
    sample = features.iloc[rows]
    return [name for name, column in sample.items() if _unexplained(column, truth, bool(target.classes)) < UNEXPLAINED]
