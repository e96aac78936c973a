"""A study in its storage, through the storage's public methods."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from optuna.exceptions import UpdateFinishedTrialError
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial, TrialState

from evoflock.api.study.shadow import copy_into


def _outlasting(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Counters and the like. A sampler's lists are caches of trial ids, which hold in one storage only."""
    return {key: value for key, value in attrs.items() if isinstance(value, str | int | float)}


class Stored:
    def __init__(self, storage: BaseStorage, name: str, is_named: bool) -> None:
        self.storage, self.id = storage, storage.get_study_id_from_name(name)
        self.stable_name = name if is_named else "study"
        """Hyperband draws a trial's bracket from the name, and Optuna makes one up at random."""

    def system_attrs(self) -> dict[str, Any]:
        return self.storage.get_study_system_attrs(self.id)

    def set_system_attr(self, key: str, value: Any) -> None:
        self.storage.set_study_system_attr(self.id, key, value)

    def sampler_attrs(self) -> dict[str, Any]:
        return _outlasting(self.system_attrs())

    def keep_sampler_attrs(self, attrs: Mapping[str, Any]) -> None:
        for key, value in _outlasting(attrs).items():
            self.set_system_attr(key, value)

    def trial(self, number: int) -> FrozenTrial:
        return deepcopy(self.storage.get_trial(self.storage.get_trial_id_from_study_id_trial_number(self.id, number)))

    def _claim(self, number: int) -> int | None:
        """The id of an enqueued trial, unless another process has taken it."""
        try:
            trial_id = self.storage.get_trial_id_from_study_id_trial_number(self.id, number)
            return trial_id if self.storage.set_trial_state_values(trial_id, TrialState.RUNNING) else None
        except (KeyError, UpdateFinishedTrialError):
            return None

    def enter(self, trial: FrozenTrial) -> int:
        """Take in a finished trial, and give the number that it has here."""
        if "fixed_params" in trial.system_attrs and (trial_id := self._claim(trial.number)) is not None:
            copy_into(self.storage, trial_id, trial)
            self.storage.set_trial_state_values(trial_id, trial.state, trial.values)
            return trial.number
        return self.storage.get_trial_number_from_id(self.storage.create_new_trial(self.id, trial))
