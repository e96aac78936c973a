"""Pause and promote: Hyperband that never waits for a rung to fill (Li and others, 2018 and 2020).

A training pauses at each rung, and goes on from its checkpoint once it is among the best there. New ones come from
the Gaussian process that `auto` uses.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from pydantic import Field

from evoflock.search.results import Detail, Results
from evoflock.search.seeds import derive_seed
from evoflock.search.space.base import Params, Values
from evoflock.search.stints import Stint
from evoflock.search.strategy import Context, StrategySettings
from evoflock.strategies.stints.base import InStints, Paused
from evoflock.strategies.surrogate.strategy import Surrogate, SurrogateSettings

HOPEFUL = 2
"""A paused training keeps its checkpoint while it is within so many times the places that go on."""
FEWEST_MODELLED = 8
LARGEST_LOG = 300


class HyperbandSettings(StrategySettings):
    population: int = Field(4, ge=1, le=1000)
    ahead: int = Field(0, ge=0, le=1000)
    steps: int = Field(ge=1, le=10**9)
    rungs: int = Field(4, ge=1, le=30)
    prune_factor: int = Field(3, ge=2)

    @property
    def planned(self) -> int:
        return 100


class Training(NamedTuple):
    params: Params
    bracket: int
    """The step of its first rung. It is compared only with others that began so."""
    results: dict[int, Results]
    """By the step of each rung that it has reached, with the loss that it then promised."""
    curve: dict[float, float]


def _extrapolated(curve: Mapping[float, float], last_step: int) -> float:
    """The loss at the last step, by a power law through the latest two thirds of the curve.

    A training that has begun to overfit then falls behind one that is higher, but still improves.
    """
    latest = max(curve)
    steps, losses = np.array([pair for pair in curve.items() if 3 * pair[0] >= latest]).T
    if len(steps) < 2 or losses.min() <= 0 or not np.isfinite(losses).all():
        return curve[latest]
    line = np.polyfit(np.log(steps / last_step), np.log(losses), 1)
    return float(np.exp(min(line[1], LARGEST_LOG)))


class Hyperband(InStints):
    Settings = HyperbandSettings
    most_genes = Surrogate.most_genes

    def __init__(self, context: Context, settings: HyperbandSettings) -> None:
        super().__init__(context, settings)
        self.ahead = settings.ahead
        steps = (round(settings.steps / settings.prune_factor**below) for below in range(settings.rungs))
        self._rungs = sorted({max(1, step) for step in steps})
        self._reached: dict[tuple[int, int], list[Paused]] = defaultdict(list)
        """By bracket and step."""
        self._waiting: set[int] = set()
        """The trials that may yet be promoted."""
        self._trainings: dict[str, Training] = {}
        self._steps_given = dict.fromkeys(self._rungs, 0)
        """To each bracket."""
        self._unvisited = self.space.visits(context.seed)

    def _places(self, reached: Sequence[Paused]) -> int:
        return max(len(reached) // self.settings.prune_factor, int(len(reached) > 1 or self._unvisited.exhausted))

    def _stint(self, bracket: int, since: int, until: int, parent: int | None = None) -> Stint:
        self._steps_given[bracket] += until - since
        return Stint(since, until, until == self._rungs[-1], parent)

    def _promotions(self) -> list[tuple[Params, Stint]]:
        due = [
            (each, bracket, since, until)
            for since, until in reversed(list(pairwise(self._rungs)))
            for bracket in self._steps_given
            for each in self._reached[bracket, since][: self._places(self._reached[bracket, since])]
            if each.trial in self._waiting
        ]
        return [
            (each.params, self._stint(bracket, since, until, each.trial))
            for each, bracket, since, until in due[: self.settings.population]
        ]

    def _evidence(self) -> tuple[list[Params], list[Results]]:
        """At the highest rung that enough have reached, since early losses favour what learns quickly."""
        trainings = [each for each in self._trainings.values() if each.results]
        enough = (
            step for step in self._rungs if sum(max(each.results) >= step for each in trainings) >= FEWEST_MODELLED
        )
        step, points, results = max(enough, default=self._rungs[0]), [], []
        for each in trainings:
            found = each.results[min((rung for rung in each.results if rung >= step), default=max(each.results))]
            if max(each.results) >= step or np.isnan(found.losses[0, 0]):
                points.append(each.params)
                results.append(replace(found, details=[found.each_detail()[0] | Detail(pruned=False)]))
        return points, results

    def _next_bracket(self) -> int:
        """Each gets `prune_factor` times the steps of the one below, whose first losses say less.

        That of whole trainings, for when early losses mislead, gets as many as the one below.
        """
        longest_paused = self._rungs[-2:][0]
        return min(self._steps_given, key=lambda step: self._steps_given[step] / min(step, longest_paused))

    def _proposals(self, count: int) -> Values:
        context = Context(self.space, derive_seed(self.context.seed, "proposals"), self.context.scores, rough=True)
        model = Surrogate(context, SurrogateSettings.parse({"name": "surrogate"}))
        points, results = self._evidence()
        if points:
            model.learn(points, Results.join(results, [[point] for point in points]))
        running = [each.params for each in self._trainings.values() if not each.results]
        drawn = self.with_starts(model.propose(len(self._trainings), count, running))
        return self._unvisited.visit(drawn, len(self._trainings))

    def next_stints(self, round: int) -> list[tuple[Params, Stint]]:
        chosen = self._promotions()
        self._waiting -= {stint.parent for _, stint in chosen}
        if (count := self.settings.population - len(chosen)) and not self._unvisited.exhausted:
            for params in self._proposals(count):
                bracket = self._next_bracket()
                self._trainings[repr(params)] = Training(params, bracket, {}, {})
                chosen.append((params, self._stint(bracket, 0, bracket)))
        if not chosen and not any(stints for _, stints in self._asked.values()):
            self.finished = "exhausted: every point of the space was evaluated"
        return chosen

    def learn(self, stints: Sequence[Stint], values: Values, results: Results, paused: Sequence[Paused | None]) -> None:
        self.release([stint.parent for stint in stints if stint.parent is not None])
        for row, (stint, each) in enumerate(zip(stints, paused, strict=True)):
            training = self._trainings[repr(values[row])]
            found = results.take([row])
            if each:
                reported = {pair[0]: pair[1] for pair in found.each_detail()[0].get("curve", [])}
                # A model's curve is of its training's loss, which need not be its score.
                training.curve.update(reported if reported.get(stint.until) == each.loss else {stint.until: each.loss})
                each = each._replace(loss=_extrapolated(training.curve, self._rungs[-1]))
                found = replace(found, losses=np.array([[each.loss]]))
                insort(self._reached[training.bracket, stint.until], each)
                self._waiting.add(each.trial)
            training.results[stint.until] = found
        for reached in self._reached.values():
            hopeless = {each.trial for each in reached[HOPEFUL * (self._places(reached) + 1) :]} & self._waiting
            self._waiting -= hopeless
            self.release(hopeless)
