"""How far a search has come."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evoflock.search.errors import RunError
from evoflock.search.leaders import Leaders
from evoflock.search.results import COMPLETE, FAILED, INFEASIBLE, Batch, Detail, Results
from evoflock.search.stints import STRANDED

MAX_FIRST_MISTAKES, MAX_FIRST_FAILURES = 32, 10_000
"""A run without a score stops after so many candidates: if all met one mistake in the code, and otherwise."""
MISTAKE = re.compile(
    r"\b(Name|UnboundLocal|Import|ModuleNotFound|Syntax|Indentation|FileNotFound)Error: |trial\.report\(step, value\)"
    r"|AttributeError: (?!'NoneType')"
    r"|^CommandError: The command (printed no|ended with code (2|126|127)\b)"
)
"""Errors that say the code cannot work, and not that some parameters are bad."""


@dataclass
class Tally:
    """The evaluations that count towards the budget."""

    leaders: Leaders
    evaluations: int = 0
    failures: int = 0
    passes: float = 0.0
    first_failure: Detail | None = None
    other_failures: int = 0
    """Those whose error differs from the first."""
    infeasible: int = 0
    last_trial: int = -1
    stopped: str | None = None
    """Why the search ended: "budget", "timeout", or the strategy's own words."""
    findings: dict[str, Any] = field(default_factory=dict)
    uncounted: int = 0
    """Finished evaluations that will count once earlier ones have finished."""
    unscored: Callable[[int], list[tuple[int, Any]]] | None = None
    """Gives the first so many trials that have been asked and have not ended, with their points."""

    @property
    def finished(self) -> int:
        return self.evaluations + self.uncounted

    def add(self, batch: Batch, results: Results) -> None:
        statuses = results.statuses
        self.evaluations += len(batch)
        self.last_trial = max(self.last_trial, int(batch.trials[-1]))
        self.passes += float(results.passes.sum())
        self.leaders.add(batch, results)
        if statuses.any():
            self.infeasible += int(np.count_nonzero(statuses == INFEASIBLE))
            for row in np.flatnonzero(statuses == FAILED):
                self._count_failures(results.each_detail()[row], 1)

    def merge(self, other: "Tally") -> None:
        self.evaluations += other.evaluations
        self.passes += other.passes
        self.infeasible += other.infeasible
        self.last_trial = max(self.last_trial, other.last_trial)
        self.leaders.merge(*other.leaders.state())
        if other.first_failure is not None:
            self._count_failures(other.first_failure, other.failures, other.other_failures)

    def _count_failures(self, first: Detail, failures: int, unlike_the_first: int = 0) -> None:
        if self.first_failure is None:
            self.first_failure = first
        self.failures += failures
        self.other_failures += unlike_the_first if _cause(first) == _cause(self.first_failure) else failures

    def is_hopeless(self, islands: int = 1) -> bool:
        if len(self.leaders) or self.failures < self.evaluations:
            return False
        one_mistake = not self.other_failures and MISTAKE.search((self.first_failure or {}).get("error", ""))
        return self.evaluations >= (MAX_FIRST_MISTAKES * islands if one_mistake else MAX_FIRST_FAILURES)

    def require_success(self) -> None:
        """End the run if no candidate has a score that counts."""
        if self.stopped == STRANDED and COMPLETE not in self.leaders.statuses and self.first_failure:
            cause = self.first_failure.get("traceback") or self.first_failure.get("error")
            raise RunError(f"No training reached its last step. The first failure:\n{cause}")
        # A pruned trial has not stated its constraints.
        unproven = self.infeasible and COMPLETE not in self.leaders.statuses
        if (len(self.leaders) and not unproven) or not self.evaluations:
            return
        if self.infeasible:
            raise RunError(f"None of the {self.evaluations} trials met the constraints. A resume can try more.")
        if self.first_failure is None:
            raise RunError(f"All {self.evaluations} trials were pruned before they had a score.")
        cause = self.first_failure.get("traceback") or self.first_failure.get("error")
        count = "All" if self.failures == self.evaluations else f"No trial has a score: {self.failures} of"
        raise RunError(
            f"{count} {self.evaluations} trials failed. The first:\n{cause or 'Its score was not a finite number.'}"
        )


def _cause(detail: Detail) -> str:
    """The error without its numbers, which may be those of the candidate."""
    return re.sub(r"[-+.\de]*\d", "", detail.get("error", ""))


Watcher = Callable[[Tally], None]
