"""Finds, from values alone, a column whose repeats are one person or thing again.

Rows that share a person's number are alike in other columns, and rows with neighbouring numbers are not. Rows that
share a measurement, such as an age, are no more alike than those a year apart. That difference is the evidence.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from evoflock.search.seeds import stream
from evoflock.search.space.base import Array

FEWEST_VALUES, FEWEST_PAIRS = 10, 10
MOST_PAIRS, MOST_WITNESSES = 4000, 64
LARGEST_SHARE = 0.2
"""A column whose commonest value has more of the rows is a category."""
FEW_ROWS_EACH, MANY_PEOPLE = 30, 20
SURE = 4.0
"""In standard errors."""


@dataclass(frozen=True)
class Likeness:
    """For each witness column, from 0 for no more than chance to 1 for equal."""

    shared: Array
    """Of rows that share a value, beyond that of rows with neighbouring values. 0 unless it is sure."""
    ordered: Array
    """Of rows with neighbouring values."""


class Witnesses:
    """Columns in which two rows can be compared: numbers by their ranks, and others by being equal."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.names = frame.columns
        self._ranked = np.array([kind.kind in "fiu" for kind in frame.dtypes])
        self._values = np.column_stack([
            column.rank(pct=True) if ranked else column.factorize()[0]
            for (_, column), ranked in zip(frame.items(), self._ranked, strict=True)
        ]).astype(np.float64)  # fmt: skip
        anyone = stream("people", "anyone").integers(len(frame), size=(2, MOST_PAIRS))
        self._usual = _mean(self._distances(*anyone))

    def _distances(self, rows: Array, others: Array) -> Array:
        gaps = self._values[rows] - self._values[others]
        return np.where(self._ranked, gaps**2, gaps != 0)

    @np.errstate(all="ignore")
    def likeness(self, column: "Repeats") -> Likeness:
        rows, same, neighbours = column.comparisons()
        within, across = self._distances(rows, same), self._distances(rows, neighbours)
        gains = across - within
        pairs = np.isfinite(gains).sum(axis=0)
        # Many pairs from few values are not many facts.
        facts = np.minimum(pairs, 4 * len(column.sizes))
        sure = _mean(gains) > SURE * np.sqrt((_mean(gains**2) - _mean(gains) ** 2) / facts)
        telling = (self.names != column.name) & (self._usual > 0.02) & (pairs >= FEWEST_PAIRS)
        ordered = np.where(telling, 1 - _mean(across) / self._usual, 0)
        return Likeness(np.where(telling & sure & (ordered < 0.8), 1 - _mean(within) / _mean(across), 0), ordered)


def _mean(values: Array) -> Array:
    return np.asarray(np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0).clip(1))


class Repeats:
    """How the values of one column recur."""

    def __init__(self, column: pd.Series) -> None:
        self.name, self.is_text = str(column.name), column.dtype.kind not in "fiu"
        self.codes, self.values = column.factorize(sort=True)
        self.sizes = np.bincount(self.codes[self.codes >= 0], minlength=1)
        self.rows = int(self.sizes.sum())

    @property
    def is_possible(self) -> bool:
        enough = len(self.sizes) >= FEWEST_VALUES and self.rows - len(self.sizes) >= FEWEST_PAIRS
        return bool(enough and self.sizes.max() <= LARGEST_SHARE * self.rows and 2 * self.rows > len(self.codes))

    def comparisons(self) -> tuple[Array, Array, Array]:
        """Some rows, for each another with the same value, and one with the next value up or down."""
        random = stream("people", "pairs")
        shuffled = random.permutation(np.flatnonzero(self.codes >= 0))
        by_value = shuffled[np.argsort(self.codes[shuffled], kind="stable")]
        followed = random.permutation(np.flatnonzero(np.diff(self.codes[by_value]) == 0))[:MOST_PAIRS]
        own = self.codes[by_value[followed]]
        step = np.select([own == 0, own == len(self.sizes) - 1], [1, -1], random.choice([-1, 1], len(own)))
        starts = self.sizes.cumsum() - self.sizes
        neighbours = starts[own + step] + random.integers(self.sizes[own + step])
        return by_value[followed], by_value[followed + 1], by_value[neighbours]

    @property
    def is_many_small(self) -> bool:
        return len(self.sizes) >= MANY_PEOPLE and self.rows <= FEW_ROWS_EACH * len(self.sizes)

    @property
    def repeated_share(self) -> float:
        return float(self.sizes[self.sizes > 1].sum() / self.rows)

    @property
    def unevenness(self) -> float:
        """Of the rows a value."""
        return float(self.sizes.std() / self.sizes.mean())

    @property
    def comes_in_runs(self) -> bool:
        together = np.count_nonzero((np.diff(self.codes) == 0) & (self.codes[1:] >= 0))
        return bool(together >= 0.9 * (self.rows - len(self.sizes)))

    @property
    def rises(self) -> bool:
        return bool((np.diff(self.codes[self.codes >= 0]) >= 0).all())

    @property
    def counts_up(self) -> bool:
        """1, 1, 2, 2, 2, 3 and so on."""
        return not self.is_text and self.values[0] in (0, 1) and self.rises and (np.diff(self.values) == 1).all()

    @property
    def is_of_one_width(self) -> bool:
        return len(f"{self.values[0]:.0f}") == len(f"{self.values[-1]:.0f}") > 6

    @cached_property
    def is_whole(self) -> bool:
        return self.is_text or not (self.values % 1).any()

    @property
    def is_long(self) -> bool:
        """Whole numbers of many digits, and not round ones such as prices."""
        if self.is_text or not self.is_whole:
            return False
        return bool(np.quantile(self.values, 0.1) >= 1e5 and (self.values % 10 == 0).mean() < 0.3)

    @property
    def is_flat(self) -> bool:
        """Spread evenly over their range, as numbers that were handed out are. Measurements heap up."""
        if self.is_text or not self.is_whole:
            return False
        places = (self.values - self.values[0]) / (self.values[-1] - self.values[0])
        below = (self.sizes.cumsum() - self.sizes / 2) / self.rows
        return bool(np.abs(places - below).max() < 0.06 + 1 / np.sqrt(len(self.sizes)))

    def contains(self, other: "Repeats") -> bool:
        """Whether rows that share the other's value share this one's."""
        return len(set(zip(self.codes.tolist(), other.codes.tolist(), strict=True))) <= len(other.sizes) + 1


@dataclass(frozen=True, eq=False)
class Suspect:
    column: Repeats
    likeness: Likeness
    targets: int
    """How many of the first witnesses are targets."""

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def _traits(self) -> int:
        """The columns that never change within a value, as a person's sex and year of birth do not."""
        return int(np.count_nonzero(self.likeness.shared[self.targets :] > 0.98))

    @property
    def _in_target(self) -> float:
        return float(self.likeness.shared[: self.targets].max())

    @property
    def _in_features(self) -> float:
        return float(self.likeness.shared[self.targets :].max(initial=0))

    @property
    def _is_label(self) -> bool:
        """Whether its values are names, not amounts."""
        column = self.column
        if column.is_text:
            return column.unevenness < 1.2
        unordered = self.likeness.ordered.max() < 0.3
        recurring = column.repeated_share > 0.5 and column.unevenness < 1
        if recurring and column.is_whole and column.comes_in_runs and column.rises:
            return column.is_flat or column.is_long or unordered
        if recurring and column.is_flat:
            return unordered or column.is_long or column.comes_in_runs
        return column.is_long and (unordered or (recurring and column.is_of_one_width))

    @property
    def is_certain(self) -> bool:
        column = self.column
        if not self._is_label:
            return False
        if not column.is_many_small:
            return column.comes_in_runs and column.unevenness < 0.5 and self._traits > 0 and self._in_target > 0.2
        if column.comes_in_runs or column.is_long or column.unevenness < 0.05:
            return max(self._in_features, self._in_target) > 0.1 or column.counts_up
        return self._in_features > 0.4 and column.rows <= 10 * len(column.sizes)

    @property
    def is_likely(self) -> bool:
        """Whether it may be people, and would then flatter the score."""
        column = self.column
        if self._in_target < 0.2:
            return False
        if not self._is_label:
            return column.is_many_small and column.repeated_share > 0.9 and self._traits > 0
        if column.is_many_small:
            return self._in_features > 0.1 or self._in_target > 0.9 or column.rows < 10 * len(column.sizes)
        return column.unevenness < 0.5 and self._in_features > 0.3

    @property
    def strength(self) -> tuple[bool, bool, bool, float]:
        """A trait that people keep, such as an age, passes for their number, but is not written like one."""
        written_like_one = self.column.is_text or self.column.is_long or self.column.rises
        return self.is_certain, self._is_label, written_like_one, float(self.likeness.shared.sum())

    def is_alias_of(self, other: "Suspect") -> bool:
        """Whether it names the same people again."""
        column, same_count = self.column, len(self.column.sizes) == len(other.column.sizes)
        return (column.is_text or column.is_long or column.counts_up) and same_count and column.contains(other.column)

    def holds(self, other: "Suspect") -> bool:
        """Whether the other is part of this one, as a visit is of a person."""
        coarser = 1.5 * len(self.column.sizes) <= len(other.column.sizes)
        return coarser and self.column.is_many_small and self._traits > 0 and self.column.contains(other.column)


def suspects(frame: pd.DataFrame, candidates: list[str], targets: list[str]) -> list[Suspect]:
    """Those of the candidates that are certain or likely to stand for people, the best to split by first."""
    # Copies of a row would make each of its columns look like a person's number.
    frame = frame[~pd.util.hash_pandas_object(frame, index=False).duplicated().to_numpy()]
    possible = [column for name in candidates if (column := Repeats(frame[name])).is_possible]
    if not possible:
        return []
    witnesses = Witnesses(frame[[*targets, *frame.columns.drop(targets)[:MOST_WITNESSES]]])
    every = (Suspect(column, witnesses.likeness(column), len(targets)) for column in possible)
    found = [each for each in every if each.is_certain or each.is_likely]
    found.sort(key=lambda each: each.strength, reverse=True)
    wider = [each for each in found if each.is_certain and each.holds(found[0])]
    return sorted(found, key=lambda each: each not in wider[:1])
