"""Tunes a plain model over a short list of settings, by cross-validation."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from evoflock.models.data.dataset import Dataset, Forecast, Split, validated
from evoflock.models.task import Target
from evoflock.search.space.base import Array

Path: TypeAlias = Callable[[Target, Array, Array, Array, list[Any]], Iterator[Array]]
"""Fits one target (inputs, truth) and predicts other inputs, once for each of the settings."""
PAST_THE_BEST = 2


def _predictions(data: Dataset, path: Path, grid: list[Any], train: Array, rows: Array) -> Iterator[Array]:
    """For each of the settings."""
    encoder = data.encoder(train, "standard")
    seen, unseen = (encoder.inputs(data.raw(part)).astype(np.float64) for part in (train, rows))
    columns = zip(data.task.targets, data.truth[train].T, strict=True)
    for each in zip(*(path(target, seen, truth, unseen, grid) for target, truth in columns), strict=True):
        yield data.task.bounded(np.column_stack(each))


def _loss(data: Dataset, truth: Array, predictions: Array) -> float:
    # A ranking metric cannot see calibration, and would pick a model whose probabilities are useless.
    judge = data.task.scored_by("log_loss") if data.task.metric in ("auc", "pr_auc") else data.task
    return judge.loss(judge.validation_score(truth, predictions))


def _until_past_the_best(data: Dataset, path: Path, grid: list[Any], split: Split) -> list[Array]:
    found, losses = [], []
    for predictions in _predictions(data, path, grid, *split):
        found.append(predictions)
        losses.append(_loss(data, data.truth[split.valid], predictions))
        if len(losses) > np.argmin(losses) + PAST_THE_BEST:
            break
    return found


def best_of(
    data: Dataset, path: Path, grid: list[Any], splits: list[Split], ends_early: bool = False
) -> tuple[Any, Array, Array]:
    """The settings that validate best, the validation rows' truth, and their predictions with those settings.

    If it `ends_early`, the settings are ever weaker penalties, and the first fold says how many are worth their time.
    """
    folds = [_until_past_the_best(data, path, grid, splits[0])] if ends_early else []
    grid = grid[: len(folds[0])] if folds else grid
    folds += [list(_predictions(data, path, grid, *split)) for split in splits[len(folds) :]]
    truth, valid = data.truth[validated(splits)], np.concatenate(folds, axis=1)
    best = int(np.argmin([_loss(data, truth, each) for each in valid]))
    return grid[best], truth, valid[best]


def tuned(data: Dataset, path: Path, grid: list[Any], splits: list[Split], ends_early: bool = False) -> Forecast:
    """With the best settings, fitted on all development rows."""
    settings, truth, valid = best_of(data, path, grid, splits, ends_early)
    [tested] = _predictions(data, path, [settings], data.development, data.test)
    return Forecast(truth, valid, tested, dict(settings))
