"""Columns that say who or which a row is, and so must not be learnt from."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from evoflock.models.data.read.sheet import Sheet
from evoflock.search.space.base import Array

_WHO = "patient|pat|pt|u?subj(ect)?|participant|respondent|person|individual|customer|client|user|пациента?|患者|病人"
_WHICH = "id|identifier|no|nr|nbr|num|number|code|name|номер|код|编号"
_PERSON = re.compile(rf"({_WHO}) ?({_WHICH})|({_WHICH}) ({_WHO})|(?!pa?t$)({_WHO})|id|pid|mrn|姓名|фио")
_WHAT = "animal|case|child|family|firm|hh|hospital|household|record|row|sample|school|site|student|study|visit"
_ANY = re.compile(rf"(.* )?(({_WHAT})?id|identifier|uuid|guid|ид|seqn)( .*)?|.*(编号|序号)|.*[^\x00-\x7f]id")
_COUNTER = re.compile(r"index|row( ?names?)?|obs|case|record|no|nr|number|#|№|номер|.* (no|nr|nbr|num|number)")
FEWEST_PEOPLE, FEWEST_THINGS, FEWEST_TEXTS = 7, 10, 20
"""With fewer distinct values a column is a category. Seven groups are enough for a test set and five folds."""
FEWEST_SERIALS = 40
_TIMES = ((1500, 2200), (32_000, 55_000), (19_000_101, 21_001_231), (6e8, 2.2e9))
"""The ranges of years, of a spreadsheet's days, of dates such as 20240131 and of Unix times."""
BY_VALUES = "its values are those of an identifier"
LARGEST_SHARE = 0.2
"""A column whose commonest value has more of the rows, such as "admission_type_id", is a category too."""


class Identifier(NamedTuple):
    name: str
    reason: str
    rank: int | None = None
    """Set if its repeats are the same person or thing again. The lowest is the best to group by."""


def words_of(name: str) -> str:
    return re.sub(r"[\s_.-]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).strip().lower()


def named_like_one(name: str) -> bool:
    return bool(_ANY.fullmatch(words_of(name)))


def named_for_a_person(name: str) -> bool:
    """Signs do not count, as in "subject#"."""
    return bool(_PERSON.fullmatch(words_of(re.sub(r"\W", " ", name))))


def _are_times(ordered: Array) -> bool:
    return any(first <= ordered[0] < ordered[-1] <= last for first, last in _TIMES)


def are_long_numbers(ordered: Array, digits: int) -> bool:
    """Whether whole numbers have one width of so many digits or more, and are neither round, as prices, nor times."""
    narrowest, widest = (len(f"{value:.0f}") for value in np.quantile(ordered, [0.15, 1]))
    return bool(narrowest == widest >= digits and (ordered % 10 == 0).mean() < 0.5 and not _are_times(ordered))


def counts_rows(column: pd.Series) -> bool:
    return bool(column.iloc[0] in (0, 1) and (np.diff(column.to_numpy()) == 1).all())


def _serial_numbers(column: pd.Series) -> bool:
    """Whether whole numbers that all differ were handed out. Measurements would heap up, and sometimes agree."""
    values = column.dropna().to_numpy()
    if len(values) < FEWEST_SERIALS or (values % 1).any() or len(ordered := np.unique(values)) < len(values):
        return False
    low, high, steps = ordered[0], ordered[-1], np.diff(ordered)
    if _are_times(ordered) or (low < 100 and low not in (0, 1)) or steps.min() == steps.max() > 1:
        return False
    evenly = np.abs((ordered - low) / (high - low) - np.linspace(0, 1, len(values))).max() < 1.7 / np.sqrt(len(values))
    too_close_for_chance = len(values) ** 2 / (2 * (high - low)) > 8
    # A few dozen measurements can pass for even, so mere size is evidence only beyond that of counts and costs.
    return bool(evenly and (too_close_for_chance or are_long_numbers(ordered, digits=9)))


def identifier(sheet: Sheet, name: str, kind: str) -> Identifier | None:
    column, words = sheet.frame[name], words_of(name)
    person, thing, counter = (pattern.fullmatch(words) for pattern in (_PERSON, _ANY, _COUNTER))
    if kind == "number" and column.dtype.kind in "fi" and counts_rows(column):
        return Identifier(name, "it numbers the rows")
    fractional = column.dtype.kind == "f" and (column % 1 > 0).any() if person or thing or counter else False
    if (person or thing or counter or kind == "text") and not fractional and len(counts := column.value_counts()):
        repeats, spread = len(counts) < counts.sum(), counts.iloc[0] <= LARGEST_SHARE * len(column)
        if person and len(counts) >= FEWEST_PEOPLE:
            return Identifier(name, "an identifier", 0 if repeats else None)
        if thing and len(counts) >= FEWEST_THINGS and spread:
            return Identifier(name, "an identifier", 1 if repeats else None)
        if counter and len(counts) == len(column):
            return Identifier(name, "an identifier")
        if kind == "text" and len(counts) >= FEWEST_TEXTS and 2 * len(counts) > counts.sum():
            filled = counts.sum() >= 0.9 * len(column)
            return Identifier(name, "most of its texts differ", 2 if repeats and spread and filled else None)
    if name in sheet.row_labels:
        return Identifier(name, "it labels the rows")
    return Identifier(name, BY_VALUES) if column.dtype.kind in "fi" and _serial_numbers(column) else None


def names_rows(sheet: Sheet, name: str) -> bool:
    """For a table to predict, which may have too few rows to judge by: whether a column says which row is which."""
    column = sheet.frame[name].dropna()
    if named_for_a_person(name) or named_like_one(name) or identifier(sheet, name, sheet.kind(name)):
        return True
    whole = column.dtype.kind not in "fM" or (column.dtype.kind == "f" and not (column % 1).any())
    return bool(whole and len(column) >= FEWEST_THINGS and column.is_unique)
