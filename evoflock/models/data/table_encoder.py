"""Imputing, scaling and one-hot coding, fitted on one training fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd

from evoflock.models.data.dataset import Encoder
from evoflock.models.data.reader import Sheet, read_table
from evoflock.search.errors import InputError
from evoflock.search.space import Array

Scaling: TypeAlias = Literal["standard", "whiten", "minmax"]

MAX_LEVELS = 100
"""A categorical column's commonest levels get a column each. Rarer and unseen ones get none."""
MAX_WHITENED = 1000


def features_of(sheet: Sheet, numeric: Sequence[str], categorical: Sequence[str]) -> pd.DataFrame:
    """The named columns as floats and as text."""
    columns = {}
    for name in numeric:
        given = sheet.frame[sheet.column(name)]
        columns[name] = pd.to_numeric(given, errors="coerce").astype("float64")
        if (bad := given.notna() & ~np.isfinite(columns[name])).any():
            raise InputError(f'{sheet.name}: "{name}" must hold finite numbers, but has "{given[bad].iloc[0]}".')
    for name in categorical:
        columns[name] = sheet.frame[sheet.column(name)].convert_dtypes().astype("string")
    return pd.DataFrame(columns)


def _scale_of(values: Array, scaling: str) -> tuple[Array, Array]:
    """The centre and spread of each column. Min-max scaling is onto [-1, 1]."""
    if scaling == "minmax":
        centre, spread = (values.max(axis=0) + values.min(axis=0)) / 2, np.ptp(values, axis=0) / 2
    else:
        centre, spread = values.mean(axis=0), values.std(axis=0)
    return centre, np.where(spread > 1e-12 * np.abs(centre), spread, 1.0)


def _whitening(standard: Array) -> Array:
    """The ZCA matrix, shrunk the more the fewer rows there are for each column."""
    rows, columns = standard.shape
    variances, axes = np.linalg.eigh(standard.T @ standard / rows)
    floor = 1e-3 + (columns / rows) ** 2
    return np.asarray(axes * np.sqrt((1 + floor) / (variances.clip(0) + floor)) @ axes.T)


def _known_mean(values: Array) -> Array:
    return np.asarray(np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0).clip(1))


@dataclass
class TableEncoder(Encoder):
    numeric: list[str]
    levels: dict[str, list[str]]
    """For each categorical column. An empty cell is the level ""."""
    fences: Array
    """Shape (2, numeric). A value outside them counts as missing."""
    fill: Array
    flagged: Array
    """The numeric columns that had missing values, each of which gets a column saying so."""
    centre: Array
    spread: Array
    rotation: Array | None = None

    @classmethod
    def fit(cls, raw: pd.DataFrame, numeric: list[str], targets: Array | None, scaling: str, fenced: list[str]) -> Self:
        """`targets` are given for regression. The `fenced` columns lose their box-plot outliers."""
        fences = np.tile([[-np.inf], [np.inf]], len(numeric))
        for name in fenced:
            low, high = raw[name].quantile([0.25, 0.75])
            if high > low:
                fences[:, numeric.index(name)] = low - 1.5 * (high - low), high + 1.5 * (high - low)
        values = raw[numeric].to_numpy(np.float64)
        flagged = np.flatnonzero(np.isnan(values).any(axis=0))
        kept = (values >= fences[0]) & (values <= fences[1])
        fill = _known_mean(np.where(kept, values, np.nan))
        values = np.where(kept, values, fill)
        centre, spread = _scale_of(values, scaling)
        whiten = scaling == "whiten" and 1 < len(numeric) <= MAX_WHITENED
        rotation = _whitening((values - centre) / spread) if whiten else None
        levels = {
            name: sorted(raw[name].fillna("").value_counts().sort_index().nlargest(MAX_LEVELS).index)
            for name in raw.columns.difference(numeric, sort=False)
        }
        target_scale = (np.zeros(1), np.ones(1)) if targets is None else _scale_of(targets, scaling)
        return cls(target_scale[0], target_scale[1], numeric, levels, fences, fill, flagged, centre, spread, rotation)

    def read(self, source: Any, **options: Any) -> pd.DataFrame:
        return features_of(read_table(source), self.numeric, list(self.levels))

    def inputs(self, raw: pd.DataFrame) -> Array:
        values = raw[self.numeric].to_numpy(np.float64)
        kept = (values >= self.fences[0]) & (values <= self.fences[1])
        scaled = (np.where(kept, values, self.fill) - self.centre) / self.spread
        parts = [
            scaled if self.rotation is None else scaled @ self.rotation,
            np.isnan(values[:, self.flagged]),
        ]
        for name, levels in self.levels.items():
            parts.append(pd.Index(levels).get_indexer(raw[name].fillna(""))[:, None] == np.arange(len(levels)))
        return np.concatenate(parts, axis=1, dtype=np.float32)
