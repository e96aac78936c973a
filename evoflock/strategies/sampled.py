"""Any Optuna sampler as a strategy. It keeps one study, which a resume rebuilds by asking and telling again."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import optuna
from optuna.samplers import BaseSampler
from optuna.trial import TrialState, create_trial
from pydantic import Field

from evoflock.search.errors import InputError
from evoflock.search.seeds import derive_seed
from evoflock.search.space import Array, Space, Values
from evoflock.search.strategy import Context, Strategy, StrategySettings
from evoflock.strategies.optuna_space import OptunaSpace, failures_as_worst, quiet_optuna


class Sampled(Strategy):
    several_objectives = True
    factory: ClassVar[Callable[[int], BaseSampler]]

    def __init__(self, context: Context, settings: StrategySettings) -> None:
        super().__init__(context, settings)
        self.optuna_space = OptunaSpace(self.space)
        with quiet_optuna():
            sampler = self.sampler(derive_seed(context.seed, "sampler"))
            directions = [optuna.study.StudyDirection.MINIMIZE] * context.objectives
            self.study = optuna.create_study(sampler=sampler, directions=directions, study_name="evoflock")
        self._pending: dict[int, list[optuna.Trial]] = {}
        self._losses = np.empty((0, context.objectives))

    @classmethod
    def defaults(cls, space: Space, given: dict[str, Any]) -> dict[str, Any]:
        return {"population": 8}

    def sampler(self, seed: int) -> BaseSampler:
        return type(self).factory(seed)

    def ask(self, round: int) -> Values:
        with quiet_optuna():
            trials = [self.study.ask(self.optuna_space.distributions) for _ in range(self.settings.population)]
        self._pending[round] = trials
        return self.optuna_space.values([trial.params for trial in trials])

    def tell(self, round: int, values: Values, losses: Array) -> None:
        self._losses = np.concatenate([self._losses, losses])
        trials, space = self._pending.pop(round), self.optuna_space
        asked, scored = space.values([trial.params for trial in trials]), space.params(values, self.random(round))
        with quiet_optuna():
            for row, told in enumerate(failures_as_worst(losses, self._losses).tolist()):
                known = None if math.isnan(told[0]) else told
                if known and np.any(values[row] != asked[row]):
                    # Another point was scored in its place, so the loss says nothing of the one that was drawn.
                    self.study.add_trial(
                        create_trial(values=known, params=scored[row], distributions=space.distributions)
                    )
                    known = None
                self._tell(trials[row], known)

    def _tell(self, trial: optuna.Trial, losses: list[float] | None) -> None:
        try:
            self.study.tell(trial, losses, None if losses else TrialState.FAIL)
        except RuntimeError as error:
            # An exhaustive sampler ends by calling Study.stop, which fails outside Study.optimize.
            if "Study.stop" not in str(error):
                raise
            self.finished = "exhausted: the sampler has no more points"


class NSGA2Settings(StrategySettings):
    population: int = Field(24, ge=4, le=10_000)


class NSGA2(Sampled):
    Settings = NSGA2Settings

    @classmethod
    def defaults(cls, space: Space, given: dict[str, Any]) -> dict[str, Any]:
        return {}

    def sampler(self, seed: int) -> BaseSampler:
        crossover = optuna.samplers.nsgaii.SBXCrossover()
        return optuna.samplers.NSGAIISampler(population_size=self.settings.population, crossover=crossover, seed=seed)


def from_sampler(factory: Callable[[int], BaseSampler]) -> type[Sampled]:
    """`factory` takes a seed, or is a sampler class that takes the keyword `seed`."""
    make = (lambda seed: factory(seed=seed)) if isinstance(factory, type) else factory
    try:
        with quiet_optuna():
            made = make(0)
    except TypeError as error:
        raise InputError(f"A function given as the strategy must take a seed: {error}") from error
    if not isinstance(made, BaseSampler):
        raise InputError(f"A function given as the strategy must return an Optuna sampler, but returned {made!r}.")
    return type(type(made).__name__, (Sampled,), {"factory": staticmethod(make)})
