"""The weights of an ensemble, from its candidates' out-of-fold predictions.

They maximise the likelihood of the validation rows, less a pull towards fixed shares for networks, trees and the linear
model. The pull does not grow with the rows, so on a small table, where the best candidate is mostly the luckiest, many
are averaged; and a longer search, with more lucky networks, does not crowd out the trees.
"""

from collections.abc import Sequence

import numpy as np

from evoflock.models.task import PredictionTask
from evoflock.search.space.base import Array

SHARES = {"network": 0.5, "boosting": 0.4, "linear": 0.1, "smoothing": 1.0}
PULL = 4.0
"""Times the Kullback-Leibler divergence from those shares, against the log-likelihood of all rows."""
MOST_MEMBERS, LEAST_WEIGHT = 12, 0.02
TINY = 1e-30


def _evidence(task: PredictionTask, truth: Array, predictions: Array) -> Array:
    """With shape (targets, rows): the error in a number, or the probability given to the true class."""
    each = []
    for column, (target, part) in zip(truth.T, task.parts(predictions), strict=True):
        if not target.classes:
            each.append(part - column)
        elif target.outputs == 1:
            each.append(np.where(column == 1, part, 1 - part))
        else:
            each.append(part[np.arange(len(part)), column.astype(int)])
    return np.array(each)


def _likeliest(evidence: Array, kinds: list[str], are_errors: bool, pull: float) -> Array:
    """`evidence` has shape (candidates, targets, rows)."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    usual = np.log([SHARES[kind] / kinds.count(kind) for kind in kinds])

    def loss_and_slope(logits: Array) -> tuple[float, Array]:
        logarithms = log_softmax(logits)
        weights = np.exp(logarithms)
        mixed = np.tensordot(weights, evidence, 1)
        if are_errors:
            variances = np.square(mixed).mean(axis=1, keepdims=True) + TINY
            loss, by_cell = mixed.shape[1] / 2 * np.log(variances).sum(), mixed / variances
        else:
            loss, by_cell = -np.log(mixed + TINY).sum(), -1 / (mixed + TINY)
        by_weight = np.tensordot(evidence, by_cell, 2) + pull * (logarithms - usual)
        return loss + pull * weights @ (logarithms - usual), weights * (by_weight - weights @ by_weight)

    found = minimize(loss_and_slope, usual, jac=True, method="L-BFGS-B", options={"maxiter": 200})
    return np.asarray(np.exp(log_softmax(found.x)))


def select(
    task: PredictionTask, truth: Array, candidates: Sequence[Array], kinds: Sequence[str], evidence_share: float = 1.0
) -> Array:
    """A weight for each candidate. Slight ones are left out, a few at a time, since near twins share their weight."""
    evidence = np.array([_evidence(task, truth, predictions) for predictions in candidates])
    kept, weights = np.arange(len(candidates)), np.ones(1)
    while len(kept) > 1:
        weights = _likeliest(
            evidence[kept], [kinds[at] for at in kept.tolist()], task.kind == "regression", PULL / evidence_share
        )
        surplus = max(len(kept) - MOST_MEMBERS, int((weights < LEAST_WEIGHT).sum()))
        if not surplus:
            break
        kept, weights = np.delete(kept, weights.argsort(kind="stable")[: (surplus + 1) // 2]), np.ones(1)
    return np.bincount(kept, weights, len(candidates))
