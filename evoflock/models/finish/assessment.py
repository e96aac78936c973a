"""The one look at the test rows: scores, intervals, and what they allow us to say."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from evoflock.models.data.dataset import Dataset, Forecast
from evoflock.models.finish.verdict import verdict
from evoflock.models.problem import Problem
from evoflock.search.seeds import stream
from evoflock.search.space.base import Array

RESAMPLES = 1000
MAX_CELLS = 4_000_000
"""Resamples times rows. A large test set gets fewer resamples, but at least 200."""
FEW_EVENTS = 10
FEW_ROWS, FEW_GROUPS = 30, 10
NAMED_TARGETS = 3


def _test_groups(data: Dataset) -> Array:
    return np.unique(data.test if data.groups is None else data.groups[data.test], return_inverse=True)[1]


def _resamples(data: Dataset, seed: int) -> Iterator[Array]:
    """Bootstrap weights for the test rows, which are drawn by group where there are groups."""
    groups = _test_groups(data)
    count, random = groups.max() + 1, stream(seed, "bootstrap")
    total = min(RESAMPLES, max(200, MAX_CELLS // (len(groups) * data.task.outputs)))
    for part in np.array_split(np.arange(total), -(-total * len(groups) // 1_000_000)):
        drawn = random.integers(count, size=(len(part), count)) + count * np.arange(len(part))[:, None]
        yield (np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)[:, groups].astype(np.float64))


def _interval(values: Array) -> list[float]:
    known = values[np.isfinite(values)]
    return list(np.quantile(known, [0.025, 0.975]).tolist()) if len(known) else [np.nan, np.nan]


def _warnings(data: Dataset) -> list[str]:
    scarce = []
    for target, truth in zip(data.task.targets, data.truth[data.test].T, strict=True):
        if target.classes:
            counts = np.bincount(truth.astype(int), minlength=len(target.classes))
            if counts.min() < FEW_EVENTS:
                scarce.append(
                    f'The test has too few events to judge: "{target.name}" is {target.classes[int(counts.argmin())]} '
                    f"in only {counts.min()} of its {len(truth)} rows."
                )
    if len(scarce) > NAMED_TARGETS:
        return [f"The test has too few events to judge {len(scarce)} of its {len(data.task.targets)} targets singly."]
    if scarce:
        return scarce
    if len(data.test) < FEW_ROWS:
        return [f"The test has too few rows to judge: only {len(data.test)}."]
    if (groups := _test_groups(data).max() + 1) < FEW_GROUPS:
        return [f"The test has too few independent groups of rows to judge: only {groups}."]
    return []


def _doubts(data: Dataset) -> list[str]:
    """Why a good score may be too good."""
    return [
        f'"{target}" seems to be given away by {", ".join(names)}. The score holds only where that is known.'
        for target, names in data.summary.get("giveaways", {}).items()
    ]


def _with_width(data: Dataset, metric: str, interval: list[float]) -> list[float]:
    """The bootstrap gives a share of 0 or 1 no width. Such a share gets the exact binomial interval of its cases."""
    if data.task.kind == "regression" or metric in ("brier", "log_loss") or interval not in ([0, 0], [1, 1]):
        return interval
    groups, counts = _test_groups(data), []
    for truth in data.truth[data.test].T:
        classes = np.unique(truth)
        if data.task.kind == "binary" and metric in ("sensitivity", "specificity"):
            classes = classes[classes == (metric == "sensitivity")]
        counts += [len(np.unique(groups[truth == each])) for each in classes]
    lowest = 0.025 ** (1 / (groups.max() + 1 if metric == "accuracy" else min(counts)))
    return [float(lowest), 1.0] if interval[0] else [0.0, float(1 - lowest)]


def assess(problem: Problem, winner: Forecast, baselines: Mapping[str, Forecast]) -> dict[str, Any]:
    """The entries of result.json that rest on the test rows. Intervals are 95%, by the percentile bootstrap."""
    data, task = problem.data, problem.task
    truth, once = data.truth[data.test], np.ones((1, len(data.test)))
    resamples = list(_resamples(data, problem.seed))

    def measured(forecast: Forecast, names: list[str], weights: list[Array]) -> dict[str, Array]:
        cuts = task.thresholds(forecast.valid_truth, forecast.valid)
        return {n: np.concatenate([task.measure(n, truth, forecast.test, cuts, w) for w in weights]) for n in names}

    def scores(forecast: Forecast) -> dict[str, float]:
        return {name: float(value[0]) for name, value in measured(forecast, list(task.metrics), [once]).items()}

    test, spread = scores(winner), measured(winner, list(task.metrics), resamples)
    plain = {name: scores(forecast) for name, forecast in baselines.items()}
    loss, details = task.score.as_loss, {}
    for name, forecast in baselines.items():
        theirs = measured(forecast, [task.metric], resamples)[task.metric]
        details[name] = forecast.settings | {
            "validation": task.validation_score(forecast.valid_truth, forecast.valid),
            "interval": _with_width(data, task.metric, _interval(theirs)),
            "gain": loss(plain[name][task.metric]) - loss(test[task.metric]),
            "gain_interval": _interval(loss(theirs) - loss(spread[task.metric])),
        }
    cuts = task.thresholds(winner.valid_truth, winner.valid)
    each = {name: task.per_target(name, truth, winner.test, cuts, once) for name in task.metrics}
    warnings = _warnings(data)
    # A rare target says little about the mean over several, as long as the rows are enough.
    enough = len(data.test) >= FEW_ROWS and _test_groups(data).max() + 1 >= FEW_GROUPS
    sure = enough and (len(task.targets) > 1 or not warnings)
    intervals = {name: _with_width(data, name, _interval(values)) for name, values in spread.items()}
    return {
        "test": test,
        "test_interval": intervals,
        "targets": {
            target.name: {"threshold": cuts[at], "test": {name: float(each[name][at][0]) for name in each}}
            for at, target in enumerate(task.targets)
        },
        "metric": task.metric,
        "baselines": plain,
        "baseline_details": details,
        "verdict": verdict(task.metric, details, {name: plain[name][task.metric] for name in plain}, sure),
        "warnings": warnings + _doubts(data),
    }
