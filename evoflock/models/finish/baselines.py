"""The plain models that are set beside a network, for each kind of data."""

from collections.abc import Callable, Sequence
from functools import partial, singledispatch
from typing import TypeAlias

from evoflock.models import portfolio
from evoflock.models.data.dataset import Dataset, Forecast, Split
from evoflock.models.data.series.horizons import Horizons
from evoflock.models.data.series.series import Series
from evoflock.models.data.visits.visits import Visits
from evoflock.models.finish import boosting, linear, series_baselines, visit_baselines
from evoflock.models.finish.candidates import Fitted
from evoflock.models.problem import Problem

Baselines: TypeAlias = dict[str, Sequence[Callable[[list[Split]], Forecast | Fitted]]]
"""A baseline of several variants is their blend. Those that are `Fitted` can be members of the ensemble."""


@singledispatch
def baselines_for(data: Dataset, problem: Problem) -> Baselines:
    features = data.raw(data.development[:1]).shape[1]
    variants = portfolio.boosting(len(data.development), features * data.task.outputs)
    return {
        "linear": [partial(linear.candidate, problem)],
        "boosting": [partial(boosting.candidate, problem, settings) for settings in variants],
    }


@baselines_for.register
def _for_a_series(data: Series, problem: Problem) -> Baselines:
    lags = {"last_value": 1} | ({"same_season": data.season} if 1 < data.season < data.searched_steps else {})
    found: Baselines = {name: [partial(series_baselines.earlier, data, lag)] for name, lag in lags.items()}
    if data.horizon == len(data.regions) == 1:
        found["svm"] = [partial(series_baselines.svm, data)]
    if not isinstance(data, Horizons):
        return found | {"linear": [partial(linear.forecast, data)]}
    found["exponential_smoothing"] = [partial(series_baselines.exponential_smoothing, data)]
    found["linear"] = [partial(linear.candidate, problem)]
    found["smoothing"] = [partial(series_baselines.smoothing, problem, data, penalty) for penalty in (None, 3.0)]
    return found


@baselines_for.register
def _for_visits(data: Visits, problem: Problem) -> Baselines:
    baselines: Baselines = {"last_visit": [partial(visit_baselines.last_visit, data)]}
    baselines["logistic"] = [partial(linear.forecast, data)]
    for name in visit_baselines.CLASSICAL if data.settings.classical else ():
        baselines[f"doc2vec_{name}"] = [partial(visit_baselines.classical, data, name, data.mean_vectors)]
    return baselines
