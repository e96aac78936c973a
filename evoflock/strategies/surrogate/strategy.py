"""Proposes the candidates that Gaussian processes of the losses, the constraints and the failures find promising."""

from typing import Any

import numpy as np
from pydantic import Field
from threadpoolctl import ThreadpoolController

from evoflock.search.errors import InputError
from evoflock.search.results import COMPLETE, INFEASIBLE, Results, pareto
from evoflock.search.space.base import Array, Space, Values
from evoflock.search.strategy import Context, LookaheadSettings, Strategy
from evoflock.strategies.surrogate.climb import Climb
from evoflock.strategies.surrogate.cube import Cube
from evoflock.strategies.surrogate.history import History, without_long_tail
from evoflock.strategies.surrogate.process import Process, Shape, Warp, fit_shape
from evoflock.strategies.surrogate.promise import FrontGain, Improvement, LossModel, Promise

MAX_DIMENSION = 1000
OPENING, LEADERS = 8, 5
JITTER = 0.25
"""Each round draws its lengths around the fitted ones, so that no mistake of one fit lasts."""
REFIT_AFTER = 1.12
"""A shape is fitted again when the trials have grown by this factor."""

_threads = ThreadpoolController()


class SurrogateSettings(LookaheadSettings):
    history: int = Field(160, ge=32, le=10_000)


class Surrogate(Strategy):
    """What it asks depends only on the trials so far, so a resume need not ask the earlier rounds again."""

    Settings = SurrogateSettings
    several_objectives = True

    def __init__(self, context: Context, settings: SurrogateSettings) -> None:
        super().__init__(context, settings)
        self.ahead, self.cube = settings.ahead, Cube(self.space)
        self.history = History(self.space.size, len(self.cube.owners), context.objectives)
        self._pending: dict[int, Array] = {}
        self._seen: set[bytes] = set()
        self._asked = 0
        self._shapes: dict[tuple[str, int], tuple[int, Shape]] = {}

    @classmethod
    def defaults(cls, space: Space, given: dict[str, Any]) -> dict[str, Any]:
        if space.size > MAX_DIMENSION:
            raise InputError(
                f"surrogate handles up to {MAX_DIMENSION:,} dimensions, but this space has {space.size:,}. "
                "Use separable."
            )
        return {} if "population" in given else {"ramp": 32}

    def _opening(self, count: int) -> Array:
        """The centre, and then points that are spread evenly along every axis."""
        size = self.space.size
        strata = max(count, OPENING)
        blocks = range(self._asked // strata, (self._asked + count - 1) // strata + 1)
        designs = []
        for block in blocks:
            random = self.random("opening", block)
            designs.append((random.random((strata, size)).argsort(axis=0) + random.random((strata, size))) / strata)
        shares = np.vstack(designs)[self._asked % strata :][:count]
        if not self._asked:
            shares[0] = 0.5
        return shares

    def _leaders(self, count: int) -> Array:
        """The best of the first so many trials, best first: with several objectives, the front."""
        history = self.history
        losses, statuses = history.losses[:count], history.statuses[:count]
        if losses.shape[1] > 1 and len(feasible := np.flatnonzero(statuses == COMPLETE)):
            return np.asarray(feasible[pareto(losses[feasible])])
        excess = np.nansum(history.constraints[:count].clip(0), axis=1)
        return np.lexsort((losses[:, 0], excess, statuses))[:LEADERS]

    def _remembered(self, count: int) -> Array:
        """Of the first so many trials: the leaders, the latest, those nearest a leader, and a sample of the rest."""
        limit, features = self.settings.history, self.history.features[:count]
        if count <= limit:
            return np.arange(count)
        leaders, random = self._leaders(count), self.random("history", count)
        centre = leaders[0] if self.context.objectives == 1 else random.choice(leaders)
        nearest = np.square(features - features[centre]).sum(axis=1).argsort(kind="stable")
        wanted = [random.permutation(leaders)[: limit // 3], np.arange(count - limit // 4, count)]
        wanted += [nearest[: limit // 3], random.permutation(count)[:limit]]
        return np.sort(list(dict.fromkeys(np.concatenate(wanted).tolist()))[:limit])

    def _known(self, kind: str, column: int, count: int) -> tuple[Array, Array]:
        """The remembered trials that have this value, and those values."""
        table = self.history.targets(count) if kind == "loss" else self.history.conditions(count)
        rows = self._remembered(count)
        rows = rows[~np.isnan(table[rows, column])]
        values = table[rows, column]
        return rows, without_long_tail(values) if kind == "loss" and self.context.objectives == 1 else values

    def _shape(self, kind: str, column: int) -> Shape:
        told, count = len(self.history), 1
        while (later := count + min(64, max(1, int(count * (REFIT_AFTER - 1))))) <= told:
            count = later
        rows, values = self._known(kind, column, count)
        if len(np.unique(values)) < 2:
            count, (rows, values) = told, self._known(kind, column, told)
        if self._shapes.get((kind, column), (0,))[0] != count:
            shape = fit_shape(self.history.features[rows], self.cube.owners, values, warped=kind == "loss")
            self._shapes[kind, column] = count, shape
        return self._shapes[kind, column][1]

    def _gain(self, round: int) -> Improvement | FrontGain | None:
        history, told, models = self.history, len(self.history), []
        if (history.statuses >= INFEASIBLE).all():
            return None
        for column in range(self.context.objectives):
            rows, losses = self._known("loss", column, told)
            if len(rows) < 2 or not (feasible := history.statuses[rows] < INFEASIBLE).any():
                return None
            shape, warp = self._shape("loss", column), Warp(losses)
            jitter = JITTER * self.random(round, "lengths").normal(size=len(shape.lengths))
            shape = shape._replace(lengths=shape.lengths + jitter)
            outputs = np.log(warp.shifted(losses, shape.offset))
            process = Process(history.features[rows], self.cube.owners, outputs, shape)
            remembered = self._remembered(told)
            process.believe(history.features[np.setdiff1d(remembered, rows)])
            models.append(LossModel(process, warp, shape.offset))
        if len(models) == 1:
            return Improvement(models[0], feasible)
        losses = history.targets(told)
        front = losses[self._leaders(told)]
        return FrontGain(models, losses[rows[feasible]], front, self.random(round, "rays"))

    def _conditions(self) -> list[Process]:
        """Of those that some trial has broken."""
        history, told, processes = self.history, len(self.history), []
        for column in range(-1, history.constraints.shape[1]):
            rows, values = self._known("condition", column, told)
            if (values > 0).any() and np.ptp(values) > 0:
                shape = self._shape("condition", column)
                processes.append(Process(history.features[rows], self.cube.owners, values, shape))
        return processes

    def ask(self, round: int) -> Values:
        count, told = self.settings.round_size(self._asked), len(self.history)
        if self._asked < OPENING or told < 4:
            return self.cube.values(self._opening(count))
        # BLAS gives other last bits with more threads.
        with _threads.limit(limits=1):
            gain, conditions = self._gain(round), self._conditions()
            if not gain and not conditions:
                return self.cube.values(self._opening(count))
            promise = Promise(gain, conditions)
            for shares in self._pending.values():
                promise.believe(self.cube.features(shares))
            climb = Climb(self.cube, promise, set(self._seen), self.random(round))
            return self.cube.values(climb.best(self.history.shares[self._leaders(told)], count))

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
            shares = self.cube.shares(values, like=shares)
            self.history.add(shares, self.cube.features(shares), results)
