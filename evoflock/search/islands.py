"""The loop that lets populations evolve inside workers, and passes migrants round a ring.

Evaluations count in the order (generation, island, candidate), so a budget ends at the same candidate
however the work was spread.
"""

import math
import time
from typing import Any, cast

import numpy as np

from evoflock.search.evolve import Island, Leg, evolve
from evoflock.search.executor import Done, Job, Task
from evoflock.search.folder import CHECKPOINT, RunFolder
from evoflock.search.journal import dumps, loads
from evoflock.search.leaders import Leaders
from evoflock.search.plan import MAX_FIRST_FAILURES, Plan, Tally, Watcher
from evoflock.search.strategy import PopulationSettings

CHECKPOINT_EVERY_S = 1.0
LONE_LEG = 200
"""Generations in one task of an island that has no other to wait for."""


class Islands:
    def __init__(self, plan: Plan, folder: RunFolder, watch: Watcher) -> None:
        self.plan, self.folder, self.watch = plan, folder, watch
        self.settings = cast(PopulationSettings, plan.recipe.settings)
        self.largest_round = plan.recipe.make(plan.objective).largest_round
        self.every = self.settings.migrate_every if self.settings.islands > 1 else LONE_LEG
        self.islands = [Island(number) for number in range(self.settings.islands)]
        self.migrated = 0
        self.consistent = True
        """False while a task is being taken in, when an interrupt must not save the half-updated state."""
        self.tally = Tally(Leaders(plan.objective.scores[0]))
        self.deadline = time.monotonic() + plan.timeout_s if plan.timeout_s else math.inf
        self.saved_at = time.monotonic()
        if (folder.path / CHECKPOINT).exists():
            self._restore(loads((folder.path / CHECKPOINT).read_bytes()))
        # Trial numbers have gaps here, and nothing past the budget is ever journalled.
        folder.journal.append("limit", trials=math.inf)

    def _restore(self, saved: dict[str, Any]) -> None:
        self.islands = [Island(**island) for island in saved["islands"]]
        self.migrated = saved["migrated"]
        self.tally = Tally(self.tally.leaders, *saved["counts"])
        self.tally.leaders.merge(*saved["leaders"])

    def _save(self) -> None:
        tally = self.tally
        saved = {
            "islands": [vars(island) for island in self.islands],
            "migrated": self.migrated,
            "counts": [tally.evaluations, tally.failures, tally.passes, tally.first_failure],
            "leaders": tally.leaders.state(),
        }
        self.folder.journal.sync()
        self.folder.write(CHECKPOINT, dumps(saved))
        self.saved_at = time.monotonic()

    def run(self) -> Job[Tally]:
        try:
            while not (reason := self._reason_to_stop()):
                tasks = self._tasks()
                for index in range(len(tasks)):
                    self._receive((yield () if index else tasks))
                self.tally.require_success(after=MAX_FIRST_FAILURES)
        finally:
            if self.consistent:
                self._save()
        self.watch(self.tally)
        self.tally.stopped = reason
        self.tally.require_success()
        return self.tally

    def _allowance(self) -> int:
        """How many more evaluations are sure to be within both budgets."""
        left = self.plan.budget - self.tally.evaluations
        if self.plan.budget_passes:
            passes = self.plan.budget_passes - self.tally.passes
            left = min(left, math.ceil(passes / self.plan.objective.max_passes))
        return left

    def _reason_to_stop(self) -> str | None:
        if all(island.finished for island in self.islands):
            return self.islands[0].finished
        if self._allowance() <= 0:
            return "budget"
        return "timeout" if self.tally.evaluations and time.monotonic() > self.deadline else None

    def _migrate(self) -> None:
        for island, source in zip(self.islands, [self.islands[-1], *self.islands], strict=False):
            if source is not island and self.settings.migrants:
                island.immigrants = source.emigrants
        self.migrated += self.every

    def _tasks(self) -> list[Task]:
        live = [island for island in self.islands if not island.finished]
        generation = min(island.generation for island in live)
        if generation == self.migrated + self.every:
            self._migrate()
        allowance = self._allowance()
        affordable = allowance // (self.largest_round * len(live))
        until = min(self.migrated + self.every, generation + max(1, affordable))
        behind = [island for island in live if island.generation < until]
        if not affordable:
            behind = behind[: max(1, allowance // self.largest_round)]
        size = self.settings.islands_per_task
        groups = [behind[at : at + size] for at in range(0, len(behind), size)]
        followers = allowance / (size * self.largest_round * (until - generation))
        args = [(self.plan.recipe, group, until, allowance) for group in groups]
        return [Task(self.plan.objective, evolve, each, followers=followers) for each in args]

    def _receive(self, done: Done) -> None:
        leg: Leg = done.result()
        journal, tally = self.folder.journal, self.tally
        facts = {"worker": done.worker, "time": time.time()}
        for batch, results in leg.batches:
            share = done.seconds * len(batch) / leg.tally.evaluations
            moved = vars(results) | {"improved": results.points(batch.values)}
            trials = np.asarray(batch.trials).tolist()
            journal.append("scored", round=None, trials=trials, results=moved, seconds=share, **facts)
        journal.append("generations", **leg.log.record(), seconds=done.seconds, **facts)
        self.consistent = False
        for island in leg.islands:
            self.islands[island.number] = island
        tally.evaluations += leg.tally.evaluations
        tally.failures += leg.tally.failures
        tally.passes += leg.tally.passes
        tally.first_failure = tally.first_failure or leg.tally.first_failure
        tally.leaders.merge(*leg.tally.leaders.state())
        self.consistent = True
        if time.monotonic() - self.saved_at > CHECKPOINT_EVERY_S:
            self._save()
        self.watch(tally)
