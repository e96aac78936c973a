"""The default optimiser as an Optuna sampler."""

import math
import threading
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.samplers import BaseSampler, TPESampler
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from evoflock.search.errors import InputError
from evoflock.search.results import Detail, Results, Score, as_losses
from evoflock.search.seeds import derive_seed, stream
from evoflock.search.space.base import Params
from evoflock.search.space.named import MOST_MODELLED, Named
from evoflock.search.space.parameters import Parameter
from evoflock.search.strategy import Context
from evoflock.strategies.samplers.learnt_space import LearntSpace, for_optuna, parameter_of
from evoflock.strategies.surrogate.strategy import OPENING, Surrogate, SurrogateSettings

RAMP, STEEP_FROM, STEEP_RAMP, LARGEST_BATCH = 32, 160, 2, 128
EDGE = 1e-9
"""Optuna never draws the very end of a range, so objectives count on that: a share of 0, say, may be an error."""
_one_thread_at_a_time = threading.Lock()


def _batch_size(number: int) -> int:
    """How many trials one fit serves. Once there are many results, a few more change the model little."""
    return min(LARGEST_BATCH, max(1 + number // RAMP, (number - STEEP_FROM) // STEEP_RAMP))


def scores_of(study: Study) -> tuple[Score, ...]:
    count = len(study.directions)
    names = [f"score_{at}" for at in range(count)] if count > 1 else ["score"]
    return tuple(Score(name, way == StudyDirection.MAXIMIZE) for name, way in zip(names, study.directions, strict=True))


def results_of(trials: Sequence[FrozenTrial], scores: Sequence[Score]) -> Results:
    """Of finished trials. An infinitely bad value is a failure."""
    table = np.array([trial.values or [math.nan] * len(scores) for trial in trials], float)
    losses = as_losses(table, scores).clip(min=np.finfo(float).min)
    losses[~np.isfinite(losses).all(axis=1)] = np.nan
    details = []
    for trial in trials:
        details.append(detail := Detail(pruned=True) if trial.state == TrialState.PRUNED else Detail())
        if constraints := trial.constraints:
            detail["constraints"] = [constraints[key] for key in sorted(constraints)]
    return Results(losses, np.ones(len(trials)), details)


class _Model:
    """What the sampler has learnt of one study."""

    def __init__(self, seed: int, study: Study) -> None:
        self.seed, self.study_name, self.scores = seed, study.study_name, scores_of(study)
        self.space, self.parameters = LearntSpace(), dict[str, Parameter]()
        self.finished: dict[int, FrozenTrial] = {}
        self.proposed: dict[int, Params] = {}
        """For the trials that are running."""
        self.batch: list[Params] = []
        self.surrogate: Surrogate | None = None
        self.too_wide_from = math.inf
        """The first trial for which the space has too many parameters."""

    def _learn(self, trials: Sequence[FrozenTrial]) -> None:
        new = [trial for trial in trials if trial.number not in self.finished and trial.state.is_finished()]
        for trial in new:
            self.finished[trial.number] = trial
            self.proposed.pop(trial.number, None)
            self.space.add(trial)
        if (parameters := self.space.parameters()) != self.parameters:
            self.parameters, self.surrogate, new = parameters, None, list(self.finished.values())
            if 0 < sum(not each.is_fixed for each in parameters.values()) <= MOST_MODELLED:
                context = Context(Named(parameters), self.seed, self.scores)
                self.surrogate = Surrogate(context, SurrogateSettings.parse({"name": "surrogate"}))
        known = {trial.number: point for trial in new if (point := self.space.point(trial.params))}
        if self.surrogate and known:
            self.surrogate.learn(list(known.values()), results_of([self.finished[n] for n in known], self.scores))

    def propose(self, study: Study, number: int) -> Params:
        if not self.batch:
            trials = study.get_trials(deepcopy=False)
            self._learn(trials)
            if not self.surrogate:
                if len(self.parameters) > MOST_MODELLED:
                    self.too_wide_from = min(self.too_wide_from, number)
                return {}
            running = (self.proposed.get(each.number, {}) | each.params for each in trials if _runs(each, number))
            waiting = [point for params in running if (point := self.space.point(params))]
            for point in self.surrogate.propose(number, _batch_size(number), waiting):
                self.batch.append({name: for_optuna(self.space.distributions[name], point[name]) for name in point})
        self.proposed[number] = self.batch.pop(0)
        return self.proposed[number]


def _runs(trial: FrozenTrial, but_for: int) -> bool:
    return trial.state == TrialState.RUNNING and trial.number != but_for


class AutoSampler(BaseSampler):
    """evoflock's batch Gaussian process, for `optuna.create_study(sampler=...)`.

    It learns the space, and which parameters depend on which, from the trials. It takes several objectives and
    constraints, and keeps out of regions that fail. Past 200 parameters Optuna's TPE takes over.
    """

    def __init__(self, seed: int = 0) -> None:
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"The seed is a whole number from 0, but it is {seed!r}.")
        self.seed: int = int(seed)
        self._model: _Model | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy learns again from its study."""
        return {"seed": self.seed, "_model": None}

    def _model_of(self, study: Study) -> _Model:
        if self._model is None or self._model.study_name != study.study_name:
            self._model = _Model(self.seed, study)
        return self._model

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        with _one_thread_at_a_time:
            model = self._model_of(study)
            if trial.number not in model.proposed:
                model.propose(study, trial.number)
        # Every value is handed over by `sample_independent`, which sees the range that this very trial asks for.
        return {}

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]) -> Params:
        return {}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        model = self._model_of(study)
        proposed = model.proposed.get(trial.number, {})
        if param_name in proposed:
            value = proposed[param_name]
            if isinstance(param_distribution, CategoricalDistribution):
                if param_distribution == model.space.distributions[param_name]:
                    return value
            elif isinstance(value, Real):
                parameter: Any = parameter_of(param_distribution)
                margin = EDGE * (parameter.high - parameter.low) * (parameter.is_continuous and not parameter.log)
                return parameter.nearest(min(max(float(value), parameter.low + margin), parameter.high - margin))
        if model.too_wide_from <= trial.number:
            sampler = TPESampler(seed=derive_seed(self.seed, trial.number, param_name))
            return sampler.sample_independent(study, trial, param_name, param_distribution)
        return self._spread_out(trial.number, param_name, param_distribution)

    def _spread_out(self, number: int, name: str, distribution: BaseDistribution) -> Any:
        """The centre, and then Latin hypercubes."""
        block, row = divmod(number, OPENING)
        order, within = stream(self.seed, "opening", name, block).random((2, OPENING))
        share = (order.argsort()[row] + within[row]) / OPENING if number else 0.5
        return for_optuna(distribution, parameter_of(distribution).decode(np.array([share]))[0])
