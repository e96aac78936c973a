"""Optuna's TPE and Gaussian process, through ask and tell.

Each round builds a study afresh from what has been asked and told, and seeds its sampler from (seed, round).
So a resumed run goes on exactly, and a round's cost is bounded by `history`.
"""

from abc import abstractmethod
from collections.abc import Sequence
from copy import copy
from datetime import datetime
from typing import Any

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState
from threadpoolctl import threadpool_limits

from evoflock.search.results import COMPLETE, FAILED, INFEASIBLE, PRUNED, Detail, Results, pareto
from evoflock.search.seeds import derive_seed
from evoflock.search.space.base import Array, Params, Space, Values
from evoflock.search.strategy import Context, LookaheadSettings, Strategy
from evoflock.strategies.cube import Cube, nearest_failed
from evoflock.strategies.samplers.optuna_space import OptunaSpace, failures_as_worst, quiet_optuna

MOST_DRAWS = 4


class _Past(FrozenTrial):
    """A study deep-copies each trial that it is given, which would cost more than the sampling. These never change."""

    def __deepcopy__(self, memo: object) -> "_Past":
        return copy(self)


class Bayesian(Strategy):
    Settings = LookaheadSettings
    several_objectives = True

    def __init__(self, context: Context, settings: LookaheadSettings) -> None:
        super().__init__(context, settings)
        self.ahead = settings.ahead
        self.optuna_space = OptunaSpace(self.space)
        self._pending: dict[int, list[Params]] = {}
        self._told: list[Params] = []
        self._losses = np.empty((0, context.objectives))
        self._statuses: Array = np.empty(0, np.int64)
        self._details: list[Detail] = []
        self._cube = Cube(self.space)
        self._features = np.empty((0, len(self._cube.owners)))

    @classmethod
    def defaults(cls, space: Space, given: dict[str, Any]) -> dict[str, Any]:
        # Candidates of one round cannot learn from each other, which costs most while there are few results.
        return {} if "population" in given else {"ramp": 32}

    @abstractmethod
    def sampler(self, seed: int, count: int) -> optuna.samplers.BaseSampler: ...

    def _ranked(self, losses: Array) -> Array:
        """Best first. With several objectives the front comes first, and in it the extremes."""
        by_best_rank = losses.argsort(axis=0, kind="stable").argsort(axis=0).min(axis=1)
        feasible = self._statuses != INFEASIBLE
        behind = ~pareto(np.where(feasible[:, None], losses, np.inf))
        return np.lexsort((by_best_rank, behind, ~feasible))

    def _remembered(self, round: int, losses: Array) -> Array:
        """The trials that the sampler is shown: the best, the latest, and a sample of the rest."""
        limit, count = self.settings.history, len(self._told)
        if count <= limit:
            return np.arange(count)
        best = limit // 8 if self.context.objectives == 1 else limit // 2
        ranked = self._ranked(losses)
        latest = 0 if self.settings.as_in_first_release else limit // 3
        kept = np.union1d(ranked[:best], np.arange(count - latest, count))
        rest = ranked[~np.isin(ranked, kept)]
        return np.union1d(kept, self.random(round, "history").choice(rest, limit - len(kept), replace=False))

    def _shown_losses(self) -> Array:
        """A pruned trial is worse than every complete one, and the sooner it stopped the worse. A failure is worst."""
        losses, pruned = self._losses.copy(), np.flatnonzero(self._statuses == PRUNED)
        complete = losses[self._statuses == COMPLETE]
        if len(pruned) and len(complete) and not self.settings.as_in_first_release:
            steps = [(self._details[row].get("curve") or [[0]])[-1][0] for row in pruned]
            ranks = np.lexsort((losses[pruned, 0], np.negative(steps))).argsort()
            room = np.where(np.ptp(complete, axis=0) > 0, np.ptp(complete, axis=0) / 10, 1)
            losses[pruned] = complete.max(axis=0) + room * (ranks[:, None] + 1) / len(ranks)
        return failures_as_worst(losses, losses)

    def _trial(self, params: Params, losses: list[float] | None, constraints: Sequence[float] = ()) -> FrozenTrial:
        state, ended = (TrialState.RUNNING, None) if losses is None else (TrialState.COMPLETE, datetime.min)
        trial = _Past(
            number=-1, trial_id=-1, state=state, value=None, values=losses, datetime_start=datetime.min,
            datetime_complete=ended, params=params, distributions=self.optuna_space.distributions,
            user_attrs={}, system_attrs={}, intermediate_values={},
        )  # fmt: skip
        for at, value in enumerate(constraints):
            trial.set_constraint(str(at), value)
        return trial

    def _constraints(self, rows: Array) -> Array:
        """Optuna needs every one in every trial. One that is missing or infinite is as broken as the worst."""
        stated = [self._details[row].get("constraints", []) for row in rows]
        table = np.full((len(rows), max(map(len, stated), default=0)), np.inf)
        for cells, values in zip(table, stated, strict=True):
            cells[: len(values)] = values
        known = np.isfinite(table)
        return np.where(known, table, np.sign(table) * np.where(known, np.abs(table), 1e-9).max(axis=0, initial=1e-9))

    def _study(self, round: int, count: int) -> optuna.Study:
        sampler = self.sampler(derive_seed(self.context.seed, "sampler", round), count)
        study = optuna.create_study(sampler=sampler, directions=["minimize"] * self.context.objectives)
        losses = self._shown_losses()
        if not np.isnan(losses).any():
            rows = self._remembered(round, losses)
            for row, constraints in zip(rows, self._constraints(rows).tolist(), strict=True):
                study.add_trial(self._trial(self._told[row], losses[row].tolist(), constraints))
        study.add_trials(self._trial(params, None) for asked in self._pending.values() for params in asked)
        return study

    def ask(self, round: int) -> Values:
        count = self.settings.round_size(len(self._told) + sum(map(len, self._pending.values())))
        with quiet_optuna():
            study = self._study(round, count)
            return self.optuna_space.values([self._draw(study) for _ in range(count)])

    def _draw(self, study: optuna.Study) -> Params:
        """Optuna's kernels reach past the edge of a region that fails, so a point nearest a failure is drawn again."""
        for _ in range(1 if self.settings.as_in_first_release else MOST_DRAWS):
            params = study.ask(self.optuna_space.distributions).params
            features = self._features_of(self.optuna_space.values([params]))
            if not nearest_failed(features, self._features, self._statuses == FAILED)[0]:
                break
        return params

    def _features_of(self, values: Values) -> Array:
        return self._cube.features(self._cube.shares(values, like=np.full((len(values), self.space.size), 0.5)))

    def recall(self, round: int) -> None:
        """`will_score` tells it all that it needs."""

    def will_score(self, round: int, values: Values) -> None:
        self._pending[round] = self.optuna_space.params(values, self.random(round))

    def tell(self, round: int, values: Values, results: Results) -> None:
        del self._pending[round]
        self._told += self.optuna_space.params(values, self.random(round))
        self._losses = np.concatenate([self._losses, results.losses])
        self._statuses = np.concatenate([self._statuses, results.statuses])
        self._details += results.each_detail()
        self._features = np.vstack([self._features, self._features_of(values)])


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
