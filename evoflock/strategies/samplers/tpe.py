"""Optuna's TPE. In large rounds it is fitted once for several candidates, since fitting costs far more than drawing."""

from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import TPESampler
from optuna.trial import FrozenTrial

from evoflock.search.space.base import Array, Params, Space
from evoflock.strategies.samplers.bayesian import Bayesian

DRAWS = 24
"""Each candidate is the best of this many draws, as in Optuna."""
FEWEST_A_FIT, PER_FIT = 8, 16
"""Candidates of one fit do not avoid each other, so only large rounds share one."""


class _SeveralAFit(TPESampler):
    def __init__(self, seed: int, count: int) -> None:
        super().__init__(seed=seed, multivariate=True, constant_liar=True, n_ei_candidates=DRAWS * count)
        self._chosen: list[Params] = []

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]) -> Params:
        if not self._chosen:
            return super().sample_relative(study, trial, search_space)
        return {name: search_space[name].to_external_repr(value) for name, value in self._chosen.pop().items()}

    def _compute_acquisition_func(self, samples: dict[str, Array], *estimators: Any, **named: Any) -> Array:
        """Optuna takes the best of all draws. It is shown the first `DRAWS`, and the best of each other lot is kept."""
        lots = super()._compute_acquisition_func(samples, *estimators, **named).reshape(-1, DRAWS)
        best = lots.argmax(axis=1) + np.arange(0, lots.size, DRAWS)
        self._chosen = [{name: drawn[at].item() for name, drawn in samples.items()} for at in best[1:]]
        lots[1:] = -np.inf
        return lots.ravel()


class TPE(Bayesian):
    @classmethod
    def defaults(cls, space: Space, given: dict[str, Any]) -> dict[str, Any]:
        return super().defaults(space, given) | {"history": 1000}

    def sampler(self, seed: int, count: int) -> TPESampler:
        if not self.settings.as_in_first_release and (count < FEWEST_A_FIT or self.context.objectives > 1):
            return TPESampler(seed=seed)
        return _SeveralAFit(seed, min(PER_FIT, count))
