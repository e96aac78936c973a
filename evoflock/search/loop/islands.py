"""Populations that evolve side by side.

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

from evoflock.search.executor import Done, Workflow
from evoflock.search.loop.legs import Island, Leg, evolve
from evoflock.search.loop.plan import Evolution, Plan
from evoflock.search.loop.ring import Ring
from evoflock.search.loop.rounds import Round
from evoflock.search.loop.router import Router, together
from evoflock.search.loop.scoring import Scorer
from evoflock.search.loop.tally import Tally, Watcher
from evoflock.search.results import Batch, Results
from evoflock.search.store.folder import CHECKPOINT, RunFolder
from evoflock.search.store.journal import dumps, loads
from evoflock.search.store.records import Arrived, Limit, Scored
from evoflock.search.store.trial_folders import TrialFolders
from evoflock.search.strategy import PopulationSettings

CHECKPOINT_EVERY_S = 1.0
QUICK_GENERATION_S = 0.25
_SAVED_COUNTS = ("evaluations", "failures", "passes", "first_failure", "other_failures", "infeasible", "last_trial")


class _JournalledLeg(Leg):
    """One generation on the driver."""

    def __init__(self, islands: "Islands", island: Island) -> None:
        super().__init__(islands.objective, [island])
        self.owner, self.seconds, self.worker = islands, 0.0, ""

    def fill(self, round: Round) -> None:
        super().fill(round)
        for trial in round.batch.trials[~round.scored].tolist() if self.owner.scored_before else ():
            if results := self.owner.scored_before.pop(trial, None):
                round.add(np.array([trial]), results)

    def arrived(self, round: Round, batch: Batch, results: Results, done: Done) -> None:
        self.owner.journal_results(*self.new_rows(round, batch, results), done)
        self.seconds, self.worker = self.seconds + done.seconds, done.worker


class Islands:
    def __init__(
        self, plan: Plan, folder: RunFolder, folders: TrialFolders, scorer: Scorer, tally: Tally, watch: Watcher
    ) -> None:
        self.plan, self.objective, self.folder, self.folders = plan, plan.objective, folder, folders
        self.scorer, self.tally, self.watch = scorer, tally, watch
        self.settings = cast(PopulationSettings, plan.recipe.settings)
        self.largest_round = plan.recipe.make(plan.objective).largest_round
        self.ring, self.careful = Ring(self.settings), plan.evolution is Evolution.CAREFUL_ISLANDS
        self.consistent = True
        """False while a task is being taken in, when an interrupt must not save the half-updated state."""
        self.running: set[int] = set()
        self.unconcluded: list[Leg] = []
        self.saved_at = time.monotonic()
        self.scored_before: dict[int, Results] = {}
        self._restore()
        # Trial numbers have gaps here, and nothing past the budget is ever journalled.
        folder.journal.append(Limit(math.inf))

    def _restore(self) -> None:
        if (self.folder.path / CHECKPOINT).exists():
            saved: dict[str, Any] = loads((self.folder.path / CHECKPOINT).read_bytes())
            self.ring.restore(saved)
            vars(self.tally).update(zip(_SAVED_COUNTS, saved["counts"], strict=False))
            self.tally.leaders.merge(*saved["leaders"])
        for record in self.folder.journal.read(Scored, Arrived):
            _, results = record.restore(self.objective.scores)
            for row, trial in enumerate(record.trials):
                place, number = divmod(trial, self.settings.islands)
                if place >= self.ring.islands[number].asked:
                    self.scored_before[trial] = results.take([row])

    def _save(self) -> None:
        counts, leaders = [getattr(self.tally, name) for name in _SAVED_COUNTS], self.tally.leaders.state()
        self.folder.journal.sync()
        self.folder.write(CHECKPOINT, dumps(self.ring.state() | {"counts": counts, "leaders": leaders}))
        self.saved_at = time.monotonic()

    def _show(self, _: object = None) -> None:
        self.tally.uncounted = sum(leg.tally.finished for leg in self.unconcluded)
        self.watch(self.tally)

    def run(self) -> Workflow[None]:
        self._show()
        try:
            while not (reason := self._reason_to_stop()):
                yield from self._stretch()
        finally:
            if self.consistent:
                self._save()
        # A timeout leaves generations unfinished. What they scored counts, but is not in the checkpoint.
        while self.unconcluded:
            self.tally.merge(self.unconcluded.pop().tally)
        self.tally.stopped = reason
        self._show()

    def _allowance(self) -> int:
        """How many more evaluations are sure to be within both budgets."""
        left = self.plan.budget - self.tally.evaluations
        if self.plan.budget_passes:
            passes = self.plan.budget_passes - self.tally.passes
            left = min(left, math.ceil(passes / self.objective.max_passes))
        return left

    def _reason_to_stop(self) -> str | None:
        if all(island.finished for island in self.ring.islands):
            return self.ring.islands[0].finished
        return "budget" if self._allowance() <= 0 else "timeout" if self.scorer.is_late else None

    def _stretch(self) -> Workflow[None]:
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
        for group in () if self.scorer.is_late else groups:
            islands = [ring.islands[number] for number in group if not ring.islands[number].finished]
            earliest = min((island.generation for island in islands), default=until)
            islands = [island for island in islands if island.generation == earliest]
            if earliest < until and self.running.isdisjoint(group) and all(map(ring.can_go_on, islands)):
                stop = min(until, ring.next_stop(islands[0]))
                router.start(self._leg([ring.supplied(island) for island in islands], stop, allowance))
                started = True
        return started

    def _leg(self, islands: list[Island], until: int, allowance: int) -> Workflow[None]:
        numbers = {island.number for island in islands}
        self.running |= numbers
        if self.careful or self.scorer.seconds_each * self.settings.population > QUICK_GENERATION_S:
            yield from together(self._on_driver(island, allowance) for island in islands)
        else:
            yield from self._in_worker(islands, until, allowance)
        self.running -= numbers

    def _in_worker(self, islands: list[Island], until: int, allowance: int) -> Workflow[None]:
        size = len(islands) * self.settings.population * (until - islands[0].generation)
        done = yield [self.scorer.task(evolve, (self.plan.recipe, islands, until, allowance), size, self._allowance())]
        if done.fault:
            self.careful = True
            return
        leg: Leg = done.value
        self.scorer.timed(done.seconds, leg.tally.evaluations)
        for batch, results in leg.candidates:
            self.journal_results(
                batch, results, replace(done, seconds=done.seconds * len(batch) / leg.tally.evaluations)
            )
        self._receive(leg, done.seconds, done.worker)

    def _on_driver(self, island: Island, allowance: int) -> Workflow[None]:
        self.unconcluded.append(leg := _JournalledLeg(self, island))
        yield from leg.advance(
            leg.islands[0], self.plan.recipe, self.scorer, island.generation + 1, allowance, self._show
        )
        if leg.tally.stopped != "timeout":
            self.unconcluded.remove(leg)
            self._receive(leg, leg.seconds, leg.worker)

    def journal_results(self, batch: Batch, results: Results, done: Done) -> None:
        """Named candidates become rows of the trials. Others are kept only so that a resume can skip them."""
        kind: type[Scored] = Arrived
        if self.objective.space.names:
            kind, results = Scored, replace(results, improved=results.points(batch.values))
        if len(batch):
            self.folders.products.keep(batch.trials, results)
            self.folder.journal.append(kind.of(None, batch.trials, results, self.objective.scores, done))
            self.folders.finished(batch.trials, results)

    def _receive(self, leg: Leg, seconds: float, worker: str) -> None:
        self.folder.journal.append(leg.generations.record(seconds=seconds, worker=worker, time=time.time()))
        self.consistent = False
        for island in leg.islands:
            self.ring.update(island)
        self.tally.merge(leg.tally)
        self.consistent = True
        if time.monotonic() - self.saved_at > CHECKPOINT_EVERY_S:
            self._save()
        self._show()
        if self.tally.is_hopeless(self.settings.islands):
            self.tally.require_success()
