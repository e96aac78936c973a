"""Ridge or logistic regression, with its penalty chosen by cross-validation."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from evoflock.models.data.dataset import Dataset, Forecast, Split
from evoflock.models.finish.candidates import Fitted
from evoflock.models.finish.grid import best_of, tuned
from evoflock.models.members.linear import LinearModel
from evoflock.models.problem import Problem
from evoflock.models.task import Target
from evoflock.search.space.base import Array

GRID = [{"penalty": penalty} for penalty in (1000.0, 100.0, 10.0, 1.0, 0.1, 0.01, 0.001)]
NEVER = -40.0
"""The logit of a class that the training rows lack."""


def _coefficients(target: Target, inputs: Array, truth: Array, grid: list[Any]) -> Iterator[Array]:
    """For each of the settings, as `LinearModel` takes them."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression, Ridge

    classifier, present = LogisticRegression(max_iter=500, warm_start=True), np.unique(truth)
    for settings in grid:
        if not target.classes:
            ridge = Ridge(settings["penalty"]).fit(inputs, truth)
            yield np.r_[ridge.coef_, ridge.intercept_][:, None]
            continue
        by_class, classes = np.zeros((inputs.shape[1] + 1, len(target.classes))), present.astype(int)
        by_class[-1] = np.where(np.isin(range(len(target.classes)), classes), 0, NEVER)
        if len(classes) > 1:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                classifier.set_params(C=1 / settings["penalty"]).fit(inputs, truth)
            # Of two classes, only the second has coefficients.
            by_class[:, classes[-len(classifier.coef_) :]] = np.c_[classifier.coef_, classifier.intercept_].T
        yield by_class if target.outputs > 1 else np.diff(by_class)


def _path(target: Target, inputs: Array, truth: Array, new: Array, grid: list[Any]) -> Iterator[Array]:
    return (target.from_sums(new @ each[:-1] + each[-1]) for each in _coefficients(target, inputs, truth, grid))


def forecast(data: Dataset, splits: list[Split]) -> Forecast:
    return tuned(data, _path, GRID, splits, ends_early=data.task.kind != "regression")


def candidate(problem: Problem, splits: list[Split]) -> Fitted:
    data, rows = problem.data, problem.data.development
    settings, _, valid = best_of(data, _path, GRID, splits)
    encoder = data.encoder(rows, "standard")
    inputs = encoder.inputs(data.raw(rows)).astype(np.float64)
    columns = zip(data.task.targets, data.truth[rows].T, strict=True)
    coefficients = np.hstack([next(_coefficients(target, inputs, truth, [settings])) for target, truth in columns])
    return Fitted(LinearModel(problem.model, [encoder], coefficients), valid, settings)
