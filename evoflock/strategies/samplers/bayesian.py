"""Optuna's TPE and Gaussian process, through ask and tell.

Each round builds a study afresh from what has been asked and told, and seeds its sampler from (seed, round).
So a resumed run goes on exactly, and a round's cost is bounded by `history`.
"""

from abc import abstractmethod
from copy import copy
from datetime import datetime
from typing import Any

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState
from pydantic import Field
from threadpoolctl import threadpool_limits

from evoflock.search.results import Results
from evoflock.search.seeds import derive_seed
from evoflock.search.space.base import Array, Params, Space, Values
from evoflock.search.strategy import Context, Strategy, StrategySettings
from evoflock.strategies.samplers.optuna_space import OptunaSpace, failures_as_worst, quiet_optuna

SMALLEST_ROUND = 2


class BayesianSettings(StrategySettings):
    population: int = Field(16, ge=1, le=10_000)
    ahead: int = Field(1, ge=0, le=1000)
    history: int = Field(256, ge=32)
    ramp: int = Field(0, ge=0)
    """Rounds grow by one candidate with every so many, up to `population`. With 0 all rounds are full."""


class _Past(FrozenTrial):
    """A study deep-copies each trial that it is given, which would cost more than the sampling. These never change."""

    def __deepcopy__(self, memo: object) -> "_Past":
        return copy(self)


class Bayesian(Strategy):
    Settings = BayesianSettings
    several_objectives = True

    def __init__(self, context: Context, settings: BayesianSettings) -> None:
        super().__init__(context, settings)
        self.ahead = settings.ahead
        self.optuna_space = OptunaSpace(self.space)
        self._pending: dict[int, list[Params]] = {}
        self._told: list[Params] = []
        self._losses = np.empty((0, context.objectives))

    @classmethod
    def defaults(cls, space: Space, given: dict[str, Any]) -> dict[str, Any]:
        # Candidates of one round cannot learn from each other, which costs most while there are few results.
        return {} if "population" in given else {"ramp": 32}

    @abstractmethod
    def sampler(self, seed: int, count: int) -> optuna.samplers.BaseSampler: ...

    def _remembered(self, round: int) -> Array:
        """The trials that the sampler is shown: the best eighth of `history`, and a sample of the rest."""
        limit = self.settings.history
        if len(self._told) <= limit:
            return np.arange(len(self._told))
        # With several objectives, a trial ranks by the one in which it does best.
        ranked = self._losses.argsort(axis=0, kind="stable").argsort(axis=0).min(axis=1).argsort(kind="stable")
        others = self.random(round, "history").choice(ranked[limit // 8 :], limit - limit // 8, replace=False)
        return np.sort(np.concatenate([ranked[: limit // 8], others]))

    def _trial(self, params: Params, losses: list[float] | None) -> FrozenTrial:
        state, ended = (TrialState.RUNNING, None) if losses is None else (TrialState.COMPLETE, datetime.min)
        return _Past(
            number=-1, trial_id=-1, state=state, value=None, values=losses, datetime_start=datetime.min,
            datetime_complete=ended, params=params, distributions=self.optuna_space.distributions,
            user_attrs={}, system_attrs={}, intermediate_values={},
        )  # fmt: skip

    def _study(self, round: int, count: int) -> optuna.Study:
        sampler = self.sampler(derive_seed(self.context.seed, "sampler", round), count)
        study = optuna.create_study(sampler=sampler, directions=["minimize"] * self.context.objectives)
        losses = failures_as_worst(self._losses, self._losses)
        if not np.isnan(losses).any():
            study.add_trials(self._trial(self._told[row], losses[row].tolist()) for row in self._remembered(round))
        study.add_trials(self._trial(params, None) for asked in self._pending.values() for params in asked)
        return study

    def ask(self, round: int) -> Values:
        count, asked = self.settings.population, len(self._told) + sum(map(len, self._pending.values()))
        if self.settings.ramp:
            count = min(count, SMALLEST_ROUND + asked // self.settings.ramp)
        with quiet_optuna():
            study = self._study(round, count)
            drawn = [study.ask(self.optuna_space.distributions).params for _ in range(count)]
        return self.optuna_space.values(drawn)

    def recall(self, round: int) -> None:
        """`will_score` tells it all that it needs."""

    def will_score(self, round: int, values: Values) -> None:
        self._pending[round] = self.optuna_space.params(values, self.random(round))

    def tell(self, round: int, values: Values, results: Results) -> None:
        del self._pending[round]
        self._told += self.optuna_space.params(values, self.random(round))
        self._losses = np.concatenate([self._losses, results.losses])


class GP(Bayesian):
    @classmethod
    def defaults(cls, space: Space, given: dict[str, Any]) -> dict[str, Any]:
        return super().defaults(space, given) | {"population": 4}

    def sampler(self, seed: int, count: int) -> optuna.samplers.BaseSampler:
        return optuna.samplers.GPSampler(seed=seed)

    def ask(self, round: int) -> Values:
        import torch

        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with threadpool_limits(1):
                return super().ask(round)
        finally:
            torch.set_num_threads(threads)
