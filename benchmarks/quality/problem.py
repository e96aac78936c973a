"""What the optimisers are given, and how a run on it is judged."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evoflock.search.space.named import Named

FLOOR = 1e-3
"""Added to every regret, which is a share of a random point's. Digits beyond it earn nothing."""


@dataclass
class Problem:
    space: dict
    loss: Callable
    """Of a dict: a number, NaN where it fails, or a tuple for several objectives."""
    lowest: float | None = None
    """None where only the lowest that any run found is known."""
    noise: float = 0.0
    """The standard deviation added to each score. Regret is judged without it."""
    constraints: Callable | None = None
    objectives: int = 1

    def random_points(self, count):
        space = Named(self.space)
        return space.actual(space.decode(np.random.default_rng(0).random((count, space.size))))

    def is_feasible(self, params):
        return self.constraints is None or max(self.constraints(params)) <= 0


class Attempt:
    """One run's view of a problem. It keeps each trial's true loss, NaN if it is infeasible, and the score shown."""

    def __init__(self, problem, seed):
        self.problem, self._random = problem, np.random.default_rng([seed, 1])
        self.truths, self.shown = [], []

    def __call__(self, params):
        truth = self.problem.loss(params)
        shown = truth + self.problem.noise * self._random.normal() if self.problem.noise else truth
        self.truths.append(truth if self.problem.is_feasible(params) else np.nan)
        self.shown.append(shown)
        return shown

    def after(self, trials):
        """The true loss of the trial that looked best."""
        truths = np.array(self.truths[:trials])
        if np.isnan(truths).all():
            return np.inf
        return float(truths[np.where(np.isnan(truths), np.inf, self.shown[:trials]).argmin()])
