"""The test predictions as curves for the report. Every point stands for many rows, so none shows a patient."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from evoflock.models.task import PredictionTask
from evoflock.search.space.base import Array

SMALLEST_GROUP, MOST_GROUPS = 10, 10
MOST_CURVES = 6
ROC_STEPS, LEARNING_POINTS = 100, 100


def roc(events: Array, scores: Array) -> list[float]:
    """The sensitivity at evenly spaced rates of false alarms, from 0 to 1. Empty unless both outcomes occur."""
    if not 0 < events.sum() < len(events):
        return []
    order = np.argsort(-scores, kind="stable")
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    hits, alarms = (np.r_[0, part[order].cumsum()[ends] / part.sum()] for part in (events, 1 - events))
    return list(np.interp(np.arange(ROC_STEPS + 1) / ROC_STEPS, alarms, hits).round(4).tolist())


def grouped(actual: Array, predicted: Array, rows: Array) -> dict[str, list[float]]:
    """Means over groups of about equal size, by rising prediction. Equal predictions share a group.

    `rows` gives the test row of each prediction. A group with too few different ones is left out.
    """
    order = np.argsort(predicted, kind="stable")
    count = min(MOST_GROUPS, len(order) // SMALLEST_GROUP)
    cuts = [0]
    for even in np.arange(1, count) * len(order) // max(count, 1):
        cut = int(np.searchsorted(predicted[order], predicted[order[even]]))
        if cut - cuts[-1] >= SMALLEST_GROUP:
            cuts.append(cut)
    groups = [part for part in np.split(order, cuts[1:]) if len(np.unique(rows[part])) >= SMALLEST_GROUP]
    return {
        "predicted": [float(predicted[part].mean()) for part in groups],
        "actual": [float(actual[part].mean()) for part in groups],
        "spread": [float(actual[part].std(ddof=1)) for part in groups],
        "rows": [len(part) for part in groups],
    }


def _outputs(task: PredictionTask) -> Iterator[tuple[str, slice]]:
    """A name and the columns of each curve. Outputs too many to draw are pooled."""
    if task.outputs > MOST_CURVES:
        yield f"all {task.outputs} outputs pooled", slice(None)
        return
    yield from ((name, slice(at, at + 1)) for at, name in enumerate(task.output_names()))


def on_test(task: PredictionTask, truth: Array, winner: Array, baselines: Mapping[str, Array]) -> list[dict[str, Any]]:
    """For each output its ROC curve, if it is a class, and its predictions against the truth."""
    found = []
    for name, columns in _outputs(task):
        actual = task.one_hot(truth)[:, columns]
        rows = np.repeat(np.arange(len(actual)), actual.shape[1])
        curves: dict[str, Any] = {"name": name, "groups": grouped(actual.ravel(), winner[:, columns].ravel(), rows)}
        if task.kind != "regression":
            models = {"winner": winner, **(baselines if actual.shape[1] == task.outputs else {})}
            curves["roc"] = {model: roc(actual.ravel(), each[:, columns].ravel()) for model, each in models.items()}
        found.append(curves)
    return found


def learning(curve: list[list[float]]) -> dict[str, list[float]]:
    kept = np.unique(np.linspace(0, len(curve) - 1, min(len(curve), LEARNING_POINTS)).astype(int))
    return {"epoch": [curve[at][0] for at in kept], "loss": [curve[at][1] for at in kept]}
