"""Which rows of a second file are fit to test on."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.table import grouping
from evoflock.models.data.table.identifiers import counts_rows
from evoflock.search.space.base import Array

FEWEST_COMPARED = 10
SURE = 3.0
"""In standard errors."""


class JoinedRows(NamedTuple):
    sheet: Sheet
    features: pd.DataFrame
    truth: Array


def _names_cases(sheet: Sheet, name: str) -> bool:
    """Free text is left out too, but its repeats mean nothing."""
    return bool(sheet.frame[name].dropna().is_unique)


def own_identifier(training: Sheet, test: Sheet, identifiers: list[str]) -> str | None:
    """A column that tells the cases of both files apart. Numbers that start again in each file do not."""
    for name in identifiers:
        found = test.find(name)
        filled = found is not None and test.frame[found].notna().mean() > 0.5
        if filled and name not in training.row_labels and _names_cases(training, name):
            columns = training.frame[name], test.frame[found]
            if not all(column.dtype.kind in "fi" and counts_rows(column) for column in columns):
                return name
    return None


def _agree(first: pd.Series, second: pd.Series) -> bool:
    """Whether two columns go together, row by row, beyond chance."""
    if first.dtype.kind == "f":
        known = first.notna() & second.notna()
        if min(first[known].nunique(), second[known].nunique()) < 2:
            return False
        return bool(first[known].rank().corr(second[known].rank()) * np.sqrt(known.sum()) > SURE)
    first, second = first.astype(object), second.astype(object)
    by_chance = first.value_counts().mul(second.value_counts()).sum() / len(first)
    return bool((first == second).sum() > by_chance + SURE * np.sqrt(by_chance * (1 - by_chance / len(first))) + 1)


def recurs_by_coincidence(training: JoinedRows, test: JoinedRows, identifier: str) -> bool:
    """Whether the labels that both files have are of other people: each file numbers its own, or names are common.

    The rows of one person would be alike in some column.
    """
    firsts = []
    for rows in (training, test):
        labels = pd.Index(rows.sheet.labels(identifier).astype(object))
        cells = pd.concat([rows.features.set_axis(labels), pd.DataFrame(rows.truth, labels)], axis="columns")
        firsts.append(cells[labels.notna() & ~labels.duplicated()])
    shared = firsts[0].index.intersection(firsts[1].index)
    if shared.empty or any(_agree(firsts[0].loc[shared, name], firsts[1].loc[shared, name]) for name in firsts[0]):
        return False
    if shared.str.contains(r"[^\W\d]\W* [^\W\d]").all():
        return True
    return len(shared) >= FEWEST_COMPARED and not shared.str.contains(r"\d{7}").any()


def _more_than_chance(training: Array, shared: Array) -> bool:
    """Whether test rows equal training rows more often than training rows equal each other."""
    by_chance = pd.Series(training).duplicated(keep=False).mean()
    return bool(shared.sum() > len(shared) * by_chance + 4 * np.sqrt(len(shared) * by_chance * (1 - by_chance)))


def copies(training: JoinedRows, test: JoinedRows, identifier: str | None) -> Array:
    """Which test rows are training rows again. Different people may well have the same values."""
    known, hashes = grouping.row_hashes(training.features), grouping.row_hashes(test.features)
    shared = np.isin(hashes, known)
    by_values = shared & (not grouping.is_coarse(training.features) and _more_than_chance(known, shared))
    if not identifier:
        return by_values
    seen, labels = set(zip(training.sheet.labels(identifier), known, strict=True)), test.sheet.labels(identifier)
    return np.where(labels.isna(), by_values, [row in seen for row in zip(labels, hashes, strict=True)])
