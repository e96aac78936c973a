"""What a user's function may know and do during one trial."""

import math
from dataclasses import replace
from itertools import pairwise
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from evoflock.objectives.attempts import Attempt
from evoflock.search.pruning import Cutoffs
from evoflock.search.results import Score

DENSE_POINTS = 500
"""Past so many points a curve is kept only where its step has grown by a hundredth."""
COUNTED = 3


class Pruned(Exception):
    """Ends a trial early. Its score is the best value that it reported, if it reported any."""

    metrics: dict[str, Any] = {}


def _number(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else value


class Trial:
    """The second argument of an objective that takes one."""

    number: int
    seed: int
    """The same whenever and wherever this trial of this run is computed."""
    device: str
    """Where to compute: "cpu", or "cuda" for the GPU that this worker was given."""

    def __init__(self, number: int, seed: int, device: str, attempt: Attempt, cutoffs: Cutoffs, score: Score) -> None:
        self.number, self.seed, self.device = number, seed, device
        self._attempt, self._cutoffs, self._score = attempt, cutoffs, score
        self._step, self._lowest = 0.0, math.inf
        self._first_reports: list[tuple[float, float]] = []
        self.curve: list[list[float]] = []
        self.pruned = False
        self.falls_short = False
        """It is pruned, or will be unless this was its last step."""

    @property
    def dir(self) -> Path:
        """A folder for checkpoints. It is still there when the trial is run again after a lost worker or a resume."""
        return self._attempt.checkpoint_folder()

    @property
    def best(self) -> float:
        """The best value reported so far, or NaN."""
        return self._score.from_loss(self._lowest) if self.curve else math.nan

    def _check_order(self, step: float, value: float, by_position: bool) -> None:
        """Optuna's `report` takes the value first. A step counts up, and a score does not."""
        first = self._first_reports
        first += [(step, value)] * (len(first) < COUNTED)
        values_count = (
            len(first) == COUNTED and first[0][1] in (0, 1) and first[2][1] == first[1][1] + 1 == first[0][1] + 2
        )
        steps_count = all(later[0] - earlier[0] == first[1][0] - first[0][0] > 0 for earlier, later in pairwise(first))
        by_type = isinstance(value, Integral) and isinstance(step, Real) and not isinstance(step, Integral)
        if by_position and (by_type or (values_count and not steps_count)):
            raise TypeError(
                "The order is trial.report(step, value), and these look like Optuna's (value, step). "
                "Swap them or, if they are right, name them: trial.report(step=..., value=...)."
            )

    def report(self, *positional: float, **named: float) -> None:
        """`report(step, value)` gives the score so far. It raises `Pruned` if other trials did much better."""
        step, value = _step_and_value(*positional, **named)
        self._check_order(step, value, by_position=not named)
        step, loss = float(step), self._score.as_loss(float(value))
        if not math.isfinite(step):
            raise ValueError(f"A reported step must be a finite number, but it is {step}.")
        self.catch_up(step)
        if not self.pruned:
            self._attempt.record(step, loss)
            self._take(step, loss, self._cutoffs)
        if self.pruned:
            raise Pruned

    def catch_up(self, step: float = math.inf) -> None:
        """Take in what an earlier attempt reported before this step, so that a checkpoint changes no decision."""
        # With live pruning, the driver has heard those reports already.
        for earlier_step, loss in self._attempt.earlier_reports(step):
            self._take(earlier_step, loss, replace(self._cutoffs, known=self._cutoffs.known or {}))

    def _take(self, step: float, loss: float, cutoffs: Cutoffs) -> None:
        if math.isfinite(loss):
            self._lowest = min(self._lowest, loss)
            if len(self.curve) < DENSE_POINTS or step >= 1.01 * self.curve[-1][0]:
                self.curve.append([step, loss])
        since, self._step = self._step, max(self._step, step)
        if self.falls_short:
            self.pruned = True
        elif cutoffs.prunes(since, step, self._lowest):
            # If this may be its last step, stopping would save nothing and lose its result. The next report tells.
            self.falls_short, self.pruned = True, step < cutoffs.last_step


def _step_and_value(step: Any, value: Any) -> tuple[Any, Any]:
    return _number(step), _number(value)
