"""`noisy = true`: the end of the budget scores the leaders again.

Successive halving picks a winner. It is then scored afresh, and only those scores count, since no choice saw them.
"""

import math
import shutil
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from evoflock.search.errors import RunError
from evoflock.search.executor import Done, Workflow
from evoflock.search.leaders import Leaders
from evoflock.search.loop.plan import Plan
from evoflock.search.loop.rounds import Books, Course, Round, Rounds
from evoflock.search.loop.schedules import InOrder
from evoflock.search.loop.scoring import Scorer
from evoflock.search.loop.tally import Tally, Watcher
from evoflock.search.results import COMPLETE, INFEASIBLE_FROM, Batch, Results
from evoflock.search.space.base import Array, Values, take
from evoflock.search.store.folder import RESCORING_FOLDERS, RunFolder
from evoflock.search.store.journal import Journal
from evoflock.search.store.records import Rescored
from evoflock.search.strategy import Context, Strategy

SHARE = 0.2
FEWEST, MOST = 4, 1000


def reserve(budget: int) -> int:
    """How much of a budget goes to it."""
    return min(MOST, max(FEWEST, int(SHARE * budget)))


def without_reserve(plan: Plan) -> Plan:
    """The plan of the search that comes before."""
    passes, seconds = (limit and limit * (1 - SHARE) for limit in (plan.budget_passes, plan.timeout_s))
    return replace(plan, budget=plan.budget - reserve(plan.budget), budget_passes=passes, timeout_s=seconds)


class Halving(Strategy):
    def __init__(self, context: Context, leaders: Leaders, count: int) -> None:
        super().__init__(context, None)
        self.leaders, self._left = leaders, count
        self._confirming = max(2, count // 3)
        complete = int(np.count_nonzero(leaders.statuses == COMPLETE))
        self.rivals = np.arange(max(1, min(complete, (count - self._confirming) // 2)))
        self._losses: list[list[float]] = [[] for _ in self.rivals]
        self.asked: Array = self.rivals
        self.fresh: Array = np.empty(0)

    def ask(self, round: int) -> Values:
        choosing = self._left - self._confirming
        if len(self.rivals) == 1 or choosing < len(self.rivals):
            self.rivals, times = self.rivals[:1], self._left
        else:
            times = max(1, choosing // (len(self.rivals) * math.ceil(math.log2(len(self.rivals)))))
        self.asked = np.repeat(self.rivals, times)
        self._left -= len(self.asked)
        return take(self.leaders.values, self.asked)

    def tell(self, round: int, values: Values, results: Results) -> None:
        losses = results.first_losses
        if len(self.rivals) == 1:
            self.fresh = results.losses[np.isfinite(losses), 0]
            return
        for rival, loss in zip(self.asked, losses, strict=True):
            self._losses[rival].append(min(loss, INFEASIBLE_FROM))
        means = [np.mean(self._losses[rival]) for rival in self.rivals]
        self.rivals = self.rivals[np.argsort(means, kind="stable")][: math.ceil(len(means) / 2)]


class RescoringBooks(Books):
    def __init__(self, journal: Journal, halving: Halving, span: list[int]) -> None:
        self.journal, self.halving, self.span = journal, halving, span
        self._earlier = [record for record in journal.read(Rescored) if record.span == span]

    def fill(self, round: Round) -> None:
        for record in self._earlier:
            if record.round == round.number:
                round.add(*record.restore(self.halving.context.scores), record.seconds)

    def arrived(self, round: Round, batch: Batch, results: Results, done: Done) -> None:
        originals = self.halving.leaders.trials[self.halving.asked[batch.trials - round.first]].tolist()
        record = Rescored.of(round.number, batch.trials, results, self.halving.context.scores, done)
        record.span, record.originals = self.span, originals
        self.journal.append(record)

    def log(self, round: Round, results: Results, columns: dict[str, float]) -> None:
        """They are no generations of the search."""


def _findings(halving: Halving, count: int) -> dict[str, Any]:
    fresh = halving.fresh
    error = float(fresh.std(ddof=1) / math.sqrt(len(fresh))) if len(fresh) > 1 else None
    luckiest = float(halving.leaders.scores[0])
    return {"evaluations": count, "draws": len(fresh), "standard_error": error, "luckiest_score": luckiest}


def rescore(plan: Plan, folder: RunFolder, tally: Tally, watch: Watcher) -> Workflow[None]:
    """Spend the rest of the budget. The winner becomes the only leader, with the mean of its fresh scores."""
    objective, leaders = plan.objective, copy(tally.leaders)
    count = min(MOST, plan.budget - tally.evaluations)
    if (tally.stopped or "").startswith(("timeout", "stopped")) or plan.budget_passes:
        count = min(count, reserve(int(tally.evaluations / (1 - SHARE))))
    # Islands and timeouts leave gaps among the trials' numbers, and a number is a seed.
    first = max(tally.evaluations, tally.last_trial + 1)
    halving = Halving(Context(objective.space, 0, objective.scores), leaders, count)
    own_folders = folder.path / RESCORING_FOLDERS / f"{first}-{count}"
    own_folders.mkdir(parents=True, exist_ok=True)
    scorer = Scorer(objective, None, plan.trial_timeout_s, own_folders / "trials")
    books, spent = RescoringBooks(folder.journal, halving, [first, count]), Tally(Leaders(leaders.score))

    def show(_: Tally) -> None:
        tally.uncounted = spent.finished
        watch(tally)

    yield from Rounds(halving, Course(first + count, asked=first), InOrder(0), scorer, books, spent).run(show)
    shutil.rmtree(folder.path / RESCORING_FOLDERS, ignore_errors=True)
    if not len(halving.fresh):
        raise RunError("The best candidate failed each time that it was scored again, so the run has no best score.")
    tally.findings = tally.findings | {"rescoring": _findings(halving, count)}
    tally.merge(spent)
    winner = halving.rivals[:1]
    tally.leaders, tally.uncounted = Leaders(leaders.score), 0
    mean = halving.fresh.mean(keepdims=True)
    tally.leaders.merge(leaders.trials[winner], mean, leaders.statuses[winner], take(leaders.values, winner))
