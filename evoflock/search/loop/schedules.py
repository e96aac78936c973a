"""When the loop asks and tells."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from evoflock.search.executor import Vacancy, Workflow
from evoflock.search.loop.rounds import Round, Rounds, Schedule
from evoflock.search.loop.steering import Steering
from evoflock.search.pruning import Cutoffs, Pruner
from evoflock.search.space.base import Array
from evoflock.search.store.records import Asked, Record, Scored


class InOrder(Schedule):
    """Round r is asked when exactly the rounds before r - `ahead` have been told, and results count in trial order.

    Workers, budgets and restarts change only where that sequence pauses. A resume walks it again from the start,
    with the books in place of the workers.
    """

    def __init__(self, ahead: int) -> None:
        self.ahead = ahead

    def cutoffs(self, pruner: Pruner) -> Cutoffs:
        return pruner.cutoffs()

    def steps(self, rounds: Rounds) -> Iterator[None]:
        while True:
            oldest = next(iter(rounds.open.values()), None)
            if oldest:
                self._count(rounds, oldest)
            if len(rounds.open) <= self.ahead and not rounds.reason_to_stop():
                round = rounds.ask()
                rounds.books.fill(round)
                rounds.dispatch(round)
            elif oldest and oldest.counted.all():
                rounds.tell(oldest)
            else:
                rounds.tally.uncounted = sum(
                    int(rounds.due(each).sum()) for each in rounds.open.values() if each.has_results
                )
                yield

    def _count(self, rounds: Rounds, round: Round) -> None:
        """Up to the first row that is missing or past a budget."""
        if not round.has_results:
            return
        due = rounds.due(round)
        rows = (np.logical_and.accumulate(round.counted | due) & due).nonzero()[0]
        if len(rows) and (budget := rounds.course.budget_passes):
            totals = rounds.tally.passes + round.results(rows).passes.cumsum()
            if totals[-1] >= budget:
                rows = rows[: np.argmax(totals >= budget) + 1]
                rounds.end_with(round, rows[-1])
        rounds.count(round, rows)

    def steered(self, rounds: Rounds, steering: Steering, round: Round, rows: Array) -> Array:
        rows = rows[: steering.take(round.batch.take(rows), round.results(rows))]
        if steering.reason:
            rounds.end_with(round, rows[-1])
        return rows


class AsWorkersFree(Schedule):
    """`schedule = "async"`: it asks whenever a worker is free, tells rounds as they end, and prunes on live reports.

    The trials then depend on timing. `history` has the order of the earlier starts, for a resume.
    """

    def __init__(self, history: Sequence[Record]) -> None:
        self.history = history

    def cutoffs(self, pruner: Pruner) -> Cutoffs:
        return replace(pruner.cutoffs(), known=None)

    def steps(self, rounds: Rounds) -> Iterator[None]:
        rounds.scorer.listener = rounds.pruner.report if rounds.pruner else None
        self._replay(rounds)
        for round in list(rounds.open.values()):
            rounds.dispatch(round)
        rounds.router.start(self._fill(rounds))
        while True:
            yield
            if rounds.latest and rounds.latest.number in rounds.open:
                self._settle(rounds, rounds.latest)

    def steered(self, rounds: Rounds, steering: Steering, round: Round, rows: Array) -> Array:
        """The trials that are running at the end count too."""
        for row in rows[:, None]:
            steering.take(round.batch.take(row), round.results(row))
        return rows

    def _replay(self, rounds: Rounds) -> None:
        for record in self.history:
            if isinstance(record, Asked):
                self._settle(rounds, rounds.ask())
            elif isinstance(record, Scored) and record.round in rounds.open:
                round, (trials, results) = rounds.open[record.round], record.restore(rounds.strategy.context.scores)
                round.add(trials, results, record.seconds)
                if rounds.pruner:
                    for detail in results.each_detail():
                        rounds.pruner.add(detail.get("curve", []))
                self._settle(rounds, round)

    def _fill(self, rounds: Rounds) -> Workflow[None]:
        while not rounds.reason_to_stop():
            yield [Vacancy(rounds.scorer.objective)]
            if not rounds.reason_to_stop():
                round = rounds.ask()
                rounds.dispatch(round)
                self._settle(rounds, round)

    def _settle(self, rounds: Rounds, round: Round) -> None:
        rounds.count(round, np.flatnonzero(rounds.due(round)))
        if round.counted.all():
            rounds.tell(round)
