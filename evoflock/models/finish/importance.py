"""Permutation importance: how much worse the chosen model scores on the test rows when one feature is shuffled."""

from itertools import islice
from typing import Any

import numpy as np

from evoflock.models.members.blend import Blend
from evoflock.models.problem import Problem
from evoflock.search.seeds import stream
from evoflock.search.space.base import Array

SHUFFLES = 5
MOST_ROWS, MOST_FEATURES = 1000, 200
"""A larger test set is sampled. A wider table is passed over, since the cost grows with the square of its width."""
MOST_WORK, FEWEST_ROWS, FEWEST_SHUFFLES = 10**11, 100, 2
"""A large ensemble gets fewer shuffles and then fewer rows, so that this takes a few seconds."""


def _measure(problem: Problem, ensemble: Blend) -> dict[str, Any]:
    data, task, random = problem.data, problem.task, stream(problem.seed, "importance")
    width = sum(1 for _ in islice(data.swapped(data.test[:1], data.test[:1]), MOST_FEATURES + 1))
    if not 1 < width <= MOST_FEATURES:
        return {"skipped": f"there are more than {MOST_FEATURES} features"} if width > 1 else {}
    affordable = MOST_WORK // (width * (1 + sum(member.work for member in ensemble.members)))
    if affordable < FEWEST_SHUFFLES * min(FEWEST_ROWS, len(data.test)):
        return {"skipped": "the model is too large for so many features"}
    rows = np.sort(random.permutation(data.test)[: min(MOST_ROWS, affordable // FEWEST_SHUFFLES)])
    shuffles = min(SHUFFLES, affordable // len(rows))
    donors = np.concatenate([random.permutation(rows) for _ in range(shuffles)])

    def loss(outputs: Array) -> float:
        score = task.measure(task.metric, data.truth[rows], outputs, ensemble.thresholds, np.ones((1, len(rows))))
        return float(task.score.as_loss(score[0]))

    intact = loss(ensemble.outputs(data.raw(rows)))
    features: list[dict[str, Any]] = []
    for name, raw in data.swapped(np.tile(rows, shuffles), donors):
        rises = [loss(outputs) - intact for outputs in np.split(ensemble.outputs(raw), shuffles)]
        features.append({"name": name, "loss": float(np.mean(rises)), "range": [min(rises), max(rises)]})
    features.sort(key=lambda each: -each["loss"])
    return {"rows": len(rows), "shuffles": shuffles, "features": features}


def permutation_importance(problem: Problem, ensemble: Blend) -> dict[str, Any]:
    """The most important feature comes first. `loss` is the mean over the shuffles, and `range` their extremes."""
    try:
        return _measure(problem, ensemble)
    except Exception as error:
        # Shuffled rows are ones that the model never met, and it may be the user's. The run must not fail for them.
        return {"skipped": f"the model raised {type(error).__name__} on shuffled rows"}
