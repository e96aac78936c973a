"""Optuna objectives that the tests of studies share."""

import os
import random
import time

import optuna


def branching(trial):
    kind = trial.suggest_categorical("kind", ["flat", "deep"])
    loss = (trial.suggest_float("x", -5, 5) - 1) ** 2
    if kind == "flat":
        return loss + 1 + trial.suggest_float("tilt", 0, 1, step=0.25)
    layers = trial.suggest_int("layers", 1, 3)
    return loss + sum(abs(trial.suggest_int(f"units{at}", 4, 64, log=True) - 20) for at in range(layers)) / 50


def learning(trial):
    """It takes an uneven time, draws from the global generator, reports, and may be pruned."""
    time.sleep(os.urandom(1)[0] / 255 * 0.01)
    loss = branching(trial) + random.random() / 100
    trial.set_user_attr("pair", (trial.number, "a"))
    for step in range(4):
        trial.report(loss + 1 / (1 + step), step)
        if trial.should_prune():
            raise optuna.TrialPruned
    return loss


def square(trial):
    return trial.suggest_float("x", -5, 5) ** 2


def record(study):
    return [(t.number, t.state, t.params, t.values, t.intermediate_values, t.user_attrs) for t in study.trials]
