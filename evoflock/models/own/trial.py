"""What a user's function may know and do during one trial."""

import math
from pathlib import Path

from evoflock.search.pruning import Cutoffs

DENSE_POINTS = 500
"""Past so many points a curve is kept only where its step has grown by a hundredth."""


class Pruned(Exception):
    """Ends a trial early. Its score is the best value that it reported."""


class Trial:
    """The second argument of an objective that takes one."""

    number: int
    seed: int
    """The same whenever and wherever this trial of this run is computed."""
    device: str
    """Where to compute: "cpu", or "cuda" for the GPU that this worker was given."""

    def __init__(self, number: int, seed: int, device: str, folder: Path, cutoffs: Cutoffs, maximize: bool) -> None:
        self.number, self.seed, self.device = number, seed, device
        self._folder, self._cutoffs, self._sign = folder, cutoffs, -1.0 if maximize else 1.0
        self._step, self._lowest = 0.0, math.inf
        self.curve: list[list[float]] = []
        self.pruned = False

    @property
    def dir(self) -> Path:
        """A folder for checkpoints. It is still there when the trial is run again after a lost worker or a resume."""
        self._folder.mkdir(parents=True, exist_ok=True)
        return self._folder

    @property
    def best(self) -> float:
        """The best value reported so far, or NaN."""
        return self._sign * self._lowest if self.curve else math.nan

    def report(self, step: float, value: float) -> None:
        """Give the score so far. It raises `Pruned` if other trials did much better by this step."""
        step, loss = float(step), self._sign * float(value.item() if hasattr(value, "item") else value)
        if not math.isfinite(step):
            raise ValueError(f"A reported step must be a finite number, but it is {step}.")
        if math.isfinite(loss):
            self._lowest = min(self._lowest, loss)
            if len(self.curve) < DENSE_POINTS or step >= 1.01 * self.curve[-1][0]:
                self.curve.append([step, loss])
        since, self._step = self._step, max(self._step, step)
        if self.pruned or self._cutoffs.prunes(since, step, self._lowest):
            self.pruned = True
            raise Pruned
