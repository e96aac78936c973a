"""The first protocol: an objective scores batches of candidates."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from evoflock.search.errors import InputError
from evoflock.search.executor import Task, Workflow, gather
from evoflock.search.leaders import Leaders
from evoflock.search.pruning import Pruner
from evoflock.search.results import Batch, Results, Score
from evoflock.search.space.base import Array, Space


@dataclass(frozen=True)
class Finishing:
    """How a run ends, where that may differ without changing its scores."""

    report: bool = True
    """Write report.html, and compute what only it shows."""
    shared: dict[Hashable, Any] = field(default_factory=dict)
    """Baselines by all that decides them. Runs that are given one dict compute each of them once."""
    products: Mapping[int, bytes] = field(default_factory=dict)
    """What the leaders and the first trials made."""

    def gather(self, common: Mapping[Hashable, Task], own: list[Task]) -> Workflow[tuple[list[Any], list[Any]]]:
        """The values of both kinds of task. A `common` one is run only if no run has finished it before."""
        missing = [key for key in common if key not in self.shared]
        values = yield from gather([*(common[key] for key in missing), *own])
        self.shared.update(zip(missing, values, strict=False))
        return [self.shared[key] for key in common], values[len(missing) :]


@dataclass(frozen=True)
class Finish:
    """What an objective adds to a run once the search has ended."""

    summary: dict[str, Any]
    """Entries for result.json."""
    files: dict[str, bytes]
    """The contents of model/."""


class Objective(ABC):
    """Something to optimise. It travels to workers by pickle, with its data.

    Unless a subclass says otherwise, a candidate's result does not depend on which others share its task.
    """

    space: Space
    scores: tuple[Score, ...]
    is_rough = False
    """Known to differ by chance between near points."""
    max_passes = 1.0
    """The most that one evaluation can cost, descents aside."""

    @abstractmethod
    def evaluate(self, batch: Batch) -> Results:
        """Score one task's batch, or at least its first candidate. The same batch always gives the same results."""

    def in_a_row(self) -> AbstractContextManager[Any]:
        """Around many evaluations in one task, for what need not be done between them."""
        return nullcontext()

    def check_stints(self, changing: Collection[str]) -> None:
        """Refuse, unless a training can pause and then go on with other values of these parameters."""
        raise InputError("This strategy pauses trainings, so it needs a function, a command or an architecture search.")

    def unpack(self, checkpoint: bytes, folder: Path) -> None:
        """Give the user the files of a leader's checkpoint, if it has any."""
        return

    def pruner(self, after: int, factor: int) -> Pruner:
        return Pruner(after, factor)

    def cut(self, batch: Batch, wanted: Array, bundle: int) -> list[Array]:
        """The rows of tasks that cover the `wanted` ones. About `bundle` candidates would make a task worth sending."""
        parts = np.array_split(np.arange(len(batch)), math.ceil(len(batch) / bundle))
        return [rows[wanted[rows]] for rows in parts if wanted[rows].any()]

    def cut_after(self, fault: str, rows: Array) -> tuple[list[Array], str]:
        """Smaller tasks for the rows of one that met a fault, and the note that their results are to carry."""
        return list(rows[:, None]), ""

    def finish(self, leaders: Leaders, passes: float, finishing: Finishing) -> Workflow[Finish | None]:
        """Turn the best candidates into a tested model, if there is one. `passes` is the work spent."""
        yield from ()
        return None


def halves(fault: str, rows: Array) -> tuple[list[Array], str]:
    """`cut_after` for candidates that are computed together, whose last bits may then differ."""
    return np.array_split(rows, 2), f"split from its batch: {fault}"
