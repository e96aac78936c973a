"""A scikit-learn estimator, scored by cross-validation one fold at a time."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sklearn
from sklearn.model_selection import GridSearchCV

from evoflock.objectives.function import Function, Outcome
from evoflock.objectives.trial import Trial
from evoflock.search.pruning import Pruner
from evoflock.search.racing import Race, Standings
from evoflock.search.results import Batch, Detail, Score
from evoflock.search.space.base import Params, Space


@dataclass(frozen=True)
class Folds:
    estimator: Any
    inputs: Any
    truth: Any
    splits: Sequence[Any]
    metadata: Mapping[str, Any]
    """Further keywords of `fit`, such as sample weights."""
    scoring: Any
    train_scores: bool
    config: Mapping[str, Any] = field(default_factory=sklearn.get_config)

    def score(self, params: Params, fold: int) -> dict[str, float]:
        """By the names in `cv_results_`, such as fit_time and test_score.

        A search of one point on one split treats scorers, weights and kernels exactly as the user's own would.
        """
        point = {name: [value] for name, value in params.items()}
        settings = {"scoring": self.scoring, "return_train_score": self.train_scores, "error_score": "raise"}
        with sklearn.config_context(**self.config):
            search = GridSearchCV(self.estimator, point, cv=[self.splits[fold]], refit=False, **settings)
            found = search.fit(self.inputs, self.truth, **self.metadata).cv_results_
        return {name.removeprefix("mean_"): float(found[name][0]) for name in found if name.startswith("mean_")}


class CrossValidation(Function):
    """A candidate's metrics are its figures by fold. If it is stopped early, its score is the one expected of it."""

    is_rough = True

    def __init__(
        self, folds: Folds, space: Space, to_params: Callable[[Params], Params], metric: str | None, seed: int
    ) -> None:
        """Without a `metric` it goes by the first."""
        super().__init__(to_params, space, (Score("score", maximize=True),), seed)
        self.folds, self.metric = folds, metric

    def pruner(self, after: int, factor: int) -> Pruner:
        return Race(len(self.folds.splits))

    def params(self, point: Params) -> Params:
        params: Params = self.function(self.space.actual([point])[0])
        return params

    def steering(self, figures: Mapping[str, Any]) -> str:
        """The name of the figure that the search goes by."""
        tests = [name for name in figures if name.startswith("test_")]
        return f"test_{self.metric}" if f"test_{self.metric}" in tests else tests[0]

    def _outcome(self, batch: Batch, row: int, trial: Trial | None) -> Outcome:
        standings = batch.cutoffs if isinstance(batch.cutoffs, Standings) else Standings()
        params, by_fold, losses = self.params(batch.values[row]), list[dict[str, float]](), list[float]()
        try:
            while len(losses) < len(self.folds.splits) and not (losses and standings.is_hopeless(losses)):
                by_fold.append(figures := self.folds.score(params, len(losses)))
                losses.append(-figures[self.steering(figures)])
        except (Exception, SystemExit) as error:
            failed = self._ended_by(error, None)
            return failed._replace(detail=failed.detail | Detail(metrics={"folds": by_fold}))
        loss = float(np.mean(losses)) if len(losses) == len(self.folds.splits) else standings.expected(losses)
        curve = [[fold, each] for fold, each in enumerate(losses, 1)] if math.isfinite(loss) else []
        return Outcome([-loss], Detail(metrics={"folds": by_fold}, curve=curve))
