"""Reads new rows together with their outcomes, to score a saved model on them."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evoflock.models.data.dataset import Reading
from evoflock.models.data.read.reader import read_like
from evoflock.models.data.table import grouping
from evoflock.models.data.table.encoder import TableEncoder
from evoflock.models.data.table.notes import counted
from evoflock.models.data.table.targets import encode_target, worded
from evoflock.models.task import PredictionTask
from evoflock.search.errors import InputError
from evoflock.search.space.base import Array

EMPTY = "(empty)"


@dataclass(frozen=True)
class Labelled:
    raw: pd.DataFrame
    truth: Array
    groups: Array
    """A number for each row, equal for rows of one person."""
    subgroups: pd.Series | None


def read_labelled(reader: TableEncoder, task: PredictionTask, reading: Reading, by: str | None) -> Labelled:
    raw = reader.new_rows(reading).raw
    sheet = read_like(reading.source, reader.reading, [*reader.text, *worded(task)], **reading.options)
    known = sheet.frame[[sheet.column(target.name) for target in task.targets]].notna().all(axis=1).to_numpy()
    if not known.any():
        raise InputError(f"{sheet.name} has no row with a target, so there is nothing to score.")
    if not known.all():
        warnings.warn(f"Left out {counted((~known).sum(), 'row')} with no target.", stacklevel=3)
    sheet = sheet.rows(known)
    groups = np.arange(len(sheet.frame))
    if reader.group and (person := sheet.find(reader.group)):
        groups = grouping.by_label(sheet.labels(person), groups)
    subgroups = None
    if by is not None:
        name = sheet.column(by)
        first_spellings = sheet.text(name).groupby(sheet.labels(name), observed=True).transform("first")
        subgroups = pd.Series(first_spellings.fillna(EMPTY).array, name=by)
    truth = np.column_stack([encode_target(sheet, target) for target in task.targets])
    return Labelled(raw.iloc[sheet.positions], truth, groups, subgroups)
