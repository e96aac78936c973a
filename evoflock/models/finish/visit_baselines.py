"""Plain models to set beside the networks for visits."""

import warnings
from collections.abc import Callable

import numpy as np

from evoflock.models.data.dataset import Dataset, Forecast, Split, validated
from evoflock.models.data.visits.visits import Visits
from evoflock.search.space.base import Array

CLASSICAL = ("svm", "logistic", "forest", "tree", "neighbours")


def last_visit(data: Visits, splits: list[Split]) -> Forecast:
    """The same codes as last time. A code's risk is how often it followed a visit with it, or one without."""

    def risks(train: Array, rows: Array) -> Array:
        had, truth = data.last_time[train], data.truth[train]
        again, anew = ((truth * side).sum(axis=0) + 0.5 for side in (had, ~had))
        shares = again / (had.sum(axis=0) + 1), anew / ((~had).sum(axis=0) + 1)
        return np.asarray(np.where(data.last_time[rows], *shares))

    valid = np.concatenate([risks(*split) for split in splits])
    return Forecast(data.truth[validated(splits)], valid, risks(data.development, data.test))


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
    return Forecast(data.truth[validated(splits)], valid, predictions(data.development, data.test))
