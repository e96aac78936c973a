"""The forecast that the networks correct: a level, a drift and a season, all worked out afresh at each origin.

Many ways to do that are tried on the training rows, over the whole horizon. The forecast is their mean, weighted by
their errors. A way's season and its drift are weighted means over the past seasons, so they follow a changing series.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from evoflock.models.data.series.origins import Origins
from evoflock.search.space.base import Array

POWERS = (1.0, 0.5, 0.0)
"""Of the values, where 0 is the logarithm: it makes a season that grows with the level a steady one."""
SHIFT = 0.02
"""As a share of the recent size. It is added before a power is taken, for counts that reach zero."""
SEASON_MEMORIES, DRIFT_MEMORIES = (0.4, 0.65, 0.85, 1.0), (0.5, 0.85, 1.0)
"""The weight of a season, as a share of the next one's."""
DAMPING = 0.8
"""What is left of a drift after a season."""
LEVEL_RATES = np.array([0.03, 0.07, 0.15, 0.3, 0.5, 0.75, 1.0])
PLAIN_CYCLE = 12
"""What stands for a season's length in a series that has none."""
SHARPNESS = 12.0
"""A way whose error is 1% higher loses so many percent of its weight, for each root of the horizons in training."""
MOST_VIEWS, MOST_ROWS, MOST_CELLS = 4, 250, 6000
TINY = 1e-12


class View(NamedTuple):
    """How the season is taken out."""

    power: float
    memory: float
    """With 0 there is no season."""
    harmonics: float
    """Those beyond so many fade, which suits a long and noisy season."""


def _views(season: int, is_signed: bool) -> list[View]:
    harmonics = (season, season / 8) if season >= 12 else (season,)
    seasonal = list(product(SEASON_MEMORIES, harmonics)) if season > 1 else []
    return [View(power, *each) for power in POWERS[: 1 if is_signed else None] for each in [(0.0, 0.0), *seasonal]]


def _mean(values: Array, weights: Array, axis: int = 1) -> Array:
    """Weighted, of the values that are known; or 0."""
    weights = np.isfinite(values) * weights
    return np.asarray((np.nan_to_num(values) * weights).sum(axis) / np.maximum(weights.sum(axis), TINY))


def seasonal_part(values: Array, season: int, view: View, ahead: int = 0) -> Array:
    """For rows of a whole number of seasons and one step: the season at each step, and at so many after them."""
    if not view.memory:
        return np.zeros((len(values), values.shape[1] + ahead))
    # With shape (rows, seasons, phases), where phase 0 is that of the first step ahead.
    changes = np.diff(values).reshape(len(values), -1, season)
    usual = _mean(changes, view.memory ** np.arange(changes.shape[1])[::-1, None])
    # With one season of history one change is unknown, and closes the cycle.
    unknown = np.asarray(np.isnan(changes).all(axis=1))
    takers = np.where(unknown.any(axis=1, keepdims=True), unknown, True)
    usual -= takers * (usual.sum(axis=1) / takers.sum(axis=1))[:, None]
    waves = np.fft.rfft(usual.cumsum(axis=1))
    waves[:, 0] = 0
    shape = np.fft.irfft(waves / (1 + (np.arange(waves.shape[1]) / view.harmonics) ** 4), season)
    return shape[:, np.arange(-values.shape[1], ahead) % season]


def _bent(values: Array, power: float) -> Array:
    if power == 1:
        return values
    shifted = values.clip(0) + SHIFT
    return np.asarray(shifted**power if power else np.log(shifted))


def _unbent(values: Array, power: float) -> Array:
    if power == 1:
        return values
    return np.asarray((values.clip(0) ** (1 / power) if power else np.exp(values.clip(max=20))) - SHIFT)


def _lines(adjusted: Array, season: int, horizon: int) -> Array:
    """Each way's forecast of a series without its season, with shape (rates, drifts, rows, horizon)."""
    age, cycle = np.arange(adjusted.shape[1])[::-1], season if season > 1 else PLAIN_CYCLE
    slopes = (adjusted[:, season:] - adjusted[:, :-season]) / season
    whole = [_mean(slopes, memory ** (age[season:] / cycle)) for memory in DRIFT_MEMORIES]
    drifts = np.array([0 * whole[0], *whole, *(drift / 2 for drift in whole)])
    # With shape (steps, rates). A level lags behind a drifting series by the mean age of its weights.
    weights, is_known = (1 - LEVEL_RATES) ** age[:, None], np.isfinite(adjusted).astype(float)
    totals = is_known @ weights
    levels, lags = (np.nan_to_num(adjusted) @ weights / totals).T, (is_known * age @ weights / totals).T
    reach = lags[:, None, :, None] + np.cumsum(DAMPING ** (np.arange(horizon) / cycle))
    return np.asarray(levels[:, None, :, None] + drifts[..., None] * reach)


@dataclass
class Smoothing:
    season: int
    """1 for none."""
    horizon: int
    least_size: float
    views: Array
    """A row for each `View`."""
    effects: Array
    """With shape (views, known columns)."""
    weights: Array
    """With shape (views, rates, drifts)."""

    def sizes(self, raw: Origins) -> Array:
        """The unit of each row: the mean size of its latest values."""
        latest = np.abs(raw.past[:, -max(self.season, PLAIN_CYCLE) :])
        return np.asarray(np.maximum(_mean(latest, np.ones(1)), self.least_size)[:, None])

    def _ways(self, raw: Origins) -> Iterator[Array]:
        """For each view, the forecasts of `_lines` in the unit of `sizes`."""
        history, relative = raw.past.shape[1], raw.past / self.sizes(raw)
        for view, effects in zip(map(View._make, self.views), self.effects, strict=True):
            foreseen = np.nan_to_num(raw.known) @ effects
            values = _bent(relative, view.power) - foreseen[:, :history]
            season = seasonal_part(values, self.season, view, self.horizon)
            lines = _lines(values - season[:, :history], self.season, self.horizon)
            yield _unbent(lines + (season + foreseen)[:, history:], view.power)

    def forecast(self, raw: Origins) -> Array:
        each = (np.tensordot(weights, ways) for weights, ways in zip(self.weights, self._ways(raw), strict=True))
        return np.asarray(sum(each) * self.sizes(raw))

    def adjusted(self, raw: Origins, steps: int) -> Array:
        """The last so many values, as the leading view sees them without their season, less the latest."""
        view, history = View._make(self.views[0]), raw.past.shape[1]
        values = _bent(raw.past / self.sizes(raw), view.power) - np.nan_to_num(raw.known[:, :history]) @ self.effects[0]
        values = (values - seasonal_part(values, self.season, view))[:, -steps:]
        return np.asarray(np.nan_to_num(values - values[:, -1:]))

    def _fit_effects(self, raw: Origins) -> Array:
        """By least squares on the latest changes, once the season is taken out of both sides."""
        history, steady = raw.past.shape[1], View(1.0, float(self.season > 1), self.season)
        reach = min(history - 1, 4 * PLAIN_CYCLE)

        def changes(values: Array) -> Array:
            return np.diff(values - seasonal_part(values, self.season, steady))[:, -reach:].ravel()

        if not raw.known.shape[2]:
            return self.effects
        causes = np.column_stack([changes(column[:, :history]) for column in np.moveaxis(raw.known, 2, 0)])
        results = np.column_stack([changes(_bent(raw.past / self.sizes(raw), power)) for power in self.views[:, 0]])
        rows = np.isfinite(causes).all(axis=1) & np.isfinite(results).all(axis=1)
        # A column that only repeats the season has no changes left, and must get no effect from their rounding.
        damping = np.diag(1e-3 * rows.sum() * np.nan_to_num(raw.known).var(axis=(0, 1)) + TINY)
        return np.asarray(np.linalg.solve(causes[rows].T @ causes[rows] + damping, causes[rows].T @ results[rows]).T)

    @classmethod
    def fit(cls, raw: Origins, truth: Array, emphasis: Array, season: int, horizons: float, least_size: float) -> Self:
        """`horizons` is how many fit into the training rows, one after another."""
        horizon = truth.shape[1]
        count = min(len(truth), MOST_ROWS, max(MOST_ROWS // 8, MOST_CELLS // horizon))
        rows = np.linspace(0, len(truth) - 1, count).round().astype(int)
        views = np.array(_views(season, bool(np.nanmin(raw.past) < 0)))
        every = cls(season, horizon, least_size, views, np.zeros((len(views), raw.known.shape[2])), np.empty(0))
        every.effects = every._fit_effects(raw := raw.take(rows))
        wanted, emphasis = truth[rows] / every.sizes(raw), emphasis[rows]
        # Rows count by their size in part: a count near zero has huge relative errors.
        emphasis = emphasis * np.minimum(1, every.sizes(raw)[:, 0] / every.sizes(raw).mean()) ** 2
        errors = np.log([np.square(ways - wanted).mean(axis=3) @ emphasis + TINY for ways in every._ways(raw)]) / 2
        weights = np.exp(-SHARPNESS * horizons**0.5 * (errors - errors.min()))
        kept = np.argsort(-weights.sum(axis=(1, 2)), kind="stable")[:MOST_VIEWS]
        return cls(season, horizon, least_size, views[kept], every.effects[kept], weights[kept] / weights[kept].sum())
