"""Optuna's TPE and Gaussian process, through ask and tell.

Each round builds a study afresh from what has been asked and told, and seeds its sampler from (seed, round).
So a resumed run goes on exactly, and a round's cost is bounded by `history`.
"""

import warnings
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState
from pydantic import Field
from threadpoolctl import threadpool_limits

from evoflock.search.seeds import derive_seed
from evoflock.search.space import Array, Choice, Int, Named, Parameter, Params, Space, Values
from evoflock.search.strategy import Context, Strategy, StrategySettings


def _distribution(parameter: Parameter) -> BaseDistribution:
    if isinstance(parameter, Choice):
        return CategoricalDistribution(range(len(parameter.options)))
    if isinstance(parameter, Int):
        return IntDistribution(int(parameter.low), int(parameter.high), log=parameter.log)
    return FloatDistribution(parameter.low, parameter.high, log=parameter.log)


class OptunaSpace:
    """A space as Optuna sees it: every free parameter in every trial, and a choice by its index."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.distributions: dict[str, BaseDistribution] = (
            {name: _distribution(parameter) for name, parameter in space.free.items()}
            if isinstance(space, Named)
            else {f"x{i}": FloatDistribution(*ends) for i, ends in enumerate(zip(space.low, space.high, strict=True))}
        )

    def values(self, drawn: list[Params]) -> Values:
        space = self.space
        if not isinstance(space, Named):
            return np.array([[params[name] for name in self.distributions] for params in drawn])
        choices = {name: p.options for name, p in space.free.items() if isinstance(p, Choice)}
        return [space.complete(params | {name: choices[name][params[name]] for name in choices}) for params in drawn]

    def params(self, values: Values, random: np.random.Generator) -> list[Params]:
        """A parameter that was not in use gets a random value, so that it tells the sampler nothing."""
        space = self.space
        if not isinstance(space, Named):
            return [
                dict(zip(self.distributions, row, strict=True)) for row in values.clip(space.low, space.high).tolist()
            ]
        rows: list[Params] = [{} for _ in values]
        for name, parameter in space.free.items():
            for row, point, filler in zip(rows, values, parameter.decode(random.random(len(values))), strict=True):
                value = point.get(name, filler)
                row[name] = parameter.index(value) if isinstance(parameter, Choice) else value
        return rows


@contextmanager
def quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)


class BayesianSettings(StrategySettings):
    population: int = Field(16, ge=1, le=10_000)
    ahead: int = Field(1, ge=0, le=1000)
    history: int = Field(256, ge=32)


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

    @abstractmethod
    def sampler(self, seed: int) -> optuna.samplers.BaseSampler: ...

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
        state = TrialState.RUNNING if losses is None else TrialState.COMPLETE
        return optuna.trial.create_trial(
            state=state, values=losses, params=params, distributions=self.optuna_space.distributions
        )

    def _study(self, round: int) -> optuna.Study:
        sampler = self.sampler(derive_seed(self.context.seed, "sampler", round))
        study = optuna.create_study(sampler=sampler, directions=["minimize"] * self.context.objectives)
        sound = self._losses[~np.isnan(self._losses[:, 0])]
        if len(sound):
            # Optuna ignores failed trials, and would return to them. Here they are worse than the worst.
            worst = sound.max(axis=0) + np.where(np.ptp(sound, axis=0) > 0, np.ptp(sound, axis=0) / 10, 1)
            losses = np.where(np.isnan(self._losses), worst, self._losses)
            study.add_trials(self._trial(self._told[row], losses[row].tolist()) for row in self._remembered(round))
        study.add_trials(self._trial(params, None) for asked in self._pending.values() for params in asked)
        return study

    def ask(self, round: int) -> Values:
        with quiet_optuna():
            study = self._study(round)
            drawn = [study.ask(self.optuna_space.distributions).params for _ in range(self.settings.population)]
        values = self.optuna_space.values(drawn)
        self.recall(round, values)
        return values

    def recall(self, round: int, values: Values) -> None:
        self._pending[round] = self.optuna_space.params(values, self.random(round))

    def tell(self, round: int, values: Values, losses: Array) -> None:
        del self._pending[round]
        self._told += self.optuna_space.params(values, self.random(round))
        self._losses = np.concatenate([self._losses, losses])


class TPE(Bayesian):
    def sampler(self, seed: int) -> optuna.samplers.BaseSampler:
        return optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)


class GP(Bayesian):
    @classmethod
    def defaults(cls, space: Space, given: dict[str, Any]) -> dict[str, Any]:
        return {"population": 4}

    def sampler(self, seed: int) -> optuna.samplers.BaseSampler:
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
