"""Peers, on one thread. Each takes a case and the CPU seconds that it may tune for, and predicts the test rows."""

import time
from functools import partial

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from benchmarks.tables.sets import TARGET

FOLDS, PATIENCE = 5, 100


def _predict(case, model, rows):
    return (model.predict if case.kind == "regression" else model.predict_proba)(rows[case.features])


def _catboost(case, train, valid=None, **settings):
    import catboost

    kind = catboost.CatBoostRegressor if case.kind == "regression" else catboost.CatBoostClassifier
    model = kind(thread_count=1, random_seed=case.seed, verbose=0, allow_writing_files=False, **settings)
    stopping = {}
    if valid is not None:
        stopping = {"eval_set": (valid[case.features], valid[TARGET]), "early_stopping_rounds": PATIENCE}
    return model.fit(train[case.features], train[TARGET], cat_features=case.categorical, **stopping)


def _lightgbm(case, train, valid=None, **settings):
    import lightgbm

    kind = lightgbm.LGBMRegressor if case.kind == "regression" else lightgbm.LGBMClassifier
    stopping = {}
    if valid is not None:
        settings = {"n_estimators": 2000, "learning_rate": 0.05} | settings
        stop = lightgbm.early_stopping(PATIENCE, verbose=False)
        stopping = {"eval_set": [(valid[case.features], valid[TARGET])], "callbacks": [stop]}
    model = kind(n_jobs=1, random_state=case.seed, verbose=-1, **settings)
    return model.fit(train[case.features], train[TARGET], **stopping)


def _catboost_settings(trial):
    return {
        "learning_rate": trial.suggest_float("learning_rate", 0.01, 0.2, log=True),
        "depth": trial.suggest_int("depth", 4, 8),
        "l2_leaf_reg": trial.suggest_float("l2_leaf_reg", 0.1, 10, log=True),
        "random_strength": trial.suggest_float("random_strength", 0.1, 10, log=True),
        "one_hot_max_size": trial.suggest_int("one_hot_max_size", 2, 100, log=True),
        "colsample_bylevel": trial.suggest_float("colsample_bylevel", 0.5, 1),
    }


def _lightgbm_settings(trial):
    return {
        "learning_rate": trial.suggest_float("learning_rate", 0.01, 0.1, log=True),
        "num_leaves": trial.suggest_int("num_leaves", 2, 200, log=True),
        "min_child_samples": trial.suggest_int("min_child_samples", 1, 64, log=True),
        "colsample_bytree": trial.suggest_float("colsample_bytree", 0.4, 1),
        "subsample": trial.suggest_float("subsample", 0.7, 1),
        "subsample_freq": 1,
        "reg_lambda": trial.suggest_float("reg_lambda", 1e-3, 10, log=True),
        "extra_trees": trial.suggest_categorical("extra_trees", [False, True]),
    }


def _cross_validate(fit, case, **settings):
    """The out-of-fold error, and the mean of the fold models on the test rows."""
    splitter = (KFold if case.kind == "regression" else StratifiedKFold)(FOLDS, shuffle=True, random_state=case.seed)
    truth, out_of_fold, on_test = [], [], []
    for seen, unseen in splitter.split(case.train, case.train[TARGET]):
        valid = case.train.iloc[unseen]
        model = fit(case, case.train.iloc[seen], valid, **settings)
        truth.append(valid[TARGET])
        out_of_fold.append(_predict(case, model, valid))
        on_test.append(_predict(case, model, case.test))
    return case.error(np.concatenate(truth), np.concatenate(out_of_fold)), np.mean(on_test, axis=0)


def _default(fit, case, seconds):
    return _predict(case, fit(case, case.train), case.test)


def _bagged(fit, case, seconds):
    return _cross_validate(fit, case)[1]


def _tuned(fit, suggest, case, seconds):
    """The bagged defaults, and then Optuna's trials. The trial that passes the time is finished, and counts."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    deadline = time.process_time() + seconds
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=case.seed))
    lowest, predictions = _cross_validate(fit, case)
    while time.process_time() < deadline:
        trial = study.ask()
        error, on_test = _cross_validate(fit, case, **suggest(trial))
        study.tell(trial, error)
        if error < lowest:
            lowest, predictions = error, on_test
    return predictions


def _from_pytabkit(name, case, seconds):
    """At its tuned defaults. It takes no missing numbers, so they get the median and a column that marks them."""
    import pytabkit

    numbers = case.train[case.features].select_dtypes("number")
    gappy = [column for column in numbers if case.train[column].hasnans or case.test[column].hasnans]

    def filled(rows):
        marks = {f"{column} missing": rows[column].isna().astype(float) for column in gappy}
        return rows[case.features].fillna(numbers.median()).assign(**marks)

    kind = getattr(pytabkit, f"{name}_{'Regressor' if case.kind == 'regression' else 'Classifier'}")
    # Its documentation advises these where probabilities are scored.
    settings = {} if case.kind == "regression" else {"val_metric_name": "cross_entropy"}
    if settings and name == "RealMLP_TD":
        settings["use_ls"] = False
    model = kind(device="cpu", n_threads=1, random_state=case.seed, verbosity=0, **settings)
    model.fit(filled(case.train), case.train[TARGET])
    return (model.predict if case.kind == "regression" else model.predict_proba)(filled(case.test))


PEERS = {
    "CatBoost": partial(_default, _catboost),
    "CatBoost, bagged": partial(_bagged, _catboost),
    "CatBoost, tuned": partial(_tuned, _catboost, _catboost_settings),
    "LightGBM": partial(_default, _lightgbm),
    "LightGBM, bagged": partial(_bagged, _lightgbm),
    "LightGBM, tuned": partial(_tuned, _lightgbm, _lightgbm_settings),
    "RealMLP": partial(_from_pytabkit, "RealMLP_TD"),
    "TabM": partial(_from_pytabkit, "TabM_D"),
}
