"""One or several series with a row a time step, and their splits in time. An example is a forecast's first step."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from evoflock.models.data import synthetic
from evoflock.models.data.dataset import Dataset, Encoder, Split, fingerprint
from evoflock.models.data.read.settings import Names
from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.series.cadence import Cadence
from evoflock.models.data.series.novelty import SeenSteps
from evoflock.models.data.series.periods import PARTS
from evoflock.models.data.series.regions import MAX_REGIONS, ONLY, WIDE, by_region, find_group
from evoflock.models.data.series.rows import Absent, on_steps, steps_to_last_value, too_few_steps
from evoflock.models.data.series.timeline import Timeline, find_time, time_columns
from evoflock.models.data.sources import SourceSettings, read_sources
from evoflock.models.task import PredictionTask, Target, natural_bounds
from evoflock.search.errors import Answer, InputError, Question
from evoflock.search.space.base import Array

Regions = dict[str, pd.DataFrame]

MIN_STEPS, FEWEST_ORIGINS, MOST_NOTES = 40, 4, 10
MAX_CELLS = 30_000_000
"""Steps times window times columns."""
PLAIN_WINDOW = 12
"""The window of a series without a season."""
MAX_FOUND_SEASON = LONGEST_HORIZON = 400
MOST_CODED, MOST_CORRECTED = 0.1, 0.02
"""The shares of the steps that a code for "unknown", and negative corrections to counts, may take."""
VALIDATED, VALIDATED_AFRESH = 1 / 3, 0.45
"""The folds of the search, and those of the finish, validate on this share of the development steps, at their end."""


class SeriesSettings(SourceSettings):
    sample: Literal["clinic_cases"] | None = None
    time: str | None = None
    target: Names = Field([], max_length=MAX_REGIONS)
    group: str | None = None
    features: Names = []
    known: Names = []
    horizon: int | None = Field(None, ge=1, le=LONGEST_HORIZON)
    """None for one step, in the paper's way."""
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


def _times(regions: Regions) -> pd.Index:
    first, *others = (frame.index for frame in regions.values())
    return first.append(others).unique().sort_values()


def _check_follows(times: list[pd.Index], timelines: list[Timeline], sheets: list[Sheet]) -> None:
    (first, second), names = timelines, [sheet.name for sheet in sheets]
    calendars = [each.periods and each.periods.counted_in for each in timelines]
    if (first.times.dtype.kind == "M") != (second.times.dtype.kind == "M") or calendars[0] != calendars[1]:
        raise InputError(f'"{first.times.name}" must hold dates in both {names[0]} and {names[1]}, or numbers in both.')
    if times[1].empty or times[1][0] <= times[0][-1]:
        raise InputError(f"{names[1]} must start after {names[0]} ends: a test comes after the training.")


class Series(Dataset):
    """The rows of `frame` are the steps of one region after another."""

    settings: SeriesSettings

    @classmethod
    def read(cls, table: Mapping[str, Any], sample: str, seed: int) -> Self:
        settings = SeriesSettings.parse(table, "data")
        return cls(*read_sources(settings, synthetic.clinic_cases, [settings.group] if settings.group else []))

    def __init__(self, settings: SeriesSettings, sheets: list[Sheet], notes: list[str]) -> None:
        self.notes, self.horizon, name = notes, settings.horizon or 1, sheets[0].name
        settings, parts = self._read(settings, sheets)
        gaps = self._join(parts, settings, name)
        steps = np.unique(self.moment[np.isfinite(self.values)])
        first_tested = self._first_tested(steps, parts, settings)
        self.searched_steps = int(first_tested)
        seen = self.frame[self.moment < first_tested].iloc[:, 0].dropna()
        if np.ptp(seen) == 0:
            raise InputError(f'The target "{seen.name}" never changes before the test steps: it is {seen.iloc[0]:g}.')
        leads = [f"{seen.name} +{lead + 1}" for lead in range(self.horizon)] if self.horizon > 1 else [str(seen.name)]
        self.task = PredictionTask([Target(lead, bounds=_bounds(seen.to_numpy())) for lead in leads])
        self.season = self._season(first_tested) if settings.season is None else settings.season
        fits = 1 < self.season <= first_tested // 3
        self.window = self.season if fits else min(PLAIN_WINDOW, self.searched_steps // 4)
        self._choose_origins(first_tested)
        self.settings = settings.model_copy(update={"season": self.season})
        in_utc = (frame.set_axis(self.timeline.in_utc(frame.index)).reset_index() for frame in self.regions.values())
        self.fingerprint = fingerprint(*in_utc)
        self._describe(name, gaps, steps)

    def _read(self, settings: SeriesSettings, sheets: list[Sheet]) -> tuple[SeriesSettings, list[Regions]]:
        """The settings with every column named, and each file's rows."""
        sheet = sheets[0]
        time = ",".join(time_columns(sheet, settings.time or _only(find_time(sheet), sheet, "time column", "--time")))
        timelines = [Timeline.read(sheet, time, may_be_periods=not settings.as_in_first_release)]
        periods = timelines[0].periods
        timelines += [Timeline.read(each, time, periods, bool(periods)) for each in sheets[1:]]
        settings = self._choose_columns(settings.model_copy(update={"time": time}), sheet, timelines[0])
        columns = settings.group, settings.target, [*settings.features, *settings.known]
        parts = [by_region(each, timeline, *columns) for each, timeline in zip(sheets, timelines, strict=True)]
        if settings.as_in_first_release:
            # There, a series started only once every feature had had a value.
            parts[0] = {region: rows[rows.notna().cummax().all(axis=1)] for region, rows in parts[0].items()}
        if len(times := _times(parts[0])) < 2:
            raise too_few_steps(sheet.name, len(times), MIN_STEPS)
        if len(parts) > 1:
            # Blank rows at the end of the training file wait for the values of the test file.
            parts[0] = {region: rows.iloc[: steps_to_last_value(rows.iloc[:, 0])] for region, rows in parts[0].items()}
            _check_follows([_times(part) for part in parts], timelines, sheets)
        self.timeline, self.cadence = timelines[0].joined(timelines[-1]), Cadence.of(_times(parts[0]))
        return settings, parts

    def _choose_columns(self, settings: SeriesSettings, sheet: Sheet, timeline: Timeline) -> SeriesSettings:
        target, features, known = (
            list(dict.fromkeys(map(sheet.column, names)))
            for names in (settings.target, settings.features, settings.known)
        )
        group = sheet.column(settings.group) if settings.group else None
        if settings.horizon and not target[1:]:
            group = group or find_group(sheet, timeline, [*target, *features, *known])
        others = [name for name in sheet.frame.columns if name not in (*timeline.columns, *sheet.row_labels, group)]
        unnamed = [name for name in others if name not in known]
        target = target or [_only(unnamed, sheet, "column to predict", "--target")]
        features = [name for name in features if name not in (*target, *known)]
        if {*timeline.columns, group} & {*target, *features, *known} or set(target) & set(known):
            raise InputError("The time column, the column of regions, the target and the features must all differ.")
        if (group and target[1:]) or (not settings.horizon and (group or target[1:] or known)):
            raise InputError(
                "Regions are either one column, data.group, or several targets. They and data.known need a "
                'data.horizon, which the preset "paper" leaves out.'
            )
        if unused := [name for name in others if name not in (*target, *features, *known)]:
            self.notes.append(f"Not used: {', '.join(unused[:30])}. --features adds the past values of a column.")
        return settings.model_copy(update={"target": target, "features": features, "known": known, "group": group})

    def _join(self, parts: list[Regions], settings: SeriesSettings, name: str) -> list[str]:
        """Give every region a row for each of its steps. Returns notes on the gaps."""
        self.regions: Regions = {}
        gaps, names = [], list(dict.fromkeys(region for part in parts for region in part))
        for region in names:
            rows = pd.concat([part[region] for part in parts if region in part])
            _ask_about_code(rows.iloc[:, 0], settings)
            where, fewest = (name, MIN_STEPS) if region == ONLY else (f"{name}, {region}", 1)
            self.regions[region], notes = on_steps(rows, self.cadence, self.timeline, settings.absent, where, fewest)
            gaps += notes
        columns = [WIDE, *rows.columns[1:]] if settings.target[1:] else rows.columns
        self.frame = pd.concat([frame.set_axis(columns, axis="columns") for frame in self.regions.values()])
        self.values = self.frame.iloc[:, 0].to_numpy()
        lengths = [len(frame) for frame in self.regions.values()]
        self.region_of = np.repeat(np.arange(len(lengths)), lengths)
        self.place = np.concatenate([np.arange(length) for length in lengths])
        """Of each row, in its region. Its `moment` counts from the first step of any region."""
        times = _times(self.regions)
        self.moment = self.cadence.steps(times, name)[times.get_indexer(self.frame.index)]
        return gaps[:MOST_NOTES]

    def _first_tested(self, steps: Array, parts: list[Regions], settings: SeriesSettings) -> int:
        """`steps` are the moments that have a value."""
        tested = max(self.horizon, len(steps) - int(len(steps) * (1 - settings.test_size)))
        if len(parts) > 1:
            tested = len(np.intersect1d(steps, self.moment[self.frame.index >= _times(parts[1])[0]]))
        if not self.horizon <= tested <= len(steps) - MIN_STEPS // 2:
            ahead = f", for a horizon of {self.horizon}" * (self.horizon > 1)
            raise InputError(f"Too few rows: {len(steps) - tested} steps to search on and {tested} to test on{ahead}.")
        return int(steps[-tested])

    def _season(self, first_tested: int) -> int:
        periods = self.timeline.periods
        by_calendar = int(PARTS[periods.counted_in] // self.cadence.stride) if periods else self.cadence.season
        filled = pd.Series(self.values).ffill()[self.moment < first_tested]
        return by_calendar or _season_of(filled.groupby(self.moment[filled.index]).mean().to_numpy())

    def _choose_origins(self, first_tested: int) -> None:
        """Those whose whole horizon has values, and lies on one side of the test's start."""
        ahead = np.minimum(np.arange(len(self.frame))[:, None] + np.arange(self.horizon), len(self.frame))
        self.truth = np.append(self.values, np.nan)[ahead]
        is_whole = np.isfinite(self.truth).all(axis=1) & (np.append(self.region_of, -1)[ahead[:, -1]] == self.region_of)
        self.development = np.flatnonzero(is_whole & (self.moment + self.horizon <= first_tested))
        self.test = np.flatnonzero(is_whole & (self.moment >= first_tested) & (self.place >= self.window))
        self.longest_window, self.reach = len(np.unique(self.moment[self.development])) // 2, 0
        self.fewest_steps = self.window
        self.make_room(self.window)
        if not len(self.test) or len(np.unique(self.moment[self.development])) < FEWEST_ORIGINS:
            raise InputError(f"Too few rows without a gap for a horizon of {self.horizon}. Lower data.horizon.")
        # Neighbouring errors are alike, so the bootstrap draws blocks of steps. The splits do not use them.
        self.block = max(2, self.horizon, round(len(np.unique(self.moment[self.test])) ** (1 / 3)))
        self.groups = (self.moment - first_tested) // self.block

    def _describe(self, name: str, gaps: list[str], steps: Array) -> None:
        searched = int((steps < self.searched_steps).sum())
        tested, known = len(steps) - searched, np.isfinite(self.values)
        each = "each forecast from the true values before it"
        each = each if self.horizon == 1 else f"forecast 1 to {self.horizon} steps ahead from every origin among them"
        self.summary = {
            "rows": int(known.sum()),
            "development_rows": int((known & (self.moment < self.searched_steps)).sum()),
            "test_rows": int((known & (self.moment >= self.searched_steps)).sum()),
            "task": "regression",
            "missing_steps": int((~known).sum()),
            "season": self.season,
            "bootstrap_block": self.block,
            "split": f"the last {tested:,} time steps, {each}",
        } | ({"regions": len(self.regions)} if ONLY not in self.regions else {})
        periods = self.timeline.periods
        unit = periods.counted_in.lstrip("0123456789 ") if periods else f"steps of {self.cadence}"
        season = f"a season of {self.season} steps" if self.season > 1 else "no season"
        regions = f"; {len(self.regions):,} regions" * (ONLY not in self.regions)
        self.notes += [
            f"{name}: {searched:,} {unit} to search on and the last {tested:,} to test on; {season}{regions}.",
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
        self.reach, self.fewest_steps = max(self.reach, window), min(self.fewest_steps, window)
        self.development = self.development[self.place[self.development] >= self.reach]

    def _split_at(self, rows: Array, first: int, last: int) -> Split:
        """No value that a training row forecasts lies among the moments that are validated."""
        moments = self.moment[rows]
        return Split(rows[moments + self.horizon <= first], rows[(first <= moments) & (moments <= last)])

    def hold_out(self, rows: Array, share: float, key: tuple[int | str, ...]) -> Split:
        moments = np.unique(self.moment[rows])
        aside = max(1, min(len(moments) - self.horizon - 1, round(len(moments) * share)))
        return self._split_at(rows, moments[-aside], moments[-1])

    def splits(self, rows: Array, folds: int, key: tuple[int | str, ...]) -> list[Split]:
        return self._rolling(rows, folds, VALIDATED)

    def fresh_splits(self, folds: int, key: tuple[int | str, ...]) -> list[Split]:
        return self._rolling(self.development, folds, VALIDATED_AFRESH)

    def final_split(self) -> Split:
        """No fold trains on the newest steps, which say most about what comes next."""
        return Split(self.development, self.development[-1:])

    def _rolling(self, rows: Array, folds: int, share: float) -> list[Split]:
        """Each fold validates on the next stretch, and trains on all that came before it."""
        moments, every = np.unique(self.moment[rows]), len(np.unique(self.moment[self.development]))
        size = min((len(moments) - self.horizon + 1) // (folds + 1), int(every * share) // folds)
        if size < 1:
            lower = "training.folds" + " or data.horizon" * (self.horizon > 1)
            raise InputError(f"Too few steps: {folds} folds cannot be made of {len(moments)}. Lower {lower}.")
        stretches = moments[-folds * size :].reshape(folds, size)
        return [self._split_at(rows, stretch[0], stretch[-1]) for stretch in stretches]

    @staticmethod
    def scales(seen: pd.DataFrame) -> tuple[Array, Array]:
        """Each column's centre and spread. One that has not started has no trained weight, so it stays at zero."""
        centre, spread = seen.mean().to_numpy(), seen.std(ddof=0).to_numpy()
        spread = np.where(np.isnan(centre), np.inf, np.where(spread > 1e-12 * np.abs(centre), spread, 1.0))
        return np.nan_to_num(centre), spread

    def seen(self) -> dict[str, dict[str, dict[str, Any]]]:
        """For each region and each column that varied before the test, the fields of its `SeenSteps`."""
        found = {}
        for at, (region, frame) in enumerate(self.regions.items()):
            searched = frame[self.moment[self.region_of == at] < self.searched_steps]
            varied = {str(name): column for name, column in searched.items() if column.nunique() > 1}
            found[region] = {name: vars(SeenSteps.of(column)) for name, column in varied.items()}
        return found

    def bands(self, reader: Encoder, predicted: Array) -> dict[str, Array]:
        """The ends of the intervals around the test rows' forecasts, if there are any."""
        return {}

    def coverage(self, bands: dict[str, Array]) -> dict[str, float]:
        return {}

    def row_labels(self, rows: Array) -> pd.DataFrame:
        return self.timeline.labels(self.frame.index[rows])
