"""Reads a table to predict: a row for each record, with its identifiers, checked against the training rows."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from evoflock.models.data.dataset import Reading
from evoflock.models.data.new_rows import NewRows, refuse_unlike
from evoflock.models.data.read.reader import read_like
from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.table.columns import Features
from evoflock.models.data.table.identifiers import named_like_one, names_rows
from evoflock.models.data.table.novelty import Seen, SeenLabels, oddities, unlike_training

FEW_SPARE_COLUMNS = 10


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


def _to_carry(sheet: Sheet, features: Sequence[str], targets: Sequence[str], identifiers: Sequence[str]) -> list[str]:
    """The columns that may say which row is which. A few rows cannot show that, so a spare column counts as one."""
    frame, used = sheet.frame, {sheet.find(name) for name in features}
    outcomes, carried = {sheet.find(name) for name in targets}, {sheet.find(name) for name in identifiers}
    spare = [name for name in frame.columns if name not in used and name not in outcomes and frame[name].count()]
    for name in spare:
        measured = frame[name].dtype.kind == "f" and (frame[name] % 1 > 0).any()
        if (len(spare) <= FEW_SPARE_COLUMNS and not measured) or names_rows(sheet, name):
            carried.add(name)
    carried |= {name for name in used if name and named_like_one(name)}
    return [name for name in frame.columns if name in carried]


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
    seen: Mapping[str, Seen],
    identifiers: list[str],
) -> NewRows:
    """`saved` are the settings under which the training data was read, and `identifiers` those that it had."""
    sheet = read_like(reading.source, saved, features.text, **reading.options)
    for note in sheet.notes:
        if note.startswith("Left out"):
            warnings.warn(note, stacklevel=6)
    raw = features.of(sheet).set_axis(sheet.positions).reindex(range(sheet.records))
    for name, each in seen.items():
        if isinstance(each, SeenLabels):
            raw[name] = _respelled(raw[name], each.levels)
    empty = raw.isna().all(axis=1).to_numpy() & any(each.missing == 0 for each in seen.values())
    empty |= ~np.isin(np.arange(sheet.records), sheet.positions)
    refuse_unlike(sheet, unlike_training(seen, raw if empty.all() else raw[~empty], features.dates), reading.accept)
    marks = oddities(seen, raw, features.dates)
    carried = _to_carry(sheet, list(raw.columns), reading.targets, identifiers)
    if isinstance(reading.source, pd.DataFrame):
        raw = raw.set_axis(reading.source.index)
    return NewRows(raw, _identifiers(sheet, reading.source, carried), marks, empty)
