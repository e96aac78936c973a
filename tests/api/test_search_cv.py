"""`SearchCV` against scikit-learn's own searches and checks."""

import pickle

import numpy as np
import pytest
import sklearn
from scipy.stats import expon, loguniform, poisson, randint, uniform
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, RandomizedSearchCV, cross_val_score
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import evoflock as ef

INPUTS, TRUTH = (part[::2] for part in load_breast_cancer(return_X_y=True))
SCALED = StandardScaler().fit_transform(INPUTS)
SVM = make_pipeline(StandardScaler(), SVC())
RANGES = {"svc__C": loguniform(1e-3, 1e3), "svc__gamma": loguniform(1e-5, 10)}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "name"), [(LogisticRegression(), "C"), (Ridge(), "alpha")], ids=["classes", "numbers"]
)
def test_it_passes_every_estimator_check_that_randomized_search_passes(estimator, name):
    def failed(kind):
        checks = check_estimator(kind(estimator, {name: [0.1, 1.0]}, cv=2, n_iter=2, error_score="raise"), on_fail=None)
        assert len(checks) > 40
        return {check["check_name"] for check in checks if check["status"] == "failed"}

    assert failed(ef.SearchCV) <= failed(RandomizedSearchCV)


@pytest.mark.parametrize("routing", [False, True])
def test_without_pruning_its_results_are_those_of_a_grid_search(routing):
    groups, weights = np.arange(len(TRUTH)) % 7, 1 + np.arange(len(TRUTH)) % 3
    grid = [{"C": [0.01, 1.0], "fit_intercept": [True, False]}, {"class_weight": [None, {0: 3, 1: 1}]}]
    with sklearn.config_context(enable_metadata_routing=routing):
        model, scorers = LogisticRegression(), {name: get_scorer(name) for name in ("accuracy", "roc_auc")}
        if routing:
            model.set_fit_request(sample_weight=True)
            scorers = {name: each.set_score_request(sample_weight=True) for name, each in scorers.items()}
        settings = {"cv": GroupKFold(3), "scoring": scorers, "refit": "roc_auc", "return_train_score": True}
        ours, theirs = (
            search.fit(SCALED, TRUTH, groups=groups, sample_weight=weights)
            for search in (ef.SearchCV(model, grid, pruning=False, **settings), GridSearchCV(model, grid, **settings))
        )
    order = [ours.cv_results_["params"].index(params) for params in theirs.cv_results_["params"]]
    assert ours.cv_results_.keys() - theirs.cv_results_.keys() == {"n_splits_scored"}
    for name, column in theirs.cv_results_.items():
        if name.startswith("param_"):
            assert ours.cv_results_[name][order].tolist() == column.tolist()
        elif "test" in name or "train" in name:
            np.testing.assert_allclose(ours.cv_results_[name][order], column, atol=1e-12, err_msg=name)
    assert (ours.best_params_, ours.best_score_) == (theirs.best_params_, theirs.best_score_)
    assert ours.score(SCALED, TRUTH) == theirs.score(SCALED, TRUTH)


def test_hopeless_candidates_stop_early_and_never_win():
    search = ef.SearchCV(SVM, RANGES, budget=40, cv=5).fit(INPUTS, TRUTH)
    results = search.cv_results_
    stopped = results["n_splits_scored"] < 5
    assert results["n_splits_scored"].sum() < 0.8 * 5 * 40
    assert np.isnan(results["split4_test_score"][stopped]).all()
    assert results["rank_test_score"][stopped].min() > results["rank_test_score"][~stopped].max()
    assert search.best_score_ == results["mean_test_score"].max() > 0.96
    assert search.best_score_ == pytest.approx(cross_val_score(search.best_estimator_, INPUTS, TRUTH).mean())
    shared = ef.SearchCV(SVM, RANGES, n_iter=40, cv=5, n_jobs=2).fit(INPUTS, TRUTH).cv_results_
    assert (shared["params"], list(shared["mean_test_score"])) == (results["params"], list(results["mean_test_score"]))


class Coin:
    def rvs(self, random_state):
        return ["gini", "entropy"][random_state % 2]


def test_it_takes_any_distribution_and_any_object():
    scalers = [StandardScaler(), MinMaxScaler(), "passthrough"]
    given = {
        "scale": scalers,
        "tree__max_depth": randint(1, 4),
        "tree__min_samples_leaf": poisson(3, loc=1),
        "tree__ccp_alpha": expon(scale=0.01),
        "tree__max_features": uniform(0.5, 0.5),
        "tree__criterion": Coin(),
        "tree__min_samples_split": np.arange(2, 6),
        "tree__max_leaf_nodes": ef.Int(2, 9),
    }
    pipeline = Pipeline([("scale", None), ("tree", DecisionTreeClassifier())])
    search = ef.SearchCV(pipeline, given, n_iter=24, cv=3, error_score="raise").fit(INPUTS, TRUTH)
    assert set(search.cv_results_["param_tree__max_depth"]) == {1, 2, 3}
    assert set(search.cv_results_["param_scale"]) == set(scalers)
    assert not hasattr(scalers[0], "mean_")
    assert (pickle.loads(pickle.dumps(search)).predict(INPUTS) == search.predict(INPUTS)).all()


def test_it_nests_and_needs_no_target_and_leaves_no_folder(tmp_path):
    inputs, truth = load_diabetes(return_X_y=True)
    assert cross_val_score(ef.SearchCV(Ridge(), {"alpha": loguniform(1e-4, 1e3)}), inputs, truth, cv=3).min() > 0.4
    sample = np.random.default_rng(0).normal(size=(300, 1))
    density = ef.SearchCV(KernelDensity(), {"bandwidth": loguniform(0.01, 10)}, budget=16).fit(sample)
    assert 0.15 < density.best_params_["bandwidth"] < 0.6
    assert not list(tmp_path.iterdir())


def test_failures_are_treated_as_scikit_learn_does():
    some_fail = {"C": [-1.0, 1.0]}
    with pytest.warns(FitFailedWarning, match="1 of 2 candidates"):
        search = ef.SearchCV(SVC(), some_fail).fit(SCALED, TRUTH)
    assert (search.best_params_, int(np.isnan(search.cv_results_["mean_test_score"]).sum())) == ({"C": 1.0}, 1)
    with pytest.raises(ValueError, match="'C' parameter"):
        ef.SearchCV(SVC(), some_fail, error_score="raise").fit(SCALED, TRUTH)
    with pytest.raises(ValueError, match="All the 2 fits failed"):
        ef.SearchCV(SVC(), {"C": [-1.0, -2.0]}).fit(SCALED, TRUTH)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"param_distributions": {"c": [1]}}, "Invalid parameter 'c'"),
        ({"param_distributions": {"C": 1.0}}, "list of values or a distribution"),
        ({"scoring": ["accuracy", "f1"]}, "refit must be one of"),
        ({"scoring": "acuracy"}, "scoring"),
        ({"budget": 0}, "budget"),
    ],
)
def test_bad_input_is_refused_before_any_fit(settings, message):
    class NeverFitted(SVC):
        def fit(self, *_):
            pytest.fail("fitted")

    with pytest.raises(ValueError, match=message):
        ef.SearchCV(NeverFitted(), **{"param_distributions": {"C": [1.0]}} | settings).fit(SCALED, TRUTH)
