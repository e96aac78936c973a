"""From a table with a time column to scaled windows, and from forecasts back to a table."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from evoflock.models.data.dataset import Encoder
from evoflock.models.data.read.reader import Sheet, read_like
from evoflock.models.data.series.steps import Clock, moments, spelled
from evoflock.search.errors import InputError
from evoflock.search.space import Array

MAX_HORIZON = 1000
PENALTIES = np.logspace(-4, 3, 15)


def by_time(sheet: Sheet, time: str, columns: Sequence[str]) -> pd.DataFrame:
    """The columns as numbers, with the sorted times as their index."""
    times = pd.Index(moments(sheet, time), name=time)
    frame = pd.DataFrame({name: np.asarray(sheet.numbers(name)) for name in columns}, index=times)
    if len(repeated := times[times.duplicated()].unique().sort_values()):
        raise InputError(
            f'{sheet.name}: "{time}" has repeated values: {spelled(repeated)}. '
            "A series needs one row a step: keep one series in the file, or add up or average such rows."
        )
    return frame.sort_index()


def on_steps(frame: pd.DataFrame, clock: Clock, where: str) -> tuple[pd.DataFrame, list[str]]:
    """A row for every step from the first full one, with NaN for what is missing; and notes that name those."""
    frame = frame[frame.notna().cummax().all(axis=1)]
    if frame.empty:
        raise InputError(f"{where} has no row with a value in each of: {', '.join(frame.columns)}.")
    steps = clock.steps(frame.index, where)
    skipped = np.diff(steps) - 1
    if skipped.sum() > len(steps):
        start, end = frame.index[skipped.argmax() :][:2].astype(str)
        raise InputError(f"{where}: most steps of {clock} are missing. The longest gap is from {start} to {end}.")
    absent = [clock.later(frame.index[at], n + 1) for at in np.flatnonzero(skipped) for n in range(skipped[at])]
    if absent:
        frame = frame.reindex(frame.index.append(pd.Index(absent, name=frame.index.name)).sort_values())
    gaps = frame.index[frame.isna().any(axis=1)]
    note = f"{where} has gaps at {spelled(gaps)}. In a window, the last known value stands in for a missing one."
    return frame, [note] * bool(len(gaps))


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
    reading: dict[str, Any]
    window: int
    centre: Array
    spread: Array
    flat: bool = False
    """Each row is one vector, as the baselines take it."""
    linear: Array | None = None
    """Ridge autoregression on the training fold: its weights, its intercept and the size of its errors."""

    def fit_linear(self, raw: Windows, truth: Array) -> None:
        from sklearn.linear_model import RidgeCV

        x = self.inputs(raw).reshape(len(truth), -1).astype(np.float64)
        ridge = RidgeCV(PENALTIES).fit(x, self.scale(truth)[:, 0])
        self.linear = np.r_[ridge.coef_, ridge.intercept_, np.sqrt(-ridge.best_score_)].astype(np.float32)

    def constants(self) -> Array | None:
        return self.linear

    def inputs(self, raw: Windows) -> Array:
        scaled = ((raw.values[:, -self.window :] - self.centre) / self.spread).astype(np.float32)
        return np.asarray(scaled.reshape(len(scaled), -1) if self.flat else scaled)

    def _series(self, source: Any, needed: int, options: dict[str, Any]) -> pd.DataFrame:
        sheet = read_like(source, self.reading, **options)
        frame = by_time(sheet, self.time, self.columns)
        clock = Clock(**self.clock)
        if isinstance(frame.index, pd.DatetimeIndex) == (clock.unit == "number"):
            kind = "numbers" if clock.unit == "number" else "dates"
            raise InputError(f'{sheet.name}: "{self.time}" must hold {kind}, as it did in training.')
        frame, notes = on_steps(frame, clock, sheet.name)
        if len(frame) < needed:
            raise InputError(
                f"A forecast rests on the {self.window} steps before it, so {needed} are needed, "
                f"but {sheet.name} has {len(frame)}."
            )
        for note in notes:
            warnings.warn(note, stacklevel=4)
        return frame

    def read(self, source: Any, **options: Any) -> Windows:
        frame = self._series(source, self.window + 1, options)
        return windows(frame, np.arange(self.window, len(frame)), self.window)

    def table(self, raw: Windows, outputs: Array) -> pd.DataFrame:
        return pd.DataFrame({self.time: raw.index, "prediction": outputs[:, 0]}, index=raw.index)

    def forecast(self, source: Any, predict: Callable[[Any], Array], horizon: int, **options: Any) -> pd.DataFrame:
        """Each forecast joins the window of the next."""
        if not 1 <= horizon <= MAX_HORIZON:
            raise InputError(f"The horizon is 1 to {MAX_HORIZON:,} steps, but it is {horizon:,}.")
        if horizon > 1 and len(self.columns) > 1:
            raise InputError(f'Only a horizon of 1 is possible: the future of "{self.columns[1]}" is unknown.')
        frame = self._series(source, self.window, options)
        times = [Clock(**self.clock).later(frame.index[-1], step + 1) for step in range(horizon)]
        values = np.pad(frame.ffill().to_numpy()[-self.window :], [(0, horizon), (0, 0)])
        ahead = Windows(values[None], pd.Index(times, name=self.time))
        for step in range(self.window, len(values)):
            values[step, 0] = predict(replace(ahead, values=values[None, :step]))[0, 0]
        return self.table(ahead, values[self.window :])
