"""The one loop: ask a round, dispatch its candidates, and tell the strategy their results.

A schedule says when to ask and to tell, and books keep what happens. A whole search is one such loop on the driver,
with the journal as its books. An island runs one for each leg of its way, on the driver or inside a worker.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from evoflock.search.executor import Done, Workflow
from evoflock.search.leaders import Leaders
from evoflock.search.loop.router import Router
from evoflock.search.loop.scoresheet import Scoresheet
from evoflock.search.loop.scoring import Scorer
from evoflock.search.loop.steering import Steering
from evoflock.search.loop.tally import Tally, Watcher
from evoflock.search.pruning import Cutoffs, Pruner
from evoflock.search.results import COMPLETE, INFEASIBLE, Batch, Results
from evoflock.search.space.base import Array, Visited
from evoflock.search.stints import Stint
from evoflock.search.store.records import Asked
from evoflock.search.strategy import Strategy

MAX_IDLE_ROUNDS = 200
STALLED = f"stalled: {MAX_IDLE_ROUNDS} rounds in a row brought no new candidate"


@dataclass
class Course:
    """Where a loop stands, and how far it may go."""

    limit: int
    """On `asked`: the candidates from here on are not scored."""
    round: int = 0
    asked: int = 0
    idle_rounds: int = 0
    last_round: float = math.inf
    budget_passes: float | None = None
    start: Sequence[Any] = ()
    """Points to try first."""
    visited: Visited = field(default_factory=Visited)
    islands: int = 1
    """Islands number their trials in turn, so that none waits to learn another's count."""


class Round(Scoresheet):
    def __init__(self, number: int, first: int, batch: Batch) -> None:
        super().__init__(batch)
        self.number, self.first = number, first
        self.counted = np.zeros(len(batch), bool)

    def below(self, limit: int) -> Array:
        return np.arange(self.first, self.first + len(self.batch)) < limit


class Books(ABC):
    """What a loop knows of its earlier starts, and where it writes what happens."""

    def asked_before(self, number: int) -> Asked | None:
        return None

    def asked(self, round: Round) -> None:
        """For the first time."""
        return

    def inherit(self, round: Round) -> None:
        """Give the round the scores that its starting points brought from another run."""
        return

    @abstractmethod
    def fill(self, round: Round) -> None:
        """Give the round what earlier starts scored of it."""

    @abstractmethod
    def arrived(self, round: Round, batch: Batch, results: Results, done: Done) -> None:
        """Before the round has them."""

    @abstractmethod
    def log(self, round: Round, results: Results, columns: dict[str, float]) -> None:
        """The counted results of a round that has been told, or that the end cut short."""

    def equipped(self, stints: list[Stint]) -> list[Stint]:
        """With their parents' checkpoints."""
        return stints

    def release(self, trials: list[int], leaders: Leaders) -> None:
        """No further stint starts from these."""
        return

    def limited(self, limit: int) -> None:
        """The budget of passes has lowered the limit."""
        return


class Schedule(ABC):
    @abstractmethod
    def steps(self, rounds: "Rounds") -> Iterator[None]:
        """Ask, count and tell as far as the results so far allow, and yield. It is resumed when a task has ended."""

    @abstractmethod
    def cutoffs(self, pruner: Pruner) -> Cutoffs: ...

    @abstractmethod
    def steered(self, rounds: "Rounds", steering: Steering, round: Round, rows: Array) -> Array:
        """Show it rows that are due, and give those that count."""


class Rounds:
    def __init__(
        self,
        strategy: Strategy,
        course: Course,
        schedule: Schedule,
        scorer: Scorer,
        books: Books,
        tally: Tally,
        pruner: Pruner | None = None,
        steering: Steering | None = None,
    ) -> None:
        self.strategy, self.course, self.schedule, self.scorer = strategy, course, schedule, scorer
        self.books, self.tally, self.pruner = books, tally, pruner
        self.steering = steering
        self.router = Router()
        self.open: dict[int, Round] = {}
        """The rounds that have been asked and not told."""
        self.latest: Round | None = None
        """That of the last results to arrive."""

    def run(self, watch: Watcher) -> Workflow[None]:
        with self.router:
            for _ in self.schedule.steps(self):
                watch(self.tally)
                if not self.router:
                    break
                yield from self.router.step()
        self._end()

    def reason_to_stop(self) -> str | None:
        course = self.course
        if self.steering and self.steering.reason:
            return self.steering.reason
        if self.strategy.finished:
            return self.strategy.finished
        if course.visited.exhausted and course.asked <= course.limit:
            return "exhausted: every point of the space was evaluated"
        if course.idle_rounds >= MAX_IDLE_ROUNDS:
            return STALLED
        spent = self.tally.passes >= (course.budget_passes or math.inf)
        if course.asked >= course.limit or course.round > course.last_round or spent:
            return "budget"
        if self.books.asked_before(course.round):
            return None
        return "failures" if self.tally.is_hopeless() else "timeout" if self.scorer.is_late else None

    def ask(self) -> Round:
        course, strategy = self.course, self.strategy
        number, first, before = course.round, course.asked, self.books.asked_before(course.round)
        if before and before.params is not None:
            values = before.params
            strategy.recall(number)
            course.visited.mark(values)
        else:
            values = strategy.ask(number)
            if starts := course.start[first : first + len(values)]:
                values = strategy.space.with_starts(values, starts)
            values = course.visited.visit(values, first)
        strategy.will_score(number, values)
        trials = np.arange(first, first + len(values)) * course.islands + strategy.context.island
        cutoffs = self.schedule.cutoffs(self.pruner) if self.pruner else Cutoffs()
        stints = strategy.stints(number)
        batch = Batch(
            trials, values, cutoffs, strategy.descends, self.scorer.folders, stints and self.books.equipped(stints)
        )
        self.open[number] = round = Round(number, first, batch)
        course.round, course.asked = number + 1, first + len(values)
        course.idle_rounds = 0 if len(values) else course.idle_rounds + 1
        if not before:
            self.books.asked(round)
        self.books.inherit(round)
        return round

    def dispatch(self, round: Round) -> None:
        wanted = ~round.scored & round.below(self.course.limit)
        if wanted.any():
            left = self.course.limit - round.first
            self.router.start(self.scorer.score(round.batch, wanted, left, partial(self._arrived, round)))

    def _arrived(self, round: Round, batch: Batch, results: Results, done: Done) -> None:
        results = self.strategy.constrained(batch.values, results)
        results = results.of_stints(batch.stints) if batch.stints else results
        self.books.arrived(round, batch, results, done)
        round.add(batch.trials, results, done.seconds)
        self.latest = round

    def due(self, round: Round) -> Array:
        """Which rows are scored and within the budget, but not yet counted."""
        return np.asarray(round.scored & ~round.counted & round.below(self.course.limit))

    def unscored(self, count: int) -> list[tuple[int, Any]]:
        rows = ((round.batch, row) for round in self.open.values() for row in np.flatnonzero(~round.scored))
        return [(int(batch.trials[row]), batch.values[row]) for batch, row in islice(rows, count)]

    def end_with(self, round: Round, row: int) -> None:
        """Later trials do not count, even if they have been scored."""
        self.course.limit = round.first + int(row) + 1
        self.books.limited(self.course.limit)

    def count(self, round: Round, rows: Array) -> None:
        if len(rows) and self.steering and self.steering.is_needed:
            rows = self.schedule.steered(self, self.steering, round, rows)
        if len(rows):
            self.tally.add(round.batch.take(rows), round.results(rows))
            round.counted[rows] = True

    def tell(self, round: Round) -> None:
        del self.open[round.number]
        results = Results(np.empty((0, self.strategy.context.objectives)), np.empty(0))
        if len(round.batch):
            results = round.results(np.arange(len(round.batch)))
        if self.pruner:
            self._teach(self.pruner, round, results)
        # A round that ran out of new points is shorter than the strategy asked for, and is the last.
        if told := not self.course.visited.exhausted:
            self.strategy.tell(round.number, results.points(round.batch.values), results)
        if spent := self.strategy.spent():
            self.books.release(spent, self.tally.leaders)
        if len(results):
            self.books.log(round, results, self.strategy.generation() if told else {})

    @staticmethod
    def _teach(pruner: Pruner, round: Round, results: Results) -> None:
        for detail, status in zip(results.details or (), results.statuses, strict=False):
            curve = detail.get("curve", [])
            # With live cutoffs, the pruner has had the reports as they came. An infeasible trial sets no standard.
            if round.batch.cutoffs.known is not None and status != INFEASIBLE:
                pruner.add(curve)
            if curve and status == COMPLETE:
                pruner.add_last_step(curve[-1][0])

    def _end(self) -> None:
        unfinished, untold = False, []
        for round in self.open.values():
            # A timeout leaves gaps. What finished beyond them still counts.
            self.count(round, np.flatnonzero(self.due(round)))
            if round.counted.any():
                results = round.results(np.flatnonzero(round.counted))
                self.books.log(round, results, {})
                untold += results.first_losses.tolist()
            unfinished |= bool((~round.scored & round.below(self.course.limit)).any())
        cut_short = bool(self.open) and self.course.asked > self.course.limit
        self.tally.uncounted = 0
        self.tally.stopped = "timeout" if unfinished else "budget" if cut_short else self.reason_to_stop()
        if self.steering and self.steering.reason:
            self.tally.stopped = self.steering.reason
        self.tally.findings = self.strategy.findings(untold)
