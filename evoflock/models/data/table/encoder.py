"""Imputing, scaling and one-hot coding, fitted on one training fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from evoflock.models.data.dataset import Encoder, Reading
from evoflock.models.data.new_rows import NewRows
from evoflock.models.data.table.columns import Features
from evoflock.models.data.table.new_rows import read_rows
from evoflock.models.data.table.novelty import Seen, SeenLabels, SeenNumbers, SeenScale
from evoflock.models.stack.network import Columns
from evoflock.search.space.base import Array

Scaling: TypeAlias = Literal["standard", "whiten", "whiten+rank", "minmax", "robust", "rank+robust"]

MAX_LEVELS = 100
"""A categorical column's commonest levels get a column each. Rarer and unseen ones get none."""
MAX_WHITENED = 1000
"""With more numeric columns, they are only standardised."""
KNOTS = 65
CLIP = 3.0
"""Robust scaling bends smoothly towards plus and minus this."""
MAX_UNCODED, MAX_CODED = 32, 10_000
"""Where categories have vectors, a column with more levels than the first is coded, up to the second."""


class Coded(NamedTuple):
    """An encoding that gives a column of many levels one input, which holds the level's code."""

    scaling: str


def _scale_of(values: Array, scaling: str, flat: float) -> tuple[Array, Array]:
    """The centre and spread of each column, `flat` being a constant one's. Min-max scaling is onto [-1, 1]."""
    if scaling == "minmax":
        centre, spread = (values.max(axis=0) + values.min(axis=0)) / 2, np.ptp(values, axis=0) / 2
    else:
        centre, spread = values.mean(axis=0), values.std(axis=0)
    if scaling.endswith("robust"):
        low, centre, high = np.quantile(values, [0.25, 0.5, 0.75], axis=0)
        spread = np.where(high > low, high - low, np.ptp(values, axis=0) / 2)
    return centre, np.where(spread > 1e-12 * np.abs(centre), spread, flat)


def _whitening(standard: Array) -> Array:
    """The ZCA matrix, shrunk the more the fewer rows there are for each column."""
    rows, columns = standard.shape
    variances, axes = np.linalg.eigh(standard.T @ standard / rows)
    floor = 1e-3 + (columns / rows) ** 2
    return np.asarray(axes * np.sqrt((1 + floor) / (variances.clip(0) + floor)) @ axes.T)


def rank_curve(knots: Array) -> tuple[Array, Array]:
    """A column's distinct quantiles and their places, which have mean 0 and variance near 1. Ties share a place."""
    places = np.linspace(-(3**0.5), 3**0.5, KNOTS)
    distinct, first, count = np.unique(knots, return_index=True, return_counts=True)
    return distinct, (places[first] + places[first + count - 1]) / 2


def _ranks(values: Array, knots: Array) -> Array:
    ranks = np.empty_like(values)
    for at, column in enumerate(knots.T):
        ranks[:, at] = np.interp(values[:, at], *rank_curve(column))
    return ranks


def _known_mean(values: Array) -> Array:
    return np.asarray(np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0).clip(1))


def commonest(column: pd.Series, most: int = MAX_LEVELS, fewest_rows: int = 1) -> list[str]:
    """Ties go by spelling, so that categories which only other rows have make no difference."""
    counts = np.bincount(column.cat.codes.to_numpy(np.int64) + 1)
    labels = ["", *column.cat.categories]
    by_count = sorted((-counts[at], labels[at]) for at in np.flatnonzero(counts >= fewest_rows))
    return sorted(label for _, label in by_count[:most])


def positions_among(column: pd.Series, levels: Sequence[str]) -> Array:
    """Each row's place among the levels, or -1."""
    column = column.astype("category")
    return np.asarray(pd.Index(levels).get_indexer([*column.cat.categories, ""])[column.cat.codes])


@dataclass
class TableEncoder(Encoder):
    numeric: list[str]
    levels: dict[str, list[str]]
    """For each categorical column. An empty cell is the level ""."""
    dates: list[str]
    text: list[str]
    reading: dict[str, Any]
    """The `ReadSettings` that hold for every table."""
    fences: Array
    """Shape (2, numeric). A value outside them counts as missing."""
    fill: Array
    flagged: Array
    """The numeric columns that had missing values, each of which gets a column saying so."""
    centre: Array
    spread: Array
    """Infinite for a column that was constant: no weight was trained for it, so it must stay at zero."""
    rotation: Array | None = None
    knots: Array | None = None
    """The quantiles of each numeric column, if its rank is an input too."""
    durations: list[str] = field(default_factory=list)
    identifiers: list[str] = field(default_factory=list)
    """The columns that said which row is which, and are copied beside predictions."""
    seen: dict[str, dict[str, Any]] | None = None
    """For each feature, the fields of its `SeenNumbers` or `SeenLabels`."""
    coded: list[str] = field(default_factory=list)
    """The categorical columns that are given as codes. Their levels of one row share a code with unseen ones."""
    scaling: str = ""
    group: str | None = None
    """The column by which the training rows were kept together."""

    @classmethod
    def fit(
        cls,
        raw: pd.DataFrame,
        features: Features,
        reading: dict[str, Any],
        targets: Array | None,
        scaling: str,
        fenced: list[str],
        coded: list[str],
    ) -> Self:
        """`targets` are given for regression. The `fenced` columns lose their box-plot outliers."""
        numeric = features.numeric
        fences = np.tile([[-np.inf], [np.inf]], len(numeric))
        for name in fenced:
            low, high = raw[name].quantile([0.25, 0.75])
            if high > low:
                fences[:, numeric.index(name)] = low - 1.5 * (high - low), high + 1.5 * (high - low)
        # Sums depend on the layout in memory, and that on how pandas came by the columns.
        values = np.asfortranarray(raw[numeric].to_numpy(np.float64))
        flagged = np.flatnonzero(np.isnan(values).any(axis=0))
        kept = (values >= fences[0]) & (values <= fences[1])
        fill = _known_mean(np.where(kept, values, np.nan))
        values = np.where(kept, values, fill)
        centre, spread = _scale_of(values, scaling, np.inf)
        whiten = scaling.startswith("whiten") and 0 < len(numeric) <= MAX_WHITENED
        rotation = _whitening((values - centre) / spread) if whiten else None
        ranked = scaling == "rank+robust" or (whiten and scaling != "whiten")
        knots = np.quantile(values, np.linspace(0, 1, KNOTS), axis=0) if ranked else None
        levels = {
            name: commonest(raw[name], *((MAX_CODED, 2) if name in coded else ())) for name in features.categorical
        }
        middle, unit = np.zeros(1), np.ones(1)
        if targets is not None:
            middle, unit = _scale_of(targets, "minmax" if scaling == "minmax" else "standard", 1.0)
        columns = numeric, levels, features.dates, features.text, reading
        numbers = fences, fill, flagged, centre, spread
        return cls(middle, unit, *columns, *numbers, rotation, knots, features.durations, coded=coded, scaling=scaling)

    def read(self, reading: Reading, predict: Callable[[Any], Array]) -> NewRows:
        return self.new_rows(reading)

    def new_rows(self, reading: Reading) -> NewRows:
        reading.refuse_horizon()
        features = Features(self.numeric, list(self.levels), self.dates, self.text, self.durations)
        return read_rows(reading, self.reading, features, self._seen(), self.identifiers)

    def _seen(self) -> dict[str, Seen]:
        if self.seen is not None:
            return {
                name: (SeenLabels if name in self.levels else SeenNumbers)(**each) for name, each in self.seen.items()
            }
        # A model of format 1 has only what its scaling shows.
        found: dict[str, Seen] = {
            name: SeenLabels(0.5 * ("" in levels), levels, 0.9 * (len(levels) == MAX_LEVELS))
            for name, levels in self.levels.items()
        }
        for at in np.flatnonzero(np.isfinite(self.spread)):
            found[self.numeric[at]] = SeenScale(0.5 * (at in self.flagged), self.centre[at], self.spread[at])
        return found

    def inputs(self, raw: pd.DataFrame) -> Array:
        values = np.asfortranarray(raw[self.numeric].to_numpy(np.float64))
        kept = (values >= self.fences[0]) & (values <= self.fences[1])
        filled = np.where(kept, values, self.fill)
        scaled = (filled - self.centre) / self.spread
        if self.scaling.endswith("robust"):
            scaled = scaled / np.hypot(1, scaled / CLIP)
        numbers = [scaled if self.rotation is None else scaled @ self.rotation]
        if self.knots is not None:
            numbers.insert(0 if self.scaling == "rank+robust" else 1, _ranks(filled, self.knots))
        positions = {name: positions_among(raw[name], levels)[:, None] for name, levels in self.levels.items()}
        codes = [first + 1 + positions.pop(name) for name, first in zip(self.coded, self.first_codes(), strict=False)]
        one_hot = [position == np.arange(len(self.levels[name])) for name, position in positions.items()]
        parts = [numbers[0], *codes, np.isnan(values[:, self.flagged]), *numbers[1:], *one_hot]
        return np.ascontiguousarray(np.concatenate(parts, axis=1, dtype=np.float32))

    def first_codes(self) -> list[int]:
        """Of each coded column, and then the number of all codes."""
        return list(accumulate((1 + len(self.levels[name]) for name in self.coded), initial=0))

    def input_kinds(self) -> Columns:
        return Columns(len(self.numeric), len(self.coded), self.first_codes()[-1])

    def plain(self, raw: pd.DataFrame) -> Array:
        """For trees: the numbers as they are, and then each category's position. What is unknown is NaN."""
        positions = [positions_among(raw[name], levels) for name, levels in self.levels.items()]
        return np.column_stack(
            [raw[self.numeric].to_numpy(np.float64), *(np.where(p < 0, np.nan, p) for p in positions)]
        )
