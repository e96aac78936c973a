"""Starts a search, or goes on with the one that a folder holds."""

from collections import defaultdict

from evoflock.search.executor import Done, Workflow
from evoflock.search.leaders import Leaders
from evoflock.search.loop.islands import Islands
from evoflock.search.loop.plan import Evolution, Plan
from evoflock.search.loop.rescoring import rescore, without_reserve
from evoflock.search.loop.rounds import Books, Course, Round, Rounds
from evoflock.search.loop.schedules import AsWorkersFree, InOrder
from evoflock.search.loop.scoring import Scorer
from evoflock.search.loop.tally import Tally, Watcher
from evoflock.search.pruning import Pruner
from evoflock.search.results import Batch, Results
from evoflock.search.store.folder import RunFolder
from evoflock.search.store.generation_log import GenerationLog
from evoflock.search.store.journal import Journal
from evoflock.search.store.records import Asked, Generations, Limit, Scored
from evoflock.search.store.trial_folders import TrialFolders


class JournalBooks(Books):
    """Every round and every candidate's result is a record."""

    def __init__(self, plan: Plan, journal: Journal, folders: TrialFolders) -> None:
        self.journal, self.folders, self.scores = journal, folders, plan.objective.scores
        self.keeps_values = bool(plan.objective.space.names or self.scores[1:] or plan.schedule == "async")
        self.history = list(journal.read(Asked, Scored))
        self._asked = {record.round: record for record in self.history if isinstance(record, Asked)}
        self._scored: dict[int | None, list[Scored]] = defaultdict(list)
        for record in self.history:
            if isinstance(record, Scored):
                self._scored[record.round].append(record)
        self._logged = {record.round: record.counted for record in journal.read(Generations)}

    def asked_before(self, number: int) -> Asked | None:
        return self._asked.get(number)

    def asked(self, round: Round) -> None:
        self.journal.append(Asked(round.number, round.first, round.batch.values if self.keeps_values else None))

    def fill(self, round: Round) -> None:
        for record in self._scored.pop(round.number, []):
            round.add(*record.restore(self.scores), record.seconds)

    def arrived(self, round: Round, batch: Batch, results: Results, done: Done) -> None:
        self.folders.products.keep(batch.trials, results)
        self.journal.append(Scored.of(round.number, batch.trials, results, self.scores, done))
        self.folders.finished(batch.trials, results)

    def log(self, round: Round, results: Results, columns: dict[str, float]) -> None:
        if len(results) > self._logged.get(round.number, 0):
            log = GenerationLog(self.scores[0])
            log.add(0, round.number, results, columns)
            self.journal.append(log.record(seconds=round.seconds, round=round.number, counted=len(results)))

    def limited(self, limit: int) -> None:
        self.journal.append(Limit(limit))


def search(plan: Plan, folder: RunFolder, watch: Watcher) -> Workflow[Tally]:
    """Search until the budget is spent."""
    tally = yield from _explore(without_reserve(plan) if plan.noisy else plan, folder, watch)
    tally.require_success()
    if plan.noisy:
        yield from rescore(plan, folder, tally, watch)
    return tally


def _explore(plan: Plan, folder: RunFolder, watch: Watcher) -> Workflow[Tally]:
    objective, recipe, settings = plan.objective, plan.recipe, plan.recipe.settings
    tally, folders = Tally(Leaders(objective.scores[0])), TrialFolders(folder, objective.scores, plan.keep_trials)
    scorer = Scorer(objective, plan.timeout_s, plan.trial_timeout_s, folders.path)
    if plan.evolution is Evolution.ROUNDS:
        strategy, books = recipe.make(objective), JournalBooks(plan, folder.journal, folders)
        books.limited(plan.budget)
        visited = objective.space.visits(recipe.seed)
        course = Course(plan.budget, budget_passes=plan.budget_passes, start=recipe.start, visited=visited)
        schedule = AsWorkersFree(books.history) if plan.schedule == "async" else InOrder(strategy.ahead)
        prunes = settings.pruning and len(objective.scores) == 1
        pruner = Pruner(settings.prune_after, settings.prune_factor) if prunes else None
        yield from Rounds(strategy, course, schedule, scorer, books, tally, pruner).run(watch)
    else:
        yield from Islands(plan, folder, folders, scorer, tally, watch).run()
    return tally
