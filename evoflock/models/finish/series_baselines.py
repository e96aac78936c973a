"""Plain forecasts to set beside a series' networks, and the smoothing that may join their ensemble."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from evoflock.models.data.dataset import Forecast, Split, validated
from evoflock.models.data.series.series import Series
from evoflock.models.finish.candidates import Fitted
from evoflock.models.finish.grid import tuned
from evoflock.models.members.smoothed import Smoothed
from evoflock.models.problem import Problem
from evoflock.models.task import Target
from evoflock.search.space.base import Array

MAX_SVR_ROWS = 3000
"""The cost of a kernel machine grows with the square of its rows, so it gets the latest ones only."""
MOST_SMOOTHED_STEPS = 1000


def earlier(data: Series, lag: int, splits: list[Split]) -> Forecast:
    """The last `lag` values before the origin, repeated."""
    known = pd.Series(data.values).ffill().to_numpy()

    def forecast(rows: Array) -> Array:
        back = np.minimum(lag - np.arange(data.horizon) % lag, data.place[rows, None])
        return np.asarray(known[rows[:, None] - back])

    valid = validated(splits)
    return Forecast(data.truth[valid], forecast(valid), forecast(data.test), {"lag": lag})


def _svr_path(target: Target, x: Array, y: Array, new: Array, grid: list[Any]) -> Iterator[Array]:
    from sklearn.svm import SVR

    centre, spread = y.mean(), y.std() or 1.0
    for settings in grid:
        machine = SVR(C=settings["c"], gamma=settings["gamma"] / x.shape[1])
        yield machine.fit(x[-MAX_SVR_ROWS:], (y[-MAX_SVR_ROWS:] - centre) / spread).predict(new) * spread + centre


def svm(data: Series, splits: list[Split]) -> Forecast:
    grid = [{"c": c, "gamma": gamma} for c in (0.3, 3.0) for gamma in (0.03, 0.2, 1.0)]
    return tuned(data, _svr_path, grid, splits)


def _holt_winters(values: Array, season: int, form: dict[str, Any], **start: Any) -> Any:
    from statsmodels.tsa.holtwinters import ExponentialSmoothing

    periods = season if form["seasonal"] else None
    return ExponentialSmoothing(values, damped_trend=bool(form["trend"]), seasonal_periods=periods, **form, **start)


def _fitted(values: Array, season: int, form: dict[str, Any]) -> Any:
    # A long season has too many starting values to optimise.
    start = "heuristic" if season > 24 and form["seasonal"] else "estimated"
    return _holt_winters(values[-MOST_SMOOTHED_STEPS:], season, form, initialization_method=start).fit(use_brute=False)


def _rolled(values: Array, seen: int, season: int, form: dict[str, Any], origins: Array, horizon: int) -> Array:
    """Fitted on the first `seen` values. Its states then follow the series up to each origin."""
    if seen < 2 * season + 10 or (form["seasonal"] == "mul" and values.min() <= 0):
        form = form | {"seasonal": "add" if form["seasonal"] and seen >= 2 * season + 10 else None}
    found, skipped = _fitted(values[:seen], season, form).params, max(0, seen - MOST_SMOOTHED_STEPS)
    used = {"level": True, "trend": form["trend"], "seasonal": form["seasonal"]}
    start = {f"initial_{part}": found[f"initial_{part}".replace("seasonal", "seasons")] for part in used if used[part]}
    rates = {f"smoothing_{part}": found[f"smoothing_{part}"] for part in used if used[part]}
    rates |= {"damping_trend": found["damping_trend"]} if form["trend"] else {}
    model = _holt_winters(values[skipped:], season, form, initialization_method="known", **start)
    states, last, ahead = model.fit(**rates, optimized=False), origins[:, None] - skipped - 1, np.arange(horizon)
    forecasts = states.level[last] + 0 * ahead
    if form["trend"]:
        forecasts += states.trend[last] * np.cumsum(found["damping_trend"] ** (ahead + 1))
    if not form["seasonal"]:
        return np.asarray(forecasts)
    seasons = states.season[last + 1 + ahead % season - season]
    return np.asarray(forecasts * seasons if form["seasonal"] == "mul" else forecasts + seasons)


def exponential_smoothing(data: Series, splits: list[Split]) -> Forecast:
    """Holt and Winters's, from statsmodels, for each region. The largest chooses the form, by the corrected AIC."""
    series = [frame.iloc[:, 0].ffill().to_numpy() for frame in data.regions.values()]

    def forecast(rows: Array, form: dict[str, Any]) -> Array:
        found = np.empty((len(rows), data.horizon))
        for region in np.unique(data.region_of[rows]):
            origins = data.place[rows[own := data.region_of[rows] == region]]
            found[own] = _rolled(series[region], origins.min(), data.season, form, origins, data.horizon)
        return data.task.bounded(found)

    sizes = np.bincount(data.region_of[data.development], np.abs(data.truth[data.development, 0]) + 1e-12)
    seen = series[sizes.argmax()][
        : data.place[data.development[data.region_of[data.development] == sizes.argmax()]].max()
    ]
    seasonal = [None, "add", *["mul"] * bool(seen.min() > 0)] if 1 < data.season <= (len(seen) - 10) // 2 else [None]
    forms = [{"trend": trend, "seasonal": each} for trend in (None, "add") for each in seasonal]
    with warnings.catch_warnings(action="ignore"):
        form = min(forms, key=lambda form: np.nan_to_num(_fitted(seen, data.season, form).aicc, nan=np.inf))
        valid = validated(splits)
        return Forecast(data.truth[valid], forecast(valid, form), forecast(data.test, form), form)


def smoothing(problem: Problem, data: Series, penalty: float | None, splits: list[Split]) -> Fitted:
    """With a `penalty`, which is relative to the inputs and the horizon, ridge regression corrects it."""
    from sklearn.linear_model import Ridge

    def member(rows: Array) -> Smoothed:
        encoder, raw = data.encoder(rows, data.window), data.raw(rows)
        inputs, left = encoder.inputs(raw).reshape(len(rows), -1), encoder.scale(data.truth[rows], encoder.anchors(raw))
        coefficients = np.zeros((inputs.shape[1], left.shape[1]))
        if penalty:
            ridge = Ridge(penalty * coefficients.size, fit_intercept=False).fit(inputs, left, data.emphasis(rows))
            coefficients += ridge.coef_.T.reshape(coefficients.shape)
        return Smoothed(problem.model, [encoder], coefficients)

    folds = [(member(split.train), data.raw(split.valid)) for split in splits]
    valid = np.concatenate([each.outputs(each.encode(raw)) for each, raw in folds])
    return Fitted(member(data.development), valid, {"penalty": penalty})
