"""What changing one line gains: `create_study` against Optuna's, and `SearchCV` against `RandomizedSearchCV`.

Every side has default settings. A study is timed as a whole script, and without its imports.
"""

import math
import subprocess
import sys
import tempfile
import warnings
from contextlib import redirect_stdout
from statistics import geometric_mean, median

import numpy as np
from scipy.stats import loguniform, randint, uniform
from sklearn import datasets, ensemble, linear_model, neighbors, svm
from sklearn.model_selection import RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import evoflock as ef
from benchmarks.harness import Row, Side, alone, paired, seconds, table

SCRIPT = """
import time, numpy, optuna
from {library} import create_study
numpy.random.seed(0)
optuna.logging.set_verbosity(optuna.logging.ERROR)

def objective(trial):
    sum(number * number for number in range({work}))
    return sum((trial.suggest_float(f"x{{at}}", -5, 5) - 1) ** 2 for at in range({parameters}))

began = time.perf_counter()
study = create_study()
study.optimize(objective, n_trials={trials}, n_jobs={jobs})
print(time.perf_counter() - began, study.best_value)
"""
STUDIES = {
    "100 trivial trials of 2 parameters": {"work": 0, "parameters": 2, "trials": 100, "jobs": 1},
    "1,000 trivial trials of 2 parameters": {"work": 0, "parameters": 2, "trials": 1000, "jobs": 1},
    "1,000 trivial trials of 10 parameters": {"work": 0, "parameters": 10, "trials": 1000, "jobs": 1},
    "40 CPU-bound trials, n_jobs=2": {"work": 4_000_000, "parameters": 4, "trials": 40, "jobs": 2},
    "200 CPU-bound trials, n_jobs=2": {"work": 4_000_000, "parameters": 4, "trials": 200, "jobs": 2},
}
CANDIDATES, SEEDS, REPEATS, LINES = 60, 5, 3, 200_000


def study(library, settings):
    command = [sys.executable, "-c", SCRIPT.format(library=library, **settings)]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as printed:
        taken = seconds(subprocess.run, command, cwd=folder, stdout=printed, check=True)
        printed.seek(0)
        return taken, *map(float, printed.read().split())


def studies(settings):
    """Medians of both sides, which take turns."""
    repeats = REPEATS if settings["work"] * settings["trials"] < 5e8 else 1
    turns = [[study(library, settings) for library in ("evoflock", "optuna")] for _ in range(repeats)]
    return np.median(turns, axis=0).tolist()


def _generated(rows, features, regression=False):
    frame = table(rows, features, seed=1, regression=regression)
    return frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()


def _scaled(*steps):
    return make_pipeline(StandardScaler(), *steps)


SEARCHES = {
    "SVC, digits": lambda: (
        _scaled(svm.SVC()),
        {"svc__C": loguniform(1e-3, 1e3), "svc__gamma": loguniform(1e-5, 1)},
        [part[::2] for part in datasets.load_digits(return_X_y=True)],
    ),
    "boosting, 1,500 rows": lambda: (
        ensemble.HistGradientBoostingRegressor(max_iter=40, random_state=0),
        {
            "learning_rate": loguniform(0.01, 1),
            "max_leaf_nodes": randint(2, 32),
            "min_samples_leaf": randint(2, 100),
            "l2_regularization": loguniform(1e-3, 100),
        },
        _generated(1500, 8, regression=True),
    ),
    "forest, diabetes": lambda: (
        ensemble.RandomForestRegressor(30, random_state=0),
        {"max_depth": randint(1, 16), "min_samples_leaf": randint(1, 40), "max_features": uniform(0.1, 0.9)},
        datasets.load_diabetes(return_X_y=True),
    ),
    "SVR, 1,000 rows": lambda: (
        _scaled(svm.SVR()),
        {"svr__C": loguniform(1e-2, 1e2), "svr__gamma": loguniform(1e-4, 1), "svr__epsilon": loguniform(1e-2, 2)},
        _generated(1000, 12, regression=True),
    ),
    "elastic net, 600 rows": lambda: (
        _scaled(PolynomialFeatures(), linear_model.ElasticNet()),
        {
            "polynomialfeatures__degree": [1, 2, 3],
            "elasticnet__alpha": loguniform(1e-3, 10),
            "elasticnet__l1_ratio": uniform(0.05, 0.95),
        },
        _generated(600, 8, regression=True),
    ),
    "neighbours, breast cancer": lambda: (
        _scaled(neighbors.KNeighborsClassifier()),
        {
            "kneighborsclassifier__n_neighbors": randint(1, 100),
            "kneighborsclassifier__weights": ["uniform", "distance"],
            "kneighborsclassifier__p": [1, 2],
        },
        datasets.load_breast_cancer(return_X_y=True),
    ),
}


def searches(name, seed):
    """As shares of its time: ours to reach its final score, infinite if we never do; and ours for all candidates."""
    warnings.simplefilter("ignore")
    estimator, distributions, data = SEARCHES[name]()

    def fit(kind, candidates):
        search = kind(estimator, distributions, n_iter=candidates, random_state=seed)
        return search, seconds(search.fit, *data)

    fit(ef.SearchCV, 1)
    (theirs, their_seconds), (ours, our_seconds) = fit(RandomizedSearchCV, CANDIDATES), fit(ef.SearchCV, CANDIDATES)
    # A search with a lower budget tries the same first candidates.
    reached = np.flatnonzero(ours.cv_results_["mean_test_score"] >= theirs.best_score_ - 1e-12)
    until = fit(ef.SearchCV, int(reached[0]) + 1)[1] if len(reached) else math.inf
    return until / their_seconds, our_seconds / their_seconds


def printing(with_trial):
    """Microseconds a line, into a file."""
    taken = []

    def chatter(params):
        taken.append(seconds(lambda: [print("epoch", line) for line in range(LINES)]))
        return params["x"]

    function = (lambda params, trial: chatter(params)) if with_trial else chatter
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/printed", "w") as file, redirect_stdout(file):
        ef.minimize(function, {"x": ef.Float(0, 1)}, budget=7, workers=1, out=f"{folder}/run", quiet=True)
    return 1e6 * median(taken) / LINES


def rows():
    for job, settings in STUDIES.items():
        mine, theirs = map(Side, alone(studies, settings, cores=2).value)
        yield from paired(job, ["s, the script", "s, the calls", "best loss"], mine, {"Optuna": theirs})
    yield Row("Printing from a trial", "µs a line", alone(printing, True), {"Without `trial`": alone(printing, False)})
    medians, peer = [], {"RandomizedSearchCV": Side(1)}
    for name in SEARCHES:
        until, whole = zip(*(alone(searches, name, seed).value for seed in range(SEEDS)), strict=True)
        medians.append(median(until))
        remark = f"by seed: {', '.join(f'{each:.2f}' for each in until)}; all {CANDIDATES} take {median(whole):.2f}"
        yield Row(f"Reach its score: {name}", "share of its time", Side(medians[-1]), peer, remark)
    yield Row("Reach its score: geometric mean", "share of its time", Side(geometric_mean(medians)), peer)
