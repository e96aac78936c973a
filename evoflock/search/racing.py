"""Stops a candidate once its first folds leave it little chance against the leader."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evoflock.search.pruning import Cutoffs, Pruner

DOUBT = 1.3
"""Standard errors by which a candidate may trail. An equal of the leader is stopped at a fold one time in ten."""
RIVALS = 6
"""So many of the best show how the difference between two good candidates varies from fold to fold."""


@dataclass(frozen=True)
class Standings(Cutoffs):
    lowest: float = math.inf
    """The leader's mean loss."""
    hardness: Sequence[float] = ()
    """How far each fold's loss lies above the mean. The leader's own would hold the luck that made it the leader."""
    spread: float = 0.0

    def expected(self, losses: Sequence[float]) -> float:
        """The mean over all folds of a candidate with these first losses."""
        return float(np.mean(losses) - np.mean(self.hardness[: len(losses)]))

    def is_hopeless(self, losses: Sequence[float]) -> bool:
        done, folds = len(losses), len(self.hardness)
        if done >= folds:
            return False
        error = self.spread * math.sqrt(1 / done - 1 / folds)
        return self.expected(losses) - self.lowest > DOUBT * error + 1e-12


class Race(Pruner):
    """A curve holds a candidate's loss on each fold that it ran."""

    def __init__(self, folds: int) -> None:
        super().__init__(after=folds, factor=2)
        self._folds, self._best = folds, list[list[float]]()

    def add(self, curve: Sequence[Sequence[float]]) -> None:
        if len(curve) == self._folds:
            self._best = sorted([*self._best, [loss for _, loss in curve]], key=sum)[:RIVALS]

    def cutoffs(self) -> Standings:
        if not self._best or self._folds < 2:
            return Standings()
        best = np.array(self._best)
        hardness = best.mean(axis=0) - best.mean()
        # The leader's own variance stands in for one rival, so that the first few do not decide alone.
        variances = [*np.var(best[:1], axis=1, ddof=1), *np.var(best[1:] - best[0], axis=1, ddof=1)]
        return Standings(lowest=float(best[0].mean()), hardness=hardness.tolist(), spread=math.sqrt(np.mean(variances)))
