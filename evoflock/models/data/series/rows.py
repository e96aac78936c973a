"""From a table with a time column to one row for every step."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.series.cadence import Cadence
from evoflock.models.data.series.timeline import Timeline
from evoflock.search.errors import Answer, InputError, Question
from evoflock.search.space.base import Array

Absent = Literal["zero", "missing"]
MOST_ZEROS_A_ROW = 100


def by_time(sheet: Sheet, timeline: Timeline, columns: Sequence[str]) -> pd.DataFrame:
    """The columns as numbers, with the sorted times as their index. It starts at the first value of the first."""
    times = timeline.times
    frame = pd.DataFrame({name: np.asarray(sheet.amounts(name)) for name in columns}, index=times)
    if len(repeated := times[times.duplicated()].unique().sort_values()):
        raise InputError(
            f'{sheet.name}: "{times.name}" has repeated values: {timeline.spelled(repeated)}. '
            "A series needs one row a step: name the column of regions with --group, or add up or average such rows."
        )
    frame = frame.sort_index()
    return frame[frame[columns[0]].notna().cummax()]


def too_few_steps(where: str, known: int, fewest: int) -> InputError:
    return InputError(f"Too few rows: a series needs {fewest} with a value, but {where} has {known}.")


def _may_be_unreported_zeros(target: pd.Series, skipped: Array) -> bool:
    """Counts, or rates, that come near zero. A register often has no row for a week without a case."""
    values = target.dropna()
    if (values < 0).any() or (values == 0).sum() > skipped.sum():
        return False
    if (values % 1 == 0).all():
        return bool(values.min() <= max(3, values.std()))
    before_gaps = target.iloc[np.flatnonzero(skipped)]
    return bool(before_gaps.median() <= 2 * values.diff().std())


def _check_absent(
    target: pd.Series, skipped: Array, timeline: Timeline, absent: Absent | None, where: str, fewest: int
) -> None:
    """`skipped` are the steps without a row after each row. Only answers that leave a usable series are offered."""
    known, left_out = target.count(), skipped.sum()
    works = {
        "zero": left_out <= MOST_ZEROS_A_ROW * len(target) and known + left_out >= fewest,
        "missing": left_out <= len(target) and known >= fewest,
    }
    start, end = (timeline.spelled(target.index[[skipped.argmax() + side]]) for side in (0, 1))
    gap = f"The longest gap is from {start} to {end}."
    if absent is None and works["zero"] and _may_be_unreported_zeros(target, skipped):
        doubt = f'{where} has no row for {left_out:,} of its steps, and "{target.name}" comes near zero. {gap}'
        zero = Answer("nothing happened then", {"absent": "zero"})
        if works["missing"]:
            raise Question(doubt, zero, Answer("those values are unknown", {"absent": "missing"}))
        raise Question(f"{doubt} If those values are unknown, too few are left: add the rows up to longer steps.", zero)
    if not works[absent or "missing"]:
        if left_out <= len(target):
            raise too_few_steps(where, known, fewest)
        raise InputError(f"{where}: most steps are missing. {gap}")


def on_steps(
    frame: pd.DataFrame, cadence: Cadence, timeline: Timeline, absent: Absent | None, where: str, fewest: int = 1
) -> tuple[pd.DataFrame, list[str]]:
    """A row for every step, with NaN for what is missing; and notes that name the gaps.

    The target needs a value at `fewest` steps.
    """
    if frame.empty:
        raise InputError(f'{where} has no value of "{frame.columns[0]}".')
    target = frame.columns[0]
    skipped = np.diff(cadence.steps(frame.index, where)) - 1
    if skipped.any():
        _check_absent(frame[target], skipped, timeline, absent, where, fewest)
    elif frame[target].count() < fewest:
        raise too_few_steps(where, frame[target].count(), fewest)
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


def steps_to_last_value(column: pd.Series) -> int:
    return int(np.flatnonzero(column.notna()).max(initial=-1)) + 1
