"""The loop that keeps the strategy on the driver and journals every candidate's result.

Its steps always come in one order: round r is asked when exactly the rounds before r - ahead have been told.
Workers, budgets and restarts change only where that sequence pauses. Resuming walks it again from the start,
with the journal in place of the workers.
"""

import time
from collections import defaultdict
from functools import partial

import numpy as np

from evoflock.search.distinct import Unvisited
from evoflock.search.executor import Done, Job
from evoflock.search.journal import Journal, Record
from evoflock.search.leaders import Leaders
from evoflock.search.log import GenerationLog
from evoflock.search.objective import COMPLETE, Batch, Results
from evoflock.search.plan import MAX_IDLE_ROUNDS, STALLED, Plan, Tally, Watcher
from evoflock.search.pruning import Cutoffs, Pruner
from evoflock.search.router import Router
from evoflock.search.scoring import Scorer, scored
from evoflock.search.sheet import Sheet
from evoflock.search.space import Array, Named
from evoflock.search.strategy import Strategy
from evoflock.search.trialfolders import TrialFolders


class Round(Sheet):
    def __init__(self, number: int, first: int, batch: Batch) -> None:
        super().__init__(batch)
        self.number, self.first = number, first
        self.counted = np.zeros(len(batch), bool)


class Rounds:
    def __init__(self, plan: Plan, journal: Journal, watch: Watcher) -> None:
        self.plan, self.objective, self.journal, self.watch = plan, plan.objective, journal, watch
        self.strategy: Strategy = plan.recipe.make(self.objective)
        self.pruner = Pruner(plan.recipe.settings.prune_after, plan.recipe.settings.prune_factor)
        self.prunes = plan.recipe.settings.pruning and len(self.objective.scores) == 1
        space = self.objective.space
        self.unvisited = Unvisited(space, plan.recipe.seed) if isinstance(space, Named) else None
        self.tally = Tally(Leaders(self.objective.scores[0]))
        self.scorer, self.router, self.folders = Scorer(plan), Router(), TrialFolders(plan, journal)
        self.open: dict[int, Round] = {}
        self.next_round = self.next_trial = self.idle_rounds = 0
        self.limit = plan.budget
        self.keeps_values = isinstance(self.objective.space, Named) or len(self.objective.scores) > 1
        self.asked_before: dict[int, Record] = {}
        self.scored_before: dict[int, list[Record]] = defaultdict(list)
        self.logged_before = {record["round"]: record["counted"] for record in journal.read("generations")}

    def run(self) -> Job[Tally]:
        for record in self.journal.read("round", "scored"):
            if record["kind"] == "round":
                self.asked_before[record["round"]] = record
            else:
                self.scored_before[record["round"]].append(record)
        with self.router:
            while True:
                self._advance()
                due = sum(np.count_nonzero(self._due(round)) for round in self.open.values())
                self.tally.uncounted = int(due)
                self.watch(self.tally)
                if not self.router:
                    return self._end()
                yield from self.router.step()

    def _advance(self) -> None:
        """Count, tell and ask as far as the results so far allow."""
        while True:
            oldest = next(iter(self.open.values()), None)
            if oldest:
                # In trial order, up to the first that is missing or past a budget.
                unbroken = np.logical_and.accumulate(oldest.counted | self._due(oldest))
                self._count(oldest, np.flatnonzero(unbroken & ~oldest.counted))
            if len(self.open) <= self.strategy.ahead and not self._reason_to_stop():
                round = self._ask(self.asked_before.pop(self.next_round, None))
                for record in self.scored_before.pop(round.number, []):
                    round.add(np.array(record["trials"]), Results(**record["results"]), record["seconds"])
                self._score(round)
            elif oldest and oldest.counted.all():
                self._tell(oldest)
            else:
                return

    def _due(self, round: Round) -> Array:
        """Which rows are scored and within the budget, but not yet counted."""
        return round.scored & ~round.counted & (round.batch.trials < self.limit)

    def _reason_to_stop(self) -> str | None:
        if self.strategy.finished:
            return self.strategy.finished
        if self.unvisited and self.unvisited.exhausted and self.next_trial <= self.limit:
            return "exhausted: every point of the space was evaluated"
        if self.idle_rounds >= MAX_IDLE_ROUNDS:
            return STALLED
        if self.next_trial >= self.limit:
            return "budget"
        exempt = not self.next_round or self.next_round in self.asked_before
        return "timeout" if not exempt and time.monotonic() > self.scorer.deadline else None

    def _cutoffs(self) -> Cutoffs:
        return self.pruner.cutoffs()

    def _ask(self, before: Record | None) -> Round:
        """The next round. `before` is its record, if an earlier start asked it."""
        number, first = self.next_round, self.next_trial
        if before and self.keeps_values:
            values = before["params"]
            self.strategy.recall(number, values)
            if self.unvisited:
                self.unvisited.mark(values)
        else:
            values = self.plan.recipe.opened(self.objective.space, self.strategy.ask(number), first)
            values = self.unvisited.visit(values, first) if self.unvisited else values
            self.strategy.amend(number, values)
        if not before:
            self.journal.append("round", round=number, first=first, params=values if self.keeps_values else None)
        cutoffs = self._cutoffs() if self.prunes else Cutoffs()
        batch = Batch(np.arange(first, first + len(values)), values, cutoffs, self.strategy.descends)
        self.open[number] = round = Round(number, first, batch)
        self.next_round, self.next_trial = number + 1, first + len(values)
        self.idle_rounds = 0 if len(values) else self.idle_rounds + 1
        return round

    def _score(self, round: Round) -> None:
        wanted = ~round.scored & (round.batch.trials < self.limit)
        if wanted.any():
            left = self.limit - round.first
            self.router.start(self.scorer.score(round.batch, wanted, left, partial(self._arrived, round)))

    def _arrived(self, round: Round, batch: Batch, results: Results, done: Done) -> None:
        results = self.strategy.constrained(batch.values, results)
        self.journal.append("scored", round=round.number, **scored(batch, results, done))
        round.add(batch.trials, results, done.seconds)
        self.folders.finished(batch.trials, results)

    def _count(self, round: Round, rows: Array) -> None:
        if not len(rows):
            return
        results = round.results(rows)
        if self.plan.budget_passes:
            spent = np.flatnonzero(self.tally.passes + results.passes.cumsum() >= self.plan.budget_passes)
            if len(spent):
                count = self._passes_spent(round, rows, int(spent[0]) + 1)
                rows, results = rows[:count], results.take(np.arange(count))
        self.tally.add(round.batch.take(rows), results)
        round.counted[rows] = True

    def _passes_spent(self, round: Round, rows: Array, count: int) -> int:
        """End the run, because the first `count` of these rows use up its passes. Says how many still count."""
        self.limit = round.first + int(rows[count - 1]) + 1
        self.journal.append("limit", trials=self.limit)
        return count

    def _learn_curves(self, results: Results) -> None:
        for detail in results.details or []:
            self.pruner.add(detail.get("curve", []))

    def _tell(self, round: Round) -> None:
        del self.open[round.number]
        values, losses = round.batch.values, np.empty((0, len(self.objective.scores)))
        if len(round.batch):
            results = round.results(np.arange(len(round.batch)))
            values, losses = results.points(values), results.losses(self.objective.scores)
            if round.batch.cutoffs.known is not None:
                self._learn_curves(results)
            for detail, status in zip(results.details or (), results.statuses(), strict=False):
                if status == COMPLETE and detail.get("curve"):
                    self.pruner.add_last_step(detail["curve"][-1][0])
            self.strategy.take_details(round.number, results.details)
        # A round that ran out of new points is shorter than the strategy asked for, and is the last.
        if told := not (self.unvisited and self.unvisited.exhausted):
            self.strategy.tell(round.number, values, losses)
        self._log(round, told)
        if self.tally.is_hopeless():
            self.tally.require_success()

    def _log(self, round: Round, told: bool) -> None:
        rows = np.flatnonzero(round.counted)
        if len(rows) > self.logged_before.get(round.number, 0):
            log = GenerationLog(self.objective.scores[0])
            log.add(0, round.number, round.results(rows), self.strategy.generation() if told else {})
            facts = {"round": round.number, "counted": len(rows), "seconds": round.seconds, "worker": ""}
            self.journal.append("generations", **log.record(), **facts)

    def _end(self) -> Tally:
        unfinished, untold = False, []
        for round in self.open.values():
            # A timeout leaves gaps. What finished beyond them still counts.
            self._count(round, np.flatnonzero(self._due(round)))
            self._log(round, told=False)
            if round.counted.any():
                untold += round.results(np.flatnonzero(round.counted)).losses(self.objective.scores)[:, 0].tolist()
            unfinished |= bool((~round.scored & (round.batch.trials < self.limit)).any())
        cut_short = bool(self.open) and self.next_trial > self.limit
        self.tally.uncounted = 0
        self.tally.stopped = "timeout" if unfinished else "budget" if cut_short else self._reason_to_stop()
        self.tally.findings = self.strategy.findings(untold)
        self.tally.require_success()
        return self.tally
