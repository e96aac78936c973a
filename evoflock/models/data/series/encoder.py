"""From a series to scaled windows, and from forecasts back to a table."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evoflock.models.data.dataset import Encoder, Reading
from evoflock.models.data.new_rows import NewRows, refuse_unlike
from evoflock.models.data.read.reader import read_like
from evoflock.models.data.series.cadence import Cadence
from evoflock.models.data.series.future import extended, steps_to_forecast, timeline_like
from evoflock.models.data.series.novelty import SeenSteps
from evoflock.models.data.series.rows import Absent, by_time, on_steps, steps_to_last_value
from evoflock.models.data.series.timeline import Timeline
from evoflock.search.errors import InputError
from evoflock.search.space.base import Array

PENALTIES = np.logspace(-4, 3, 15)


@dataclass(frozen=True)
class Windows:
    values: Array
    """What came before each step, with shape (rows, steps, channels). The target is the first channel."""
    index: pd.Index


def windows(frame: pd.DataFrame, steps: Array, length: int) -> Windows:
    return Windows(frame.ffill().to_numpy()[steps[:, None] + np.arange(-length, 0)], frame.index[steps])


@dataclass
class SeriesEncoder(Encoder):
    time: str
    columns: list[str]
    clock: dict[str, Any]
    """A `Cadence`, by the name under which it is saved."""
    reading: dict[str, Any]
    window: int
    centre: Array
    spread: Array
    flat: bool = False
    """Each row is one vector, as the baselines take it."""
    linear: Array | None = None
    """Ridge autoregression on the training fold: its weights, its intercept and the size of its errors."""
    periods: dict[str, Any] | None = None
    absent: Absent | None = "missing"
    """The default is for models of format 1, to which a step without a row was a gap."""
    seen: dict[str, dict[str, Any]] | None = None
    """For each column that varied, the fields of its `SeenSteps`."""

    def fit_linear(self, raw: Windows, truth: Array) -> None:
        from sklearn.linear_model import RidgeCV

        x = self.inputs(raw).reshape(len(truth), -1).astype(np.float64)
        ridge = RidgeCV(PENALTIES).fit(x, self.scale(truth)[:, 0])
        self.linear = np.r_[ridge.coef_, ridge.intercept_, np.sqrt(-ridge.best_score_)].astype(np.float32)

    def constants(self) -> Array | None:
        return self.linear

    def inputs(self, raw: Windows) -> Array:
        """A column that has not started yet is at its mean."""
        scaled = np.nan_to_num((raw.values[:, -self.window :] - self.centre) / self.spread).astype(np.float32)
        return np.asarray(scaled.reshape(len(scaled), -1) if self.flat else scaled)

    def _seen(self) -> dict[str, SeenSteps]:
        if self.seen is not None:
            return {name: SeenSteps(**fields) for name, fields in self.seen.items()}
        # A model of format 1 has only what its scaling shows.
        scales = zip(self.columns, self.centre, self.spread, strict=True)
        return {name: SeenSteps(centre - 3 * spread, centre + 3 * spread) for name, centre, spread in scales}

    def _series(self, reading: Reading) -> tuple[pd.DataFrame, Timeline, dict[str, Array]]:
        """The steps, and words for each step whose own values are odd."""
        sheet, cadence = read_like(reading.source, self.reading, **reading.options), Cadence(**self.clock)
        timeline = timeline_like(sheet, self.time, cadence, self.periods)
        rows = by_time(sheet, timeline, self.columns)
        frame, notes = on_steps(rows, cadence, timeline, reading.absent or self.absent, sheet.name)
        seen = self._seen()
        refuse_unlike(sheet, {name: each.unlike(frame[name]) for name, each in seen.items()}, reading.accept)
        for note in notes:
            warnings.warn(note, stacklevel=5)
        odd = {f"{name} is far outside the training range": each.odd(frame[name]) for name, each in seen.items()}
        return frame, timeline, odd

    def read(self, reading: Reading, predict: Callable[[Any], Array]) -> NewRows:
        """Each step with a full window behind it, or `horizon` steps after the last value of the target."""
        horizon = reading.horizon
        frame, timeline, odd = self._series(reading)
        known = steps_to_last_value(frame.iloc[:, 0])
        steps = steps_to_forecast(len(frame), known, self.window, horizon)
        # A step is forecast from the features of the step before it.
        reaches = {name: max(known, steps_to_last_value(frame[name])) + 1 for name in self.columns[1:]}
        if horizon is not None:
            for name, reach in reaches.items():
                if known + horizon > reach:
                    raise InputError(
                        f'Only a horizon of {reach - known} is possible: the future of "{name}" is unknown after that.'
                    )
            frame = extended(frame, Cadence(**self.clock), known + horizon)
        frame = self._continued(frame, known, predict)
        # A forecast is as odd as the last values that it rests on.
        oddities = {words: marks[np.minimum(steps, known) - 1] for words, marks in odd.items()}
        out_of_reach = steps >= min(reaches.values(), default=len(frame))
        labels = timeline.labels(frame.index[steps])
        return NewRows(windows(frame, steps, self.window), labels, oddities, out_of_reach, "its features are unknown")

    def _continued(self, frame: pd.DataFrame, known: int, predict: Callable[[Any], Array]) -> pd.DataFrame:
        """With forecasts for the target after its `known` steps, each of which joins the window of the next."""
        values = frame.ffill().to_numpy(copy=True)
        for step in range(known, len(frame) - 1):
            values[step, 0] = predict(Windows(values[None, :step], frame.index[[step]]))[0, 0]
        return pd.DataFrame(values, frame.index, frame.columns)
