"""Scores a batch through tasks, and narrows a fault down to the candidate that caused it."""

import errno
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from evoflock.search.executor import Done, Task, Workflow
from evoflock.search.objective import Objective
from evoflock.search.results import Batch, Results
from evoflock.search.space.base import Array

TASK_S = 0.05
"""Quick, independent candidates are bundled into tasks of about this length."""

Arrival = Callable[[Batch, Results, Done], None]


def score(objective: Objective, batch: Batch) -> Results:
    return objective.evaluate(batch)


class Scorer:
    def __init__(
        self,
        objective: Objective,
        timeout_s: float | None = None,
        trial_timeout_s: float | None = None,
        folders: Path | None = None,
    ) -> None:
        self.objective, self.trial_timeout_s, self.folders = objective, trial_timeout_s, folders
        self.deadline = time.monotonic() + timeout_s if timeout_s else math.inf
        self.listener: Callable[[Any], Any] | None = None
        self.is_wanted: Callable[[], bool] | None = None
        self.seconds_each = math.inf
        self._begun = False

    @property
    def is_late(self) -> bool:
        """However short its timeout, a run tries something."""
        return self._begun and time.monotonic() > self.deadline

    def timed(self, seconds: float, candidates: int) -> None:
        each, self._begun = max(seconds / max(1, candidates), 1e-6), True
        # It rises at once and falls slowly, since a failed or pruned trial says little about the next.
        self.seconds_each = each if self.seconds_each == math.inf else max(each, (3 * self.seconds_each + each) / 4)

    def task(self, function: Callable[..., Any], args: tuple[Any, ...], size: int, later: float) -> Task:
        """For `size` candidates, after which the budget has about `later` more."""
        if self.deadline < math.inf:
            each = self.seconds_each if self.seconds_each < math.inf else TASK_S
            later = min(later, (self.deadline - time.monotonic()) / each)
        start_by, self._begun = self.deadline if self._begun else None, True
        followers = max(0.0, later) / size
        return Task(
            self.objective, function, args, self.trial_timeout_s, start_by, followers, self.listener, self.is_wanted
        )

    def score(self, batch: Batch, wanted: Array, left: float, arrived: Arrival) -> Workflow[None]:
        """Pass on the results of the `wanted` rows as they come, unless the run's time is up first.

        `left` is about how many candidates the run has to score, from this batch on.
        """
        bundle = 1 if self.trial_timeout_s else max(1, int(TASK_S / self.seconds_each))
        parts, note = self.objective.cut(batch, wanted, bundle), ""
        running: dict[Task, tuple[Array, str]] = {}
        while parts or running:
            tasks = {self.task(score, (batch.take(rows),), len(rows), left - rows[-1] - 1): rows for rows in parts}
            running |= {task: (rows, note) for task, rows in tasks.items()}
            done = yield list(tasks)
            parts, note = self._take(done, *running.pop(done.task), arrived)

    def _take(self, done: Done, rows: Array, note: str, arrived: Arrival) -> tuple[list[Array], str]:
        """Gives the rows of the tasks that must follow this one, and the note for their results."""
        results, fault = done.value, done.fault
        if fault and fault.kind == "expired":
            return [], ""
        if fault and fault.kind == "disk":
            raise OSError(errno.ENOSPC, fault.message)
        if fault and len(rows) > 1:
            return self.objective.cut_after(fault.kind, rows)
        if fault:
            results = Results.failure(self.objective.scores, 0.0, fault.message, fault.traceback)
            note = "" if fault.kind == "error" else fault.kind
        self.timed(done.seconds, len(results))
        arrived(done.task.args[0].take(range(len(results))), results.noted(note) if note else results, done)
        # What a bundle did not get to proved slow, so each of those is a task of its own.
        return list(rows[len(results) :, None]), ""
