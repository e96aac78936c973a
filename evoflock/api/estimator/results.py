"""The trials of a search as scikit-learn's `cv_results_`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from evoflock.objectives.estimator import CrossValidation
from evoflock.search.space.base import Array, Params
from evoflock.search.store.tables import Evaluation


def folds_of(trial: Evaluation) -> list[dict[str, float]]:
    return list(trial.detail.get("metrics", {}).get("folds", []))


def _parameter_column(candidates: Sequence[Params], name: str) -> Any:
    kinds = {type(params[name]) for params in candidates if name in params}
    numbers = kinds <= {int, float} or kinds == {bool}
    column = np.ma.MaskedArray(np.zeros(len(candidates), np.result_type(*kinds) if numbers else object), mask=True)
    for row, params in enumerate(candidates):
        if name in params:
            column[row] = params[name]
    return column


def _ranks(means: Array, is_whole: Array) -> Array:
    """Candidates that ran every fold come first, and those without a score last."""
    by_mean = rankdata(np.where(np.isnan(means), np.inf, -means), method="min")
    return np.asarray(rankdata(by_mean + len(means) * (~is_whole | np.isnan(means)), method="min"), np.int32)


def cv_results(objective: CrossValidation, trials: Sequence[Evaluation], error_score: Any) -> dict[str, Any]:
    candidates, splits = [objective.params(trial.params) for trial in trials], len(objective.folds.splits)
    scored = np.array([len(folds_of(trial)) for trial in trials])
    raised = np.array(["traceback" in trial.detail for trial in trials])
    # As in scikit-learn, a fold that raised scores `error_score`. So do the later ones, which are not run.
    counts = (np.arange(splits) < scored[:, None]) | raised[:, None]
    is_whole, figures = counts.all(axis=1), next(folds_of(trial)[0] for trial in trials if folds_of(trial))
    names = dict.fromkeys(name for params in candidates for name in params)
    results: dict[str, Any] = {f"param_{name}": _parameter_column(candidates, name) for name in names}
    results |= {"params": candidates, "n_splits_scored": scored}
    for name in figures:
        is_time, table = name in ("fit_time", "score_time"), np.full((len(trials), splits), np.nan)
        if raised.any():
            table[raised] = 0.0 if is_time else error_score
        for row, trial in enumerate(trials):
            table[row, : scored[row]] = [fold[name] for fold in folds_of(trial)]
        results |= {} if is_time else {f"split{fold}_{name}": table[:, fold] for fold in range(splits)}
        with np.errstate(invalid="ignore"):
            means, spreads = table.mean(axis=1, where=counts), table.std(axis=1, where=counts)
        if name == objective.steering(figures):
            means = np.where(is_whole, means, [trial.scores[0] for trial in trials])
        results |= {f"mean_{name}": means, f"std_{name}": spreads}
        results |= {f"rank_{name}": _ranks(means, is_whole)} if name.startswith("test_") else {}
    return results
