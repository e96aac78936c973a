"""Estimates and paired tests. Values are losses: lower is better, a failed run is infinite, and NaN is unknown."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import stats

from evoflock.search.space.base import Array

ALPHA = 0.05
FEWEST_FOR_INTERVAL = 6
"""Of fewer values, not even the range holds the median 95 times in 100."""


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def times(self, sign: float) -> "Estimate":
        return self if sign > 0 else Estimate(-self.value, -self.high, -self.low)


class PairedTest(NamedTuple):
    gain: Estimate
    """By how much the first is ahead."""
    effect: float
    """The matched-pairs rank-biserial correlation: 1 if the first wins every pair, -1 if it loses every one."""
    p: float


def _standard_error(values: Array, folds: int) -> float:
    """Nadeau and Bengio's, which allows for the training rows that folds share."""
    return float(np.sqrt(values.var(ddof=1) * (1 / len(values) + 1 / (folds - 1))))


@cache
def _outside_interval(count: int) -> int:
    """How many of the lowest values, and of the highest, lie outside the median's interval."""
    if count < FEWEST_FOR_INTERVAL:
        return 0
    return int(stats.quantile_test(np.arange(count)).confidence_interval(1 - ALPHA).low)


def interval_name(count: int, folds: int | None) -> str:
    """What `estimate` gives for so many values."""
    return "95% interval" if folds or count >= FEWEST_FOR_INTERVAL else "range"


def estimate(values: Array, folds: int | None = None) -> Estimate:
    """The median, with a 95% interval that assumes no distribution. For outer `folds`, the mean."""
    known = values[np.isfinite(values) if folds else ~np.isnan(values)]
    if len(known) < (2 if folds else 1):
        return Estimate(np.nan, np.nan, np.nan)
    if folds:
        reach = stats.t.isf(ALPHA / 2, len(known) - 1) * _standard_error(known, folds)
        return Estimate(float(known.mean()), float(known.mean() - reach), float(known.mean() + reach))
    ordered, outside = np.sort(known), _outside_interval(len(known))
    with np.errstate(invalid="ignore"):
        return Estimate(float(np.median(known)), float(ordered[outside]), float(ordered[-1 - outside]))


def paired(first: Array, second: Array, folds: int | None = None) -> PairedTest:
    """Wilcoxon's signed-rank test. For outer `folds`, which are not independent, the corrected t-test."""
    with np.errstate(invalid="ignore"):
        gains = np.where(first == second, 0.0, second - first)
    gains = gains[np.isfinite(gains) if folds else ~np.isnan(gains)]
    gain, uneven = estimate(gains, folds), gains[gains != 0]
    if not len(uneven) or len(gains) < 2:
        return PairedTest(gain, 0.0, 1.0)
    ranks = np.sign(uneven) * stats.rankdata(np.abs(uneven))
    if folds:
        with np.errstate(divide="ignore"):
            p = 2 * stats.t.sf(np.abs(gains.mean()) / _standard_error(gains, folds), len(gains) - 1)
    else:
        # With tied ranks the exact p-value is a little too high. SciPy's own choice is then slow.
        p = stats.wilcoxon(ranks, method="exact" if len(ranks) <= 50 else "auto").pvalue
    return PairedTest(gain, float(ranks.sum() / np.abs(ranks).sum()), float(p))


def holm(p: Array) -> Array:
    """Holm's adjusted p-values: the chance that any is wrongly below a level is at most that level."""
    order = np.argsort(p, kind="stable")
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return np.asarray(adjusted[np.argsort(order)])


def seeds_needed(tests: int) -> int:
    """The fewest pairs with which the first of so many signed-rank tests can pass Holm's correction."""
    return int(np.log2(2 * tests / ALPHA)) + 1


def ranks(losses: Array) -> Array:
    """Along the last axis, from 1 for the best. Ties share a rank."""
    return np.asarray(stats.rankdata(np.nan_to_num(losses, nan=np.inf, posinf=np.inf), axis=-1))


def friedman(ranked: Array) -> float:
    """The p-value for ranks of shape (problems, strategies). For two strategies it is the sign test's."""
    decided = int((np.ptp(ranked, axis=1) > 0).sum())
    if not decided:
        return 1.0
    if ranked.shape[1] == 2:
        return float(stats.binomtest(int((ranked[:, 0] < ranked[:, 1]).sum()), decided).pvalue)
    return float(stats.friedmanchisquare(*ranked.T).pvalue)
