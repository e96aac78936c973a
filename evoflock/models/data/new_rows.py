"""Rows to predict, and what goes beside their predictions."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.read.spelling import name_key, quoted
from evoflock.search.errors import InputError
from evoflock.search.space.base import Array

WARNING = "warning"


@dataclass(frozen=True)
class NewRows:
    raw: Any
    """What the encoder takes. Its `index` labels the rows."""
    labels: pd.DataFrame
    """Columns that say which row is which, such as an identifier or a time."""
    oddities: Mapping[str, Array] = field(default_factory=dict)
    """Words for the output, each with a mask of the rows that they are for."""
    empty: Array | None = None
    """The rows that hold nothing to predict from."""
    why_empty: str = "the row is empty"

    def beside(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """The whole table of output. It has a column of warnings if any row is odd."""
        marks = np.full(len(predictions), "", object)
        for words, rows in self.oddities.items():
            marks[rows] += f"{words}; "
        if self.empty is not None and self.empty.any():
            marks[self.empty] = self.why_empty
            predictions = predictions.astype(
                {name: object for name in predictions if predictions[name].dtype.kind in "ib"}
            )
            predictions = predictions.mask(np.broadcast_to(self.empty[:, None], predictions.shape))
        taken = {*predictions.columns, WARNING}
        labels = self.labels.rename(columns=lambda name: f"input_{name}" if name in taken else name)
        table = pd.concat([part.reset_index(drop=True) for part in (labels, predictions)], axis=1)
        if len(odd := np.flatnonzero(marks)):
            table[WARNING] = [mark.removesuffix("; ") for mark in marks]
            warnings.warn(
                f"{len(odd):,} of {len(table):,} rows are unlike the training data, the first because "
                f'{table[WARNING].iloc[odd[0]]}. The column "{WARNING}" of the output marks them.',
                stacklevel=4,
            )
        return table.set_axis(predictions.index)


def refuse_unlike(sheet: Sheet, unlike: Mapping[str, str | None], accepted: Collection[str]) -> None:
    """`unlike` has for each column the rest of a sentence that says how it differs from training, if it does."""
    keys = {name_key(name) for name in accepted}
    if found := {name: how for name, how in unlike.items() if how and name_key(name) not in keys}:
        lines = [f"  {quoted(name)} {how}." for name, how in list(found.items())[:10]]
        raise InputError(
            "\n".join([f"{sheet.name} is unlike the training data, so its predictions would be wrong.", *lines])
            + f"\nCheck the units and the coding. If they are right, give --accept {quoted(','.join(found))}, "
            "or accept=[...] in Python."
        )
