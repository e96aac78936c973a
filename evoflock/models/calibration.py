"""Class weights, and the calibration that gives true probabilities, with or without them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from evoflock.models.task import PredictionTask
from evoflock.search.errors import InputError, suggest
from evoflock.search.space.base import Array

Wanted: TypeAlias = Literal["balanced"] | Mapping[str, float]
Calibration: TypeAlias = list[list[float]]
"""For each target: a factor for the logarithms of its probabilities, and then a term for each class."""

SMALLEST = 1e-12
FIRM_PULL = 10.0
"""Towards no change, for predictions that were trained to be true probabilities."""


def weighted(task: PredictionTask, truth: Array, wanted: Wanted) -> PredictionTask:
    """The task with a weight for each class, scaled so that these rows average 1."""
    if task.kind == "regression":
        raise InputError("training.class_weight needs classes, but the task is regression.")
    labels = [str(label) for target in task.targets for label in target.classes]
    for label in () if isinstance(wanted, str) else wanted:
        if label not in labels:
            raise InputError(f'training.class_weight: there is no class "{label}". {suggest(label, labels)}')
    targets = []
    for target, column in zip(task.targets, truth.T, strict=True):
        counts = np.bincount(column.astype(int), minlength=len(target.classes))
        if isinstance(wanted, str):
            weights = 1 / np.maximum(counts, 1)
        else:
            weights = np.array([wanted.get(str(label), 1.0) for label in target.classes])
        targets.append(replace(target, weights=(weights * len(column) / (weights @ counts)).tolist()))
    return PredictionTask(targets, task.metric)


def row_weights(task: PredictionTask, truth: Array) -> Array:
    each = [np.array(target.weights)[column.astype(int)] for target, column in zip(task.targets, truth.T, strict=True)]
    return np.asarray(np.mean(each, axis=0))


def _logarithms(part: Array) -> Array:
    return np.asarray(np.log((np.c_[1 - part, part] if part.ndim == 1 else part).clip(SMALLEST)))


def _softmax(logarithms: Array, terms: Array) -> Array:
    logits = terms[0] * logarithms + terms[1:]
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _fit(logarithms: Array, truth: Array, weights: Array | None) -> list[float]:
    """By maximum likelihood, from the correction that a perfectly trained network would need."""
    from scipy.optimize import minimize

    classes = logarithms.shape[1]
    actual, start = np.eye(classes)[truth], np.r_[1, np.zeros(classes) if weights is None else -np.log(weights)]
    # A weak pull keeps the factor finite where classes part perfectly, and the term of a class without a row.
    pull = np.full(1 + classes, FIRM_PULL) if weights is None else np.r_[1.0, np.full(classes, 0.01)]

    def loss_and_slope(terms: Array) -> tuple[float, Array]:
        predicted = _softmax(logarithms, terms)
        errors, offsets = predicted - actual, terms - start
        loss = -np.log((predicted * actual).sum(axis=1).clip(SMALLEST)).sum() + pull @ offsets**2 / 2
        return loss, np.r_[(errors * logarithms).sum(), errors.sum(axis=0)] + pull * offsets

    bounds = [(0.05, 20.0), *[(None, None)] * classes]
    return list(minimize(loss_and_slope, start, jac=True, method="L-BFGS-B", bounds=bounds).x.tolist())


def fit_calibration(
    task: PredictionTask, truth: Array, predictions: Array, weighted: bool = True
) -> Calibration | None:
    """On out-of-fold predictions. If `weighted`, it undoes the classes' weights, and is None if they have none."""
    if task.kind == "regression" or (weighted and task.targets[0].weights is None):
        return None
    return [
        _fit(_logarithms(part), column.astype(int), np.array(target.weights) if weighted else None)
        for (target, part), column in zip(task.parts(predictions), truth.T, strict=True)
    ]


def calibrated(task: PredictionTask, predictions: Array, calibration: Calibration | None) -> Array:
    if calibration is None:
        return predictions
    parts = zip(task.parts(predictions), calibration, strict=True)
    return np.hstack(
        [_softmax(_logarithms(part), np.array(terms))[:, -target.outputs :] for (target, part), terms in parts]
    )
