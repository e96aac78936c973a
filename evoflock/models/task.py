"""What is predicted, and how predictions are scored.

The truth has one column a target, holding a number or the index of a class. Predictions have one column an
output: a number, the probability of a positive class, or one probability for each of three or more classes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evoflock.models import metrics
from evoflock.search.errors import InputError, suggest
from evoflock.search.objective import Score
from evoflock.search.space import Array

Thresholds = Sequence[float | None]
"""One for each target, None unless it is binary."""


@dataclass(frozen=True)
class Target:
    name: str
    classes: Sequence[Any] = ()
    """Empty for a number. With two classes, the second is the positive one."""

    @property
    def kind(self) -> str:
        return {0: "regression", 2: "binary"}.get(len(self.classes), "multiclass")

    @property
    def outputs(self) -> int:
        return len(self.classes) if self.kind == "multiclass" else 1

    def decide(self, predicted: Array, threshold: float | None) -> Array:
        """The index of the predicted class."""
        return np.asarray(predicted.argmax(axis=1) if predicted.ndim > 1 else predicted >= threshold, np.int64)


def _average(values: list[Array]) -> Array:
    """The mean of the figures that are defined."""
    known = np.isfinite(values)
    return np.asarray(np.where(known, values, 0).sum(axis=0) / known.sum(axis=0))


class Task:
    def __init__(self, targets: Sequence[Target], metric: str | None = None) -> None:
        self.targets = list(targets)
        kinds = {target.kind for target in targets}
        if "regression" in kinds and len(kinds) > 1:
            found = ", ".join(f'"{target.name}" is {target.kind}' for target in targets)
            raise InputError(f"Targets must be all classes or all numbers, but {found}. Set data.task.")
        self.kind = "multiclass" if "multiclass" in kinds else kinds.pop()
        self.metrics = metrics.REGRESSION if self.kind == "regression" else metrics.CLASSIFICATION
        self.metric = metric or {"regression": "rmse", "binary": "auc", "multiclass": "log_loss"}[self.kind]
        if self.metric not in self.metrics:
            raise InputError(f'A {self.kind} task has no metric "{metric}". {suggest(self.metric, self.metrics)}')
        self.score = Score(self.metric, self.metrics[self.metric].maximize)
        self.outputs = sum(target.outputs for target in targets)

    def scored_by(self, metric: str | None) -> "Task":
        return Task(self.targets, metric)

    def parts(self, predictions: Array) -> Iterator[tuple[Target, Array]]:
        """Each target with a view of its predictions: (rows,), or (rows, classes)."""
        start = 0
        for target in self.targets:
            yield (
                target,
                predictions[:, start] if target.outputs == 1 else predictions[:, start : start + target.outputs],
            )
            start += target.outputs

    def one_hot(self, truth: Array) -> Array:
        """The truth in the shape of predictions."""
        return np.column_stack([
            column if target.outputs == 1 else np.eye(target.outputs)[column.astype(int)]
            for target, column in zip(self.targets, truth.T, strict=True)
        ])  # fmt: skip

    def normalised(self, predictions: Array) -> Array:
        """Make a head's outputs proper probabilities, where it does not ensure that."""
        if self.kind == "regression":
            return predictions
        predictions = predictions.clip(1e-12, 1)
        for target, part in self.parts(predictions):
            if target.outputs > 1:
                part /= part.sum(axis=1, keepdims=True)
        return predictions

    def thresholds(self, truth: Array, predictions: Array) -> Thresholds:
        return [
            metrics.best_threshold(column, part, self.metric) if target.kind == "binary" else None
            for column, (target, part) in zip(truth.T, self.parts(predictions), strict=True)
        ]

    @np.errstate(invalid="ignore", divide="ignore")
    def per_target(self, name: str, truth: Array, predictions: Array, cuts: Thresholds, weights: Array) -> list[Array]:
        metric, values = self.metrics[name], []
        for column, cut, (target, part) in zip(truth.T, cuts, self.parts(predictions), strict=True):
            if metric.on_decisions:
                part = target.decide(part, cut)
            if metric.per_class and target.outputs > 1:
                each = [(column == k, part == k if metric.on_decisions else part[:, k]) for k in range(target.outputs)]
                values.append(_average([metric.function(1.0 * y, 1.0 * p, weights) for y, p in each]))
            else:
                values.append(metric.function(column, part, weights))
        return values

    @np.errstate(invalid="ignore")
    def measure(self, name: str, truth: Array, predictions: Array, cuts: Thresholds, weights: Array) -> Array:
        """A metric, averaged over the targets, for each row of `weights`. NaN where it is undefined."""
        return _average(self.per_target(name, truth, predictions, cuts, weights))

    def validation_score(self, truth: Array, predictions: Array) -> float:
        deciding = self.metrics[self.metric].on_decisions
        cuts = self.thresholds(truth, predictions) if deciding else [None] * len(self.targets)
        return float(self.measure(self.metric, truth, predictions, cuts, np.ones((1, len(truth))))[0])

    def loss(self, score: float) -> float:
        """A score as a sort key: the best is lowest, and an undefined one is last."""
        return np.inf if np.isnan(score) else -score if self.score.maximize else score
