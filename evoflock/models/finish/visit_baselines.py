"""Plain models to set beside the networks for series and for visits."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from evoflock.models.data.dataset import Dataset, Forecast, Split
from evoflock.models.finish.grid import tuned
from evoflock.models.task import Target
from evoflock.search.space.base import Array

MAX_SVR_ROWS = 3000
"""The cost of a kernel machine grows with the square of its rows, so it gets the latest ones only."""
CLASSICAL = ("svm", "logistic", "forest", "tree", "neighbours")


def _validated(splits: list[Split]) -> Array:
    return np.concatenate([split.valid for split in splits])


def earlier(data: Dataset, known: Array, lag: int, splits: list[Split]) -> Forecast:
    """The value `lag` steps before."""
    valid = _validated(splits)
    return Forecast(data.truth[valid], known[np.maximum(valid - lag, 0)], known[data.test - lag], {"lag": lag})


def _svr_path(target: Target, x: Array, y: Array, new: Array, grid: list[Any]) -> Iterator[Array]:
    from sklearn.svm import SVR

    centre, spread = y.mean(), y.std() or 1.0
    for settings in grid:
        machine = SVR(C=settings["c"], gamma=settings["gamma"] / x.shape[1])
        yield machine.fit(x[-MAX_SVR_ROWS:], (y[-MAX_SVR_ROWS:] - centre) / spread).predict(new) * spread + centre


def svm(data: Dataset, splits: list[Split]) -> Forecast:
    grid = [{"c": c, "gamma": gamma} for c in (0.3, 3.0) for gamma in (0.03, 0.2, 1.0)]
    return tuned(data, _svr_path, grid, splits)


def _classify(name: str, x: Array, y: Array, new: Array) -> Array:
    """The probability of each label."""
    from sklearn import ensemble, kernel_approximation, linear_model, multiclass, neighbors, svm, tree

    if name in ("svm", "logistic"):
        linear = linear_model.LogisticRegression(C=0.1, max_iter=200)
        if name == "svm":
            kernel = kernel_approximation.Nystroem(
                gamma=0.3 / x.shape[1], n_components=min(300, len(x)), random_state=0
            )
            x, new, linear = kernel.fit_transform(x), kernel.transform(new), svm.LinearSVC(C=0.3, dual=False)
        margins = [each.decision_function(new) for each in multiclass.OneVsRestClassifier(linear).fit(x, y).estimators_]
        # At a squared hinge's optimum the margin is 2p - 1, which this curve follows near the middle.
        return np.asarray(1 / (1 + np.exp(-np.column_stack(margins) * (2 if name == "svm" else 1))))
    # The mean of zeros and ones is a probability, and a regressor takes all labels at once.
    model = {
        "forest": ensemble.RandomForestRegressor(50, min_samples_leaf=10, max_features="sqrt", random_state=0),
        "tree": tree.DecisionTreeRegressor(min_samples_leaf=max(20, len(x) // 100), random_state=0),
        "neighbours": neighbors.KNeighborsRegressor(round(len(x) ** 0.5)),
    }[name]
    with warnings.catch_warnings(action="ignore"):
        return np.asarray(model.fit(x, y).predict(new).reshape(len(new), -1))


def classical(data: Dataset, name: str, vectors: Callable[[Array, Array], Array], splits: list[Split]) -> Forecast:
    """One of `CLASSICAL`, untuned, on `vectors(training rows, rows)`."""

    def predictions(train: Array, rows: Array) -> Array:
        seen, unseen = vectors(train, train), vectors(train, rows)
        centre, spread = seen.mean(axis=0), seen.std() or 1.0
        return _classify(name, (seen - centre) / spread, data.truth[train], (unseen - centre) / spread)

    valid = np.concatenate([predictions(*split) for split in splits])
    return Forecast(data.truth[_validated(splits)], valid, predictions(data.development, data.test))
