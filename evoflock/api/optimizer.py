"""The ask and tell form of `minimize`. The caller takes the place of the workers, and the loop is the same."""

import math
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from evoflock.api.assembly.prepare import Prepared, prepare
from evoflock.api.results.run import Run
from evoflock.api.resuming.reopen import reopen
from evoflock.api.running.callbacks import steering_for
from evoflock.api.running.conduct import conduct
from evoflock.api.running.launch import new_folder
from evoflock.api.running.progress import Display
from evoflock.api.spec import collect, space_table
from evoflock.objectives.function import NOT_FINITE
from evoflock.objectives.scores import read_one
from evoflock.search.errors import InputError
from evoflock.search.executor import EXPIRED, Done, Task, Vacancy
from evoflock.search.loop.plan import Evolution
from evoflock.search.loop.router import Router
from evoflock.search.objective import Objective
from evoflock.search.results import Batch, Results
from evoflock.search.space.base import Array, Space
from evoflock.search.store.folder import RunFolder

NO_END = "3650d"
"""A search with a timeout has no budget unless it is given one."""


def scored_by_the_caller(params: Any) -> float:
    """What the spec names as the objective."""
    raise InputError("This run was scored by hand. Go on with ef.Optimizer(space, out=folder).")


class _ByHand(Objective):
    def __init__(self, like: Objective) -> None:
        self.space, self.scores = like.space, like.scores

    def cut(self, batch: Batch, wanted: Array, bundle: int) -> list[Array]:
        return list(np.flatnonzero(wanted)[:, None])

    def evaluate(self, batch: Batch) -> Results:
        return scored_by_the_caller(batch.values)  # type: ignore[return-value]


@dataclass(frozen=True, eq=False)
class AskedTrial:
    number: int
    params: Any
    began: float = field(default_factory=time.perf_counter, repr=False)


class Optimizer:
    """`ask` for a trial, score it wherever you like, and `tell` the score. `settings` are those of `minimize`.

    With an `out` that holds an earlier optimiser's run, it goes on from there, and first asks again what was not told.
    """

    def __init__(self, space: Mapping[str, Any] | Space, *, out: str | Path | None = None, **settings: Any) -> None:
        given = {"objective": scored_by_the_caller, "workers": 1, "device": "cpu"} | space_table(space) | settings
        folder = None if out is None else RunFolder(out)
        fresh = None if folder and folder.holds_run() else self._prepare(given)
        self._folder = folder or RunFolder(new_folder())
        self._tasks: deque[Task] = deque()
        self._asked: dict[int, Task] = {}
        with ExitStack() as unless_begun:
            unless_begun.enter_context(self._folder.owned())
            self._router = unless_begun.enter_context(Router())
            prepared = fresh or reopen(self._folder, given)
            self._objective = _ByHand(prepared.plan.objective)
            self._prepared = replace(prepared, plan=replace(prepared.plan, objective=self._objective))
            self._steering = steering_for(self._prepared, self._folder)
            self._router.start(conduct(self._prepared, self._folder, Display(), steering=self._steering))
            self._held = unless_begun.pop_all()

    @staticmethod
    def _prepare(given: Mapping[str, Any]) -> Prepared:
        free = {"schedule": "async"} if "space" in given and "strategy" not in given else {}
        prepared = prepare(collect(None, free | ({} if "budget" in given else {"timeout": NO_END}) | dict(given)))
        plan = prepared.plan
        if plan.evolution is not Evolution.ROUNDS or plan.recipe.kind.descends or given.get("batch"):
            raise InputError("An Optimizer hands out one point at a time, so it runs no islands, descents or batches.")
        return prepared

    def _deliver(self, done: Done) -> None:
        try:
            self._router.deliver(done)
        finally:
            if not self._router:
                self._held.close()

    def _next_task(self) -> Task | None:
        while True:
            self._tasks.extend(self._router.take())
            # A vacancy makes the strategy ask, so it is used only when no task is left.
            task = min(self._tasks, key=lambda each: isinstance(each, Vacancy), default=None)
            if task is None:
                return None
            self._tasks.remove(task)
            if not (task.has_expired or isinstance(task, Vacancy)):
                return task
            self._deliver(Done(task, fault=EXPIRED))

    def _ask(self) -> AskedTrial | None:
        if (task := self._next_task()) is None:
            return None
        batch = task.args[0]
        self._asked[number := int(batch.trials[0])] = task
        return AskedTrial(number, self._objective.space.actual(batch.values)[0])

    def ask(self) -> AskedTrial:
        if trial := self._ask():
            return trial
        if self._asked:
            raise InputError(f"There is no further trial until trial {min(self._asked)} has been told.")
        raise InputError(f"This search has ended ({self.run.result.get('stopped')}).")

    def __iter__(self) -> Iterator[AskedTrial]:
        """Trials, for as long as there are any to ask."""
        return iter(self._ask, None)

    def tell(self, trial: AskedTrial, score: Any = None, *, error: str | None = None) -> None:
        """`score` is what a function would return. Without one, or with NaN, the trial has failed."""
        if not isinstance(trial, AskedTrial) or trial.number not in self._asked:
            raise InputError(f"tell takes a trial that was asked and not yet told, but was given {trial!r:.200}.")
        scores = self._objective.scores
        results = Results.failure(scores, 1, str(error or NOT_FINITE), "")
        if score is not None and error is None:
            try:
                values, detail = read_one(score, scores)
            except TypeError as mistake:
                raise InputError(str(mistake)) from None
            if all(map(math.isfinite, values)):
                results = Results.of(scores, np.array([values]), np.ones(1), [detail])
        self._deliver(Done(self._asked.pop(trial.number), results, None, "caller", time.perf_counter() - trial.began))

    @property
    def run(self) -> Run:
        """As it stands."""
        return Run(self._folder, None, self._prepared.assembled.parameters)

    def close(self) -> Run:
        """End the search, and write its result and its report. Trials that were not told are left out."""
        self._steering.reason = self._steering.reason or "stopped: the optimiser was closed"
        while self._router:
            self._tasks.extend(self._router.take())
            self._deliver(Done(self._tasks.pop() if self._tasks else self._asked.popitem()[1], fault=EXPIRED))
        self._held.close()
        return self.run

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        self._held.close()
