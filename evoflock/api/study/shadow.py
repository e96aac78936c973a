"""The copy of a study in which trials are asked ahead and run.

A trial's sampler and pruner see the study as it stood when that trial was asked, with the trials that were then
running as they began. So nothing that they decide depends on which trial is quickest.
"""

import warnings
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import copy, deepcopy
from typing import Any, NamedTuple

import optuna
from optuna.pruners import HyperbandPruner, SuccessiveHalvingPruner
from optuna.storages import BaseStorage, InMemoryStorage
from optuna.trial import FrozenTrial, TrialState

from evoflock.api.study.generators import Reseeder
from evoflock.objectives.define_by_run import Ended
from evoflock.search.space.forms import form_of, has_object
from evoflock.strategies.samplers.auto_sampler import AutoSampler
from evoflock.strategies.samplers.optuna_space import quiet_optuna


def copy_into(storage: BaseStorage, trial_id: int, trial: FrozenTrial) -> None:
    """Give a running trial all that another has, but for its state and values."""
    for name, distribution in trial.distributions.items():
        storage.set_trial_param(trial_id, name, distribution.to_internal_repr(trial.params[name]), distribution)
    for step, value in trial.intermediate_values.items():
        storage.set_trial_intermediate_value(trial_id, step, value)
    for key, value in trial.user_attrs.items():
        storage.set_trial_user_attr(trial_id, key, value)
    for key, value in trial.system_attrs.items():
        storage.set_trial_system_attr(trial_id, key, value)


class View(NamedTuple):
    trials: list[FrozenTrial]
    own: int
    """The one trial that is seen as it is now."""
    best: FrozenTrial | None


class ViewedStorage(InMemoryStorage):
    """It holds one study, so a trial's id is its number. A change replaces a trial, and leaves views as they are."""

    view: View | None = None

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        if self.view is None or states == (TrialState.WAITING,):
            return super().get_all_trials(study_id, deepcopy, states)
        before, own = self.view.trials, self.view.own
        trials = [*before[:own], self.get_trial(own), *before[own + 1 :]]
        return _copied([trial for trial in trials if trial.state in states] if states else trials, deepcopy)

    def get_best_trial(self, study_id: int) -> FrozenTrial:
        if self.view and self.view.best is None:
            raise ValueError("No trials are completed yet.")
        return (self.view and self.view.best) or super().get_best_trial(study_id)


def _copied(trials: list[FrozenTrial], deep: bool) -> list[FrozenTrial]:
    return deepcopy(trials) if deep else trials


class _TrialsStudy(optuna.Study):
    """A study caches the trials that it has read, so each trial has one of its own."""

    is_exhausted = False

    def stop(self) -> None:
        self.is_exhausted = True


class Running(NamedTuple):
    trial: optuna.Trial
    study: _TrialsStudy
    view: View
    as_it_began: FrozenTrial


class Shadow:
    def __init__(
        self,
        study: optuna.Study,
        name: str,
        trials: Iterable[FrozenTrial],
        attrs: Mapping[str, Any],
        reseeder: Reseeder,
    ) -> None:
        """`attrs` are the system attributes in which the sampler keeps its state."""
        self.storage, self.name, self.pruner, self.reseeder = ViewedStorage(), name, study.pruner, reseeder
        self.sampler = copy(study.sampler) if isinstance(study.sampler, AutoSampler) else study.sampler
        with quiet_optuna():
            self.id = self.storage.create_new_study(study.directions, name)
        self._choices: dict[str, tuple[Any, ...]] = {}
        for trial in trials:
            self.storage.create_new_trial(self.id, trial)
            self._choices |= {
                name: each.choices for name, each in trial.distributions.items() if hasattr(each, "choices")
            }
        for key, value in attrs.items():
            self.storage.set_study_system_attr(self.id, key, value)
        for key, value in study.user_attrs.items():
            self.storage.set_study_user_attr(self.id, key, value)
        self.running: dict[int, Running] = {}

    def trials(self, states: Sequence[TrialState] | None = None) -> list[FrozenTrial]:
        return self.storage.get_all_trials(self.id, deepcopy=False, states=states)

    def _view(self, trials: list[FrozenTrial], own: int) -> View:
        for number, each in self.running.items():
            if number < len(trials):
                trials[number] = each.as_it_began
        with suppress(ValueError, RuntimeError):
            return View(trials, own, self.storage.get_best_trial(self.id))
        return View(trials, own, None)

    @contextmanager
    def _through(self, view: View) -> Iterator[None]:
        self.storage.view = view
        try:
            yield
        finally:
            self.storage.view = None

    def ask(self) -> int:
        trials, waiting = self.trials(), self.trials((TrialState.WAITING,))
        view = self._view(trials, number := waiting[0].number if waiting else len(trials))
        # These two work out their rungs at the first call that can, which must not reach trials that are running.
        pruner = (
            deepcopy(self.pruner) if isinstance(self.pruner, HyperbandPruner | SuccessiveHalvingPruner) else self.pruner
        )
        study = _TrialsStudy(self.name, self.storage, self.sampler, pruner)
        self.reseeder.reseed("ask", number)
        with self._through(view):
            trial = study.ask()
            # The joint draw is made now, and so in the order of the trials.
            _ = trial.relative_params
        began = copy(self.storage.get_trial(number))
        # The trial changes these in place.
        began.params, began.distributions, began.intermediate_values = {}, {}, {}
        began.user_attrs, began.system_attrs = dict(began.user_attrs), dict(began.system_attrs)
        self.running[number] = Running(trial, study, view, began)
        return number

    def call(self, number: int, method: str, positional: Sequence[Any], named: Mapping[str, Any]) -> Any:
        """A method of a running trial."""
        if method.startswith("suggest_"):
            self.reseeder.reseed("draw", number, str(positional[0] if positional else named.get("name")))
        with self._through(self.running[number].view):
            return getattr(self.running[number].trial, method)(*positional, **named)

    def choose(self, number: int, name: str, choices: Iterable[Any]) -> int:
        """The place of a categorical suggestion. Objects from a worker are new each time, so they count by name."""
        given = tuple(choices)
        known = self._choices.setdefault(name, given)
        if has_object(forms := form_of(given)) and forms == form_of(known):
            given = known
        value = self.call(number, "suggest_categorical", (name, given), {})
        return int(self.storage.get_trial(number).distributions[name].to_internal_repr(value))

    def tell(self, ended: Ended) -> tuple[FrozenTrial, str | None, bool]:
        """Gives the finished trial, what was wrong with its value, and whether the sampler has no more points."""
        trial, study, *_ = self.running.pop(ended.trial)
        state = TrialState.PRUNED if ended.pruned else TrialState.FAIL if ended.error else None
        trials = self.trials()
        # Those that were asked ahead have not begun, as far as the sampler knows.
        while trials[-1].number in self.running:
            trials.pop()
        self.reseeder.reseed("tell", ended.trial)
        with self._through(self._view(trials, ended.trial)), warnings.catch_warnings(record=True) as complaints:
            warnings.simplefilter("always")
            finished = study.tell(trial, ended.returned, state)
        return finished, str(complaints[0].message) if complaints else None, study.is_exhausted
