"""A stretch of `optimize` on the one loop. It lasts until the call ends, or the user's code changes the study.

Trials are asked ahead in a shadow of the study. They enter the study itself one by one and in order, each followed by
the callbacks. So a trial that was asked ahead leaves no trace when the study stops.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Protocol

import numpy as np
import optuna
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial, TrialState

from evoflock.api.study.shadow import Shadow, copy_into
from evoflock.objectives.define_by_run import SNAPSHOT, DefineByRun, Ended, Reply, Request
from evoflock.search.errors import RunError
from evoflock.search.executor import Done, Workflow
from evoflock.search.leaders import Leaders
from evoflock.search.loop.rounds import Books, Course, Round, Rounds
from evoflock.search.loop.schedules import InOrder
from evoflock.search.loop.scoring import Scorer
from evoflock.search.loop.tally import Tally
from evoflock.search.results import Batch, Detail, Results
from evoflock.search.space.base import Values
from evoflock.search.strategy import Context, Strategy

CHANGES = ("stop", "enqueue_trial", "add_trial", "add_trials")
"""Methods of the study that take effect only when the trial that called them has its turn."""
_UNSCORED = Results(np.full((1, 1), math.nan), np.ones(1), [Detail(pruned=True)])


@dataclass
class Arrival:
    """A trial that has ended, and waits for its turn."""

    ended: Ended
    worker: str = ""
    times: tuple[datetime | None, datetime | None] = (None, None)
    changes: list[Callable[[], None]] = field(default_factory=list)


class Owner(Protocol):
    study: optuna.Study

    def lookahead(self, number: int) -> int: ...

    def check_attribute(self, value: Any) -> None: ...

    def ended_early(self, trial: FrozenTrial) -> None: ...

    def enter(self, trial: FrozenTrial, arrival: Arrival, complaint: str | None, is_last: bool) -> None:
        """Take a finished trial into the study. It raises to end the stretch."""


class _NeverHopeless(Tally):
    def is_hopeless(self, islands: int = 1) -> bool:
        """`catch` says which failures end a study."""
        return False


def _ending_of(trial: FrozenTrial) -> Ended:
    if trial.state == TrialState.FAIL:
        return Ended(trial.number, error=RunError())
    pruned = trial.state == TrialState.PRUNED
    return Ended(trial.number, None if pruned else trial.values, pruned)


class Stretch(Strategy, Books):
    """A round is one trial. The `earlier` ones, of a start that was killed, are asked and told again but not run."""

    def __init__(
        self, owner: Owner, shadow: Shadow, objective: DefineByRun, earlier: Mapping[int, FrozenTrial]
    ) -> None:
        super().__init__(Context(objective.space, 0), None)
        self.owner, self.shadow, self.objective, self.earlier = owner, shadow, objective, earlier
        self._schedule = InOrder(0)
        self._endings: dict[int, Ended] = {}
        self._arrivals: dict[int, Arrival] = {}
        self._changes: dict[int, list[Callable[[], None]]] = defaultdict(list)

    def run(self, count: int, timeout_s: float | None) -> Workflow[str | None]:
        scorer, tally = Scorer(self.objective, timeout_s), _NeverHopeless(Leaders(self.objective.scores[0]))
        scorer.listener = self._hear
        yield from Rounds(self, Course(count), self._schedule, scorer, self, tally).run(lambda _: None)
        return tally.stopped

    def ask(self, round: int) -> Values:
        number = self.shadow.ask()
        self._schedule.ahead = self.owner.lookahead(number)
        return [{"trial": number}]

    def fill(self, round: Round) -> None:
        if trial := self.earlier.get(round.batch.values[0]["trial"]):
            copy_into(self.shadow.storage, trial.number, trial)
            times = trial.datetime_start, trial.datetime_complete
            self._arrivals[trial.number] = Arrival(_ending_of(trial), times=times)
            round.add(round.batch.trials, _UNSCORED)

    def _hear(self, message: Request | Ended) -> Reply | None:
        if isinstance(message, Ended):
            self._endings[message.trial] = message
            return None
        try:
            value = self._answer(message)
        except Exception as error:
            return Reply(error=error)
        if message.name != SNAPSHOT and isinstance(value, optuna.Study | BaseStorage):
            return Reply(kind="study" if isinstance(value, optuna.Study) else "storage")
        return Reply(value)

    def _answer(self, request: Request) -> Any:
        number, kind, name, arguments = request
        positional, named = arguments or ((), {})
        running = self.shadow.running.get(number)
        if name == SNAPSHOT or not running:
            whole = {
                "trial": self.shadow.storage.get_trial(number),
                "study": self.owner.study,
                "storage": self.shadow.storage,
            }
            if name == SNAPSHOT:
                return whole[kind]
            # The objective has kept a trial that has ended.
            found: Any = self.owner.study if name == "study" else getattr(whole[kind], name)
            return found(*positional, **named) if arguments else found
        if kind == "trial" and name == "set_user_attr":
            self.owner.check_attribute([positional, named])
        if name == "suggest_categorical":
            return self.shadow.choose(number, *positional)
        if kind == "trial" and arguments:
            return self.shadow.call(number, name, positional, named)
        if kind == "study" and name in CHANGES:
            return self._changes[number].append(partial(getattr(self.owner.study, name), *positional, **named))
        if kind == "study" and name in ("trials", "get_trials"):
            return [each for each in running.study.get_trials(*positional, **named) if each.number <= number]
        # Optuna's own helpers reach a trial's storage through its study, and the trial is in the shadow.
        study = running.study if name.startswith("_") else self.owner.study
        found = getattr({"trial": running.trial, "study": study, "storage": self.shadow.storage}[kind], name)
        return found(*positional, **named) if arguments else found

    def arrived(self, round: Round, batch: Batch, results: Results, done: Done) -> None:
        number, now = batch.values[0]["trial"], datetime.now()
        ended = self._endings.pop(number, None)
        if done.fault or not ended:
            error = RunError(done.fault.message if done.fault else "The trial gave no answer.")
            ended = Ended(number, error=error, caught=isinstance(error, self.objective.catch), traceback=str(error))
        times = now - timedelta(seconds=done.seconds), now
        self._arrivals[number] = arrival = Arrival(ended, done.worker, times, self._changes.pop(number, []))
        if number != next(iter(self.shadow.running)) and not (ended.error or arrival.changes):
            self._keep_early(arrival)

    def _keep_early(self, arrival: Arrival) -> None:
        trial, returned = copy(self.shadow.storage.get_trial(arrival.ended.trial)), arrival.ended.returned
        trial.state = TrialState.PRUNED if arrival.ended.pruned else TrialState.COMPLETE
        trial.datetime_start, trial.datetime_complete = arrival.times
        try:
            trial.values = None if arrival.ended.pruned else [float(each) for each in np.ravel(returned)]
        except (TypeError, ValueError, RuntimeError):
            return
        self.owner.ended_early(trial)

    def tell(self, round: int, values: Values, results: Results) -> None:
        arrival = self._arrivals.pop(values[0]["trial"])
        trial, complaint, is_last = self.shadow.tell(arrival.ended)
        trial.datetime_start, trial.datetime_complete = arrival.times
        self.owner.enter(trial, arrival, complaint, is_last)

    def log(self, round: Round, results: Results, columns: dict[str, float]) -> None:
        """A study has no generations."""
