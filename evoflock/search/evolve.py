"""Advances islands. As a task it runs inside a worker, and only their state travels."""

import time
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from evoflock.search import scoring
from evoflock.search.leaders import Leaders
from evoflock.search.log import GenerationLog
from evoflock.search.objective import Batch, Objective, Results
from evoflock.search.plan import MAX_IDLE_ROUNDS, STALLED, Recipe, Tally
from evoflock.search.sheet import Sheet
from evoflock.search.space import Array, Named
from evoflock.search.strategy import Population

SLICE_S = 2.0
"""A task hands its islands back after this long, so that little is ever unsaved."""


@dataclass
class Island:
    """Plain data: all that is known of one island between two generations."""

    number: int
    generation: int = 0
    asked: int = 0
    """Candidates in its finished generations."""
    idle_rounds: int = 0
    state: dict[str, Any] | None = None
    begun: dict[str, Any] | None = None
    """The results so far of a generation that the budget cut short."""
    emigrants: Any = None
    immigrants: Any = None
    migrated: int = 0
    """The last generation before which it was given immigrants."""
    finished: str | None = None


@dataclass
class Leg:
    """What one task did."""

    islands: list[Island]
    tally: Tally
    log: GenerationLog
    batches: list[tuple[Batch, Results]] = field(default_factory=list)
    """Each candidate, if the space has names."""

    @classmethod
    def of(cls, objective: Objective, islands: list[Island]) -> Self:
        score = objective.scores[0]
        return cls([replace(island) for island in islands], Tally(Leaders(score)), GenerationLog(score))


class Generation:
    """An island's next generation, asked. Its `rows` are still to be scored, and are within the allowance."""

    def __init__(self, objective: Objective, recipe: Recipe, strategy: Population, island: Island, allowance: int):
        self.objective, self.strategy, self.island = objective, strategy, island
        values = strategy.ask(island.generation)
        if island.number == 0:
            values = recipe.opened(objective.space, values, island.asked)
        # Islands number their trials in turn, so that no island waits to learn another's count.
        self.batch = Batch((island.asked + np.arange(len(values))) * strategy.settings.islands + island.number, values)
        nothing = Results(np.empty((0, len(objective.scores))), np.empty(0))
        self.earlier = Results(**island.begun) if island.begun else nothing
        self.rows = np.arange(len(self.earlier), min(len(values), len(self.earlier) + allowance))

    @property
    def wanted(self) -> Array:
        wanted = np.zeros(len(self.batch), bool)
        wanted[self.rows] = True
        return wanted

    def evaluate(self) -> Results:
        """Here and now, in the same stacks as the driver would cut."""
        objective, batch = self.objective, self.batch
        parts = objective.cut(batch) or [np.arange(len(batch))]
        if len(parts) == 1 and len(self.rows) == len(batch):
            return objective.evaluate(batch)
        sheet = Sheet(batch)
        for rows in scoring.within(objective, parts, self.wanted):
            sheet.add(batch.trials[rows], objective.evaluate(batch.take(rows)))
        return sheet.results(self.rows)

    def conclude(self, leg: Leg, new: Results | None) -> None:
        """Take in the results of `rows`, if there are any, and move the island on."""
        island, strategy, batch, results = self.island, self.strategy, self.batch, self.earlier
        if new is not None:
            fresh = batch if len(new) == len(batch) else batch.take(self.rows)
            leg.tally.add(fresh, new)
            if isinstance(self.objective.space, Named):
                leg.batches.append((fresh, new))
            results = Results.join([results, new], [batch.values[: len(results)], fresh.values]) if results else new
        if len(results) < len(batch):
            island.begun = vars(results)
            leg.log.add(island.number, island.generation, results, {})
            return
        strategy.tell(island.generation, results.points(batch.values), results.losses(self.objective.scores))
        if len(batch):
            leg.log.add(island.number, island.generation, results, strategy.generation())
        island.generation, island.asked, island.begun = island.generation + 1, island.asked + len(batch), None
        island.idle_rounds = 0 if len(batch) else island.idle_rounds + 1
        island.finished = strategy.finished or (STALLED if island.idle_rounds >= MAX_IDLE_ROUNDS else None)
        island.state = strategy.state()
        island.emigrants = strategy.emigrants(strategy.settings.migrants)


def revive(objective: Objective, recipe: Recipe, island: Island) -> Population:
    """The island's strategy, with its immigrants taken in."""
    strategy: Population = recipe.make(objective, island.number)
    if island.state:
        strategy.restore(island.state)
    if island.immigrants:
        strategy.immigrate(*island.immigrants)
        island.state, island.immigrants = strategy.state(), None
    return strategy


def evolve(objective: Objective, recipe: Recipe, islands: list[Island], until: int, allowance: int) -> Leg:
    """Advance islands towards generation `until`, with at most `allowance` evaluations in all."""
    leg = Leg.of(objective, islands)
    for island in leg.islands:
        began, strategy = time.monotonic(), revive(objective, recipe, island)
        while island.generation < until and not island.finished:
            generation = Generation(objective, recipe, strategy, island, allowance - leg.tally.evaluations)
            generation.conclude(leg, generation.evaluate() if len(generation.rows) else None)
            if island.begun or leg.tally.is_hopeless() or time.monotonic() - began > SLICE_S:
                break
    return leg
