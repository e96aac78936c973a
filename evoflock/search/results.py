"""Candidates and how they came out. Inside a search every score is a loss: lower is better."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, TypedDict, TypeVar

import numpy as np

from evoflock.search.errors import printable
from evoflock.search.pruning import Cutoffs
from evoflock.search.space.base import Array, Values, join, take
from evoflock.search.stints import Stint

Number = TypeVar("Number", bound=Any)

STATUSES = ("complete", "pruned", "infeasible", "failed")
"""From best to worst."""
COMPLETE, PRUNED, INFEASIBLE, FAILED = range(len(STATUSES))
PAUSED = "paused"
"""The name for a stint that could go on. It ranks as pruned."""
INFEASIBLE_FROM = 1e100
"""Where one number must rank candidates, those that break a constraint lie above this, by how far they break it."""
SLIGHTEST_EXCESS = 1e-30


class Score(NamedTuple):
    name: str
    maximize: bool = False

    def as_loss(self, score: Number) -> Number:
        """The one place where a direction is applied."""
        return -score if self.maximize else score  # type: ignore[no-any-return]

    def from_loss(self, loss: Number) -> Number:
        return self.as_loss(loss)

    def best_so_far(self, scores: Array) -> Array:
        """NaN stands for no score."""
        return self.from_loss(np.fmin.accumulate(self.as_loss(scores)))


def as_losses(table: Array, scores: Sequence[Score]) -> Array:
    """For a table with a column for each score."""
    return np.asarray(table * [score.as_loss(1.0) for score in scores])


from_losses = as_losses


def ranked(losses: Array, trials: Array, statuses: Array | None = None) -> Array:
    """The rows from best to worst: by status, then by loss, and then the earlier trial."""
    return np.lexsort((trials, losses) if statuses is None else (trials, losses, statuses))


def excess(constraints: Sequence[float]) -> float:
    """How far they are broken, in all."""
    return sum(max(value, 0) for value in constraints)


def pareto(losses: Array) -> Array:
    """For each row of losses, whether it is finite and no other row is as low in all and lower in one."""
    front = np.zeros(len(losses), bool)
    left = np.flatnonzero(np.isfinite(losses).all(axis=1))
    left = left[np.lexsort(losses[left].T)]
    while len(left):
        # The first in lexical order cannot be dominated.
        best, rest = losses[left[0]], losses[left]
        front[left[(rest == best).all(axis=1)]] = True
        left = left[(rest < best).any(axis=1)]
    return front


@dataclass(frozen=True)
class Batch:
    """Candidates that are scored together."""

    trials: Array
    """Each candidate's number, which keys its random streams."""
    values: Values
    cutoffs: Cutoffs = field(default_factory=Cutoffs)
    descend: bool = False
    """Go from each candidate to a local minimum, and score that."""
    folders: Path | None = None
    """Under which each trial may keep files, in a folder named by its number."""
    stints: Sequence[Stint] | None = None
    """One for each candidate, if they train only part of the way."""

    def __len__(self) -> int:
        return len(self.trials)

    def take(self, rows: Sequence[int] | Array) -> Self:
        """`rows` are distinct and in order."""
        if len(rows) == len(self):
            return self
        return replace(
            self,
            trials=self.trials[rows],
            values=take(self.values, rows),
            stints=self.stints and take(self.stints, rows),
        )

    def seeded_as(self, row: int) -> int:
        """The number that keys a candidate's random streams."""
        other = self.stints[row].seeded_as if self.stints else None
        return int(self.trials[row]) if other is None else other


class Lineage(TypedDict):
    parent: int | None
    since: int
    until: int


class Detail(TypedDict, total=False):
    """What else is known about one evaluation."""

    error: str
    traceback: str
    pruned: bool
    curve: list[list[float]]
    """Pairs of step and loss."""
    metrics: dict[str, Any]
    """More columns for trials.csv."""
    constraints: list[float]
    """It is feasible if none is above zero."""
    product: bytes
    """What the trial made, for the finish. It is kept in a file, and not in the journal."""
    checkpoint: bytes
    """What a stint ended with. It too is kept in a file. A stint that can go on counts as pruned."""
    stint: Lineage
    optuna: dict[str, Any]
    """In a study: the whole of Optuna's trial."""
    note: str
    """Why this result falls outside "one seed, one answer"."""


@dataclass(frozen=True)
class Results:
    """The outcome of a batch, one row a candidate."""

    losses: Array
    """Shape (candidates, scores). A row is NaN if it failed, or was pruned before it had a score."""
    passes: Array
    """The cost: passes over the data, or calls of a function."""
    details: list[Detail] | None = None
    improved: Values | None = None
    """The points that the losses belong to, where evaluation moved the candidates."""

    @classmethod
    def of(cls, scores: Sequence[Score], table: Array, passes: Array, *more: Any) -> Self:
        """From a table of scores, in which a row that is not all finite has failed."""
        losses = as_losses(table, scores)
        losses[~np.isfinite(losses).all(axis=1)] = np.nan
        return cls(losses, passes, *more)

    @classmethod
    def failure(cls, scores: Sequence[Score], passes: float, error: str, traceback: str) -> Self:
        detail = Detail(error=printable(error), traceback=printable(traceback))
        return cls(np.full((1, len(scores)), np.nan), np.array([passes]), [detail])

    def __len__(self) -> int:
        return len(self.losses)

    def take(self, rows: Sequence[int] | Array) -> "Results":
        details, improved = (None if part is None else take(part, rows) for part in (self.details, self.improved))
        return Results(self.losses[rows], self.passes[rows], details, improved)

    @staticmethod
    def join(parts: Sequence["Results"], values: Sequence[Values]) -> "Results":
        """The results of several batches as one; `values` holds each batch's candidates."""
        if len(parts) == 1:
            return parts[0]
        details, improved = None, None
        if any(part.details for part in parts):
            details = join([part.each_detail() for part in parts])
        if any(part.improved is not None for part in parts):
            improved = join([part.points(asked) for part, asked in zip(parts, values, strict=True)])
        return Results(join([p.losses for p in parts]), join([p.passes for p in parts]), details, improved)

    def each_detail(self) -> list[Detail]:
        return self.details or [Detail()] * len(self)

    def points(self, asked: Values) -> Values:
        return asked if self.improved is None else self.improved

    def noted(self, note: str) -> "Results":
        return replace(self, details=[detail | {"note": note} for detail in self.each_detail()])

    def of_stints(self, stints: Sequence[Stint]) -> "Results":
        lineages = (Lineage(parent=each.parent, since=each.since, until=each.until) for each in stints)
        return replace(
            self,
            details=[detail | {"stint": lineage} for detail, lineage in zip(self.each_detail(), lineages, strict=True)],
        )

    def status_name(self, row: int) -> str:
        is_paused = self.statuses[row] == PRUNED and self.details and "stint" in self.details[row]
        return PAUSED if is_paused and not np.isnan(self.losses[row, 0]) else STATUSES[self.statuses[row]]

    @cached_property
    def statuses(self) -> Array:
        """For each candidate, a position in `STATUSES`."""
        found = FAILED * np.isnan(self.losses[:, 0])
        for row, detail in enumerate(self.details or ()):
            if found[row] == COMPLETE and max(detail.get("constraints", ()), default=0) > 0:
                found[row] = INFEASIBLE
            elif detail.get("pruned"):
                found[row] = PRUNED
        return np.asarray(found)

    @property
    def first_losses(self) -> Array:
        """By the first score. An infeasible candidate is worse than any feasible one, and a failure infinitely bad."""
        losses = np.where(np.isnan(self.losses[:, 0]), np.inf, self.losses[:, 0])
        if self.details:
            for row in np.flatnonzero(self.statuses == INFEASIBLE):
                broken_by = excess(self.details[row]["constraints"])
                losses[row] = INFEASIBLE_FROM * max(1, broken_by / SLIGHTEST_EXCESS)
        return losses

    @property
    def eligible(self) -> Array:
        """Which candidates could be the best: those that have a loss, and are feasible."""
        return np.asarray((self.statuses <= PRUNED) & ~np.isnan(self.losses[:, 0]))
