"""Stops a candidate once its first folds leave it little chance against the leader's on the same folds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evoflock.search.pruning import Cutoffs, Pruner

DOUBT = 0.7
"""Standard errors by which a candidate may trail. An equal of the leader is stopped at a fold one time in four."""
RIVALS = 6
"""So many of the best show how the difference between two good candidates varies from fold to fold."""


@dataclass(frozen=True)
class Standings(Cutoffs):
    leader: Sequence[float] = ()
    """Its loss on each fold."""
    spread: float = 0.0

    def expected(self, losses: Sequence[float]) -> float:
        """The mean over all folds of a candidate with these first losses. Some folds are harder than others."""
        return float(np.mean(self.leader) + np.mean(losses) - np.mean(self.leader[: len(losses)]))

    def is_hopeless(self, losses: Sequence[float]) -> bool:
        done, folds = len(losses), len(self.leader)
        if done >= folds:
            return False
        error = self.spread * math.sqrt(1 / done - 1 / folds)
        return self.expected(losses) - float(np.mean(self.leader)) > DOUBT * error + 1e-12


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
        leader, *rivals = np.array(self._best)
        # The leader's own variance stands in for one rival, so that the first few do not decide alone.
        variances = [leader.var(ddof=1), *((rival - leader).var(ddof=1) for rival in rivals)]
        return Standings(leader=self._best[0], spread=math.sqrt(np.mean(variances)))
