"""Tunes a plain model over a short list of settings, by cross-validation."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from evoflock.models.data.dataset import Dataset, Forecast, Split
from evoflock.models.task import Target
from evoflock.search.space.base import Array

Path: TypeAlias = Callable[[Target, Array, Array, Array, list[Any]], Iterator[Array]]
"""Fits one target (inputs, truth) and predicts other inputs, once for each of the settings."""


def _predictions(data: Dataset, path: Path, grid: list[Any], train: Array, rows: Array) -> Array:
    encoder = data.encoder(train, "standard")
    seen, unseen = (encoder.inputs(data.raw(part)).astype(np.float64) for part in (train, rows))
    each = [
        np.reshape(list(path(target, seen, truth, unseen, grid)), (len(grid), len(rows), -1))
        for target, truth in zip(data.task.targets, data.truth[train].T, strict=True)
    ]
    return data.task.bounded(np.concatenate(each, axis=2))


def best_of(data: Dataset, path: Path, grid: list[Any], splits: list[Split]) -> tuple[Any, Array, Array]:
    """The settings that validate best, the validation rows' truth, and their predictions with those settings."""
    truth = data.truth[np.concatenate([split.valid for split in splits])]
    valid = np.concatenate([_predictions(data, path, grid, *split) for split in splits], axis=1)
    # A ranking metric cannot see calibration, and would pick a model whose probabilities are useless.
    judge = data.task.scored_by("log_loss") if data.task.metric in ("auc", "pr_auc") else data.task
    best = int(np.argmin([judge.loss(judge.validation_score(truth, each)) for each in valid]))
    return grid[best], truth, valid[best]


def tuned(data: Dataset, path: Path, grid: list[Any], splits: list[Split]) -> Forecast:
    """With the best settings, fitted on all development rows."""
    settings, truth, valid = best_of(data, path, grid, splits)
    return Forecast(truth, valid, _predictions(data, path, [settings], data.development, data.test)[0], dict(settings))
