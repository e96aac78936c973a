"""The encoder for a horizon: a network sees a window without its level and season, and corrects the smoothing."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from evoflock.models.data.dataset import Anchors, Encoder, Reading
from evoflock.models.data.new_rows import NewRows, refuse_unlike
from evoflock.models.data.read.reader import read_like
from evoflock.models.data.series.cadence import Cadence
from evoflock.models.data.series.future import extended, steps_to_forecast, timeline_like
from evoflock.models.data.series.intervals import Reach
from evoflock.models.data.series.novelty import SeenSteps
from evoflock.models.data.series.origins import Origins, Spans, origins_in
from evoflock.models.data.series.regions import ONLY, WIDE, by_region
from evoflock.models.data.series.rows import Absent, on_steps, steps_to_last_value
from evoflock.models.data.series.smoothing import Smoothing
from evoflock.models.data.series.timeline import Timeline
from evoflock.search.errors import InputError
from evoflock.search.space.base import Array

Predict = Callable[[Origins], Array]


@dataclass
class Forecaster(Encoder):
    time: str
    group: str | None
    targets: list[str]
    features: list[str]
    known: list[str]
    clock: dict[str, Any]
    reading: dict[str, Any]
    history: int
    window: int
    fewest_steps: int
    """That a forecast must have behind it."""
    horizon: int
    centre: Array
    spread: Array
    """Of each channel."""
    season: int
    least_size: float
    views: Array
    effects: Array
    weights: Array
    """With the four before it, the fields of its `Smoothing`."""
    bounds: list[float | None]
    flat: bool = False
    """For a linear model: a row is its window as it is, and the known columns ahead, as one vector."""
    periods: dict[str, Any] | None = None
    absent: Absent | None = None
    seen: dict[str, dict[str, dict[str, Any]]] | None = None
    """For each region and each column that varied, the fields of its `SeenSteps`."""
    reach: list[Any] | None = None
    """The fields of a `Reach`."""

    @property
    def smoothing(self) -> Smoothing:
        return Smoothing(self.season, self.horizon, self.least_size, self.views, self.effects, self.weights)

    def channels(self, raw: Origins) -> Array:
        """With shape (rows, window, channels), before scaling. If `flat`, (rows, inputs)."""
        if self.flat:
            parts = raw.past[:, -self.window :], raw.features[:, -self.window :], raw.known[:, self.history - 1 :]
            return np.hstack([part.reshape(len(part), -1) for part in parts])
        known = raw.known[:, self.history - self.window : self.history]
        return np.dstack([self.smoothing.adjusted(raw, self.window), raw.features[:, -self.window :], known])

    def inputs(self, raw: Origins) -> Array:
        """A column that has not started yet is at its mean."""
        return np.asarray(np.nan_to_num((self.channels(raw) - self.centre) / self.spread), np.float32)

    def anchors(self, raw: Origins) -> Anchors | None:
        return None if self.flat else Anchors(self.smoothing.forecast(raw), self.smoothing.sizes(raw))

    def intervals(self, raw: Origins, forecasts: Array, distances: Array) -> dict[str, Array]:
        """`forecasts` and `distances` have a row for each of `raw`."""
        assert self.reach
        low, high = self.bounds
        bounds = np.array([-np.inf if low is None else low, np.inf if high is None else high])
        return Reach(*self.reach).around(forecasts, self.smoothing.sizes(raw), distances, bounds)

    def table(self, raw: Origins, outputs: Array) -> pd.DataFrame:
        assert raw.lead is not None
        assert raw.distance is not None
        shown = np.take_along_axis(outputs, raw.lead[:, None], axis=1)
        columns = {"prediction": shown} | self.intervals(raw, shown, raw.distance[:, None])
        return pd.DataFrame({name: column[:, 0] for name, column in columns.items()}, raw.index)

    @property
    def region_column(self) -> str | None:
        return WIDE if self.targets[1:] else self.group

    def labels(self, timeline: Timeline, regions: Any, times: pd.Index) -> pd.DataFrame:
        named = pd.DataFrame({self.region_column: regions} if self.region_column else {}, pd.RangeIndex(len(times)))
        return pd.concat([named, timeline.labels(times).reset_index(drop=True)], axis=1)

    def _origins(self, frame: pd.DataFrame, steps: Array) -> Origins:
        # Other members of the ensemble may have longer windows.
        return origins_in(frame, steps, Spans(self.history, self.history, self.horizon), len(self.known))

    def _continued(self, frame: pd.DataFrame, known: int, predict: Predict) -> pd.DataFrame:
        """Beyond the horizon of its training, forecasts stand in for the values that later ones rest on."""
        frame = frame.copy()
        for origin in range(known, len(frame) - self.horizon, self.horizon):
            frame.iloc[origin : origin + self.horizon, 0] = predict(self._origins(frame, np.array([origin])))[0]
        return frame

    def _unforeseen(self, frame: pd.DataFrame, known: int, origins: Array, steps: Array, must: bool) -> Array:
        """Which of these steps lack a feature or a known column. If they `must` be forecast, that is refused."""
        lacking = np.zeros(len(steps), bool)
        for name in (*self.features, *self.known):
            last = max(known, steps_to_last_value(frame[name]))
            lacks = steps >= last if name in self.known else origins > last
            if must and lacks.any():
                advice = " Add rows for those steps, with its values and no target." * (name in self.known)
                possible = steps[lacks][0] - known
                raise InputError(
                    f'Only a horizon of {possible} is possible: the future of "{name}" is unknown after that.{advice}'
                )
            lacking |= lacks
        return lacking

    def _of_one(self, frame: pd.DataFrame, reading: Reading, predict: Predict) -> tuple[Origins, Array]:
        """The forecasts of one region, and which of them lack what they would rest on."""
        known = steps_to_last_value(frame.iloc[:, 0])
        ahead = reading.horizon
        if ahead is None and self.horizon > 1:
            ahead = len(frame) - known or self.horizon
        steps = steps_to_forecast(len(frame), known, min(self.window, self.fewest_steps), ahead)
        frame = extended(frame, Cadence(**self.clock), steps[-1] + 1)
        lead = (steps - known).clip(0) % self.horizon
        lacking = self._unforeseen(frame, known, steps - lead, steps, must=ahead is not None)
        raw = self._origins(self._continued(frame, known, predict), steps - lead)
        return replace(raw, index=frame.index[steps], lead=lead, distance=(steps - known).clip(0) + 1), lacking

    def read(self, reading: Reading, predict: Predict) -> NewRows:
        """For each region, the steps after its last value; or with a horizon of 1, each with a window behind it."""
        sheet = read_like(reading.source, self.reading, [self.group] if self.group else [], **reading.options)
        cadence = Cadence(**self.clock)
        timeline = timeline_like(sheet, self.time, cadence, self.periods)
        regions = by_region(sheet, timeline, self.group, self.targets, [*self.features, *self.known])
        parts, lacking, names, odd = [], [], [], []
        for region, rows in regions.items():
            where = sheet.name if region == ONLY else f"{sheet.name}, {region}"
            frame, notes = on_steps(rows, cadence, timeline, reading.absent or self.absent, where)
            seen = {name: SeenSteps(**fields) for name, fields in (self.seen or {}).get(region, {}).items()}
            unlike = {name: each.unlike(frame[name]) for name, each in seen.items()}
            refuse_unlike(replace(sheet, name=where), unlike, reading.accept)
            for note in notes:
                warnings.warn(note, stacklevel=4)
            raw, lacks = self._of_one(frame, reading, predict)
            # A forecast is as odd as the last values that it rests on.
            last = np.minimum(frame.index.searchsorted(raw.index), steps_to_last_value(frame.iloc[:, 0])) - 1
            odd.append(pd.DataFrame({name: each.odd(frame[name])[last] for name, each in seen.items()}, raw.index))
            parts.append(raw)
            lacking.append(lacks)
            names += [region] * len(lacks)
        raw, marks = Origins.joined(parts), pd.concat(odd).eq(True)
        labels = self.labels(timeline, names, raw.index)
        if self.region_column:
            raw = replace(raw, index=pd.MultiIndex.from_arrays([pd.Index(names, name=self.region_column), raw.index]))
        oddities = {f"{name} is far outside the training range": marks[name].to_numpy() for name in marks}
        return NewRows(raw, labels, oddities, np.concatenate(lacking), "its features are unknown")
