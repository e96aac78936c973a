"""Calls the user's functions after each trial, on the driver and in the order in which trials count."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from inspect import signature
from typing import TYPE_CHECKING, Any

from evoflock.api.assembly.prepare import Prepared
from evoflock.api.results.run import Run
from evoflock.api.results.trial import FinishedTrial
from evoflock.search.errors import InputError
from evoflock.search.loop.steering import Steering
from evoflock.search.results import Batch, Results, from_losses
from evoflock.search.store.folder import RunFolder

if TYPE_CHECKING:
    import pandas as pd

Callback = Callable[["LiveRun", FinishedTrial], Any]


def checked(callbacks: Any) -> list[Callback]:
    listed = list(callbacks) if isinstance(callbacks, Iterable) else [] if callbacks is None else [callbacks]
    for callback in listed:
        try:
            signature(callback).bind(None, None)
        except TypeError:
            raise InputError(f"A callback is a function of a run and a trial, but one is {callback!r:.200}.") from None
    return listed


class LiveRun(Run):
    """A run as it stood when its latest trial was counted. Trials that ended ahead of their turn are not in it."""

    def __init__(self, prepared: Prepared, folder: RunFolder, steering: Steering) -> None:
        super().__init__(folder, prepared.spec.model, prepared.assembled.parameters)
        self._steering, self._objective = steering, prepared.plan.objective
        self._is_in_order = prepared.plan.schedule == "rounds"
        self._best: FinishedTrial | None = None
        self._latest = -1

    def stop(self) -> None:
        """End the search with this trial. The finish and the report follow as usual."""
        self._steering.reason = "stopped: by a callback"

    @property
    def best_trial(self) -> FinishedTrial | None:
        return self._best

    @property
    def best_params(self) -> Any:
        return self._best and self._best.params

    @property
    def best_score(self) -> float | None:
        return self._best.score if self._best else None

    @cached_property
    def trials(self) -> "pd.DataFrame":
        table = Run(self.folder, None, self._space).trials
        return table[table["trial"] <= self._latest] if self._is_in_order and self.header.parameters else table

    def take(self, batch: Batch, results: Results) -> FinishedTrial:
        """One counted candidate."""
        objective, score = self._objective, self._objective.scores[0]
        values = from_losses(results.losses, objective.scores)[0].tolist()
        params = objective.space.actual(results.points(batch.values))[0]
        status, self._latest = results.status_name(0), int(batch.trials[0])
        trial = self.finished_trial(self._latest, status, params, values, results.each_detail()[0])
        if status == "complete" and (not self._best or score.as_loss(trial.score) < score.as_loss(self._best.score)):
            self._best = trial
        for name in ("trials", "generations", "result"):
            vars(self).pop(name, None)
        return trial


def steering_for(prepared: Prepared, folder: RunFolder, callbacks: Sequence[Callback] = ()) -> Steering:
    """The folder need not have been begun yet."""
    spec = prepared.spec
    steering = Steering(prepared.plan.objective.scores[0], spec.stop_score, spec.stop_patience)
    runs: list[LiveRun] = []

    def listen(batch: Batch, results: Results, is_news: bool) -> None:
        runs[:] = runs or [LiveRun(prepared, folder, steering)]
        trial = runs[0].take(batch, results)
        for callback in callbacks if is_news else ():
            callback(runs[0], trial)

    steering.listener = listen if callbacks else None
    return steering
