"""Scores of predictions for some rows, with 95% percentile bootstrap intervals."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from evoflock.models import metrics
from evoflock.models.task import PredictionTask, Thresholds
from evoflock.search.seeds import stream
from evoflock.search.space.base import Array

RESAMPLES, FEWEST_RESAMPLES = 1000, 200
MAX_CELLS = 4_000_000
"""Resamples times rows. Many rows get fewer resamples."""


def interval(values: Array) -> list[float]:
    known = values[np.isfinite(values)]
    return list(np.quantile(known, [0.025, 0.975]).tolist()) if len(known) else [np.nan, np.nan]


class Bootstrap:
    def __init__(self, task: PredictionTask, truth: Array, groups: Array, seed: int) -> None:
        """Rows of one group are drawn together."""
        self.task, self.truth, self.seed = task, truth, seed
        self.groups = np.unique(groups, return_inverse=True)[1]
        self.group_count = int(self.groups.max()) + 1
        self.once = np.ones((1, len(truth)))

    def _draw(self) -> Iterator[Array]:
        count, rows, random = self.group_count, len(self.groups), stream(self.seed, "bootstrap")
        total = min(RESAMPLES, max(FEWEST_RESAMPLES, MAX_CELLS // (rows * self.task.outputs)))
        for part in np.array_split(np.arange(total), min(total, -(-total * rows // 1_000_000))):
            drawn = random.integers(count, size=(len(part), count)) + count * np.arange(len(part))[:, None]
            times = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
            yield times[:, self.groups].astype(np.float64)

    @cached_property
    def resamples(self) -> list[Array]:
        """Weights for the rows, in some pieces."""
        return list(self._draw())

    def scores(self, predictions: Array, cuts: Thresholds) -> dict[str, float]:
        measure = self.task.measure
        return {name: float(measure(name, self.truth, predictions, cuts, self.once)[0]) for name in self.task.metrics}

    def spread(self, metric: str, predictions: Array, cuts: Thresholds) -> Array:
        """The metric on each resample."""
        return np.concatenate([self.task.measure(metric, self.truth, predictions, cuts, w) for w in self.resamples])

    def interval(self, metric: str, spread: Array, predictions: Array, cuts: Thresholds) -> list[float]:
        """The bootstrap gives a share of 0 or 1 no width, so that gets the exact binomial interval of its cases."""
        ends = interval(spread)
        if self.task.kind == "regression" or metric in ("brier", "log_loss") or ends not in ([0, 0], [1, 1]):
            return ends
        counts = []
        for truth, cut, (target, part) in zip(self.truth.T, cuts, self.task.parts(predictions), strict=True):
            cases = target.decide(part, cut) if metric in ("ppv", "npv") else truth
            classes = np.unique(cases)
            if self.task.kind == "binary" and metric in ("sensitivity", "specificity", "ppv", "npv"):
                classes = classes[classes == (metric in ("sensitivity", "ppv"))]
            counts += [len(np.unique(self.groups[cases == each])) for each in classes]
        lowest = 0.025 ** (1 / (self.group_count if metric == "accuracy" else min(counts)))
        return [float(lowest), 1.0] if ends[0] else [0.0, float(1 - lowest)]

    def calibration(self, predictions: Array) -> dict[str, list[float]]:
        """For one target of two classes: the calibration slope and intercept, each followed by its interval."""
        if self.task.kind != "binary" or self.task.targets[1:]:
            return {}
        found = {}
        for name, metric in metrics.CALIBRATION.items():
            each = [metric(self.truth[:, 0], predictions[:, 0], weights) for weights in (self.once, *self.resamples)]
            found[name] = [float(each[0][0]), *interval(np.concatenate(each[1:]))]
        return found
