"""Reads a table to predict: a row for each record, with its identifiers, checked against the training rows."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from evoflock.models.data.dataset import Reading
from evoflock.models.data.new_rows import NewRows, refuse_unlike
from evoflock.models.data.read.reader import read_like
from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.table.columns import Features
from evoflock.models.data.table.identifiers import names_rows
from evoflock.models.data.table.novelty import SeenLabels, SeenNumbers, oddities, unlike_training


def _respelled(column: pd.Series, levels: list[str]) -> pd.Series:
    """A code that has lost its zeros on the way, as 0389 does in a spreadsheet, where only one level can be meant."""
    numbers = pd.Series(levels, pd.to_numeric(levels, errors="coerce"))
    meant = numbers[numbers.index.notna() & ~numbers.index.duplicated(keep=False)]
    unknown = column.cat.categories.difference(levels)
    found = {
        label: meant.get(number, label)
        for label, number in zip(unknown, pd.to_numeric(unknown, errors="coerce"), strict=True)
    }
    return column.map(lambda label: found.get(label, label)).astype("category") if found else column


def _identifiers(sheet: Sheet, source: Any, names: list[str]) -> pd.DataFrame:
    """These columns exactly as they were given, for every record. A DataFrame's index stays its index."""
    if isinstance(source, pd.DataFrame):
        given = dict(zip(sheet.frame.columns[::-1], range(source.shape[1] - 1, -1, -1), strict=False))
        return pd.DataFrame({name: source.iloc[:, given[name]].array for name in names if name in given})
    written = sheet.as_written(names)
    columns = {name: written.text(name).array for name in names}
    return pd.DataFrame(columns, sheet.positions).reindex(range(sheet.records))


def read_rows(
    reading: Reading,
    saved: Mapping[str, Any],
    features: Features,
    seen: Mapping[str, SeenNumbers | SeenLabels],
    identifiers: list[str],
) -> NewRows:
    """`saved` are the settings under which the training data was read, and `identifiers` those that it had."""
    sheet = read_like(reading.source, saved, features.text, **reading.options)
    for note in sheet.notes:
        if note.startswith("Left out"):
            warnings.warn(note, stacklevel=5)
    raw = features.of(sheet).set_axis(sheet.positions).reindex(range(sheet.records))
    for name, each in seen.items():
        if isinstance(each, SeenLabels):
            raw[name] = _respelled(raw[name], each.levels)
    empty = raw.isna().all(axis=1).to_numpy() & any(each.missing == 0 for each in seen.values())
    empty |= ~np.isin(np.arange(sheet.records), sheet.positions)
    # New rows come later than the training rows did, so their dates are expected to differ.
    compared = {name: each for name, each in seen.items() if name not in features.dates}
    filled = raw if empty.all() else raw[~empty]
    refuse_unlike(sheet, {name: unlike_training(each, filled[name]) for name, each in compared.items()}, reading.accept)
    marks = {words: rows for name, each in compared.items() for words, rows in oddities(name, each, raw[name]).items()}
    used, known = {sheet.column(name) for name in raw.columns}, {sheet.find(name) for name in identifiers}
    carried = [name for name in sheet.frame.columns if name in known or (name not in used and names_rows(sheet, name))]
    if isinstance(reading.source, pd.DataFrame):
        raw = raw.set_axis(reading.source.index)
    return NewRows(raw, _identifiers(sheet, reading.source, carried), marks, empty)
