"""The plain models that are set beside a network, for each kind of data."""

from collections.abc import Callable
from functools import partial, singledispatch
from typing import TypeAlias

from evoflock.models.data.dataset import Dataset, Forecast, Split
from evoflock.models.data.series.series import Series
from evoflock.models.data.visits.visits import Visits
from evoflock.models.finish import sequence_baselines, table_baselines

Baselines: TypeAlias = dict[str, Callable[[list[Split]], Forecast]]


@singledispatch
def baselines_for(data: Dataset) -> Baselines:
    return {"linear": partial(table_baselines.linear, data), "boosting": partial(table_baselines.boosting, data)}


@baselines_for.register
def _for_a_series(data: Series) -> Baselines:
    known = data.frame.iloc[:, :1].ffill().to_numpy()
    lags = {"last_value": 1} | ({"same_season": data.season} if 1 < data.season < data.test[0] else {})
    naive: Baselines = {name: partial(sequence_baselines.earlier, data, known, lag) for name, lag in lags.items()}
    return naive | {"linear": partial(table_baselines.linear, data), "svm": partial(sequence_baselines.svm, data)}


@baselines_for.register
def _for_visits(data: Visits) -> Baselines:
    baselines: Baselines = {"logistic": partial(table_baselines.linear, data)}
    for name in sequence_baselines.CLASSICAL if data.settings.classical else ():
        baselines[f"doc2vec_{name}"] = partial(sequence_baselines.classical, data, name, data.mean_vectors)
    return baselines
