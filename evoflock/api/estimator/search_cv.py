"""`ef.SearchCV`."""

import time
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from numbers import Integral
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import RandomizedSearchCV, check_cv
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing

from evoflock.api.assembly.assembled import Assembled
from evoflock.api.assembly.strategy import build_recipe, choose_strategy, strategy_class
from evoflock.api.estimator.distributions import Distributions
from evoflock.api.estimator.results import cv_results, folds_of
from evoflock.api.spec import Spec
from evoflock.cluster.open import open_jobs
from evoflock.objectives.estimator import CrossValidation, Folds
from evoflock.search.errors import InputError, RunError
from evoflock.search.loop.drive import drive
from evoflock.search.loop.plan import Plan
from evoflock.search.loop.start import explore
from evoflock.search.loop.tally import Tally
from evoflock.search.store import tables
from evoflock.search.store.folder import RunFolder

OPENING_FAILURES = 32
"""A search whose first so many candidates all raise goes no further."""


class _Halt(Exception):
    pass


def _raise_again(objective: CrossValidation, trial: tables.Evaluation, remark: str) -> None:
    """The journal has only the text of an error, so the fold that failed is run once more."""
    try:
        objective.folds.score(objective.params(trial.params), len(folds_of(trial)))
    except Exception as error:
        if remark and not isinstance(error, ValueError | TypeError):
            raise ValueError(f"{remark} The first: {error!r}") from error
        error.add_note(remark or f"With the parameters {objective.params(trial.params)}.")
        raise
    raise RunError(f"{remark} {trial.detail['error']}".strip())


class SearchCV(RandomizedSearchCV):  # type: ignore[misc]
    """Stands in for `RandomizedSearchCV`. It chooses candidates by the scores so far, and stops hopeless ones early.

    `budget` and `seed` are other names for `n_iter` and `random_state`. With `pruning=False` every fold is run.
    """

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        random_state: Any = None,
        error_score: Any = np.nan,
        return_train_score: bool = False,
        budget: int | None = None,
        seed: int | None = None,
        pruning: bool = True,
    ) -> None:
        super().__init__(
            estimator,
            param_distributions,
            n_iter=n_iter,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            random_state=random_state,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.budget, self.seed, self.pruning = budget, seed, pruning

    def _spec(self, has_one_aim: bool) -> Spec:
        seed = self.random_state if self.seed is None else self.seed
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        budget = self.n_iter if self.budget is None else self.budget
        budget, seed = (int(each) if isinstance(each, Integral) else each for each in (budget, seed or 0))
        return Spec.parse({"budget": budget, "seed": seed, "strategy": {"pruning": self.pruning and has_one_aim}})

    def _scorer(self) -> Any:
        if not isinstance(self.scoring, list | tuple | set | dict):
            return check_scoring(self.estimator, self.scoring)
        named = self.scoring if isinstance(self.scoring, dict) else {name: name for name in self.scoring}
        self._check_metric(list(named))
        return {name: check_scoring(self.estimator, scoring) for name, scoring in named.items()}

    def _check_metric(self, metrics: Sequence[str]) -> None:
        if self.refit is not False and not callable(self.refit) and self.refit not in metrics:
            raise InputError(
                f"With several metrics, refit must be one of {list(metrics)}, a function or False, "
                f"but it is {self.refit!r}."
            )

    def _routed(self, params: dict[str, Any]) -> tuple[Mapping[str, Any], Mapping[str, Any], Mapping[str, Any]]:
        """The keywords for splitting, for a search on one split, and for the last fit."""
        if not sklearn.get_config()["enable_metadata_routing"]:
            rest = {name: value for name, value in params.items() if name != "groups"}
            return {"groups": params.get("groups")}, rest, rest
        routed = process_routing(self, "fit", **params)
        used = get_routing_for_object(clone(self).set_params(cv=None)).consumes("fit", params)
        return routed.splitter.split, {name: params[name] for name in used}, routed.estimator.fit

    def _search(self, objective: CrossValidation, spec: Spec) -> list[tables.Evaluation]:
        assert spec.budget
        assembled = Assembled(objective, {})
        name = choose_strategy(spec, assembled, spec.budget, workers=1).name
        plan = Plan(objective, build_recipe(strategy_class(name), name, spec, assembled, spec.budget), spec.budget)
        shown = 0

        def watch(tally: Tally) -> None:
            nonlocal shown
            if self.verbose and tally.evaluations > shown and len(tally.leaders):
                shown = tally.evaluations
                print(f"{shown}/{plan.budget} candidates, best score {tally.leaders.scores[0]:.5g}")
            if (tally.first_failure or {}).get("traceback") and self.error_score == "raise":
                raise _Halt
            if tally.failures == tally.evaluations >= OPENING_FAILURES:
                raise _Halt

        with TemporaryDirectory(prefix="evoflock-") as scratch, (folder := RunFolder(scratch)).owned():
            folder.begin(spec.to_toml(), scores=objective.scores, parameters=objective.space.names)
            with closing(open_jobs(1 if self.n_jobs is None else self.n_jobs)) as executor, suppress(_Halt):
                drive(executor, [explore(plan, folder, watch)])
            return tables.evaluations(folder.journal)

    def _mind_failures(self, objective: CrossValidation, trials: Sequence[tables.Evaluation]) -> None:
        failed = [trial for trial in trials if "traceback" in trial.detail]
        if failed and self.error_score == "raise":
            _raise_again(objective, failed[0], "")
        if len(failed) == len(trials):
            _raise_again(objective, failed[0], f"All the {len(trials)} fits failed.")
        if failed:
            cause = failed[0].detail["traceback"] or failed[0].detail["error"]
            message = f"{len(failed)} of {len(trials)} candidates failed, and score {self.error_score}. The first:"
            warnings.warn(f"{message}\n{cause}", FitFailedWarning, stacklevel=3)

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """`params` go to the estimator's `fit`, but for `groups`, which go to the splitter."""
        self._validate_params()
        scorer, distributions = self._scorer(), Distributions(self.param_distributions)
        for example in distributions.one_of_each_table():
            clone(self.estimator).set_params(**clone(example, safe=False))
        X, y = indexable(X, y)
        for_splits, for_folds, for_refit = self._routed(params)
        splits = list(check_cv(self.cv, y, classifier=is_classifier(self.estimator)).split(X, y, **for_splits))
        if not splits:
            raise InputError("cv gives no split.")
        # A function that chooses the winner, or a user who reads several metrics, needs every fold of every candidate.
        spec = self._spec(not callable(self.refit) and (bool(self.refit) or not isinstance(scorer, dict)))
        folds = Folds(self.estimator, X, y, splits, for_folds, self.scoring, self.return_train_score)
        metric = self.refit if isinstance(self.refit, str) else None
        objective = CrossValidation(folds, distributions.space, distributions, metric, spec.seed)
        trials = self._search(objective, spec)
        self._mind_failures(objective, trials)
        self._choose(cv_results(objective, trials, self.error_score), scorer)
        self.n_splits_ = len(splits)
        if self.refit:
            self._fit_the_best(X, y, for_refit)
        return self

    def _choose(self, results: dict[str, Any], scorer: Any) -> None:
        metrics = [name.removeprefix("rank_test_") for name in results if name.startswith("rank_test_")]
        self.multimetric_ = isinstance(scorer, dict) or metrics != ["score"]
        if self.multimetric_:
            self._check_metric(metrics)
        self.cv_results_, self.scorer_ = results, scorer
        if callable(self.refit):
            self.best_index_ = self.refit(results)
        elif self.refit or not self.multimetric_:
            metric = self.refit if self.multimetric_ else "score"
            self.best_index_ = results[f"rank_test_{metric}"].argmin()
            self.best_score_ = results[f"mean_test_{metric}"][self.best_index_]
        else:
            return
        self.best_params_ = results["params"][self.best_index_]

    def _fit_the_best(self, inputs: Any, truth: Any, params: Mapping[str, Any]) -> None:
        best, began = clone(self.estimator).set_params(**clone(self.best_params_, safe=False)), time.perf_counter()
        best.fit(*([inputs] if truth is None else [inputs, truth]), **params)
        self.best_estimator_, self.refit_time_ = best, time.perf_counter() - began
        if hasattr(best, "feature_names_in_"):
            self.feature_names_in_ = best.feature_names_in_
