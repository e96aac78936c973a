"""Starts a search, or goes on with the one that a folder holds."""

import math
from collections import defaultdict
from collections.abc import Collection
from itertools import count

import numpy as np

from evoflock.search.executor import Done, Workflow
from evoflock.search.leaders import Leaders
from evoflock.search.loop.islands import Islands
from evoflock.search.loop.plan import Evolution, Plan
from evoflock.search.loop.rescoring import rescore, without_reserve
from evoflock.search.loop.rounds import Books, Course, Round, Rounds
from evoflock.search.loop.schedules import AsWorkersFree, InOrder
from evoflock.search.loop.scoring import Scorer
from evoflock.search.loop.steering import Steering
from evoflock.search.loop.tally import Tally, Watcher
from evoflock.search.results import Batch, Results
from evoflock.search.stints import Stint
from evoflock.search.store.checkpoints import Checkpoints
from evoflock.search.store.folder import RunFolder
from evoflock.search.store.generation_log import GenerationLog
from evoflock.search.store.records import Asked, Generations, Limit, Scored
from evoflock.search.store.trial_folders import TrialFolders


class JournalBooks(Books):
    """Every round and every candidate's result is a record."""

    def __init__(self, plan: Plan, folder: RunFolder, folders: TrialFolders) -> None:
        self.plan, self.folders, self.scores = plan, folders, plan.objective.scores
        self.journal = journal = folder.journal
        self.checkpoints = Checkpoints(folder)
        self.keeps_values = bool(plan.objective.space.names or self.scores[1:] or plan.schedule == "async")
        self.history = list(journal.read(Asked, Scored))
        self._asked = {record.round: record for record in self.history if isinstance(record, Asked)}
        self._scored: dict[int | None, list[Scored]] = defaultdict(list)
        for record in self.history:
            if isinstance(record, Scored):
                self._scored[record.round].append(record)
        self._logged = {record.round: record.counted for record in journal.read(Generations)}
        self.inherited: dict[int, Results] = {}
        for record in self._scored.pop(None, []):
            _, results = record.restore(self.scores)
            self.inherited |= {trial: results.take([row]) for row, trial in enumerate(record.trials)}

    def counted_before(self, in_order: bool) -> Collection[int]:
        """The trials that earlier starts counted."""
        scored = {trial for record in self.history if isinstance(record, Scored) for trial in record.trials}
        if not in_order:
            return scored
        *_, limit = math.inf, *(record.trials for record in self.journal.read(Limit))
        return range(int(min(limit, next(trial for trial in count() if trial not in scored))))

    def inherit(self, round: Round) -> None:
        for trial in round.batch.trials.tolist() if self.inherited else ():
            if trial in self.inherited:
                round.add(np.array([trial]), self.inherited[trial])

    def asked_before(self, number: int) -> Asked | None:
        return self._asked.get(number)

    def asked(self, round: Round) -> None:
        self.journal.append(Asked(round.number, round.first, round.batch.values if self.keeps_values else None))

    def fill(self, round: Round) -> None:
        for record in self._scored.pop(round.number, []):
            round.add(*record.restore(self.scores), record.seconds)

    def arrived(self, round: Round, batch: Batch, results: Results, done: Done) -> None:
        self.checkpoints.keep(batch.trials, results)
        self.folders.products.keep(batch.trials, results)
        self.journal.append(Scored.of(round.number, batch.trials, results, self.scores, done))
        self.folders.finished(batch.trials, results)

    def log(self, round: Round, results: Results, columns: dict[str, float]) -> None:
        if len(results) > self._logged.get(round.number, 0):
            log = GenerationLog(self.scores[0])
            log.add(0, round.number, results, columns)
            self.journal.append(log.record(seconds=round.seconds, round=round.number, counted=len(results)))

    def equipped(self, stints: list[Stint]) -> list[Stint]:
        return self.checkpoints.given_to(stints)

    def release(self, trials: list[int], leaders: Leaders) -> None:
        self.checkpoints.remove(trials, leaders.trials[: self.plan.keep_trials].tolist())

    def unpack(self, leaders: Leaders) -> None:
        """Give the leaders of a search in stints the folders that other trials have."""
        for trial in leaders.trials[: self.plan.keep_trials].tolist():
            if (file := self.checkpoints.file(trial)).exists():
                self.plan.objective.unpack(file.read_bytes(), self.folders.path / str(trial))

    def limited(self, limit: int) -> None:
        self.journal.append(Limit(limit))


def search(plan: Plan, folder: RunFolder, watch: Watcher, steering: Steering | None = None) -> Workflow[Tally]:
    """Search until the budget is spent, or the `steering` ends it."""
    tally = yield from explore(without_reserve(plan) if plan.noisy else plan, folder, watch, steering)
    tally.require_success()
    if plan.noisy and len(tally.leaders):
        yield from rescore(plan, folder, tally, watch)
    return tally


def explore(plan: Plan, folder: RunFolder, watch: Watcher, steering: Steering | None = None) -> Workflow[Tally]:
    objective = plan.objective
    tally, folders = Tally(Leaders(objective.scores[0])), TrialFolders(folder, objective.scores, plan.keep_trials)
    scorer = Scorer(objective, plan.timeout_s, plan.trial_timeout_s, folders.path)
    steering = steering or Steering(objective.scores[0])
    if plan.evolution is Evolution.ROUNDS:
        books = JournalBooks(plan, folder, folders)
        yield from _rounds(plan, books, scorer, tally, steering).run(watch)
        books.unpack(tally.leaders)
        return tally

    def watch_islands(tally: Tally) -> None:
        watch(tally)
        steering.look(tally)
        if steering.reason:
            scorer.deadline = -math.inf

    yield from Islands(plan, folder, folders, scorer, tally, watch_islands).run()
    tally.stopped = steering.reason or tally.stopped
    return tally


def _rounds(plan: Plan, books: JournalBooks, scorer: Scorer, tally: Tally, steering: Steering) -> Rounds:
    objective, recipe, settings = plan.objective, plan.recipe, plan.recipe.settings
    steering.go_on_from(books.counted_before(plan.schedule == "rounds"), books.inherited.keys())
    books.limited(plan.budget)
    strategy, course = recipe.make(objective), Course(plan.budget, budget_passes=plan.budget_passes)
    if not strategy.trains_in_stints:
        course.start, course.visited = recipe.start, objective.space.visits(recipe.seed)
    schedule = AsWorkersFree(books.history) if plan.schedule == "async" else InOrder(strategy.ahead)
    prunes = settings.pruning and len(objective.scores) == 1 and not strategy.trains_in_stints
    pruner = objective.pruner(settings.prune_after, settings.prune_factor) if prunes else None
    rounds = Rounds(strategy, course, schedule, scorer, books, tally, pruner, steering)
    scorer.is_wanted, tally.unscored = lambda: not steering.reason, rounds.unscored
    return rounds
