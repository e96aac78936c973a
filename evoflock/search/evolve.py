"""The task that advances islands inside a worker. Only their state travels."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evoflock.search import scoring
from evoflock.search.leaders import Leaders
from evoflock.search.log import GenerationLog
from evoflock.search.objective import Batch, Objective, Results
from evoflock.search.plan import MAX_FIRST_FAILURES, MAX_IDLE_ROUNDS, STALLED, Recipe, Tally
from evoflock.search.space import Named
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
    finished: str | None = None


@dataclass
class Leg:
    """What one task did."""

    islands: list[Island]
    tally: Tally
    log: GenerationLog
    batches: list[tuple[Batch, Results]] = field(default_factory=list)
    """Each candidate, if the space has names."""


def _evaluate(objective: Objective, batch: Batch, start: int, stop: int) -> Results:
    """The results of rows `start` to `stop`, computed in the same stacks as on the driver."""
    parts = objective.cut(batch) or [np.arange(len(batch))]
    if len(parts) == 1 and stop - start == len(batch):
        return objective.evaluate(batch)
    wanted = np.zeros(len(batch), bool)
    wanted[start:stop] = True
    needed = scoring.within(objective, parts, wanted)
    batches = [batch.take(rows) for rows in needed]
    results = Results.join([objective.evaluate(part) for part in batches], [part.values for part in batches])
    rows = np.concatenate(needed)
    order = np.argsort(rows)
    return results.take(order[wanted[rows[order]]])


def _step(objective: Objective, strategy: Population, island: Island, leg: Leg, allowance: int) -> None:
    values = strategy.ask(island.generation)
    # Islands number their trials in turn, so that no island waits to learn another's count.
    trials = (island.asked + np.arange(len(values))) * strategy.settings.islands + island.number
    batch = Batch(trials, values)
    results = Results(**island.begun) if island.begun else Results(np.empty((0, len(objective.scores))), np.empty(0))
    start, stop = len(results), min(len(batch), len(results) + allowance)
    if stop > start:
        fresh = batch if stop - start == len(batch) else batch.take(np.arange(start, stop))
        new = _evaluate(objective, batch, start, stop)
        leg.tally.add(fresh, new)
        if isinstance(objective.space, Named):
            leg.batches.append((fresh, new))
        results = Results.join([results, new], [values[:start], fresh.values]) if start else new
    if stop < len(batch):
        island.begun = vars(results)
        leg.log.add(island.number, island.generation, results, {})
        return
    strategy.tell(island.generation, results.points(values), results.losses(objective.scores))
    if len(batch):
        leg.log.add(island.number, island.generation, results, strategy.generation())
    island.generation, island.asked, island.begun = island.generation + 1, island.asked + len(batch), None
    island.idle_rounds = 0 if len(batch) else island.idle_rounds + 1
    island.finished = strategy.finished or (STALLED if island.idle_rounds >= MAX_IDLE_ROUNDS else None)
    island.state = strategy.state()


def evolve(objective: Objective, recipe: Recipe, islands: list[Island], until: int, allowance: int) -> Leg:
    """Advance islands towards generation `until`, with at most `allowance` evaluations in all."""
    score = objective.scores[0]
    leg = Leg([Island(**vars(island)) for island in islands], Tally(Leaders(score)), GenerationLog(score))
    for island in leg.islands:
        began = time.monotonic()
        strategy: Population = recipe.make(objective, island.number)
        if island.state:
            strategy.restore(island.state)
        if island.immigrants:
            strategy.immigrate(*island.immigrants)
            island.state, island.immigrants = strategy.state(), None
        while island.generation < until and not island.finished:
            _step(objective, strategy, island, leg, allowance - leg.tally.evaluations)
            hopeless = leg.tally.failures == leg.tally.evaluations >= MAX_FIRST_FAILURES
            if island.begun or hopeless or time.monotonic() - began > SLICE_S:
                break
        if not island.begun:
            island.emigrants = strategy.emigrants(strategy.settings.migrants)
    return leg
