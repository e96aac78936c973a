"""The one look at the test rows: scores, intervals, and what they allow us to say."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evoflock.models.data.dataset import Dataset, Forecast
from evoflock.models.finish.bootstrap import Bootstrap, interval
from evoflock.models.finish.verdict import verdict
from evoflock.models.problem import Problem

FEW_EVENTS = 10
FEW_ROWS, FEW_GROUPS = 30, 10
NAMED_TARGETS = 3


def too_few(test: Bootstrap) -> list[str]:
    """Why these rows cannot be judged by, in sentences."""
    scarce, targets = [], test.task.targets
    for target, truth in zip(targets, test.truth.T, strict=True):
        if target.classes:
            counts = np.bincount(truth.astype(int), minlength=len(target.classes))
            if counts.min() < FEW_EVENTS:
                scarce.append(
                    f'The test has too few events to judge: "{target.name}" is {target.classes[int(counts.argmin())]} '
                    f"in only {counts.min()} of its {len(truth)} rows."
                )
    if len(scarce) > NAMED_TARGETS:
        return [f"The test has too few events to judge {len(scarce)} of its {len(targets)} targets singly."]
    if scarce:
        return scarce
    if len(test.truth) < FEW_ROWS:
        return [f"The test has too few rows to judge: only {len(test.truth)}."]
    if test.group_count < FEW_GROUPS:
        return [f"The test has too few independent groups of rows to judge: only {test.group_count}."]
    return []


def _doubts(data: Dataset) -> list[str]:
    """Why a good score may be too good."""
    return [
        f'"{target}" seems to be given away by {", ".join(names)}. The score holds only where that is known.'
        for target, names in data.summary.get("giveaways", {}).items()
    ]


def assess(problem: Problem, winner: Forecast, baselines: Mapping[str, Forecast]) -> dict[str, Any]:
    """The entries of result.json that rest on the test rows."""
    data, task = problem.data, problem.task
    groups = data.test if data.groups is None else data.groups[data.test]
    rows, metric, loss = Bootstrap(task, data.truth[data.test], groups, problem.seed), task.metric, task.score.as_loss
    cuts = task.thresholds(winner.valid_truth, winner.valid)
    test, spread = rows.scores(winner.test, cuts), {name: rows.spread(name, winner.test, cuts) for name in task.metrics}
    plain, details = {}, {}
    for name, forecast in baselines.items():
        their_cuts = task.thresholds(forecast.valid_truth, forecast.valid)
        plain[name], theirs = rows.scores(forecast.test, their_cuts), rows.spread(metric, forecast.test, their_cuts)
        details[name] = forecast.settings | {
            "validation": task.validation_score(forecast.valid_truth, forecast.valid),
            "interval": rows.interval(metric, theirs, forecast.test, their_cuts),
            "gain": loss(plain[name][metric]) - loss(test[metric]),
            "gain_interval": interval(loss(theirs) - loss(spread[metric])),
        }
    each = {name: task.per_target(name, rows.truth, winner.test, cuts, rows.once) for name in task.metrics}
    warnings = too_few(rows)
    # A rare target says little about the mean over several, as long as the rows are enough.
    enough = len(data.test) >= FEW_ROWS and rows.group_count >= FEW_GROUPS
    sure = enough and (len(task.targets) > 1 or not warnings)
    return {
        "test": test,
        "test_interval": {name: rows.interval(name, values, winner.test, cuts) for name, values in spread.items()},
        "test_calibration": rows.calibration(winner.test),
        "targets": {
            target.name: {"threshold": cuts[at], "test": {name: float(each[name][at][0]) for name in each}}
            for at, target in enumerate(task.targets)
        },
        "metric": metric,
        "baselines": plain,
        "baseline_details": details,
        "verdict": verdict(metric, details, {name: plain[name][metric] for name in plain}, sure),
        "warnings": warnings + _doubts(data),
    }
