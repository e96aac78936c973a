"""The loop that keeps the strategy on the driver and journals every candidate's result.

Its steps always come in one order: round r is asked when exactly the rounds before r - ahead have been told.
Workers, budgets and restarts change only where that sequence pauses. Resuming walks it again from the start,
with the journal in place of the workers.
"""

import math
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field

import numpy as np

from evoflock.search import scoring
from evoflock.search.distinct import Unvisited
from evoflock.search.executor import Done, Job, Task
from evoflock.search.journal import Journal, Record
from evoflock.search.leaders import Leaders
from evoflock.search.log import GenerationLog
from evoflock.search.objective import Batch, Results
from evoflock.search.plan import MAX_FIRST_FAILURES, MAX_IDLE_ROUNDS, STALLED, Plan, Tally, Watcher
from evoflock.search.pruning import Pruner
from evoflock.search.space import Array, Named
from evoflock.search.strategy import Strategy

TASK_S = 0.05
"""Quick, independent candidates are bundled into tasks of about this length."""


@dataclass
class Round:
    number: int
    first: int
    batch: Batch
    parts: list[tuple[Array, Results]] = field(default_factory=list)
    seconds: float = 0.0
    counted: int = 0

    def __post_init__(self) -> None:
        self.scored = np.zeros(len(self.batch), bool)

    def add(self, trials: Array, results: Results, seconds: float) -> None:
        self.parts.append((trials - self.first, results))
        self.scored[trials - self.first] = True
        self.seconds += seconds

    def results(self, rows: Array) -> Results:
        parts = [(at, results) for at, results in self.parts if np.isin(at, rows).any()]
        joined = Results.join([results for _, results in parts], [self.batch.take(at).values for at, _ in parts])
        at = np.concatenate([at for at, _ in parts])
        order = np.argsort(at, kind="stable")
        return joined.take(order[np.searchsorted(at[order], rows)])


class Rounds:
    def __init__(self, plan: Plan, journal: Journal, watch: Watcher) -> None:
        self.plan, self.objective, self.journal, self.watch = plan, plan.objective, journal, watch
        self.strategy: Strategy = plan.recipe.make(self.objective)
        self.pruner = Pruner(plan.recipe.settings.prune_after, plan.recipe.settings.prune_factor)
        self.unvisited = Unvisited.of(self.objective.space)
        self.tally = Tally(Leaders(self.objective.scores[0]))
        self.deadline = time.monotonic() + plan.timeout_s if plan.timeout_s else math.inf
        self.open: deque[Round] = deque()
        self.running: dict[Task, tuple[Round, str]] = {}
        self.next_round = self.next_trial = self.idle_rounds = 0
        self.limit = plan.budget
        self.seconds_each = math.inf
        self.asked_before: dict[int, Record] = {}
        self.scored_before: dict[int, list[Record]] = defaultdict(list)
        self.logged_before = 0
        for record in journal.read("round", "scored", "generations"):
            if record["kind"] == "round":
                self.asked_before[record["round"]] = record
            elif record["kind"] == "scored":
                self.scored_before[record["round"]].append(record)
            else:
                self.logged_before = record["counted"]

    def run(self) -> Job[Tally]:
        while True:
            tasks = self._advance()
            self.watch(self.tally)
            if not self.running:
                return self._end()
            done = yield tasks
            while retries := self._receive(done):
                done = yield retries

    def _advance(self) -> list[Task]:
        """Count, tell and ask as far as the results so far allow."""
        tasks: list[Task] = []
        while True:
            if self.open:
                self._count(self.open[0])
            if len(self.open) <= self.strategy.ahead and not self._reason_to_stop():
                tasks += self._ask()
            elif self.open and self.open[0].counted == len(self.open[0].batch):
                self._tell(self.open.popleft())
            else:
                return tasks

    def _reason_to_stop(self) -> str | None:
        if self.strategy.finished:
            return self.strategy.finished
        if self.unvisited and self.unvisited.exhausted and self.next_trial <= self.limit:
            return "exhausted: every point of the space was evaluated"
        if self.idle_rounds >= MAX_IDLE_ROUNDS:
            return STALLED
        if self.next_trial >= self.limit:
            return "budget"
        replaying = self.next_round in self.asked_before
        return "timeout" if not replaying and time.monotonic() > self.deadline else None

    def _ask(self) -> list[Task]:
        number, first = self.next_round, self.next_trial
        before = self.asked_before.pop(number, None)
        named = isinstance(self.objective.space, Named)
        if before and named:
            values = before["params"]
            self.strategy.recall(number, values)
        else:
            values = self.strategy.ask(number)
        if self.unvisited:
            values = self.unvisited.visit(values)
        if not before:
            self.journal.append("round", round=number, first=first, params=values if named else None)
        cutoffs = self.pruner.cutoffs() if self.plan.recipe.settings.pruning else {}
        trials = np.arange(first, first + len(values))
        round = Round(number, first, Batch(trials, values, cutoffs, self.strategy.descends))
        for record in self.scored_before.pop(number, []):
            round.add(np.array(record["trials"]), Results(**record["results"]), record["seconds"])
        self.open.append(round)
        self.next_round, self.next_trial = number + 1, first + len(values)
        self.idle_rounds = 0 if len(values) else self.idle_rounds + 1
        return self._tasks(round) if len(values) else []

    def _tasks(self, round: Round) -> list[Task]:
        wanted = ~round.scored & (round.batch.trials < self.limit)
        parts = self.objective.cut(round.batch)
        if parts is None:
            size = 1 if self.plan.trial_timeout_s else max(1, int(TASK_S / self.seconds_each))
            parts = np.array_split(np.arange(len(wanted)), math.ceil(len(wanted) / size))
        needed = scoring.within(self.objective, parts, wanted)
        return [self._task(round, round.batch.take(rows)) for rows in needed]

    def _task(self, round: Round, batch: Batch, note: str = "") -> Task:
        task = Task(
            self.objective,
            scoring.score,
            (batch,),
            timeout_s=self.plan.trial_timeout_s,
            start_by=self.deadline if len(self.tally.leaders) or self.running else None,
            followers=max(0, self.limit - batch.trials[-1] - 1) / len(batch),
        )
        self.running[task] = round, note
        return task

    def _receive(self, done: Done) -> list[Task]:
        """Journal a task's results. If it faulted, give the tasks that narrow the fault down."""
        round, note = self.running.pop(done.task)
        batch, results = done.task.args[0], done.value
        if done.fault and done.fault.kind == "expired":
            return []
        if done.fault and len(batch) > 1:
            note = f"split from its batch: {done.fault.kind}"
            return [self._task(round, half, note) for half in scoring.halves(batch)]
        if done.fault:
            results = scoring.failed(self.objective, done.fault)
            note = "" if done.fault.kind == "error" else done.fault.kind
        if note:
            results = scoring.noted(results, note)
        self.journal.append(
            "scored",
            round=round.number,
            trials=batch.trials.tolist(),
            results=vars(results),
            seconds=done.seconds,
            worker=done.worker,
            time=time.time(),
        )
        round.add(batch.trials, results, done.seconds)
        self.seconds_each = max(done.seconds / len(batch), 1e-6)
        return []

    def _count(self, round: Round) -> None:
        """Add results to the tally in trial order, up to the first that is missing or past a budget."""
        ready = round.scored & (round.batch.trials < self.limit)
        end = len(ready) if ready.all() else int(ready.argmin())
        if end > round.counted:
            round.counted += self._take_in(round, np.arange(round.counted, end))

    def _take_in(self, round: Round, rows: Array) -> int:
        results, tally = round.results(rows), self.tally
        if self.plan.budget_passes:
            spent = np.flatnonzero(tally.passes + results.passes.cumsum() >= self.plan.budget_passes)
            if len(spent):
                rows, results = rows[: spent[0] + 1], results.take(np.arange(spent[0] + 1))
                self.limit = round.first + int(rows[-1]) + 1
                self.journal.append("limit", trials=self.limit)
        tally.add(round.batch.take(rows), results)
        return len(rows)

    def _tell(self, round: Round) -> None:
        values, losses = round.batch.values, np.empty((0, len(self.objective.scores)))
        if len(round.batch):
            results = round.results(np.arange(len(round.batch)))
            values, losses = results.points(values), results.losses(self.objective.scores)
            for detail in results.details or []:
                self.pruner.add(detail.get("curve", []))
        # A round that ran out of new points is shorter than the strategy asked for, and is the last.
        if not (self.unvisited and self.unvisited.exhausted):
            self.strategy.tell(round.number, values, losses)
        self._log(round, told=True)
        self.tally.require_success(after=MAX_FIRST_FAILURES)

    def _log(self, round: Round, told: bool) -> None:
        counted = round.first + round.counted
        if round.counted and counted > self.logged_before:
            log = GenerationLog(self.objective.scores[0])
            results = round.results(np.arange(round.counted))
            log.add(0, round.number, results, self.strategy.generation() if told else {})
            self.journal.append("generations", **log.record(), counted=counted, seconds=round.seconds, worker="")

    def _end(self) -> Tally:
        unfinished = False
        for round in self.open:
            self._log(round, told=False)
            # A timeout leaves gaps. What finished beyond them still counts.
            due = round.batch.trials < self.limit
            unfinished |= bool((due & ~round.scored).any())
            rows = np.flatnonzero(round.scored & due)[round.counted :]
            if len(rows):
                self._take_in(round, rows)
        cut_short = bool(self.open) and self.next_trial > self.limit
        self.tally.stopped = "timeout" if unfinished else "budget" if cut_short else self._reason_to_stop()
        self.tally.findings = self.strategy.findings()
        self.tally.require_success()
        return self.tally
