"""Pause and promote: successive halving that never waits for a rung to fill (Li and others, 2020).

Every training pauses at each rung, and goes on from its checkpoint once it is among the best there. New ones come from
the Gaussian process that `auto` uses.
"""

from bisect import insort
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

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


class HyperbandSettings(StrategySettings):
    population: int = Field(4, ge=1, le=1000)
    ahead: int = Field(0, ge=0, le=1000)
    steps: int = Field(ge=1, le=10**9)
    rungs: int = Field(4, ge=1, le=30)
    prune_factor: int = Field(3, ge=2)

    @property
    def planned(self) -> int:
        return 100


class Hyperband(InStints):
    Settings = HyperbandSettings
    most_genes = Surrogate.most_genes

    def __init__(self, context: Context, settings: HyperbandSettings) -> None:
        super().__init__(context, settings)
        self.ahead = settings.ahead
        steps = (round(settings.steps / settings.prune_factor**below) for below in range(settings.rungs))
        self._rungs = sorted({max(1, step) for step in steps})
        self._reached: dict[int, list[Paused]] = {step: [] for step in self._rungs[:-1]}
        self._waiting: set[int] = set()
        """The trials that may yet be promoted."""
        self._points: dict[str, Params] = {}
        self._latest: dict[str, Results] = {}
        """By point: how its furthest stint came out."""
        self._unvisited = self.space.visits(context.seed)

    def _places(self, step: int) -> int:
        reached = len(self._reached[step])
        return max(reached // self.settings.prune_factor, int(reached > 1 or self._unvisited.exhausted))

    def _promotions(self) -> list[tuple[Params, Stint]]:
        due = [
            (each.params, Stint(since, until, until == self._rungs[-1], each.trial))
            for since, until in reversed(list(pairwise(self._rungs)))
            for each in self._reached[since][: self._places(since)]
            if each.trial in self._waiting
        ]
        return due[: self.settings.population]

    def _proposals(self, count: int) -> Values:
        """A training that was stopped early has the loss of that step, which is as a rule worse than a later one's."""
        context = Context(self.space, derive_seed(self.context.seed, "proposals"), self.context.scores)
        model = Surrogate(context, SurrogateSettings.parse({"name": "surrogate"}))
        if self._latest:
            parts, points = list(self._latest.values()), [self._points[key] for key in self._latest]
            results = Results.join(parts, [[point] for point in points])
            model.learn(points, replace(results, details=[_as_if_complete(each) for each in results.each_detail()]))
        running = [point for key, point in self._points.items() if key not in self._latest]
        drawn = self.with_starts(model.propose(len(self._points), count, running))
        return self._unvisited.visit(drawn, len(self._points))

    def next_stints(self, round: int) -> list[tuple[Params, Stint]]:
        chosen = self._promotions()
        self._waiting -= {stint.parent for _, stint in chosen}
        if (count := self.settings.population - len(chosen)) and not self._unvisited.exhausted:
            for params in self._proposals(count):
                self._points[repr(params)] = params
                chosen.append((params, Stint(0, self._rungs[0], len(self._rungs) == 1)))
        if not chosen and not any(stints for _, stints in self._asked.values()):
            self.finished = "exhausted: every point of the space was evaluated"
        return chosen

    def learn(self, stints: Sequence[Stint], values: Values, results: Results, paused: Sequence[Paused | None]) -> None:
        self.release([stint.parent for stint in stints if stint.parent is not None])
        for row, (stint, each) in enumerate(zip(stints, paused, strict=True)):
            self._latest[repr(values[row])] = results.take([row])
            if each:
                insort(self._reached[stint.until], each)
                self._waiting.add(each.trial)
        for step, reached in self._reached.items():
            hopeless = {each.trial for each in reached[HOPEFUL * (self._places(step) + 1) :]} & self._waiting
            self._waiting -= hopeless
            self.release(hopeless)


def _as_if_complete(detail: Detail) -> Detail:
    return Detail(constraints=detail["constraints"]) if "constraints" in detail else Detail()
