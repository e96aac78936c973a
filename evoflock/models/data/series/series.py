"""A series with one row a time step. An example is a step, to be forecast from the window before it."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from evoflock.models.data import synthetic
from evoflock.models.data.dataset import Dataset, Encoder, Split, fingerprint
from evoflock.models.data.read.settings import Names
from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.series.cadence import Cadence
from evoflock.models.data.series.encoder import SeriesEncoder, Windows, windows
from evoflock.models.data.series.novelty import SeenSteps
from evoflock.models.data.series.periods import PARTS
from evoflock.models.data.series.rows import Absent, by_time, on_steps, too_few_steps
from evoflock.models.data.series.timeline import Timeline, find_time, time_columns
from evoflock.models.data.sources import SourceSettings, read_sources
from evoflock.models.task import PredictionTask, Target, natural_bounds
from evoflock.search.errors import Answer, InputError, Question
from evoflock.search.space.base import Array

MIN_STEPS = 40
MAX_CELLS = 30_000_000
"""Steps times window times columns."""
PLAIN_WINDOW = 12
"""The window of a series without a season."""
MAX_FOUND_SEASON = 400
MOST_CODED, MOST_CORRECTED = 0.1, 0.02
"""The shares of the steps that a code for "unknown", and negative corrections to counts, may take."""
VALIDATED, VALIDATED_AFRESH = 1 / 3, 0.45
"""The folds of the search, and those of the finish, validate on this share of the development steps, at their end."""


class SeriesSettings(SourceSettings):
    sample: Literal["clinic_cases"] | None = None
    time: str | None = None
    target: Names = Field([], max_length=1)
    features: Names = []
    season: int | None = Field(None, ge=0)
    absent: Absent | None = None
    """What a step without a row means."""

    @field_validator("time", mode="before")
    @classmethod
    def _joined(cls, value: Any) -> Any:
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else value


def _season_of(values: Array) -> int:
    """The lag of the highest clear peak in the autocorrelation, once a straight trend is taken out; or 0."""
    from scipy import signal

    level = signal.detrend(values)
    likeness = signal.correlate(level, level, method="fft")[len(level) - 1 :][: min(len(level) // 3, MAX_FOUND_SEASON)]
    lags, found = signal.find_peaks(likeness, height=0.3 * likeness[0], prominence=0.1 * likeness[0])
    return int(lags[found["peak_heights"].argmax()]) if len(lags) else 0


def _negative_code(values: Array) -> int | None:
    """A whole number, such as -1 or -999, that is the only negative value and is rare."""
    negative = np.unique(values[values < 0])
    is_code = len(negative) == 1 and negative[0] % 1 == 0 and np.mean(values < 0) <= MOST_CODED
    return int(negative[0]) if is_code else None


def _ask_about_code(target: pd.Series, settings: SeriesSettings) -> None:
    code, name = _negative_code(target.dropna().to_numpy()), str(target.name)
    if code is not None and str(code) not in settings.not_missing:
        markers = settings.missing | {name: [*settings.missing.get(name, ()), str(code)]}
        raise Question(
            f'The target "{name}" is {code} at {(target == code).sum():,} of its steps, and otherwise never negative.',
            Answer("that means unknown", {"missing": markers}),
            Answer("it is a real value", {"not_missing": [*settings.not_missing, str(code)]}),
        )


def _bounds(values: Array) -> tuple[float | None, float | None]:
    """Counts keep their floor of zero in spite of a few corrections."""
    corrected = (values % 1 == 0).all() and np.mean(values < 0) <= MOST_CORRECTED
    return natural_bounds(values.clip(0) if corrected or _negative_code(values) else values)


def _only(found: list[str], sheet: Sheet, role: str, option: str) -> str:
    if len(found) != 1:
        raise InputError(f"Name the {role} with {option}. {sheet.name} has: {', '.join(sheet.frame.columns[:30])}.")
    return found[0]


def _check_follows(parts: list[pd.DataFrame], timelines: list[Timeline], sheets: list[Sheet]) -> None:
    (first, second), names = timelines, [sheet.name for sheet in sheets]
    calendars = [each.periods and each.periods.counted_in for each in timelines]
    if (first.times.dtype.kind == "M") != (second.times.dtype.kind == "M") or calendars[0] != calendars[1]:
        raise InputError(f'"{first.times.name}" must hold dates in both {names[0]} and {names[1]}, or numbers in both.')
    if parts[1].empty or parts[1].index[0] <= parts[0].index[-1]:
        raise InputError(f"{names[1]} must start after {names[0]} ends: a test comes after the training.")


class Series(Dataset):
    settings: SeriesSettings

    @classmethod
    def read(cls, table: Mapping[str, Any], sample: str, seed: int) -> Self:
        return cls(*read_sources(SeriesSettings.parse(table, "data"), synthetic.clinic_cases))

    def __init__(self, settings: SeriesSettings, sheets: list[Sheet], notes: list[str]) -> None:
        self.notes, sheet = notes, sheets[0]
        time, columns = self._choose_columns(settings, sheet)
        timelines = [Timeline.read(sheet, time, may_be_periods=not settings.as_in_first_release)]
        periods = timelines[0].periods
        timelines += [Timeline.read(each, time, periods, bool(periods)) for each in sheets[1:]]
        parts = [by_time(each, timeline, columns) for each, timeline in zip(sheets, timelines, strict=True)]
        if settings.as_in_first_release:
            # There, a series started only once every feature had had a value.
            parts[0] = parts[0][parts[0].notna().cummax().all(axis=1)]
        if len(parts[0]) < 2:
            raise too_few_steps(sheet.name, len(parts[0]), MIN_STEPS)
        if len(parts) > 1:
            # Blank rows at the end of the training file wait for the values of the test file.
            parts[0] = parts[0].loc[: parts[0][columns[0]].last_valid_index()]
            _check_follows(parts, timelines, sheets)
        self.timeline, self.cadence = timelines[0].joined(timelines[-1]), Cadence.of(parts[0].index)
        rows = pd.concat(parts)
        _ask_about_code(rows[columns[0]], settings)
        self.frame, gaps = on_steps(rows, self.cadence, self.timeline, settings.absent, sheet.name, MIN_STEPS)
        self.truth = self.frame.to_numpy()[:, :1]
        steps = np.flatnonzero(np.isfinite(self.truth[:, 0]))
        if len(parts) > 1:
            tested = self.frame.loc[parts[1].index[0] :, columns[0]].count()
        else:
            tested = len(steps) - int(len(steps) * (1 - settings.test_size))
        if not 0 < tested <= len(steps) - MIN_STEPS // 2:
            raise InputError(f"Too few rows: {len(steps) - tested} steps to search on and {tested} to test on.")
        self.development, self.test = steps[:-tested], steps[-tested:]
        # Neighbouring errors are alike, so the bootstrap draws blocks of steps. The splits do not use them.
        self.groups = (np.arange(len(self.frame)) - self.test[0]) // max(2, round(tested ** (1 / 3)))
        seen = self.frame[columns[0]].iloc[: self.test[0]].ffill().to_numpy()
        if np.ptp(seen) == 0:
            raise InputError(f'The target "{columns[0]}" never changes before the test steps: it is {seen[0]:g}.')
        self.task = PredictionTask([Target(columns[0], bounds=_bounds(seen))])
        by_calendar = int(PARTS[periods.counted_in] // self.cadence.stride) if periods else self.cadence.season
        self.season = settings.season if settings.season is not None else by_calendar or _season_of(seen)
        self.longest_window = len(self.development) // 2
        self.window = self.season if 1 < self.season <= len(seen) // 3 else min(PLAIN_WINDOW, len(seen) // 4)
        self.reach = 0
        self.make_room(self.window)
        inferred = {"time": time, "target": columns[:1], "season": self.season}
        self.settings = settings.model_copy(update=inferred)
        self.fingerprint = fingerprint(self.frame.set_axis(self.timeline.in_utc(self.frame.index)).reset_index())
        self._describe(sheet.name, gaps, len(steps))

    def _choose_columns(self, settings: SeriesSettings, sheet: Sheet) -> tuple[str, list[str]]:
        """The time column, and the target followed by the features."""
        names = list(sheet.frame.columns)
        times = time_columns(sheet, settings.time or _only(find_time(sheet), sheet, "time column", "--time"))
        time = ",".join(times)
        others = [name for name in names if name not in (*times, *sheet.row_labels)]
        target = settings.target or [_only(others, sheet, "column to predict", "--target")]
        columns = list(dict.fromkeys(sheet.column(name) for name in [*target, *settings.features]))
        if set(times) & set(columns):
            raise InputError(f'"{time}" is the time column, so it cannot be the target or a feature.')
        if unused := [name for name in others if name not in columns]:
            self.notes.append(f"Not used: {', '.join(unused[:30])}. --features adds the past values of a column.")
        return time, columns

    def _describe(self, name: str, gaps: list[str], known: int) -> None:
        searched, tested = known - len(self.test), len(self.test)
        self.summary = {
            "rows": known,
            "development_rows": searched,
            "test_rows": tested,
            "task": "regression",
            "missing_steps": len(self.frame) - known,
            "season": self.season,
            "split": f"the last {tested:,} time steps, each forecast from the true values before it",
        }
        periods = self.timeline.periods
        unit = periods.counted_in.lstrip("0123456789 ") if periods else f"steps of {self.cadence}"
        season = f"a season of {self.season} steps" if self.season > 1 else "no season"
        self.notes += [
            f"{name}: {searched:,} {unit} to search on and the last {tested:,} to test on; {season}.",
            *gaps,
        ]

    def make_room(self, window: int) -> None:
        """Start the examples where this window first fits, so that all candidates are scored on the same steps."""
        if window > max(self.window, self.longest_window):
            raise InputError(f"A window may cover {self.longest_window} steps of this series, but one has {window}.")
        if (cells := window * self.frame.size) > MAX_CELLS:
            raise InputError(
                f"Steps times window times columns may be {MAX_CELLS:,}, but it is {cells:,}. "
                "Use fewer steps, or set a shorter data.season and space.window."
            )
        self.reach = max(self.reach, window)
        self.development = self.development[self.development >= self.reach]

    def hold_out(self, rows: Array, share: float, key: tuple[int | str, ...]) -> Split:
        aside = min(len(rows) - 2, max(1, round(len(rows) * share)))
        return Split(rows[:-aside], rows[-aside:])

    def splits(self, rows: Array, folds: int, key: tuple[int | str, ...]) -> list[Split]:
        return self._rolling(rows, folds, VALIDATED)

    def fresh_splits(self, folds: int, key: tuple[int | str, ...]) -> list[Split]:
        return self._rolling(self.development, folds, VALIDATED_AFRESH)

    def final_split(self) -> Split:
        """No fold trains on the newest steps, which say most about what comes next."""
        return Split(self.development, self.development[-1:])

    def _rolling(self, rows: Array, folds: int, share: float) -> list[Split]:
        """Each fold validates on the next stretch, and trains on all that came before it."""
        size = min(len(rows) // (folds + 1), int(len(self.development) * share) // folds)
        if size < 1:
            raise InputError(f"Too few steps: {folds} folds cannot be made of {len(rows)}. Lower training.folds.")
        return [Split(rows[:at], rows[at : at + size]) for at in range(len(rows) - folds * size, len(rows), size)]

    def raw(self, rows: Array) -> Windows:
        return windows(self.frame, rows, self.reach)

    def swapped(self, rows: Array, donors: Array) -> Iterator[tuple[str, Windows]]:
        raw, other = self.raw(rows), self.raw(donors)
        for name in self.frame.columns:
            yield name, replace(raw, values=np.where(self.frame.columns == name, other.values, raw.values))

    def encoder(self, rows: Array, encoding: Hashable) -> SeriesEncoder:
        """`encoding` is the window, or "standard" for the baselines."""
        seen = self.frame.iloc[: rows.max() + 1]
        centre, spread = seen.mean().to_numpy(), seen.std(ddof=0).to_numpy()
        # No weight is trained for a column that has not started, so it must stay at zero.
        spread = np.where(np.isnan(centre), np.inf, np.where(spread > 1e-12 * np.abs(centre), spread, 1.0))
        centre = np.nan_to_num(centre)
        described = str(seen.index.name), list(seen.columns), vars(self.cadence), self.settings.saved()
        window = encoding if isinstance(encoding, int) else self.window
        encoder = SeriesEncoder(centre[:1], spread[:1], *described, window, centre, spread, encoding == "standard")
        if not encoder.flat:
            encoder.fit_linear(self.raw(rows), self.truth[rows])
        return encoder

    def row_labels(self, rows: Array) -> pd.DataFrame:
        return self.timeline.labels(self.frame.index[rows])

    def for_saving(self, encoder: Encoder) -> Encoder:
        assert isinstance(encoder, SeriesEncoder)
        searched = self.frame.iloc[: self.test[0]]
        seen = {name: vars(SeenSteps.of(column)) for name, column in searched.items() if column.nunique() > 1}
        periods = vars(self.timeline.periods) if self.timeline.periods else None
        return replace(encoder, periods=periods, absent=self.settings.absent, seen=seen)
