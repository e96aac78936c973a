"""Proposes the candidates that Gaussian processes of the losses, the constraints and the failures find promising."""

from typing import Any

import numpy as np
from pydantic import Field
from threadpoolctl import ThreadpoolController

from evoflock.search.results import Results
from evoflock.search.space.base import Array, Space, Values
from evoflock.search.strategy import Context, LookaheadSettings, Strategy
from evoflock.strategies.cube import Cube
from evoflock.strategies.surrogate.climb import Climb
from evoflock.strategies.surrogate.history import History
from evoflock.strategies.surrogate.models import LossModel, Models
from evoflock.strategies.surrogate.promise import (
    ROUGH_WIDENING,
    WIDENING,
    FrontGain,
    Gain,
    Improvement,
    LocalImprovement,
    Promise,
)

OPENING, FEWEST_TOLD = 8, 4
LOCAL_EVERY = 3
"""One trial in so many is chosen by a model of the best trial's neighbours."""
CLIMBS_OF_MANY = 4
"""When more than a round is proposed at once, the others are only screened."""
CROWD = 200
"""So it is too with more than this in flight, when the driver's time is what limits the workers."""

_threads = ThreadpoolController()


class SurrogateSettings(LookaheadSettings):
    history: int = Field(160, ge=32, le=10_000)


class Surrogate(Strategy):
    Settings = SurrogateSettings
    several_objectives = True
    most_genes = 1000

    def __init__(self, context: Context, settings: SurrogateSettings) -> None:
        super().__init__(context, settings)
        self.ahead, self.cube = settings.ahead, Cube(self.space)
        self.history = History.empty(self.space.size, len(self.cube.owners), context.objectives)
        self.models = Models(self.history, self.cube.owners, settings.history, self.random)
        self._pending: dict[int, Array] = {}
        self._seen: set[bytes] = set()
        self._asked = 0

    @classmethod
    def defaults(cls, space: Space, given: dict[str, Any]) -> dict[str, Any]:
        return {} if "population" in given else {"ramp": 32}

    def _spread_out(self, count: int) -> Array:
        """The centre, and then Latin hypercubes: points that are spread evenly along every axis."""
        strata, designs = max(count, OPENING), []
        for block in range(self._asked // strata, (self._asked + count - 1) // strata + 1):
            order, within = self.random("opening", block).random((2, strata, self.space.size))
            designs.append((order.argsort(axis=0) + within) / strata)
        shares = np.vstack(designs)[self._asked % strata :][:count]
        if not self._asked:
            shares[0] = 0.5
        return shares

    def _gain(self, history: History, losses: list[LossModel], random: np.random.Generator) -> Gain | None:
        if len(losses) < 2:
            return Improvement(losses[0], ROUGH_WIDENING if self.context.rough else WIDENING) if losses else None
        table = self.history.final_losses()
        return FrontGain(losses, history.final_losses()[history.feasible], table[self.history.leaders()], random)

    def _modelled(self, count: int, climbs: int, random: np.random.Generator) -> Array:
        history = self.models.remembered(len(self.history))
        losses, conditions = self.models.of_losses(history, random), self.models.of_conditions(history)
        if not losses and not conditions:
            return self._spread_out(count)
        leaders, chosen = self.history.shares[self.history.leaders()], np.empty((0, self.space.size))

        def best(gain: Gain | None, count: int, reach: float) -> Array:
            promise, waiting = Promise(gain, conditions, history), np.vstack([*self._pending.values(), chosen])
            promise.believe(self.cube.features(waiting))
            climb = Climb(self.cube, promise, self._seen, random, reach)
            return np.vstack([chosen, climb.best(leaders, count, self.cube.features(chosen), climbs)])

        local_count = (self._asked + count) // LOCAL_EVERY - self._asked // LOCAL_EVERY
        polishes = local_count and len(losses) == 1 and not self.context.rough
        if polishes and (local := self.models.near_the_best(losses[0].shape)):
            chosen = best(LocalImprovement(local), local_count, min(1, 4 * local.reach.min()))
        if len(chosen) < count:
            chosen = best(self._gain(history, losses, random), count - len(chosen), 1)
        return chosen

    def ask(self, round: int) -> Values:
        count = self.settings.round_size(self._asked)
        is_crowded = count * (self.ahead + 1) > CROWD
        return self._ask(round, count, CLIMBS_OF_MANY if is_crowded else count)

    def _ask(self, round: int, count: int, climbs: int) -> Values:
        if self._asked < OPENING or len(self.history) < FEWEST_TOLD:
            return self.cube.values(self._spread_out(count))
        # BLAS gives other last bits with more threads.
        with _threads.limit(limits=1):
            return self.cube.values(self._modelled(count, climbs, self.random(round)))

    def recall(self, round: int) -> None:
        """`will_score` tells it all that it needs."""

    def will_score(self, round: int, values: Values) -> None:
        unused = self.random(round, "unused").random((len(values), self.space.size))
        self._pending[round] = shares = self.cube.shares(values, like=unused)
        self._seen.update(row.tobytes() for row in self.cube.features(shares))
        self._asked += len(values)

    def tell(self, round: int, values: Values, results: Results) -> None:
        shares = self._pending.pop(round)
        if len(shares):
            self.history.add(shares, self.cube.features(shares), results)

    def learn(self, values: Values, results: Results) -> None:
        """With `propose`, for a caller that has no rounds and keeps its own account of what is being scored."""
        self.will_score(key := len(self.history), values)
        self.tell(key, values, results)

    def propose(self, first: int, count: int, waiting: Values) -> Values:
        """So many candidates, for the trials from `first` on, while those `waiting` are being scored."""
        self.will_score(first, waiting)
        self._asked = first
        proposed = self._ask(first, count, count if count <= self.settings.population else CLIMBS_OF_MANY)
        del self._pending[first]
        return proposed
