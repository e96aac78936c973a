"""scikit-learn models, fitted for every trial on one fixed split."""

import warnings
from functools import cache

import numpy as np
from sklearn import datasets, metrics
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

import evoflock as ef
from benchmarks.quality.problem import Problem


@cache
def _split(name):
    if name == "friedman":
        x, y = datasets.make_friedman1(400, noise=0.5, random_state=0)
    else:
        x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return train_test_split(scale(x), y if name == "breast_cancer" else scale(y), train_size=200, random_state=0)


def _fitted(build, data, space):
    def loss(params):
        x, x_valid, y, y_valid = _split(data)
        with warnings.catch_warnings(action="ignore"):
            model = build(**params).fit(x, y)
        if data == "breast_cancer":
            return metrics.brier_score_loss(y_valid, model.predict_proba(x_valid)[:, 1])
        return float(np.sqrt(metrics.mean_squared_error(y_valid, model.predict(x_valid))))

    return lambda seed: Problem(space, loss)


KERNELS = {
    "kernel": ef.Choice(["rbf", "poly", "sigmoid"]),
    "gamma": ef.Float(1e-4, 3, log=True),
    "degree": ef.Int(2, 5, when={"kernel": "poly"}),
    "coef0": ef.Float(0, 3, when={"kernel": ["poly", "sigmoid"]}),
}
RIDGE = KERNELS | {"alpha": ef.Float(1e-5, 100, log=True)}
SUPPORT_VECTORS = KERNELS | {"C": ef.Float(1e-2, 1e3, log=True), "epsilon": ef.Float(1e-3, 1, log=True)}
TREE = {
    "max_depth": ef.Int(1, 16),
    "min_samples_leaf": ef.Int(1, 50, log=True),
    "max_features": ef.Float(0.1, 1),
    "ccp_alpha": ef.Float(1e-5, 0.3, log=True),
    "splitter": ef.Choice(["best", "random"]),
}
DESCENT = {
    "alpha": ef.Float(1e-7, 1, log=True),
    "eta0": ef.Float(1e-5, 10, log=True),
    "loss": ef.Choice(["log_loss", "modified_huber"]),
    "learning_rate": ef.Choice(["constant", "invscaling", "adaptive"]),
    "power_t": ef.Float(0.1, 0.9, when={"learning_rate": "invscaling"}),
    "penalty": ef.Choice(["l2", "l1", "elasticnet"]),
    "l1_ratio": ef.Float(0, 1, when={"penalty": "elasticnet"}),
}
NEIGHBOURS = {
    "components": ef.Int(1, 10),
    "whiten": ef.Choice([False, True]),
    "n_neighbors": ef.Int(1, 100, log=True),
    "weights": ef.Choice(["uniform", "distance"]),
    "p": ef.Int(1, 2),
}


def _support_vectors(**params):
    return SVR(max_iter=3000, **params)


def _neighbours(components, whiten, **params):
    return make_pipeline(PCA(components, whiten=whiten), KNeighborsRegressor(**params))


PRACTICE = {
    "kernel ridge, friedman": _fitted(KernelRidge, "friedman", RIDGE),
    "SVR, diabetes": _fitted(_support_vectors, "diabetes", SUPPORT_VECTORS),
    "tree, diabetes": _fitted(lambda **params: DecisionTreeRegressor(random_state=0, **params), "diabetes", TREE),
}
HELD_OUT = {
    "SVR, friedman": _fitted(_support_vectors, "friedman", SUPPORT_VECTORS),
    "SGD, breast cancer": _fitted(
        lambda **params: SGDClassifier(max_iter=20, random_state=0, **params), "breast_cancer", DESCENT
    ),
    "neighbours, diabetes": _fitted(_neighbours, "diabetes", NEIGHBOURS),
}
