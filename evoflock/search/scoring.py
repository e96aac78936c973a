"""Scores a batch through tasks, and narrows a fault down to the candidate that caused it."""

import errno
import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from evoflock.search.errors import printable
from evoflock.search.executor import Done, Fault, Job, Task
from evoflock.search.objective import Batch, Detail, Objective, Results
from evoflock.search.plan import Plan
from evoflock.search.space import Array

TASK_S = 0.05
"""Quick, independent candidates are bundled into tasks of about this length."""
LONGEST_BUNDLE_S = 0.5
"""A bundle that proves slower hands back what it has."""

Arrival = Callable[[Batch, Results, Done], None]


def score(objective: Objective, batch: Batch) -> Results:
    return objective.evaluate(batch)


def score_some(objective: Objective, batch: Batch) -> Results:
    """The results of the first candidates: at least one, and all if they are quick."""
    parts, began = [], time.monotonic()
    with closing(objective.one_by_one(batch)) as each:
        for results in each:
            parts.append(results)
            if time.monotonic() - began > LONGEST_BUNDLE_S:
                break
    return Results.join(parts, [batch.values[row : row + 1] for row in range(len(parts))])


def within(objective: Objective, parts: Sequence[Array], wanted: Array) -> list[Array]:
    """The tasks that cover the `wanted` rows: whole stacks, or else just those rows."""
    needed = [rows for rows in parts if wanted[rows].any()]
    return needed if objective.stacked else [rows[wanted[rows]] for rows in needed]


def scored(batch: Batch, results: Results, done: Done) -> dict[str, Any]:
    """The fields of the journal's record for these results."""
    facts = {"seconds": done.seconds, "worker": done.worker, "time": time.time()}
    return {"trials": batch.trials.tolist(), "results": vars(results)} | facts


def _failed(objective: Objective, fault: Fault) -> Results:
    detail = Detail(error=printable(fault.message), traceback=printable(fault.traceback))
    return Results(np.full((1, len(objective.scores)), np.nan), np.zeros(1), [detail])


class Scorer:
    def __init__(self, plan: Plan, listener: Callable[[Any], Any] | None = None) -> None:
        self.plan, self.objective, self.listener = plan, plan.objective, listener
        self.deadline = time.monotonic() + plan.timeout_s if plan.timeout_s else math.inf
        self.seconds_each = math.inf
        self.begun = False

    def timed(self, seconds: float, candidates: int) -> None:
        each = max(seconds / max(1, candidates), 1e-6)
        # It rises at once and falls slowly, since a failed or pruned trial says little about the next.
        self.seconds_each = each if self.seconds_each == math.inf else max(each, (3 * self.seconds_each + each) / 4)

    def affordable(self, candidates: float) -> float:
        """How many of so many can be expected to start before the time is up."""
        if self.deadline == math.inf:
            return candidates
        each = self.seconds_each if self.seconds_each < math.inf else TASK_S
        return min(candidates, max(0.0, self.deadline - time.monotonic()) / each)

    def score(self, batch: Batch, wanted: Array, left: float, arrived: Arrival) -> Job[None]:
        """Pass on the results of the `wanted` rows as they come, unless the run's time is up first.

        `left` is about how many candidates the run has to score, from this batch on.
        """
        parts = self.objective.cut(batch)
        function = score_some if parts is None else score
        if parts is None:
            size = 1 if self.plan.trial_timeout_s else max(1, int(TASK_S / self.seconds_each))
            parts = np.array_split(np.arange(len(batch)), math.ceil(len(batch) / size))
        running: dict[Task, tuple[Array, str]] = {}

        def task(rows: Array, note: str = "") -> Task:
            # However short its timeout, a run tries something.
            start_by, self.begun = self.deadline if self.begun else None, True
            followers = self.affordable(max(0.0, left - rows[-1] - 1)) / len(rows)
            timeout_s = self.plan.trial_timeout_s
            made = Task(self.objective, function, (batch.take(rows),), timeout_s, start_by, followers, self.listener)
            running[made] = rows, note
            return made

        tasks = [task(rows) for rows in within(self.objective, parts, wanted)]
        while running:
            done = yield tasks
            (rows, note), results, fault, tasks = running.pop(done.task), done.value, done.fault, []
            if fault and fault.kind == "expired":
                continue
            if fault and fault.kind == "disk":
                raise OSError(errno.ENOSPC, fault.message)
            if fault and len(rows) > 1 and function is score:
                tasks = [task(half, f"split from its batch: {fault.kind}") for half in np.array_split(rows, 2)]
                continue
            if fault and len(rows) == 1:
                results, note = _failed(self.objective, fault), "" if fault.kind == "error" else fault.kind
            count = 0 if results is None else len(results)
            if count:
                self.timed(done.seconds, count)
                arrived(batch.take(rows[:count]), results.noted(note) if note else results, done)
            tasks = [task(rows[at : at + 1]) for at in range(count, len(rows))]
