"""What a user's function may know and do during one trial."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from pathlib import Path
from typing import Any

from evoflock.objectives.attempts import Attempt
from evoflock.search.pruning import Cutoffs
from evoflock.search.results import Score
from evoflock.search.stints import Stint

DENSE_POINTS = 500
"""Past so many points a curve is kept only where its step has grown by a hundredth."""
COUNTED = 3


class Pruned(Exception):
    """Ends a trial early. Its score is the best value that it reported, if it reported any."""

    metrics: dict[str, Any] = {}


class Paused(Pruned):
    """Ends a stint."""


def _number(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else value


def _rises_evenly(three: Sequence[float]) -> bool:
    return three[1] > three[0] and math.isclose(three[2] - three[1], three[1] - three[0])


class Trial:
    """The second argument of an objective that takes one."""

    number: int
    seed: int
    """The same whenever and wherever this trial of this run is computed."""
    device: str
    """Where to compute: "cpu", or "cuda" for the GPU that this worker was given."""

    def __init__(
        self,
        number: int,
        seed: int,
        device: str,
        attempt: Attempt,
        cutoffs: Cutoffs,
        score: Score,
        stint: Stint | None = None,
    ) -> None:
        self.number, self.seed, self.device = number, seed, device
        self._stint = stint
        self.latest = math.nan
        """The value last reported."""
        self._attempt, self._cutoffs, self._score = attempt, cutoffs, score
        self._step, self._lowest = 0.0, math.inf
        self._first_reports: list[tuple[float, float]] = []
        self.curve: list[list[float]] = []
        self.pruned = self.has_paused = False
        self.ends_by_itself = False
        """A script does, since by the time that its report is read it would be writing its next checkpoint."""
        self.falls_short = False
        """It is pruned, or will be unless this was its last step."""

    @property
    def dir(self) -> Path:
        """A folder for checkpoints. It is still there when the trial is run again after a lost worker or a resume."""
        return self._attempt.checkpoint_folder()

    @property
    def until(self) -> int | None:
        """Under `pbt` or `hyperband`: the step at which this trial pauses."""
        return self._stint.until if self._stint else None

    @property
    def best(self) -> float:
        """The best value reported so far, or NaN."""
        return self._score.from_loss(self._lowest) if self.curve else math.nan

    def check_order(self, ended: bool = False) -> None:
        """Optuna's `report` takes the value first. A step counts up, and a score does not."""
        if not self._first_reports or (len(self._first_reports) < COUNTED and not ended):
            return
        steps, values = zip(*self._first_reports, strict=True)
        whole_steps = all(isinstance(step, Integral) for step in steps)
        if len(steps) < COUNTED:
            swapped = not whole_steps and all(later > earlier for earlier, later in pairwise(values))
        else:
            steps_count = steps[0] < steps[1] < steps[2] and (whole_steps or _rises_evenly(steps))
            swapped = not steps_count and (_rises_evenly(values) or not whole_steps)
        if swapped and all(isinstance(value, Integral) for value in values):
            raise TypeError(
                "The order is trial.report(step, value), and these look like Optuna's (value, step). "
                "Swap them or, if they are right, name them: trial.report(step=..., value=...)."
            )

    def report(self, *positional: float, **named: float) -> None:
        """`report(step, value)` gives the score so far. It raises `Pruned` if other trials did much better."""
        step, value = _step_and_value(*positional, **named)
        if not named and len(self._first_reports) < COUNTED:
            self._first_reports.append((step, value))
            self.check_order()
        step, loss = float(step), self._score.as_loss(float(value))
        if not math.isfinite(step):
            raise ValueError(f"A reported step must be a finite number, but it is {step}.")
        if self._stint:
            self._report_in(self._stint, step, loss)
            return
        self.catch_up(step)
        if not self.pruned:
            self._attempt.record(step, loss)
            self._take(step, loss, self._cutoffs)
        if self.pruned:
            raise Pruned

    def _report_in(self, stint: Stint, step: float, loss: float) -> None:
        if step < stint.since:
            raise RuntimeError(
                f"This trial goes on after step {stint.since}, but reported step {step:g}. "
                "Load the checkpoint in trial.dir, and count on from its step."
            )
        self._take(step, loss, self._cutoffs)
        self.latest = self._score.from_loss(loss)
        self.has_paused = step >= stint.until
        # A last stint may go on to return a value.
        if step > stint.until or (self.has_paused and not (stint.is_last or self.ends_by_itself)):
            raise Paused

    def catch_up(self, step: float = math.inf) -> None:
        """Take in what an earlier attempt reported before this step, so that a checkpoint changes no decision."""
        # With live pruning, the driver has heard those reports already.
        for earlier_step, loss in self._attempt.earlier_reports(step):
            self._take(earlier_step, loss, replace(self._cutoffs, known=self._cutoffs.known or {}))

    @property
    def may_go_on(self) -> bool:
        """False at the step at which complete trials have ended."""
        return self._step != self._cutoffs.last_step

    def _take(self, step: float, loss: float, cutoffs: Cutoffs) -> None:
        if math.isfinite(loss):
            self._lowest = min(self._lowest, loss)
            if len(self.curve) < DENSE_POINTS or step >= 1.01 * self.curve[-1][0]:
                self.curve.append([step, loss])
        since, self._step = self._step, max(self._step, step)
        if self.falls_short:
            self.pruned = step > since
        elif cutoffs.prunes(since, step, self._lowest):
            # If this may be its last step, stopping would save nothing and lose its result. The next report tells.
            self.falls_short, self.pruned = True, cutoffs.surely_more_after(step)


def _step_and_value(step: Any, value: Any) -> tuple[Any, Any]:
    return _number(step), _number(value)
