"""From a table with a time column to one row for every step."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.series.cadence import Cadence
from evoflock.models.data.series.timeline import Timeline
from evoflock.search.errors import Answer, InputError, Question

Absent = Literal["zero", "missing"]
MOST_ZEROS_A_ROW = 100


def by_time(sheet: Sheet, timeline: Timeline, columns: Sequence[str]) -> pd.DataFrame:
    """The columns as numbers, with the sorted times as their index. It starts at the first value of the first."""
    times = timeline.times
    frame = pd.DataFrame({name: np.asarray(sheet.amounts(name)) for name in columns}, index=times)
    if len(repeated := times[times.duplicated()].unique().sort_values()):
        raise InputError(
            f'{sheet.name}: "{times.name}" has repeated values: {timeline.spelled(repeated)}. '
            "A series needs one row a step: keep one series in the file, or add up or average such rows."
        )
    frame = frame.sort_index()
    return frame[frame[columns[0]].notna().cummax()]


def _may_be_unreported_zeros(target: pd.Series, absent: int) -> bool:
    """Counts that come near zero. A register often has no row for a week without a case."""
    values = target.dropna()
    counts = (values >= 0).all() and (values % 1 == 0).all()
    return bool(counts and values.min() <= max(3, values.std()) and (values == 0).sum() <= absent)


def on_steps(
    frame: pd.DataFrame, cadence: Cadence, timeline: Timeline, absent: Absent | None, where: str
) -> tuple[pd.DataFrame, list[str]]:
    """A row for every step, with NaN for what is missing; and notes that name the gaps."""
    if frame.empty:
        raise InputError(f'{where} has no value of "{frame.columns[0]}".')
    steps, target = cadence.steps(frame.index, where), frame.columns[0]
    skipped = np.diff(steps) - 1
    if absent is None and skipped.any() and _may_be_unreported_zeros(frame[target], skipped.sum()):
        first = timeline.spelled(pd.Index([cadence.later(frame.index[np.argmax(skipped > 0)], 1)]))
        raise Question(
            f'{where} has no row for {skipped.sum():,} of its steps, first at {first}, and "{target}" holds counts.',
            Answer("nothing happened then", {"absent": "zero"}),
            Answer("those counts are unknown", {"absent": "missing"}),
        )
    if skipped.sum() > len(steps) * (MOST_ZEROS_A_ROW if absent == "zero" else 1):
        start, end = (timeline.spelled(frame.index[[skipped.argmax() + side]]) for side in (0, 1))
        raise InputError(f"{where}: most steps of {cadence} are missing. The longest gap is from {start} to {end}.")
    added = [cadence.later(frame.index[at], n + 1) for at in np.flatnonzero(skipped) for n in range(skipped[at])]
    if added:
        frame = frame.reindex(frame.index.append(pd.Index(added, name=frame.index.name)).sort_values())
    if added and absent == "zero":
        frame.loc[added, target] = 0.0
    notes = [
        f'{where}: "{name}" starts at {timeline.spelled(pd.Index([start]))}. Before that it counts as its mean.'
        for name, column in frame.items()
        if (start := column.first_valid_index()) not in (None, frame.index[0])
    ]
    between_values = frame.ffill().notna() & frame.bfill().notna()
    if len(gaps := frame.index[(frame.isna() & between_values).any(axis=1)]):
        stand_in = "In a window, the last known value stands in for a missing one."
        notes.append(f"{where} has gaps at {timeline.spelled(gaps)}. {stand_in}")
    return frame, notes
