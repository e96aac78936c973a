"""Any Optuna sampler as a strategy. It keeps one study, which a resume rebuilds by asking and telling again."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import optuna
from optuna.samplers import BaseSampler
from optuna.trial import TrialState, create_trial
from pydantic import Field

from evoflock.search.errors import InputError
from evoflock.search.results import Detail, Results
from evoflock.search.seeds import derive_seed
from evoflock.search.space.base import Space, Values
from evoflock.search.strategy import Context, Strategy, StrategySettings
from evoflock.strategies.samplers.optuna_space import OptunaSpace, failures_as_worst, quiet_optuna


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
            self._judge: BaseSampler | None = self.sampler(0)
        self._has_constraints = False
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

    def constrained(self, values: Values, results: Results) -> Results:
        """A sampler states a trial's constraints once it has ended, so a second one is shown these at once."""
        if self._judge is None:
            return results
        details = [Detail(**detail) for detail in results.each_detail()]
        points = self.optuna_space.params(values, self.random("constraints"))
        with quiet_optuna():
            study = optuna.create_study(sampler=self._judge, directions=self.study.directions)
            for detail, params, losses in zip(details, points, results.losses, strict=True):
                if np.isnan(losses).any() or detail.get("pruned"):
                    continue
                study.enqueue_trial(params, detail.get("metrics"))
                trial = study.ask(self.optuna_space.distributions)
                try:
                    _tell(study, trial, losses.tolist())
                except Exception as error:
                    if isinstance(error, ValueError) and "NaN" in str(error):
                        detail["constraints"] = [np.inf]
                        continue
                    raise InputError(
                        f"The sampler's constraints_func raised {error!r}. It is given the parameters that vary, and "
                        "as user_attrs the other keys of the dict that your function returns."
                    ) from error
                if not trial.constraints:
                    self._judge = None
                    return results
                detail["constraints"] = [float(value) for value in trial.constraints.values()]
        return replace(results, details=details)

    def tell(self, round: int, values: Values, results: Results) -> None:
        losses, details = results.losses, results.each_detail()
        self._losses = np.concatenate([self._losses, losses])
        trials, space = self._pending.pop(round), self.optuna_space
        asked, scored = space.values([trial.params for trial in trials]), space.params(values, self.random(round))
        self._has_constraints |= any("constraints" in detail for detail in details)
        # A failure has nothing from which its constraints could be worked out.
        told = losses if self._has_constraints else failures_as_worst(losses, self._losses)
        with quiet_optuna():
            for row, (trial, detail) in enumerate(zip(trials, details, strict=True)):
                known = None if np.isnan(told[row, 0]) else told[row].tolist()
                if self._has_constraints and max(detail.get("constraints", [np.inf])) == np.inf:
                    known = None
                if known and np.any(values[row] != asked[row]):
                    # Another point was scored in its place, so the loss says nothing of the one that was drawn.
                    constraints = {str(at): value for at, value in enumerate(detail.get("constraints", ()))}
                    self.study.add_trial(
                        create_trial(
                            values=known, params=scored[row], distributions=space.distributions, constraints=constraints
                        )
                    )
                    known = None
                for name, value in detail.get("metrics", {}).items():
                    trial.set_user_attr(name, value)
                # With a judge, the sampler works them out itself.
                for at, value in enumerate(() if self._judge else detail.get("constraints", ())):
                    trial.set_constraint(str(at), value)
                if not _tell(self.study, trial, known):
                    self.finished = "exhausted: the sampler has no more points"


def _tell(study: optuna.Study, trial: optuna.Trial, losses: list[float] | None) -> bool:
    """Says whether the sampler can go on."""
    try:
        study.tell(trial, losses, None if losses else TrialState.FAIL)
    except RuntimeError as error:
        # An exhaustive sampler ends by calling Study.stop, which fails outside Study.optimize.
        if "Study.stop" not in str(error):
            raise
        return False
    return True


class NSGA2Settings(StrategySettings):
    population: int = Field(24, ge=4, le=10_000)


class NSGA2(Sampled):
    Settings = NSGA2Settings
    evolves = True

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
