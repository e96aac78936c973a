"""Which rows must stay on one side of every split: those of one group, and duplicates."""

import numpy as np
import pandas as pd

from evoflock.models.data.read.sheet import Sheet
from evoflock.search.space.base import Array


def row_hashes(frame: pd.DataFrame) -> Array:
    return np.asarray(pd.util.hash_pandas_object(frame, index=False))


def is_coarse(features: pd.DataFrame) -> bool:
    """Whether two different cases are likely to have the same features, as with a few yes-or-no answers."""
    pairs = len(features) ** 2 / 2
    for _, column in features.items():
        pairs *= (column.value_counts(normalize=True, dropna=False) ** 2).sum()
        if pairs < 1:
            return False
    return True


def duplicates(sheet: Sheet, features: pd.DataFrame, targets: list[str]) -> Array:
    """A number for each row, equal for copies of a row.

    Rows with the same features are copies, whatever their row numbers or remarks. Where the features are coarse,
    the other columns must agree as well. The target never counts: a model that met a row under one label, and is
    tested on it under another, would score below chance.
    """
    compared = sheet.frame.drop(columns=targets) if is_coarse(features) else features
    return np.asarray(pd.factorize(row_hashes(compared))[0])


def by_label(labels: pd.Series, otherwise: Array) -> Array:
    """A number for each row, equal where the labels are. Rows without a label go by `otherwise`."""
    codes = labels.factorize()[0]
    return np.asarray(pd.factorize(np.where(codes < 0, -1 - otherwise, codes))[0])
