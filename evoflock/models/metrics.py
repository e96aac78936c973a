"""Metrics of one target, for many weightings of the rows at once, which makes the bootstrap quick.

Each takes the truth (rows,), a prediction (rows,) or (rows, classes), and weights (resamples, rows).
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from evoflock.search.space.base import Array


def _mean(values: Array, weights: Array) -> Array:
    return np.asarray(weights @ values / weights.sum(axis=1))


def _by_score(truth: Array, scores: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The distinct scores from high to low, with the weight of the events and of the others at each."""
    order = np.argsort(-scores, kind="stable")
    starts = np.flatnonzero(np.diff(scores[order], prepend=np.inf))
    weights = weights[:, order]
    events = np.add.reduceat(weights * truth[order], starts, axis=1)
    return scores[order][starts], events, np.add.reduceat(weights, starts, axis=1) - events


def auc(truth: Array, scores: Array, weights: Array) -> Array:
    _, events, others = _by_score(truth, scores, weights)
    above = events.cumsum(axis=1) - events / 2
    return np.asarray((others * above).sum(axis=1) / (events.sum(axis=1) * others.sum(axis=1)))


def pr_auc(truth: Array, scores: Array, weights: Array) -> Array:
    """Average precision."""
    _, events, others = _by_score(truth, scores, weights)
    precision = events.cumsum(axis=1) / np.maximum((events + others).cumsum(axis=1), 1e-12)
    return np.asarray((events * precision).sum(axis=1) / events.sum(axis=1))


def best_threshold(truth: Array, scores: Array, metric: str) -> float:
    """The cut that is best for accuracy or F1 if that is the metric, and otherwise for Youden's index."""
    levels, events, others = _by_score(truth, scores, np.ones((1, len(truth))))
    hits, alarms = events[0].cumsum(), others[0].cumsum()
    if len(levels) < 2 or not hits[-1] or not alarms[-1]:
        return 0.5
    gains = {"accuracy": hits - alarms, "f1": hits / (hits + alarms + hits[-1])}
    at = int(gains.get(metric, hits / hits[-1] - alarms / alarms[-1])[:-1].argmax())
    return float((levels[at] + levels[at + 1]) / 2)


def recall(truth: Array, called: Array, weights: Array) -> Array:
    return _mean(called, weights * truth)


def f1(truth: Array, called: Array, weights: Array) -> Array:
    return np.asarray(2 * (weights @ (truth * called)) / (weights @ (truth + called)))


def brier(truth: Array, probabilities: Array, weights: Array) -> Array:
    if probabilities.ndim == 1:
        return _mean((probabilities - truth) ** 2, weights)
    return _mean(((probabilities - np.eye(probabilities.shape[1])[truth.astype(int)]) ** 2).sum(axis=1), weights)


def log_loss(truth: Array, probabilities: Array, weights: Array) -> Array:
    if probabilities.ndim == 1:
        probabilities = np.c_[1 - probabilities, probabilities]
    return _mean(
        -np.log(probabilities[np.arange(len(truth)), truth.astype(int)].clip(np.finfo(np.float64).eps)), weights
    )


def r2(truth: Array, values: Array, weights: Array) -> Array:
    centred = truth - truth.mean()
    return np.asarray(
        1 - _mean((values - truth) ** 2, weights) / (_mean(centred**2, weights) - _mean(centred, weights) ** 2)
    )


NEWTON_STEPS, LONGEST_STEP, CONVERGED = 25, 2.0, 1e-5


@np.errstate(all="ignore")
def _recalibrated(truth: Array, probabilities: Array, weights: Array, with_slope: bool) -> Array:
    """The last coefficient of a logistic regression on the logits, by Newton's method. NaN where there is none."""
    clipped = probabilities.clip(1e-9, 1 - 1e-9)
    logits = np.log(clipped / (1 - clipped))
    powers = np.c_[np.ones(len(logits)), logits, logits**2]
    lines, moving = np.tile([0.0, 1.0], (len(weights), 1)), np.arange(len(weights))
    for _ in range(NEWTON_STEPS):
        fitted = 1 / (1 + np.exp(-lines[moving] @ powers[:, :2].T))
        by_intercept, by_slope = ((weights[moving] * (truth - fitted)) @ powers[:, :2]).T
        a, b, c = ((weights[moving] * fitted * (1 - fitted)) @ powers).T
        if with_slope:
            steps = np.c_[c * by_intercept - b * by_slope, a * by_slope - b * by_intercept] / (a * c - b * b)[:, None]
        else:
            steps = np.c_[by_intercept / a, np.zeros(len(a))]
        lengths = np.abs(steps).max(axis=1)
        lines[moving] += steps / np.maximum(1, lengths / LONGEST_STEP)[:, None]
        if not len(moving := moving[lengths > CONVERGED]):
            break
    lines[moving] = np.nan
    return lines[:, int(with_slope)]


CALIBRATION = {
    "calibration_slope": partial(_recalibrated, with_slope=True),
    "calibration_intercept": partial(_recalibrated, with_slope=False),
}
"""True probabilities have a slope of 1, and an intercept, with the slope held at 1, of 0."""


class Metric(NamedTuple):
    function: Callable[[Array, Array, Array], Array]
    maximize: bool
    on_decisions: bool = False
    """It takes the predicted class, not probabilities."""
    per_class: bool = False
    """With more than two classes, it is averaged over each class against the rest."""


CLASSIFICATION = {
    "auc": Metric(auc, True, per_class=True),
    "pr_auc": Metric(pr_auc, True, per_class=True),
    "brier": Metric(brier, False),
    "log_loss": Metric(log_loss, False),
    "accuracy": Metric(lambda y, called, w: _mean(y == called, w), True, True),
    "sensitivity": Metric(recall, True, True, True),
    "specificity": Metric(lambda y, called, w: recall(1 - y, 1 - called, w), True, True, True),
    "ppv": Metric(lambda y, called, w: recall(called, y, w), True, True, True),
    "npv": Metric(lambda y, called, w: recall(1 - called, 1 - y, w), True, True, True),
    "balanced_accuracy": Metric(lambda y, c, w: (recall(y, c, w) + recall(1 - y, 1 - c, w)) / 2, True, True, True),
    "f1": Metric(f1, True, True, True),
}
REGRESSION = {
    "rmse": Metric(lambda y, values, w: np.sqrt(_mean((values - y) ** 2, w)), False),
    "mae": Metric(lambda y, values, w: _mean(np.abs(values - y), w), False),
    "r2": Metric(r2, True),
}
