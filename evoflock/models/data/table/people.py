"""Finds, from values alone, a column whose repeats are one person or thing again.

Rows that share a person's number are alike in other columns, and rows with neighbouring numbers are not. Rows that
share a measurement, such as an age, are no more alike than those a year apart. That difference is the evidence.
A category can show it too, as a drug does in its class, so most evidence leads to a question and not to a verdict.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import fdtr, fdtrc

from evoflock.models.data.read.dates import like_dates
from evoflock.models.data.table.grouping import is_coarse, row_hashes
from evoflock.models.data.table.identifiers import FEWEST_PEOPLE, are_long_numbers, named_for_a_person
from evoflock.search.seeds import stream
from evoflock.search.space.base import Array

FEWEST_PAIRS = 10
MOST_ROWS, MOST_ROWS_EACH, MOST_WITNESSES = 3000, 50, 64
LARGEST_SHARE = 0.3
"""A column whose commonest value has more of the rows is a category. One among many values may have twice as many."""
MANY_PEOPLE = 20
BY_CHANCE = 1e-4
"""A likeness counts if chance would give it less often than this."""


class Repeats:
    """How the values of one column recur."""

    def __init__(self, column: pd.Series) -> None:
        self.name, self.is_text = str(column.name), column.dtype.kind not in "fiu"
        self.codes, self.values = column.factorize(sort=True)
        self.sizes = np.bincount(self.codes[self.codes >= 0], minlength=1)
        self.rows = int(self.sizes.sum())

    @property
    def is_possible(self) -> bool:
        enough = np.count_nonzero(self.sizes > 1) >= FEWEST_PEOPLE and self.rows - len(self.sizes) >= FEWEST_PAIRS
        largest_share = LARGEST_SHARE * (2 if len(self.sizes) >= MANY_PEOPLE and (self.is_text or self.is_whole) else 1)
        return bool(enough and self.sizes.max() <= largest_share * self.rows and 2 * self.rows > len(self.codes))

    def sample(self) -> Array:
        """Some rows of each value that recurs, from the lowest value up."""
        shuffled = stream("people", "rows").permutation(np.flatnonzero(self.codes >= 0))
        by_value = shuffled[np.argsort(self.codes[shuffled], kind="stable")]
        codes = self.codes[by_value]
        place_in_value = np.arange(self.rows) - (self.sizes.cumsum() - self.sizes)[codes]
        return np.asarray(by_value[(self.sizes[codes] > 1) & (place_in_value < MOST_ROWS_EACH)][:MOST_ROWS])

    def has_many_with(self, rows_each: int) -> bool:
        """Whether there are many values, most of which have no more rows than this."""
        return bool(len(self.sizes) >= MANY_PEOPLE and np.median(self.sizes) <= rows_each)

    @property
    def repeated_share(self) -> float:
        return float(self.sizes[self.sizes > 1].sum() / self.rows)

    @property
    def is_even(self) -> bool:
        """Whether the values have more nearly the same number of rows than chance would give them."""
        return bool(self.sizes.mean() >= 2 and self.sizes.var() < 0.3 * (self.sizes.mean() - 1))

    @property
    def comes_in_runs(self) -> bool:
        together = np.count_nonzero((np.diff(self.codes) == 0) & (self.codes[1:] >= 0))
        return bool(together >= 0.9 * (self.rows - len(self.sizes)))

    @cached_property
    def is_whole(self) -> bool:
        return not self.is_text and not (self.values % 1).any()

    @cached_property
    def is_long(self) -> bool:
        """Written as registers write them: with six digits or more."""
        if self.is_text:
            return bool((self.values.astype(str).str.count(r"\d") >= 6).mean() > 0.8)
        return self.is_whole and are_long_numbers(self.values.to_numpy(), digits=6)

    @property
    def is_flat(self) -> bool:
        """Spread evenly over their range, as numbers that were handed out are. Measurements heap up."""
        places = (self.values - self.values[0]) / (self.values[-1] - self.values[0])
        below = (self.sizes.cumsum() - self.sizes / 2) / self.rows
        return bool(np.abs(places - below).max() < 0.06 + 1 / np.sqrt(len(self.sizes)))

    @property
    def is_ragged(self) -> bool:
        """Counted from one, and each has its own number of rows. Of a count, neighbours would be about as common."""
        if len(self.sizes) < MANY_PEOPLE or self.values[0] not in (0, 1) or self.values[-1] > len(self.sizes):
            return False
        ranks = pd.Series(self.sizes).rank()
        return bool((ranks.diff() ** 2).mean() > 1.3 * ranks.var())

    @property
    def may_be_names(self) -> bool:
        """As opposed to amounts."""
        if self.is_text or self.is_long:
            return True
        return self.is_whole and self.repeated_share > 0.5 and (self.is_flat or self.is_even or self.is_ragged)

    @property
    def is_written_like_ids(self) -> bool:
        """Texts with digits, or numbers that are long, counted from one or far apart. Ages are none of these."""
        if self.is_text:
            return bool(self.values.astype(str).str.contains(r"\d").all())
        far_apart = self.values[-1] - self.values[0] > 5 * len(self.sizes) and self.is_flat
        return self.is_long or (self.is_whole and bool(self.values[0] in (0, 1) or far_apart))

    def contains(self, other: "Repeats") -> bool:
        """Whether rows that share the other's value share this one's."""
        return len(set(zip(self.codes.tolist(), other.codes.tolist(), strict=True))) <= len(other.sizes) + 1


@dataclass(frozen=True)
class Likeness:
    """What each witness, which is another column, says of the rows that share a value."""

    shared: Array
    """From 0 for no more alike than chance or the order of the values explains, to 1 for equal."""
    ordered: Array
    """Whether it follows the order of the values, as it would follow an amount."""
    fixed: Array
    """Whether it never changes within a value."""
    scheduled: Array
    """Whether it runs through the same course for every value, as the number of a visit does."""


def _ranks(frame: pd.DataFrame) -> pd.DataFrame:
    """Labels are ranked as they first occur."""
    numbers = {name: each if each.dtype.kind in "fiu" else each.factorize()[0] for name, each in frame.items()}
    return pd.DataFrame(numbers).rank(pct=True).astype(np.float64)


def _never_recurs(witness: Array, codes: Array) -> bool:
    """Whether rows that share a code all but never share the witness, though by chance many would."""
    known = np.isfinite(witness)
    states, codes = pd.factorize(witness[known])[0], codes[known]

    def pairs(keys: Array) -> float:
        sizes = np.unique(keys, return_counts=True)[1]
        return float(sizes @ (sizes - 1) / 2)

    by_chance = pairs(codes) * pairs(states) / max(1, len(codes) * (len(codes) - 1) / 2)
    return by_chance > 2 * FEWEST_PAIRS and pairs(codes * len(codes) + states) < 0.05 * by_chance


@np.errstate(all="ignore")
def _likeness(column: Repeats, witnesses: pd.DataFrame) -> Likeness:
    """An analysis of variance of each witness. `counts` and `means` are (values, witnesses)."""
    rows = column.sample()
    sample = witnesses.iloc[rows]
    groups = sample.groupby(column.codes[rows])
    counts, means = groups.count().to_numpy(), groups.mean().to_numpy()
    values = np.count_nonzero(counts, axis=0)
    pairs, rows_each = counts.sum(axis=0) - values, counts.sum(axis=0) / values
    within = np.nansum(groups.var().to_numpy() * (counts - 1), axis=0) / pairs + 1e-12
    between = np.nansum(counts * (means - sample.mean().to_numpy()) ** 2, axis=0) / (values - 1)
    if column.is_text:
        jumps, freedom = between, values - 1
    else:
        # How far each mean is from the middle of its two neighbours. A trend adds nothing to this.
        bends = np.diff(means, 2, axis=0) ** 2 / (1 / counts[:-2] + 4 / counts[1:-1] + 1 / counts[2:])
        measured = np.isfinite(bends).sum(axis=0)
        jumps, freedom = np.nansum(bends, axis=0) / measured, measured / 2
    unusual_rows = (np.abs(sample.to_numpy() - sample.median().to_numpy()) > 0).sum(axis=0)
    telling = (witnesses.columns != column.name) & (pairs >= FEWEST_PAIRS) & (unusual_rows >= FEWEST_PAIRS)
    differs = telling & (fdtrc(values - 1, pairs, between / within) < BY_CHANCE)
    ordered = differs & (jumps - within < 0.25 * (between - within))
    sure = differs & ~ordered & (fdtrc(freedom, pairs, jumps / within) < 100 * BY_CHANCE)
    spread = (jumps - within) / rows_each
    balanced = (between < 0.5 * within) & (fdtr(values - 1, pairs, between / within) < BY_CHANCE)
    codes = column.codes[rows]
    once_each = np.array([_never_recurs(witness, codes) for witness in sample.to_numpy().T])
    shared = np.where(sure, spread / (spread + within), 0)
    return Likeness(shared, ordered, differs & (within < 1e-9), telling & (balanced | once_each))


def _unexplained_targets(column: Repeats, witnesses: pd.DataFrame, likeness: Likeness, targets: int) -> pd.DataFrame:
    """The targets, less what is due to the schedule or to a wider category, such as a day's weekday."""
    left = witnesses.iloc[:, :targets]
    for place in targets + np.flatnonzero((likeness.fixed | likeness.scheduled)[targets:]):
        witness = witnesses.iloc[:, place]
        if 5 * witness.nunique() <= (len(column.sizes) if likeness.fixed[place] else column.rows):
            left = left - left.groupby(witness, dropna=False).transform("mean")
    return left


class Suspect:
    """A column that recurs, and the evidence on it. The first `targets` of the witnesses are the targets."""

    def __init__(self, column: Repeats, witnesses: pd.DataFrame, targets: int) -> None:
        self.column, self.name = column, column.name
        likeness = _likeness(column, witnesses)
        shared, scheduled = likeness.shared[targets:], likeness.scheduled[targets:]
        self._in_target, self._in_all = float(likeness.shared[:targets].max()), float(likeness.shared.sum())
        self._has_fixed = bool(likeness.fixed[targets:].any())
        if self._has_fixed or scheduled.any():
            left = _unexplained_targets(column, witnesses, likeness, targets)
            self._in_target = float(_likeness(column, left).shared.max())
        self._is_ordered = bool(likeness.ordered.any())
        self._is_panel = bool(scheduled.any() and (self._has_fixed or not likeness.ordered[:targets].any()))
        # A trait never changes, as a person's sex or a drug's class. A habit varies around the person's own level.
        self._traits = int(np.count_nonzero(shared > 0.98))
        self._habits = int(np.count_nonzero(shared > 0.2)) - self._traits
        self._features = int(np.count_nonzero(~scheduled & (witnesses.columns[targets:] != self.name)))

    @property
    def _shapes_the_row(self) -> bool:
        """A person shows in most of a row. A category fixes a column, such as its price, and leaves the rest free."""
        alike = self._traits + self._habits
        return 2 * alike >= self._features and (self._habits > 0 or self._traits > 1)

    @property
    def is_certain(self) -> bool:
        column = self.column
        if named_for_a_person(self.name):
            return column.is_text or column.is_whole
        if not column.may_be_names or not column.is_written_like_ids or self._is_ordered:
            return False
        if self._habits > 1 and self._shapes_the_row:
            # Postcodes shape a row too, but some are far commoner than others.
            similar_sizes = column.sizes.std() < 0.7 * column.sizes.mean()
            return (column.has_many_with(10) and similar_sizes) or column.is_long
        return column.is_long and self._is_panel and self._in_target > 0.2

    @property
    def is_likely(self) -> bool:
        """Whether it may be people, and would then flatter the score."""
        column, alike = self.column, self._traits + self._habits
        if self._is_panel and (column.is_text or column.is_whole) and (self._has_fixed or self._in_target > 0.1):
            return True
        if self._in_target < 0.15:
            return False
        if not column.may_be_names:
            recurs = column.has_many_with(30) and column.repeated_share > 0.9
            return recurs and self._shapes_the_row and (self._traits > 0 or not self._is_ordered)
        if column.is_long or column.has_many_with(8):
            return True
        if column.has_many_with(30):
            return self._shapes_the_row or column.is_even or self._in_target > 0.9
        return (column.is_even and alike > 0) or (self._shapes_the_row and min(self._traits, self._habits) > 0)

    @property
    def strength(self) -> tuple[bool, bool, bool, bool, float]:
        """A trait that people keep, such as an age, passes for their number, but is not written like one."""
        column = self.column
        written_like_one = column.is_text or column.is_written_like_ids
        return self.is_certain, column.may_be_names, written_like_one, column.comes_in_runs, self._in_all

    def is_alias_of(self, other: "Suspect") -> bool:
        """Whether it names the same people again."""
        column, same_count = self.column, len(self.column.sizes) == len(other.column.sizes)
        counts_up = column.is_whole and column.values[-1] - column.values[0] < len(column.sizes)
        return (column.is_text or column.is_long or counts_up) and same_count and column.contains(other.column)

    def holds(self, other: "Suspect") -> bool:
        """Whether the other is part of this one, as a visit is of a person."""
        coarser = 1.5 * len(self.column.sizes) <= len(other.column.sizes)
        return coarser and self._traits > 0 and self.column.contains(other.column)


def _is_trait_of_a_kept_column(column: Repeats, kept: pd.DataFrame) -> bool:
    """A user who says that a column is not people need not be asked about the ages that go with it."""
    if column.is_text or column.is_written_like_ids:
        return False
    for _, cells in kept.select_dtypes(exclude=["datetime", "datetimetz"]).items():
        other = Repeats(cells)
        if other.is_possible and (other.is_text or other.is_written_like_ids) and column.contains(other):
            return not (other.is_text and like_dates(pd.Series(other.values)).any())
    return False


def suspects(frame: pd.DataFrame, candidates: list[str], targets: list[str]) -> list[Suspect]:
    """Those of the candidates that are certain or likely to stand for people, the best to split by first."""
    # Copies of a row would make each of its columns look like a person's number. Rows that agree by chance stay,
    # as without them a table of a few answers would look like a schedule.
    if not is_coarse(frame):
        frame = frame[~pd.Series(row_hashes(frame)).duplicated().to_numpy()]
    possible = [column for name in candidates if (column := Repeats(frame[name])).is_possible]
    if not possible:
        return []
    witnesses = _ranks(frame[[*targets, *frame.columns.drop(targets)[:MOST_WITNESSES]]])
    every = (Suspect(column, witnesses, len(targets)) for column in possible)
    kept = frame.drop(columns=[*candidates, *targets])
    found = [
        each
        for each in every
        if each.is_certain or (each.is_likely and not _is_trait_of_a_kept_column(each.column, kept))
    ]
    found.sort(key=lambda each: each.strength, reverse=True)
    wider = [each for each in found if each.is_certain and each.holds(found[0])]
    return sorted(found, key=lambda each: each not in wider[:1])
