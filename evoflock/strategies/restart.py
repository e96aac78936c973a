"""The restart search of Ayupov, Goncharov and Lukyanov: descend again and again until the lowest minimum recurs.

The radius rule is reconstructed. Starts are drawn around the best minimum, from a box that narrows after a round
that found a lower one and widens after a round that did not.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from evoflock.search.results import INFEASIBLE_FROM, Results
from evoflock.search.space.base import Space, Values
from evoflock.search.strategy import Context, Strategy, StrategySettings

SMALLEST_SCALE = 1e-3
"""Near zero, the tolerance is relative to this."""
REPORTED_MINIMA = 200


class RestartSettings(StrategySettings):
    recurrences: int = Field(5, ge=0)
    tolerance: float = Field(1e-3, ge=0)
    narrow: float = Field(0.25, gt=0, le=1)
    widen: float = Field(2.0, gt=1)
    min_radius: float = Field(0.1, gt=0, le=1)


class Restart(Strategy):
    """Minima are told apart by their loss, since a network has many copies of each."""

    Settings = RestartSettings
    descends = True

    @classmethod
    def defaults(cls, space: Space, given: dict[str, Any]) -> dict[str, Any]:
        return {"population": min(32, space.customs.draws)}

    def __init__(self, context: Context, settings: RestartSettings) -> None:
        super().__init__(context, settings)
        self.radius = self._radius_used = 1.0
        """As a share of each gene's range. At 1, starts come from the whole space."""
        self.centre = self.space.low
        self.minima: list[float] = []
        self.counts: list[int] = []

    def ask(self, round: int) -> Values:
        reach = self.radius * (self.space.high - self.space.low)
        low, high = (
            np.maximum(self.centre - reach, self.space.low),
            np.minimum(self.centre + reach, self.space.high),
        )
        self._starts = self.random(round).uniform(low, high, (self.settings.population, self.space.size))
        return self.space.decode(self._starts)

    def _record(self, loss: float) -> bool:
        """Count a minimum. Says whether it is new and the lowest."""
        at = bisect_left(self.minima, loss)
        for near in range(max(0, at - 1), min(at + 1, len(self.minima))):
            if abs(loss - self.minima[near]) <= self.settings.tolerance * max(abs(loss), SMALLEST_SCALE):
                self.minima[near] = min(loss, self.minima[near])
                self.counts[near] += 1
                return False
        self.minima.insert(at, loss)
        self.counts.insert(at, 1)
        return at == 0

    def tell(self, round: int, values: Values, results: Results) -> None:
        settings, self._losses, self._radius_used = self.settings, results.first_losses, self.radius
        rows = np.argsort(self._losses)[: np.count_nonzero(self._losses < INFEASIBLE_FROM)]
        if sum(self._record(float(self._losses[row])) for row in rows):
            self.centre = self.space.encode(values, like=self._starts)[rows[0]].clip(self.space.low, self.space.high)
            self.radius = max(settings.min_radius, self.radius * settings.narrow)
            return
        # Starts near the best minimum fall back into it, which proves little until the whole space was tried again.
        if self.radius == 1 and self.counts and self.counts[0] >= settings.recurrences > 0:
            self.finished = f"recurred: the lowest minimum was reached {self.counts[0]} times"
        self.radius = min(1.0, self.radius * settings.widen)

    def generation(self) -> dict[str, float]:
        return self.loss_columns(self._losses) | {"radius": self._radius_used, "minima": len(self.minima)}

    def findings(self, untold: Sequence[float] = ()) -> dict[str, Any]:
        for loss in sorted(loss for loss in untold if loss < INFEASIBLE_FROM):
            self._record(loss)
        scores = map(self.context.scores[0].from_loss, self.minima)
        found = [{"score": score, "count": count} for score, count in zip(scores, self.counts, strict=True)]
        return {"distinct_minima": len(found), "minima": found[:REPORTED_MINIMA]}
