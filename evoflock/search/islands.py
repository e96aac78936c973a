"""The loop for populations that evolve side by side.

Quick generations run inside workers, many to a task. Slow or faulting ones are asked on the driver, so that their
candidates spread over all workers, fail alone and are journalled on arrival. Both ways give the same trials.

Evaluations count in the order (generation, island, candidate), so a budget ends at the same candidate
however the work was spread.
"""

import math
import time
from dataclasses import replace
from typing import Any, cast

import numpy as np

from evoflock.search.evolve import Generation, Island, Leg, evolve, revive
from evoflock.search.executor import Done, Job, Task
from evoflock.search.folder import CHECKPOINT, RunFolder
from evoflock.search.journal import dumps, loads
from evoflock.search.leaders import Leaders
from evoflock.search.objective import Batch, Results
from evoflock.search.plan import Plan, Tally, Watcher
from evoflock.search.ring import Ring
from evoflock.search.router import Router, together
from evoflock.search.scoring import Scorer, scored
from evoflock.search.sheet import Sheet
from evoflock.search.space import Named
from evoflock.search.strategy import PopulationSettings
from evoflock.search.trialfolders import TrialFolders

CHECKPOINT_EVERY_S = 1.0
QUICK_GENERATION_S = 0.25


class Islands:
    def __init__(self, plan: Plan, folder: RunFolder, watch: Watcher) -> None:
        self.plan, self.objective, self.folder, self.watch = plan, plan.objective, folder, watch
        self.settings = cast(PopulationSettings, plan.recipe.settings)
        self.largest_round = plan.recipe.make(plan.objective).largest_round
        self.ring, self.tally = Ring(self.settings), Tally(Leaders(plan.objective.scores[0]))
        self.scorer, self.folders = Scorer(plan), TrialFolders(plan, folder.journal)
        self.named = isinstance(plan.objective.space, Named)
        self.careful = bool(plan.trial_timeout_s) or plan.objective.has_folders
        """Whether candidates must be tasks of their own, however quick they are."""
        self.consistent = True
        """False while a task is being taken in, when an interrupt must not save the half-updated state."""
        self.running: set[int] = set()
        self.unconcluded: dict[int, tuple[Generation, Sheet]] = {}
        self.saved_at = time.monotonic()
        self.scored_before: dict[int, Results] = {}
        self._restore()
        # Trial numbers have gaps here, and nothing past the budget is ever journalled.
        folder.journal.append("limit", trials=math.inf)

    def _restore(self) -> None:
        if (self.folder.path / CHECKPOINT).exists():
            saved: dict[str, Any] = loads((self.folder.path / CHECKPOINT).read_bytes())
            self.ring.restore(saved)
            self.tally = Tally(self.tally.leaders, *saved["counts"])
            self.tally.leaders.merge(*saved["leaders"])
        for record in self.folder.journal.read("scored", "arrived"):
            for row, trial in enumerate(record["trials"]):
                place, number = divmod(trial, self.settings.islands)
                if place >= self.ring.islands[number].asked:
                    self.scored_before[trial] = Results(**record["results"]).take([row])

    def _save(self) -> None:
        tally = self.tally
        counts = [tally.evaluations, tally.failures, tally.passes, tally.first_failure, tally.other_failures]
        self.folder.journal.sync()
        self.folder.write(CHECKPOINT, dumps(self.ring.state() | {"counts": counts, "leaders": tally.leaders.state()}))
        self.saved_at = time.monotonic()

    def run(self) -> Job[Tally]:
        self.watch(self.tally)
        try:
            while not (reason := self._reason_to_stop()):
                yield from self._stretch()
        finally:
            if self.consistent:
                self._save()
        # A timeout leaves generations unfinished. What they scored counts, but is not in the checkpoint.
        for generation, sheet in self.unconcluded.values():
            if len(rows := np.flatnonzero(sheet.scored & generation.wanted)):
                self.tally.add(sheet.batch.take(rows), sheet.results(rows))
        self.tally.uncounted, self.tally.stopped = 0, reason
        self.watch(self.tally)
        self.tally.require_success()
        return self.tally

    def _allowance(self) -> int:
        """How many more evaluations are sure to be within both budgets."""
        left = self.plan.budget - self.tally.evaluations
        if self.plan.budget_passes:
            passes = self.plan.budget_passes - self.tally.passes
            left = min(left, math.ceil(passes / self.objective.max_passes))
        return left

    def _late(self) -> bool:
        return self.scorer.begun and time.monotonic() > self.scorer.deadline

    def _reason_to_stop(self) -> str | None:
        if all(island.finished for island in self.ring.islands):
            return self.ring.islands[0].finished
        return "budget" if self._allowance() <= 0 else "timeout" if self._late() else None

    def _stretch(self) -> Job[None]:
        """Advance the islands as far as is sure to be within the budget, or else by the next step in their order."""
        live = [island for island in self.ring.islands if not island.finished]
        allowance, earliest = self._allowance(), min(island.generation for island in live)
        affordable = allowance // (self.largest_round * len(live))
        until = earliest + max(1, affordable)
        numbers = [island.number for island in live if island.generation < until]
        if not affordable:
            numbers = numbers[: max(1, allowance // self.largest_round)]
        size = self.settings.islands_per_task
        groups = [numbers[at : at + size] for at in range(0, len(numbers), size)]
        with Router() as router:
            while self._start(router, groups, until, allowance) or router:
                if router:
                    yield from router.step()
                if not affordable:
                    groups = []

    def _start(self, router: Router, groups: list[list[int]], until: int, allowance: int) -> bool:
        """Start a leg for each group that can go on, and say whether any could."""
        ring, started = self.ring, False
        for group in () if self._late() else groups:
            islands = [ring.islands[number] for number in group if not ring.islands[number].finished]
            earliest = min((island.generation for island in islands), default=until)
            islands = [island for island in islands if island.generation == earliest]
            if earliest < until and self.running.isdisjoint(group) and all(map(ring.can_go_on, islands)):
                stop = min(until, ring.next_stop(islands[0]))
                router.start(self._leg([ring.supplied(island) for island in islands], stop, allowance))
                started = True
        return started

    def _leg(self, islands: list[Island], until: int, allowance: int) -> Job[None]:
        numbers = {island.number for island in islands}
        self.running |= numbers
        if self.careful or self.scorer.seconds_each * self.settings.population > QUICK_GENERATION_S:
            yield from together(self._on_driver(island, allowance) for island in islands)
        else:
            yield from self._in_worker(islands, until, allowance)
        self.running -= numbers

    def _in_worker(self, islands: list[Island], until: int, allowance: int) -> Job[None]:
        followers = self.scorer.affordable(self._allowance()) / (
            len(islands) * self.settings.population * (until - islands[0].generation)
        )
        args = self.plan.recipe, islands, until, allowance
        done = yield [Task(self.objective, evolve, args, start_by=self.scorer.deadline, followers=followers)]
        if done.fault:
            self.careful = True
            return
        leg: Leg = done.value
        self.scorer.timed(done.seconds, leg.tally.evaluations)
        for batch, results in leg.batches:
            self._journal(batch, results, replace(done, seconds=done.seconds * len(batch) / leg.tally.evaluations))
        self._receive(leg, done.seconds, done.worker)

    def _on_driver(self, island: Island, allowance: int) -> Job[None]:
        leg, recipe = Leg.of(self.objective, [island]), self.plan.recipe
        strategy = revive(self.objective, recipe, leg.islands[0])
        generation = Generation(self.objective, recipe, strategy, leg.islands[0], allowance)
        batch, sheet, workers = generation.batch, Sheet(generation.batch), [""]
        for row in generation.rows if self.scored_before else ():
            if results := self.scored_before.pop(int(batch.trials[row]), None):
                sheet.add(batch.trials[[row]], results)
        wanted = generation.wanted & ~sheet.scored

        def arrived(part: Batch, results: Results, done: Done) -> None:
            rows = np.flatnonzero(wanted[np.searchsorted(batch.trials, part.trials)])
            if len(rows):
                self._journal(part.take(rows), results.take(rows), done)
                sheet.add(part.trials[rows], results.take(rows), done.seconds)
                workers.append(done.worker)
                self.tally.uncounted += len(rows)
                self.watch(self.tally)

        self.unconcluded[island.number] = generation, sheet
        if wanted.any():
            yield from self.scorer.score(batch, wanted, self._allowance(), arrived)
        if sheet.scored[generation.rows].all():
            del self.unconcluded[island.number]
            self.tally.uncounted -= int(wanted.sum())
            generation.conclude(leg, sheet.results(generation.rows) if len(generation.rows) else None)
            self._receive(leg, sheet.seconds, workers[-1])

    def _journal(self, batch: Batch, results: Results, done: Done) -> None:
        """Named candidates become rows of the trials. Vectors are kept only so that a resume can skip them."""
        if self.named:
            results = replace(results, improved=results.points(batch.values))
        self.folder.journal.append("scored" if self.named else "arrived", round=None, **scored(batch, results, done))
        self.folders.finished(batch.trials, results)

    def _receive(self, leg: Leg, seconds: float, worker: str) -> None:
        tally = self.tally
        self.folder.journal.append("generations", **leg.log.record(), seconds=seconds, worker=worker, time=time.time())
        self.consistent = False
        for island in leg.islands:
            self.ring.update(island)
        tally.evaluations += leg.tally.evaluations
        tally.passes += leg.tally.passes
        if leg.tally.first_failure is not None:
            tally.count_failures(leg.tally.first_failure, leg.tally.failures, leg.tally.other_failures)
        tally.leaders.merge(*leg.tally.leaders.state())
        self.consistent = True
        if time.monotonic() - self.saved_at > CHECKPOINT_EVERY_S:
            self._save()
        self.watch(tally)
        if tally.is_hopeless(self.settings.islands):
            tally.require_success()
