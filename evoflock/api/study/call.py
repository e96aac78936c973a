"""One call of `optimize`. While it lasts the study carries a mark, by which a later call goes on after a kill."""

import json
import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from typing import Any, TypedDict
from uuid import uuid4

import optuna
from optuna.samplers import BruteForceSampler, CmaEsSampler
from optuna.storages import InMemoryStorage
from optuna.trial import FrozenTrial, TrialState, create_trial

from evoflock.api.study.folder import StudyFolder
from evoflock.api.study.generators import Reseeder
from evoflock.api.study.log import log_trial
from evoflock.api.study.shadow import Shadow
from evoflock.api.study.stored import Stored
from evoflock.api.study.stretch import Arrival, Stretch
from evoflock.objectives.define_by_run import DefineByRun
from evoflock.search.errors import printable
from evoflock.search.executor import Executor
from evoflock.search.loop.drive import drive
from evoflock.search.loop.plan import NO_BUDGET
from evoflock.search.results import Detail
from evoflock.strategies.samplers.auto_sampler import RAMP, AutoSampler
from evoflock.strategies.samplers.optuna_space import quiet_optuna

MARK = "evoflock:call"
AHEAD, MOST_AHEAD = 3, 15

Callback = Callable[[optuna.Study, FrozenTrial], None]


class Mark(TypedDict):
    """How the study stood when a stretch began."""

    stretch: str
    folder: str
    n_trials: int | None
    earlier_calls: list[list[Any]]
    """The script's calls before this one: pairs of `n_trials` and how many in a row had it."""
    done: int
    """In earlier stretches of this call."""
    held: int
    waiting: list[int]


class Shared(Exception):
    """Another process writes to the same study."""


class _Stopped(Exception):
    pass


class _Changed(Exception):
    pass


def lookahead(sampler: Any, number: int) -> int:
    """How many later trials are asked before this one is told."""
    # The one needs the parameters of all trials so far. The other drops the trials asked past a generation's end.
    if isinstance(sampler, BruteForceSampler | CmaEsSampler):
        return 0
    return min(MOST_AHEAD, AHEAD + number // RAMP) if isinstance(sampler, AutoSampler) else AHEAD


def _waiting_again(trial: FrozenTrial) -> FrozenTrial:
    fixed = {"fixed_params": trial.system_attrs.get("fixed_params", {})}
    return create_trial(state=TrialState.WAITING, system_attrs=fixed, user_attrs=trial.user_attrs)


@dataclass
class Call:
    study: optuna.Study
    stored: Stored
    folder: StudyFolder
    objective: DefineByRun
    reseeder: Callable[[], Reseeder]
    ahead: int | None
    n_trials: int | None
    timeout_s: float | None
    callbacks: Sequence[Callback]
    earlier_calls: list[list[Any]]
    is_repeat: bool
    """It is the killed call, made again by its script."""

    def __post_init__(self) -> None:
        self._deadline = time.monotonic() + (math.inf if self.timeout_s is None else self.timeout_s)
        self.done = 0
        self.stopped = self.changed = False
        self.postponed: list[Callable[[], None]] | None = None
        """While an objective may be running: what it does to the study itself."""
        self._stretch, self._entered = "", set[int]()

    @property
    def trials_left(self) -> int | None:
        return None if self.n_trials is None else self.n_trials - self.done

    @property
    def seconds_left(self) -> float | None:
        return None if self.timeout_s is None else self._deadline - time.monotonic()

    def lookahead(self, number: int) -> int:
        return lookahead(self.study.sampler, number) if self.ahead is None else self.ahead

    def run(self, open_executor: Callable[[], Executor], killed: Mark | None) -> None:
        """An error of the objective or of a callback ends the call. After an interrupt it can be taken up again."""
        try:
            while self._has_more() and self._run_stretch(open_executor, killed):
                killed = None
        except Exception:
            self._write_mark(None)
            raise
        self._write_mark(None)

    def _has_more(self) -> bool:
        self.folder.stopped = "timeout" if time.monotonic() >= self._deadline else "budget"
        return self.folder.stopped == "budget" and (self.trials_left is None or self.trials_left > 0)

    def _write_mark(self, mark: Mark | None) -> None:
        self.stored.set_system_attr(MARK, mark)
        self.folder.keep_state(self.study, self.stored.system_attrs())

    def _new_mark(self, trials: Sequence[FrozenTrial]) -> Mark:
        waiting = [trial.number for trial in trials if trial.state == TrialState.WAITING]
        return Mark(
            stretch=uuid4().hex,
            folder=str(self.folder.folder.path),
            n_trials=self.n_trials,
            earlier_calls=self.earlier_calls,
            done=self.done,
            held=len(trials),
            waiting=waiting,
        )

    def _take_up(self, killed: Mark, trials: list[FrozenTrial]) -> Mark:
        """The same call again finishes what the killed one began. Any other adds its own `n_trials`."""
        since = [*(trials[number] for number in killed["waiting"] if number < len(trials)), *trials[killed["held"] :]]
        entered = [trial for trial in since if trial.state.is_finished()]
        if self.is_repeat:
            self.done = killed["done"] + len(entered)
        if len(trials) < killed["held"] or not all(trial.state.is_finished() for trial in trials[killed["held"] :]):
            return self._new_mark(trials)
        self._entered = {trial.number for trial in entered}
        mark = killed.copy()
        mark.update({"n_trials": self.n_trials, "earlier_calls": self.earlier_calls, "done": self.done - len(entered)})
        return mark

    def _run_stretch(self, open_executor: Callable[[], Executor], killed: Mark | None) -> bool:
        """Says whether another is to follow."""
        with quiet_optuna():
            optuna.storages.fail_stale_trials(self.study)
        trials, self._entered = self.study.get_trials(deepcopy=False), set()
        self.folder.catch_up(trials)
        self._write_mark(mark := self._take_up(killed, trials) if killed else self._new_mark(trials))
        self._stretch, self.changed = mark["stretch"], False
        self._samplers = self.study.sampler, self.study.pruner
        earlier = (self.folder.early(self._stretch) if killed else {}) | {n: trials[n] for n in self._entered}
        as_it_stood = [_waiting_again(each) if each.number in earlier else each for each in trials[: mark["held"]]]
        shadow = Shadow(self.study, self.stored.stable_name, as_it_stood, self.stored.sampler_attrs(), self.reseeder())
        count = NO_BUDGET if self.trials_left is None else self.trials_left + len(self._entered)
        workflow = Stretch(self, shadow, self.objective, earlier).run(count, self.seconds_left)
        self.postponed = []
        try:
            # A callback must find the global generators as it would with workers.
            with closing(open_executor()) as executor, nullcontext() if self.callbacks else self.objective.in_a_row():
                [self.folder.stopped] = drive(executor, [workflow])
        except _Stopped:
            self.folder.stopped = "stopped: by the study's sampler, objective or callback"
        except _Changed:
            pass
        finally:
            self.postponed = None
            shadow.reseeder.reseed("after", self.done)
        self.stored.keep_sampler_attrs(shadow.storage.get_study_system_attrs(shadow.id))
        return self.changed and not self.stopped

    def check_attribute(self, value: Any) -> None:
        """A storage that cannot hold it would otherwise refuse only the finished trial."""
        if not isinstance(self.stored.storage, InMemoryStorage):
            json.dumps(value)

    def ended_early(self, trial: FrozenTrial) -> None:
        self.folder.keep_early(self._stretch, trial)

    def enter(self, trial: FrozenTrial, arrival: Arrival, complaint: str | None, is_last: bool) -> None:
        self.stopped |= is_last
        if trial.number not in self._entered:
            changes, self.postponed = [*arrival.changes, *(self.postponed or ())], None
            self._enter(trial, arrival, complaint, changes)
            self.postponed = []
        sampler, pruner = self._samplers
        self.changed |= self.study.sampler is not sampler or self.study.pruner is not pruner
        if self.stopped:
            raise _Stopped
        if self.changed:
            raise _Changed

    def _enter(
        self, trial: FrozenTrial, arrival: Arrival, complaint: str | None, changes: Sequence[Callable[[], None]]
    ) -> None:
        ended, expected = arrival.ended, trial.number
        trial.number = self.stored.enter(trial)
        failure = Detail()
        if trial.state == TrialState.FAIL:
            cause = f"{type(ended.error).__name__}: {ended.error}" if ended.error else str(complaint)
            failure = Detail(error=printable(cause), traceback=printable(ended.traceback))
        self.folder.keep(trial, arrival.worker, failure)
        self.done += 1
        log_trial(self.study, trial, failure)
        if ended.error and not ended.caught:
            raise ended.error
        for change in changes:
            change()
        for callback in self.callbacks:
            callback(self.study, self.stored.trial(trial.number))
        if trial.number != expected and not self.stopped:
            raise Shared
