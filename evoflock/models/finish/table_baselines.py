"""A linear model and gradient boosting, each tuned by cross-validation and then fitted on all development rows."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from evoflock.models.data.dataset import Dataset, Forecast, Split
from evoflock.models.task import Target
from evoflock.search.space.base import Array

Path: TypeAlias = Callable[[Target, Array, Array, Array, list[Any]], Iterator[Array]]
"""Fits one target (inputs, truth) and predicts other inputs, once for each of the settings."""

STRENGTHS = [1000.0, 100.0, 10.0, 1.0, 0.1, 0.01, 0.001]
TREES = [10, 20, 40, 70, 100]


def _full(target: Target, classes: Array, probabilities: Array) -> Array:
    """Predictions in the task's form, also when the training rows lacked a class."""
    full = np.zeros((len(probabilities), len(target.classes)))
    full[:, classes.astype(int)] = probabilities
    return full[:, -target.outputs :]


def tuned(data: Dataset, path: Path, grid: list[Any], splits: list[Split]) -> Forecast:
    """The forecast of whichever settings in `grid` validate best."""

    def predictions(train: Array, rows: Array, settings: list[Any]) -> Array:
        encoder = data.encoder(train, "standard")
        seen, unseen = (encoder.inputs(data.raw(part)).astype(np.float64) for part in (train, rows))
        each = []
        for target, truth in zip(data.task.targets, data.truth[train].T, strict=True):
            if target.classes and np.ptp(truth) == 0:
                fitted = [_full(target, truth[:1], np.ones((len(rows), 1)))] * len(settings)
            else:
                fitted = list(path(target, seen, truth, unseen, settings))
            each.append(np.reshape(fitted, (len(settings), len(rows), -1)))
        return data.task.bounded(np.concatenate(each, axis=2))

    truth = data.truth[np.concatenate([split.valid for split in splits])]
    valid = np.concatenate([predictions(*split, grid) for split in splits], axis=1)
    # A ranking metric cannot see calibration, and would pick a model whose probabilities are useless.
    judge = data.task.scored_by("log_loss") if data.task.metric in ("auc", "pr_auc") else data.task
    best = int(np.argmin([judge.loss(judge.validation_score(truth, each)) for each in valid]))
    return Forecast(truth, valid[best], predictions(data.development, data.test, [grid[best]])[0], dict(grid[best]))


def _linear_path(target: Target, x: Array, y: Array, new: Array, grid: list[Any]) -> Iterator[Array]:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression, Ridge

    classifier = LogisticRegression(max_iter=500, warm_start=True)
    for settings in grid:
        if not target.classes:
            yield Ridge(settings["penalty"]).fit(x, y).predict(new)
            continue
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            classifier.set_params(C=1 / settings["penalty"]).fit(x, y)
        yield _full(target, classifier.classes_, classifier.predict_proba(new))


def _boosting_path(target: Target, x: Array, y: Array, new: Array, grid: list[Any]) -> Iterator[Array]:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    kind = HistGradientBoostingClassifier if target.classes else HistGradientBoostingRegressor
    for leaves in dict.fromkeys(settings["leaves"] for settings in grid):
        stops = [settings["trees"] for settings in grid if settings["leaves"] == leaves]
        model = kind(max_iter=max(stops), max_leaf_nodes=leaves, early_stopping=False, random_state=0)
        model.set_params(min_samples_leaf=min(20, max(2, len(x) // 20)))
        with Dataset.one_thread():
            model.fit(x, y)
            stages = model.staged_predict_proba(new) if target.classes else model.staged_predict(new)
            kept = [stage for trees, stage in enumerate(stages, 1) if trees in stops]
        for stage in kept:
            yield _full(target, model.classes_, stage) if target.classes else stage


def linear(data: Dataset, splits: list[Split]) -> Forecast:
    return tuned(data, _linear_path, [{"penalty": strength} for strength in STRENGTHS], splits)


def boosting(data: Dataset, splits: list[Split]) -> Forecast:
    grid = [{"leaves": leaves, "trees": trees} for leaves in (4, 16) for trees in TREES]
    return tuned(data, _boosting_path, grid, splits)
