"""How promising a candidate is: the log of its expected gain, times the chance that it is feasible."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr

from evoflock.search.results import FAILED
from evoflock.search.space.base import Array
from evoflock.strategies.cube import nearest_failed
from evoflock.strategies.surrogate.history import FAILURE, History
from evoflock.strategies.surrogate.models import LocalModel, LossModel
from evoflock.strategies.surrogate.process import Process

WIDENING, ROUGH_WIDENING = 1.5, 2.5
"""A fitted process is surer than it should be, since its own proposals chose its data."""
LEAST_GAIN = 0.02
"""As a share of the signal's standard deviation. Without it a search polishes the first basin that it finds."""
PROHIBITIVE = 1e8
DIRECTIONS, DRAWS = 64, 8
NADIR, BEYOND_NADIR = 0.9, 1.2
"""The worst corner lies this far beyond the front, or beyond this quantile of each loss."""
CAUTION = 8
"""The power of the chance of not failing. With 1, a third of the trials beside a region that fails land in it."""


def log_improvement(mean: Array, spread: Array, best: float) -> Array:
    """The log of the expected improvement, in a form that keeps its slope far from any (Ament and others, 2023)."""
    gap = ((best - mean) / spread).clip(-1e4, None)
    near, far = gap.clip(-1, None), gap.clip(None, -1)
    direct = np.log(np.exp(-(near**2) / 2) / np.sqrt(2 * np.pi) + near * ndtr(near))
    tail = -(far**2) / 2 - np.log(2 * np.pi) / 2 + np.log1p(far * np.sqrt(np.pi / 2) * erfcx(-far / np.sqrt(2)))
    return np.asarray(np.where(gap > -1, direct, tail) + np.log(spread))


class Gain(ABC):
    @abstractmethod
    def __call__(self, features: Array) -> Array:
        """Its log, for each row."""

    @abstractmethod
    def believe(self, features: Array, feasible: Array) -> None:
        """Take it that these points will come out as predicted."""


class Improvement(Gain):
    """On the best feasible loss. The noise counts as doubt, since a rough loss may be low at any new point."""

    def __init__(self, model: LossModel, widening: float, bold: bool = True) -> None:
        self.process, self.widening = model.process, widening
        self.best = model.best - bold * LEAST_GAIN * np.sqrt(self.process.variance)

    def __call__(self, features: Array) -> Array:
        mean, spread = self.process.predict(features)
        doubt = np.sqrt(spread**2 + self.process.noise * self.process.variance)
        return log_improvement(mean, self.widening * doubt, self.best)

    def believe(self, features: Array, feasible: Array) -> None:
        self.best = self.process.predict(features)[0][feasible].min(initial=self.best)
        self.process.believe(features)


class LocalImprovement(Improvement):
    """It falls away steeply beyond the region in which its model is trusted."""

    def __init__(self, local: LocalModel) -> None:
        super().__init__(local.model, widening=1, bold=False)
        self.reach = local.reach

    def _beyond(self, features: Array) -> Array:
        return np.asarray((np.linalg.norm((features - self.process.centre) / self.reach, axis=1) - 1).clip(0))

    def __call__(self, features: Array) -> Array:
        return np.asarray(super().__call__(features) - PROHIBITIVE * self._beyond(features))

    def believe(self, features: Array, feasible: Array) -> None:
        super().believe(features, feasible & (self._beyond(features) == 0))


class FrontGain(Gain):
    """In hypervolume. That is the mean over rays from the worst corner of a power of how far the front reaches."""

    def __init__(self, models: Sequence[LossModel], losses: Array, front: Array, random: np.random.Generator) -> None:
        self.models, self.ideal = models, front.min(axis=0)
        nadir = np.maximum(front.max(axis=0), np.nanquantile(losses, NADIR, axis=0))
        self.span = np.where(nadir > self.ideal, nadir - self.ideal, 1) * BEYOND_NADIR
        rays = np.abs(random.normal(size=(DIRECTIONS, len(models))))
        self.rays = rays / np.linalg.norm(rays, axis=1, keepdims=True)
        self.reached = self._reach(front).max(axis=0)
        draws = random.normal(size=(DRAWS // 2, len(models)))
        self.draws = np.vstack([draws, -draws])

    def _reach(self, losses: Array) -> Array:
        """For each row of losses, along each ray."""
        gains = 1 - (losses - self.ideal) / self.span
        reach = gains[:, :1] / self.rays[:, 0]
        for at in range(1, len(self.models)):
            np.minimum(reach, gains[:, at, None] / self.rays[:, at], out=reach)
        return np.asarray(reach)

    def _losses(self, features: Array, draws: Array) -> Array:
        """Shape (candidates, draws, objectives)."""
        columns = []
        for model, normal in zip(self.models, draws.T, strict=True):
            mean, spread = model.process.predict(features)
            columns.append(model.warp.undo(mean[:, None] + spread[:, None] * normal, model.shape.offset))
        return np.stack(columns, axis=2)

    def __call__(self, features: Array) -> Array:
        count = len(self.models)
        beyond = self._reach(self._losses(features, self.draws).reshape(-1, count)) - self.reached
        beyond = beyond.reshape(len(features), -1, DIRECTIONS)
        gain = (beyond.clip(0) @ self.reached.clip(0.1) ** (count - 1)).mean(axis=1)
        # Among those that gain nothing, the nearer to the front the better.
        return np.asarray(np.where(gain > 0, np.log(gain + 1e-12), np.log(1e-12) + beyond.max(axis=(1, 2))))

    def believe(self, features: Array, feasible: Array) -> None:
        expected = self._losses(features[feasible], np.zeros((1, len(self.models))))[:, 0]
        self.reached = np.vstack([self.reached, self._reach(expected)]).max(axis=0)
        for model in self.models:
            model.process.believe(features)


class Promise:
    """Without a `gain`, while nothing is feasible, it is the chance alone."""

    def __init__(self, gain: Gain | None, conditions: Mapping[int, Process], history: History) -> None:
        self.gain, self.conditions = gain, conditions
        self._tried, self._failed = history.features, history.statuses == FAILED

    def __call__(self, features: Array) -> Array:
        total = self.gain(features) if self.gain else np.zeros(len(features))
        for column, condition in self.conditions.items():
            mean, spread = condition.predict(features)
            total += (CAUTION if column == FAILURE else 1) * log_ndtr(-mean / spread)
        # Once a search has converged, the only doubt left would otherwise draw it to where trials fail.
        return np.asarray(total - PROHIBITIVE * nearest_failed(features, self._tried, self._failed))

    def believe(self, features: Array) -> None:
        """These points are being scored."""
        feasible = np.ones(len(features), bool)
        for condition in self.conditions.values():
            feasible &= condition.predict(features)[0] <= 0
            condition.believe(features)
        if self.gain:
            self.gain.believe(features, feasible)
