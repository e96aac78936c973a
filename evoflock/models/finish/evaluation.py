"""A saved model's scores on rows whose outcome is known, in all and by subgroup."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from evoflock.models.data.table.labelled import EMPTY, Labelled
from evoflock.models.finish.assessment import too_few
from evoflock.models.finish.bootstrap import Bootstrap
from evoflock.models.members.blend import Blend
from evoflock.search.errors import InputError
from evoflock.search.space.base import Array

MOST_SUBGROUPS = 50
ALL = "all rows"


def _rows(model: Blend, sample: Bootstrap, predictions: Array) -> Iterator[list[Any]]:
    cuts = model.thresholds
    for name, value in sample.scores(predictions, cuts).items():
        yield [name, value, *sample.interval(name, sample.spread(name, predictions, cuts), predictions, cuts)]
    yield from ([name, *figures] for name, figures in sample.calibration(predictions).items())


def evaluation(model: Blend, known: Labelled) -> pd.DataFrame:
    subsets = [(ALL, np.arange(len(known.truth)))]
    if known.subgroups is not None:
        by_label = known.subgroups.groupby(known.subgroups, observed=True).indices
        if len(by_label) > MOST_SUBGROUPS:
            raise InputError(
                f'"{known.subgroups.name}" has {len(by_label):,} values, but there may be {MOST_SUBGROUPS} subgroups. '
                "Make a column of bands, such as age groups."
            )
        subsets += sorted(by_label.items(), key=lambda each: (each[0] == EMPTY, each[0]))
    predictions, table = model.outputs(known.raw), []
    for label, rows in subsets:
        sample = Bootstrap(model.task, known.truth[rows], known.groups[rows], seed=0)
        warning = " ".join(too_few(sample))
        table += [[label, len(rows), *row, warning] for row in _rows(model, sample, predictions[rows])]
    return pd.DataFrame(table, columns=["subgroup", "rows", "metric", "value", "low", "high", "warning"])
