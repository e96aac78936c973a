"""A table that has been read, and its columns as numbers, dates or labels."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NoReturn

import numpy as np
import pandas as pd

from evoflock.models.data.read import dates, durations, numerals
from evoflock.models.data.read.settings import ReadSettings
from evoflock.models.data.read.spelling import TEXT, label_key, name_key, quoted
from evoflock.search.errors import InputError, suggest
from evoflock.search.space.base import Array

FEW_VALUES, USUAL = 12, 5
"""Numbers among words are labels, such as 1, 2 and "3+", if there are few values and each word is usual."""


def setting_for(table: str, name: str, value: str) -> str:
    """How to write a key of `[data]` that has a value for each column."""
    return f"data.{table}.{name} = {value}" if name.isidentifier() else f"data.{table} = {{{quoted(name)} = {value}}}"


@dataclass(frozen=True)
class Sheet:
    name: str
    """What messages call it."""
    frame: pd.DataFrame
    """Numbers, times and tidy text. Its index holds a file's row numbers, or is a DataFrame's own."""
    settings: ReadSettings
    notes: tuple[str, ...]
    """What was skipped, in sentences for the user."""
    row_labels: tuple[str, ...]
    """The columns that were a DataFrame's index, or the unnamed first column that stands for one."""
    records: int
    """How many the source has. Wholly empty ones are not rows of `frame`."""
    positions: Array
    """Each row's place among the records."""
    spellings: Callable[[list[str]], dict[str, pd.Series]] = lambda names: {}
    """For those of some columns that the source holds as text: a tidy cell for each record."""

    @cached_property
    def _names_by_key(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in self.frame.columns:
            found[name_key(name)].append(name)
        return dict(found)

    def find(self, wanted: str) -> str | None:
        """The column's name as the table spells it, or None."""
        if wanted in self.frame.columns:
            return wanted
        found = self._names_by_key.get(name_key(wanted), [])
        if len(found) > 1:
            raise InputError(f"{quoted(wanted)} could be {' or '.join(map(quoted, found))} in {self.name}.")
        return found[0] if found else None

    def column(self, wanted: str) -> str:
        """The column's name as the table spells it."""
        if (found := self.find(wanted)) is not None:
            return found
        hint = suggest(wanted, self.frame.columns)
        if self.frame.shape[1] == 1:
            hint = f"Its one column is {quoted(self.frame.columns[0])}: if it has more, set data.separator."
        raise InputError(f"{self.name} has no column {quoted(wanted)}. {hint}")

    def rows(self, kept: Any) -> "Sheet":
        """Some rows, by mask or by position."""
        kept = np.asarray(kept)
        return replace(self, frame=self.frame.iloc[kept], positions=self.positions[kept])

    def as_written(self, names: Iterable[str]) -> "Sheet":
        """With these columns as the text that the source holds, so that the code "1.10" is not the number 1.1."""
        spelled = self.spellings([name for name in map(self.column, names) if self.frame[name].dtype != TEXT])
        frame = self.frame.copy(deep=False)
        for name, cells in spelled.items():
            frame[name] = cells.array[self.positions]
        return replace(self, frame=frame)

    def refuse(self, name: str, bad: Any, reason: str) -> NoReturn:
        """Stop at the first cell of a column that the mask `bad` marks. `reason` follows the cell's value."""
        name, at = self.column(name), int(np.argmax(np.asarray(bad)))
        cell, row = self.text(name).iloc[at], quoted(self.frame.index[at]).strip('"')
        value = "empty" if pd.isna(cell) else quoted(cell)
        raise InputError(f"{self.name}, row {row}: {quoted(name)} is {value}, {reason}")

    def kind(self, name: str) -> Literal["number", "date", "duration", "text"]:
        """What a column is meant to hold. `numbers` and `dates` refuse the cells that do not."""
        column = self.frame[self.column(name)]
        if column.dtype != TEXT:
            return "date" if column.dtype.kind == "M" else "number"
        counts = column.value_counts()
        values, times = pd.Series(counts.index), counts.to_numpy(int)
        if not len(values):
            return "text"
        if times[dates.like_dates(values).to_numpy(bool)].sum() >= 0.8 * times.sum():
            return "date"
        if not self.settings.as_in_first_release and durations.are_durations(values):
            return "duration"
        numeric = numerals.like_numbers(values)
        if len(values) > FEW_VALUES:
            numeric |= numerals.usual_unit(values)[1]
        elif not numeric.all() and times[~numeric].min() >= USUAL:
            return "text"
        mostly = times[numeric].sum() >= 0.8 * times.sum() or (len(values) > FEW_VALUES and numeric.mean() >= 0.8)
        return "number" if mostly else "text"

    def numbers(self, name: str) -> pd.Series:
        """Finite floats, and NaN where missing."""
        name = self.column(name)
        column = self.frame[name]
        if column.dtype.kind not in "fiu":
            column = pd.Series(self._parsed(name), column.index, name=name)
        if (bad := np.isinf(column.to_numpy())).any():
            marker = setting_for("missing", name, '["inf", "-inf"]')
            self.refuse(name, bad, f"which is not a finite number. Correct it, or set {marker}.")
        return column.astype(np.float64)

    def _parsed(self, name: str) -> Any:
        """The reader has converted every column that is clearly numbers, so this mostly says what is wrong."""
        text = self.text(name)
        cells = numerals.respelled(text)
        fitting = {mark: numerals.fits(cells, mark) for mark in self.settings.decimal or numerals.MARKS}
        mark = max(fitting, key=lambda mark: fitting[mark].sum())
        if not fitting[mark].all():
            cell = text[~fitting[mark]].iloc[0]
            unit, having = numerals.usual_unit(cells)
            if having[np.argmin(fitting[mark])] and having.mean() > 0.1:
                fix = f"If that is its unit, set {setting_for('units', name, quoted(unit))}"
            elif numerals.like_numbers(pd.Series([cell], dtype=TEXT))[0]:
                fix = f'The decimal mark here is "{mark}" (data.decimal)'
            else:
                fix = f"Correct it or, if it means missing, set {setting_for('missing', name, quoted(cell))}"
            labels = "If the column holds labels, name it in data.categorical."
            self.refuse(name, ~fitting[mark], f"which is not a number. {fix}. {labels}")
        if sum(each.all() for each in fitting.values()) > 1 and (marked := numerals.marked(cells)).any():
            self.refuse(
                name, marked, 'where the mark may set off decimals or thousands. Set data.decimal to "." or ",".'
            )
        return numerals.parse(cells, mark).to_numpy(np.float64)

    def dates(self, name: str) -> pd.Series:
        """Times without a zone, those that had one being in UTC, and NaT where missing."""
        name = self.column(name)
        column = self.frame[name]
        if column.dtype.kind == "M":
            return column.dt.tz_convert(None) if column.dt.tz else column
        codes, distinct = self.text(name).factorize()
        values = pd.Series(distinct).str.replace(r"^([12]\d{3})(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)
        day_first, open_to_both = self.settings.day_first, dates.year_last(values)
        if day_first is None and (day_first := dates.shows_day_first(open_to_both)) is None:
            reason = "where the day or the month may come first. Set data.day_first to true or false."
            self.refuse(name, np.isin(codes, open_to_both.index), reason)
        parsed = dates.parse(values, day_first)
        if len(bad := np.flatnonzero(parsed.isna())):
            order = f" with the {'day' if day_first else 'month'} first (data.day_first)" * (bad[0] in open_to_both)
            marker = setting_for("missing", name, quoted(distinct[bad[0]]))
            fix = f"Write it like 2024-01-31 or, if it means missing, set {marker}."
            if dates.without_year(values)[bad[0]]:
                self.refuse(name, codes == bad[0], "which has no year. Write it like 2024-01-31.")
            self.refuse(name, codes == bad[0], f"which is not a date{order}. {fix}")
        return pd.Series(parsed.array.take(codes, allow_fill=True), column.index, name=name)

    def utc_offsets(self, name: str) -> pd.Series:
        """What to add to `dates` for the time on the local clock: NaT where no zone was given."""
        column = self.frame[self.column(name)]
        if column.dtype == TEXT:
            return dates.utc_offsets(column)
        if getattr(column.dtype, "tz", None):
            return column.dt.tz_localize(None) - self.dates(name).array
        return pd.Series(pd.NaT, column.index, "timedelta64[us]")

    def seconds(self, name: str) -> pd.Series:
        """Durations, and NaN where missing."""
        text = self.text(name)
        codes, distinct = text.factorize()
        parsed = durations.parse(pd.Series(distinct))
        if len(bad := np.flatnonzero(parsed.isna())):
            marker = setting_for("missing", self.column(name), quoted(distinct[bad[0]]))
            fix = f"Write it like 1:30:00 or 3 days or, if it means missing, set {marker}."
            labels = "If the column holds labels, name it in data.categorical."
            self.refuse(name, codes == bad[0], f"which is not a duration. {fix} {labels}")
        return pd.Series(parsed.array.take(codes, allow_fill=True), text.index, np.float64, text.name)

    def may_be_durations(self, name: str) -> bool:
        """Enough for a column that is known not to hold labels."""
        column = self.frame[self.column(name)]
        return bool(column.dtype == TEXT and durations.mostly_parse(column.dropna().drop_duplicates()))

    def amounts(self, name: str) -> pd.Series:
        """Numbers, or durations in seconds."""
        return self.seconds(name) if self.may_be_durations(name) else self.numbers(name)

    def text(self, name: str) -> pd.Series:
        """Cells as text, whole numbers having no ".0"."""
        column = self.frame[self.column(name)]
        if column.dtype == TEXT:
            return column
        codes, distinct = (self.dates(name) if column.dtype.kind == "M" else column).factorize()
        written = pd.array([str(value).removesuffix(".0") for value in distinct.tolist()], TEXT)
        return pd.Series(written.take(codes, allow_fill=True), column.index, name=column.name)

    def labels(self, name: str) -> pd.Series:
        """Categories, in order. Spellings that differ in case and the like share one, which is their `label_key`."""
        text = self.text(name)
        codes, distinct = text.factorize()
        keys = pd.Categorical([label_key(value, self.settings.match_case) for value in distinct.tolist()])
        return pd.Series(keys.take(codes, allow_fill=True), text.index, name=text.name)
