"""The test score within the values of a table's coarsest features, for the report."""

import re
from typing import Any

import numpy as np
import pandas as pd

from evoflock.models.data.dataset import Forecast
from evoflock.models.finish.assessment import FEW_ROWS, too_few
from evoflock.models.finish.bootstrap import Bootstrap
from evoflock.models.problem import Problem

MOST_FEATURES, MOST_VALUES, MOST_CELLS = 3, 6, 50_000
FIRST = re.compile("sex|gender|race|ethnic|site|cent(re|er)|hospital", re.IGNORECASE)


def subgroups(problem: Problem, winner: Forecast) -> list[dict[str, Any]]:
    """Only those with enough test rows, so that none describes a few people."""
    data, task = problem.data, problem.task
    raw = data.raw(data.test)
    if not isinstance(raw, pd.DataFrame) or winner.test.size > MOST_CELLS:
        return []
    counts = {name: raw[name].value_counts().sort_index() for name in raw if raw[name].nunique() <= MOST_VALUES}
    large = {name: each.index[each >= FEW_ROWS] for name, each in counts.items()}
    names = sorted((name for name in large if len(large[name]) > 1), key=lambda name: not FIRST.search(str(name)))
    cuts, groups = (
        task.thresholds(winner.valid_truth, winner.valid),
        data.test if data.groups is None else data.groups[data.test],
    )
    found = []
    for name in names[:MOST_FEATURES]:
        for value in large[name]:
            rows = np.flatnonzero((raw[name] == value).fillna(False))
            sample, predicted = (
                Bootstrap(task, data.truth[data.test[rows]], groups[rows], problem.seed),
                winner.test[rows],
            )
            found.append({
                "feature": str(name),
                "value": str(value).removesuffix(".0"),
                "rows": len(rows),
                "score": float(task.measure(task.metric, sample.truth, predicted, cuts, sample.once)[0]),
                "interval": sample.interval(task.metric, sample.spread(task.metric, predicted, cuts), predicted, cuts),
                "too_few": bool(too_few(sample)),
            })  # fmt: skip
    return found
