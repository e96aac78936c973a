"""Scoring one batch as a task, and what to do when that task faults."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evoflock.search.executor import Fault
from evoflock.search.objective import Batch, Detail, Objective, Results
from evoflock.search.space import Array


def score(objective: Objective, batch: Batch) -> Results:
    return objective.evaluate(batch)


def within(objective: Objective, parts: Sequence[Array], wanted: Array) -> list[Array]:
    """The tasks that cover the `wanted` rows: whole stacks, or else just those rows."""
    needed = [rows for rows in parts if wanted[rows].any()]
    return needed if objective.stacked else [rows[wanted[rows]] for rows in needed]


def halves(batch: Batch) -> list[Batch]:
    return [batch.take(rows) for rows in np.array_split(np.arange(len(batch)), 2)]


def failed(objective: Objective, fault: Fault) -> Results:
    """The result of a lone candidate whose task faulted."""
    detail = Detail(error=fault.message, traceback=fault.traceback)
    return Results(np.full((1, len(objective.scores)), np.nan), np.zeros(1), [detail])


def noted(results: Results, note: str) -> Results:
    details = results.details or [Detail() for _ in range(len(results))]
    return replace(results, details=[detail | {"note": note} for detail in details])
