"""The first protocol: an objective scores batches of candidates."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypedDict

import numpy as np

from evoflock.search.pruning import Cutoffs
from evoflock.search.space import Array, Named, Parameter, Space, Values, join, take

if TYPE_CHECKING:
    from evoflock.search.executor import Job
    from evoflock.search.finishing import Finishing
    from evoflock.search.leaders import Leaders


class Score(NamedTuple):
    name: str
    maximize: bool = False


@dataclass(frozen=True)
class Batch:
    """Candidates that are scored together."""

    trials: Array
    """Each candidate's number, which keys its random streams."""
    values: Values
    cutoffs: Cutoffs = field(default_factory=Cutoffs)
    descend: bool = False
    """Go from each candidate to a local minimum, and score that."""

    def __len__(self) -> int:
        return len(self.trials)

    def take(self, rows: Sequence[int] | Array) -> Self:
        return replace(self, trials=self.trials[rows], values=take(self.values, rows))


class Detail(TypedDict, total=False):
    """What else is known about one evaluation."""

    error: str
    traceback: str
    pruned: bool
    curve: list[list[float]]
    """Pairs of step and value, where lower is better."""
    metrics: dict[str, Any]
    """More columns for trials.csv."""
    constraints: list[float]
    """It is feasible if none is above zero."""
    note: str
    """Why this result falls outside "one seed, one answer"."""


STATUSES = ("complete", "pruned", "infeasible", "failed")
"""From best to worst."""
COMPLETE, PRUNED, INFEASIBLE, FAILED = range(len(STATUSES))


@dataclass(frozen=True)
class Results:
    """The outcome of a batch, one row a candidate."""

    scores: Array
    """Shape (candidates, scores). A row that is not all finite has failed, or was pruned before it had a score."""
    passes: Array
    """The cost: passes over the data, or calls of a function."""
    details: list[Detail] | None = None
    improved: Values | None = None
    """The points that the scores belong to, where evaluation moved the candidates."""

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, rows: Sequence[int] | Array) -> "Results":
        details, improved = (None if part is None else take(part, rows) for part in (self.details, self.improved))
        return Results(self.scores[rows], self.passes[rows], details, improved)

    @staticmethod
    def join(parts: Sequence["Results"], values: Sequence[Values]) -> "Results":
        """The results of several batches as one; `values` holds each batch's candidates."""
        if len(parts) == 1:
            return parts[0]
        details, improved = None, None
        if any(part.details for part in parts):
            details = join([part.details or [{}] * len(part) for part in parts])
        if any(part.improved is not None for part in parts):
            improved = join([part.points(asked) for part, asked in zip(parts, values, strict=True)])
        return Results(join([p.scores for p in parts]), join([p.passes for p in parts]), details, improved)

    def points(self, asked: Values) -> Values:
        return asked if self.improved is None else self.improved

    def noted(self, note: str) -> "Results":
        details = self.details or [Detail() for _ in range(len(self))]
        return replace(self, details=[detail | {"note": note} for detail in details])

    def statuses(self) -> Array:
        """For each candidate, a position in `STATUSES`."""
        found = np.where(np.isfinite(self.scores).all(axis=1), COMPLETE, FAILED)
        for row, detail in enumerate(self.details or ()):
            if found[row] == COMPLETE and max(detail.get("constraints", ()), default=0) > 0:
                found[row] = INFEASIBLE
            elif detail.get("pruned"):
                found[row] = PRUNED
        return found

    def losses(self, scores: Sequence[Score]) -> Array:
        """The scores as strategies see them: lower is better, and a failure is NaN."""
        losses = np.where([score.maximize for score in scores], -self.scores, self.scores)
        losses[~np.isfinite(losses).all(axis=1)] = np.nan
        return losses


@dataclass(frozen=True)
class Finish:
    """What an objective adds to a run once the search has ended."""

    summary: dict[str, Any]
    """Entries for result.json."""
    files: dict[str, bytes]
    """The contents of model/."""


class Objective(ABC):
    """Something to optimise. It travels to workers by pickle, with its data."""

    space: Space
    scores: tuple[Score, ...]
    stacked = False
    """A result's last bits depend on the rest of its batch, so batches are computed whole."""
    cheap = False
    """A generation takes about as long as a message to a worker."""
    max_passes = 1.0
    """The most that one evaluation can cost, descents aside."""
    has_folders = False
    """Each trial may write to a folder of its own, named by its number, under `folders`."""
    folders: Path

    @abstractmethod
    def evaluate(self, batch: Batch) -> Results:
        """Score a batch. The same batch always gives the same results."""

    def one_by_one(self, batch: Batch) -> Generator[Results, None, None]:
        """Each candidate's results in turn, for a batch that needs no cut."""
        for row in range(len(batch)):
            yield self.evaluate(batch.take([row]))

    def cut(self, batch: Batch) -> list[Array] | None:
        """The rows of each task, from the spec alone; or None if any cut gives the same results."""
        return None

    def user_space(self) -> Mapping[str, Parameter]:
        """The parameters as the user gave them, with the objects of their choices."""
        return self.space.parameters if isinstance(self.space, Named) else {}

    def files(self) -> list[Path]:
        """The user's source files, which workers on other machines need."""
        return []

    def finish(self, leaders: "Leaders", passes: float, finishing: "Finishing | None" = None) -> "Job[Finish | None]":
        """Turn the best candidates into a tested model, if there is one. `passes` is the work spent."""
        yield from ()
        return None
