"""Columns that say who or which a row is, and so must not be learnt from."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from evoflock.models.data.read.sheet import Sheet

_WHO = "patient|pat|pt|u?subj(ect)?|participant|respondent|person|individual|customer|client|user|пациента?|患者|病人"
_WHICH = "id|identifier|no|nr|nbr|num|number|code|name|номер|код|编号"
_PERSON = re.compile(rf"({_WHO}) ?({_WHICH})|({_WHICH}) ({_WHO})|(?!pa?t$)({_WHO})|id|pid|mrn|姓名|фио")
_WHAT = "animal|case|child|family|firm|hh|hospital|household|record|row|sample|school|site|student|study|visit"
_ANY = re.compile(rf"(.* )?(({_WHAT})?id|identifier|uuid|guid|ид|seqn)( .*)?|.*(编号|序号)|.*[^\x00-\x7f]id")
_COUNTER = re.compile(r"index|row( ?names?)?|obs|case|record|no|nr|number|#|№|номер|.* (no|nr|nbr|num|number)")
FEWEST_PEOPLE, FEWEST_THINGS, FEWEST_TEXTS = 7, 10, 20
"""With fewer distinct values a column is a category. Seven groups are enough for a test set and five folds."""
LARGEST_SHARE = 0.2
"""A column whose commonest value has more of the rows, such as "admission_type_id", is a category too."""


class Identifier(NamedTuple):
    name: str
    reason: str
    rank: int | None = None
    """Set if its repeats are the same person or thing again. The lowest is the best to group by."""


def _words(name: str) -> str:
    return re.sub(r"[\s_.-]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).strip().lower()


def named_like_one(name: str) -> bool:
    return bool(_ANY.fullmatch(_words(name)))


def _counts_rows(column: pd.Series) -> bool:
    return bool(column.iloc[0] in (0, 1) and (np.diff(column.to_numpy()) == 1).all())


def identifier(sheet: Sheet, name: str, kind: str) -> Identifier | None:
    column, words = sheet.frame[name], _words(name)
    person, thing, counter = (pattern.fullmatch(words) for pattern in (_PERSON, _ANY, _COUNTER))
    if kind == "number" and column.dtype.kind in "fi" and _counts_rows(column):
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
    return Identifier(name, "it labels the rows") if name in sheet.row_labels else None
