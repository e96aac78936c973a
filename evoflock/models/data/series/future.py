"""The steps that a saved model is asked to forecast."""

from typing import Any

import numpy as np
import pandas as pd

from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.series.cadence import Cadence
from evoflock.models.data.series.periods import Periods
from evoflock.models.data.series.timeline import Timeline
from evoflock.search.errors import InputError
from evoflock.search.space.base import Array

MAX_HORIZON = 1000


def timeline_like(sheet: Sheet, time: str, cadence: Cadence, saved_periods: dict[str, Any] | None) -> Timeline:
    """Its times must be of the kind that the training had."""
    periods = Periods(**saved_periods) if saved_periods else None
    timeline = Timeline.read(sheet, time, periods, may_be_periods=bool(periods))
    dated = isinstance(timeline.times, pd.DatetimeIndex)
    if dated == (cadence.unit == "number") or bool(periods) != bool(timeline.periods):
        kind = periods.counted_in if periods else "numbers" if cadence.unit == "number" else "dates"
        raise InputError(f'{sheet.name}: "{time}" must hold {kind}, as it did in training.')
    return timeline


def steps_to_forecast(rows: int, known: int, window: int, horizon: int | None) -> Array:
    """`horizon` steps after the `known` ones, or else each of the rows that has a window behind it."""
    if horizon is not None and not 1 <= horizon <= MAX_HORIZON:
        raise InputError(f"The horizon is 1 to {MAX_HORIZON:,} steps, but it is {horizon:,}.")
    if known < window or (horizon is None and rows == window):
        raise InputError(
            f"A forecast rests on the {window} steps before it, so {window + (horizon is None)} are "
            f"needed, but there are {known}."
        )
    if horizon is None and rows - known > MAX_HORIZON:
        raise InputError(f"A forecast reaches {MAX_HORIZON:,} steps, but {rows - known:,} rows have no value.")
    return np.arange(window, rows) if horizon is None else np.arange(known, known + horizon)


def extended(frame: pd.DataFrame, cadence: Cadence, rows: int) -> pd.DataFrame:
    """With exactly so many rows, of which those past its end are empty."""
    times = [cadence.later(frame.index[-1], step) for step in range(1, rows - len(frame) + 1)]
    return frame.reindex(pd.Index([*frame.index, *times], name=frame.index.name)[:rows])
