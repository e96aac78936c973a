"""The default optimiser as a sampler of a plain Optuna study."""

import numpy as np
import optuna

import evoflock as ef
from evoflock.strategies.samplers.learnt_space import LearntSpace
from tests.api.study.objectives import branching


def best(sampler, objective=branching, trials=60, **call):
    study = optuna.create_study(sampler=sampler)
    study.optimize(objective, trials, **call)
    return study


def test_it_beats_optunas_default_on_a_space_with_branches():
    ours, theirs = (
        [best(kind(seed=seed)).best_value for seed in range(4)] for kind in (ef.AutoSampler, optuna.samplers.TPESampler)
    )
    assert np.median(ours) < np.median(theirs) / 2


def test_it_finds_which_parameters_depend_on_which():
    space = LearntSpace()
    for trial in best(optuna.samplers.RandomSampler(0)).trials:
        space.add(trial)
    conditions = {name: parameter.when for name, parameter in space.parameters().items()}
    flat, deep = {"kind": ["0"]}, {"kind": ["1"]}
    by_layers = {"units1": {"layers": [2, 3]}, "units2": {"layers": [3]}}
    assert conditions == {"kind": None, "x": None, "tilt": flat, "layers": deep, "units0": deep} | by_layers


def test_it_serves_optunas_threads_and_avoids_a_region_that_fails():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return -x if x < 0.6 else 1 / 0

    study = best(ef.AutoSampler(), objective, 40, n_jobs=2, catch=ZeroDivisionError)
    assert -0.6 < study.best_value < -0.55
    assert all(trial.params["x"] < 0.8 for trial in study.trials[25:])


def test_past_its_limit_of_parameters_tpe_takes_over():
    def objective(trial):
        return sum(trial.suggest_float(f"x{at}", 0, 1) for at in range(201)) + 1000 * trial.params["x0"]

    assert np.median([trial.params["x0"] for trial in best(ef.AutoSampler(), objective, 22).trials[12:]]) < 0.3
