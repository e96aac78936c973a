"""Which rows of a second file are fit to test on."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.table import grouping
from evoflock.models.data.table.identifiers import counts_rows
from evoflock.search.space.base import Array


class JoinedRows(NamedTuple):
    sheet: Sheet
    features: pd.DataFrame


def _names_cases(sheet: Sheet, name: str) -> bool:
    """Free text is left out too, but its repeats mean nothing."""
    return bool(sheet.frame[name].is_unique)


def own_identifier(training: Sheet, test: Sheet, identifiers: list[str]) -> str | None:
    """A column that tells the cases of both files apart. Numbers that start again in each file do not."""
    for name in identifiers:
        found = test.find(name)
        if (
            found
            and name not in training.row_labels
            and _names_cases(training, name)
            and test.frame[found].notna().all()
        ):
            columns = training.frame[name], test.frame[found]
            if not all(column.dtype.kind in "fi" and counts_rows(column) for column in columns):
                return name
    return None


def _more_than_chance(training: Array, shared: Array) -> bool:
    """Whether test rows equal training rows more often than training rows equal each other."""
    by_chance = pd.Series(training).duplicated(keep=False).mean()
    return bool(shared.sum() > len(shared) * by_chance + 4 * np.sqrt(len(shared) * by_chance * (1 - by_chance)))


def copies(training: JoinedRows, test: JoinedRows, identifier: str | None) -> Array:
    """Which test rows are training rows again. Different people may well have the same values."""
    known, hashes = grouping.row_hashes(training.features), grouping.row_hashes(test.features)
    if identifier:
        both = [
            zip(rows.sheet.labels(identifier), each, strict=True) for rows, each in ((training, known), (test, hashes))
        ]
        seen = set(both[0])
        return np.array([row in seen for row in both[1]])
    shared = np.isin(hashes, known)
    return shared & (not grouping.is_coarse(training.features) and _more_than_chance(known, shared))
