"""A leg is some generations of some islands. As a task it runs inside a worker, and only their state travels."""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evoflock.search.executor import Done, Task, Workflow
from evoflock.search.leaders import Leaders
from evoflock.search.loop.plan import Recipe
from evoflock.search.loop.rounds import MAX_IDLE_ROUNDS, STALLED, Books, Course, Round, Rounds
from evoflock.search.loop.schedules import InOrder
from evoflock.search.loop.scoring import Scorer
from evoflock.search.loop.tally import Tally, Watcher
from evoflock.search.objective import Objective
from evoflock.search.results import Batch, Results
from evoflock.search.store.generation_log import GenerationLog
from evoflock.search.store.records import restored, stored
from evoflock.search.strategy import Population

SLICE_S = 2.0
"""A task hands an island back after this long, so that little is ever unsaved."""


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


class Leg(Books):
    """The books of islands' loops, which are all that a task hands back."""

    def __init__(self, objective: Objective, islands: list[Island]) -> None:
        self.scores, self.keeps_candidates = objective.scores, objective.space.names is not None
        self.islands = [replace(island) for island in islands]
        self.tally, self.generations = Tally(Leaders(self.scores[0])), GenerationLog(self.scores[0])
        self.candidates: list[tuple[Batch, Results]] = []
        self._island, self._limit = self.islands[0], 0

    def fill(self, round: Round) -> None:
        if begun := self._island.begun:
            results, self._island.begun = restored(begun, self.scores), None
            round.add(round.batch.trials[: len(results)], results)
            round.counted[: len(results)] = True

    def arrived(self, round: Round, batch: Batch, results: Results, done: Done) -> None:
        if self.keeps_candidates:
            self.candidates.append(self.new_rows(round, batch, results))

    def new_rows(self, round: Round, batch: Batch, results: Results) -> tuple[Batch, Results]:
        """A stack is computed whole, so it may bring results that are known already, or past the budget."""
        wanted = ~round.scored & round.below(self._limit)
        rows = np.flatnonzero(wanted[np.searchsorted(round.batch.trials, batch.trials)])
        return batch.take(rows), results.take(rows)

    def log(self, round: Round, results: Results, columns: dict[str, float]) -> None:
        self.generations.add(self._island.number, round.number, results, columns)

    def advance(
        self, island: Island, recipe: Recipe, scorer: Scorer, until: int, allowance: int, watch: Watcher
    ) -> Workflow[None]:
        """Move one of its islands towards generation `until`, with at most `allowance` evaluations in the whole leg."""
        strategy: Population = recipe.make(scorer.objective, island.number)
        strategy.restore(island.state or {})
        if island.immigrants:
            strategy.immigrate(*island.immigrants)
        counted = island.asked + (len(restored(island.begun, self.scores)) if island.begun else 0)
        self._island, self._limit = island, counted + allowance - self.tally.evaluations
        course = Course(self._limit, island.generation, island.asked, island.idle_rounds, last_round=until - 1)
        course.start, course.islands = () if island.number else recipe.start, strategy.settings.islands
        rounds = Rounds(strategy, course, InOrder(ahead=0), scorer, self, self.tally)
        yield from rounds.run(watch)
        island.generation, island.asked, island.idle_rounds = course.round, course.asked, course.idle_rounds
        for round in rounds.open.values():
            island.generation, island.asked = round.number, round.first
            rows = np.flatnonzero(round.counted)
            island.begun = stored(round.results(rows), self.scores) if len(rows) else None
        island.finished = strategy.finished or (STALLED if course.idle_rounds >= MAX_IDLE_ROUNDS else None)
        island.state, island.immigrants = strategy.state(), None
        island.emigrants = strategy.emigrants(strategy.settings.migrants)


def _run_here(workflow: Workflow[None]) -> None:
    tasks, done = deque[Task](), None
    with suppress(StopIteration):
        while True:
            tasks += workflow.send(done)  # type: ignore[arg-type]
            task = tasks.popleft()
            done = Done(task, task())


def evolve(objective: Objective, recipe: Recipe, islands: list[Island], until: int, allowance: int) -> Leg:
    """The task of a leg."""
    leg = Leg(objective, islands)
    with objective.in_a_row():
        for island in leg.islands:
            _run_here(leg.advance(island, recipe, Scorer(objective, SLICE_S), until, allowance, lambda tally: None))
    return leg
