"""What the loop is asked to do, and how far it has come."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from evoflock.search.errors import RunError
from evoflock.search.leaders import Leaders
from evoflock.search.objective import Batch, Detail, Objective, Results
from evoflock.search.space import Named, Space, Values
from evoflock.search.strategy import Context, Strategy, StrategySettings

MAX_FIRST_FAILURES = 32
"""A run stops when this many candidates have failed before any has succeeded."""
MAX_IDLE_ROUNDS = 200
STALLED = f"stalled: {MAX_IDLE_ROUNDS} rounds in a row brought no new candidate"


@dataclass(frozen=True)
class Recipe:
    """Makes the run's strategy, on the driver or in a worker."""

    kind: type[Strategy]
    settings: StrategySettings
    seed: int
    start: Sequence[Any] = ()
    """Points to try first. Named ones may leave parameters out."""

    def make(self, objective: Objective, island: int = 0) -> Any:
        return self.kind(Context(objective.space, self.seed, objective.scores, island), self.settings)

    def opened(self, space: Space, values: Values, asked: int) -> Values:
        """`values` with starting points in the first places, given how many candidates were `asked` before."""
        given = self.start[asked : asked + len(values)]
        if not len(given):
            return values
        if not isinstance(space, Named):
            return np.concatenate([np.array(given), values[len(given) :]])
        middle = {name: parameter.decode(np.array([0.5]))[0] for name, parameter in space.free.items()}
        points = [space.complete(middle | drawn | point) for drawn, point in zip(values, given, strict=False)]
        return [*points, *values[len(given) :]]


@dataclass(frozen=True)
class Plan:
    objective: Objective
    recipe: Recipe
    budget: int
    budget_passes: float | None = None
    timeout_s: float | None = None
    trial_timeout_s: float | None = None
    schedule: Literal["rounds", "async"] = "rounds"
    keep_trials: int = 3


@dataclass
class Tally:
    """The evaluations that count towards the budget."""

    leaders: Leaders
    evaluations: int = 0
    failures: int = 0
    passes: float = 0.0
    first_failure: Detail | None = None
    stopped: str | None = None
    """Why the search ended: "budget", "timeout", or the strategy's own words."""
    findings: dict[str, Any] = field(default_factory=dict)
    uncounted: int = 0
    """Finished evaluations that will count once earlier ones have finished."""

    @property
    def finished(self) -> int:
        return self.evaluations + self.uncounted

    def add(self, batch: Batch, results: Results) -> None:
        failed = ~np.isfinite(results.scores).all(axis=1)
        if self.first_failure is None and failed.any():
            self.first_failure = results.details[int(failed.argmax())] if results.details else {}
        self.evaluations += len(batch)
        self.failures += int(failed.sum())
        self.passes += float(results.passes.sum())
        self.leaders.add(batch, results)

    def require_success(self, after: int = 1) -> None:
        """End the run if `after` candidates or more were tried, and none has a score."""
        if self.evaluations >= after and not len(self.leaders):
            first = self.first_failure or {}
            cause = first.get("traceback") or first.get("error") or "Its score was not a finite number."
            raise RunError(f"All {self.evaluations} trials failed. The first:\n{cause}")


Watcher = Callable[[Tally], None]
