"""What is predicted, and how predictions are scored.

The truth has one column a target, holding a number or the index of a class. Predictions have one column an
output: a number, the probability of a positive class, or one probability for each of three or more classes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evoflock.models import metrics
from evoflock.search.errors import InputError, suggest
from evoflock.search.results import Score
from evoflock.search.space.base import Array

Thresholds = Sequence[float | None]
"""One for each target, None unless it is binary."""


@dataclass(frozen=True)
class Target:
    name: str
    classes: Sequence[Any] = ()
    """Empty for a number. With two classes, the second is the positive one."""
    bounds: Sequence[float | None] = (None, None)
    """Of a number that cannot go below or above them."""
    weights: Sequence[float] | None = None
    """How much each class counts, in training and in deciding between several."""
    threshold: float | None = None
    """The user's own, in place of one chosen on the validation rows."""

    @property
    def kind(self) -> str:
        return {0: "regression", 2: "binary"}.get(len(self.classes), "multiclass")

    @property
    def outputs(self) -> int:
        return len(self.classes) if self.kind == "multiclass" else 1

    def from_sums(self, sums: Array) -> Array:
        if not self.classes:
            return sums
        from scipy.special import expit, softmax

        return np.asarray(expit(sums) if self.outputs == 1 else softmax(sums, axis=1))

    def decide(self, predicted: Array, threshold: float | None) -> Array:
        """The index of the predicted class."""
        if predicted.ndim == 1:
            return np.asarray(predicted >= threshold, np.int64)
        return np.asarray((predicted * (self.weights or 1)).argmax(axis=1), np.int64)


def natural_bounds(values: Array) -> tuple[float | None, float | None]:
    """Zero for what is never negative, such as a count; and 1 or 100 for a share that keeps coming near it."""
    if values.min() < 0:
        return None, (0.0 if values.max() <= 0 else None)
    earlier, later = np.array_split(values, 2)
    for whole in (1.0, 100.0):
        # A rising series passes such a level once. A share is near it early and late.
        if values.max() <= whole and min(np.mean(half > 0.95 * whole) for half in (earlier, later)) > 0.02:
            return 0.0, whole
    return 0.0, None


def _average(values: list[Array]) -> Array:
    """The mean of the figures that are defined."""
    known = np.isfinite(values)
    return np.asarray(np.where(known, values, 0).sum(axis=0) / known.sum(axis=0))


class PredictionTask:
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

    def scored_by(self, metric: str | None) -> "PredictionTask":
        return PredictionTask(self.targets, metric)

    def deciding_at(self, threshold: float) -> "PredictionTask":
        if self.kind != "binary":
            raise InputError(f"A threshold is for targets of two classes, but the task is {self.kind}.")
        if not 0 < threshold < 1:
            raise InputError(f"A threshold is a probability between 0 and 1, but it is {threshold}.")
        return PredictionTask([replace(target, threshold=threshold) for target in self.targets], self.metric)

    def output_names(self) -> list[str]:
        return [
            f"{target.name} = {label}" if target.classes else target.name
            for target in self.targets
            for label in target.classes[-target.outputs :] or [None]
        ]

    def within_bounds_of(self, truth: Array) -> "PredictionTask":
        if self.kind != "regression":
            return self
        bounded = [
            replace(target, bounds=natural_bounds(column)) for target, column in zip(self.targets, truth.T, strict=True)
        ]
        return PredictionTask(bounded, self.metric)

    def bounded(self, predictions: Array) -> Array:
        """With outputs on the last axis."""
        if self.kind != "regression":
            return predictions
        low, high = np.array([target.bounds for target in self.targets], np.float64).T
        return np.asarray(predictions.clip(np.nan_to_num(low, nan=-np.inf), np.nan_to_num(high, nan=np.inf)))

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
        """Make a head's outputs proper probabilities, or numbers within their bounds."""
        if self.kind == "regression":
            return self.bounded(predictions)
        predictions = predictions.clip(1e-12, 1)
        for target, part in self.parts(predictions):
            if target.outputs > 1:
                part /= part.sum(axis=1, keepdims=True)
        return predictions

    def from_sums(self, sums: Array) -> Array:
        """Predictions from a linear model's or a forest's sums, which for classes are logits."""
        return self.bounded(np.column_stack([target.from_sums(part) for target, part in self.parts(sums)]))

    def thresholds(self, truth: Array, predictions: Array) -> Thresholds:
        return [
            target.threshold or metrics.best_threshold(column, part, self.metric) if target.kind == "binary" else None
            for column, (target, part) in zip(truth.T, self.parts(predictions), strict=True)
        ]

    @np.errstate(invalid="ignore", divide="ignore")
    def per_target(self, name: str, truth: Array, predictions: Array, cuts: Thresholds, weights: Array) -> list[Array]:
        values = []
        for column, cut, (target, part) in zip(truth.T, cuts, self.parts(predictions), strict=True):
            # With more than two classes, balanced accuracy is the mean of their sensitivities.
            metric = self.metrics["sensitivity" if name == "balanced_accuracy" and target.outputs > 1 else name]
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
        return np.inf if np.isnan(score) else self.score.as_loss(score)
