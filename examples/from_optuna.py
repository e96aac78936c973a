"""Porting from Optuna: the `suggest_*` calls become a space, and any sampler stays as it is.

def objective(trial):
    x = trial.suggest_float("x", -10, 10)
    if trial.suggest_categorical("shifted", [True, False]):
        x -= trial.suggest_int("shift", 1, 4)
    return (x - 2) ** 2

study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(objective, n_trials=64)
"""

import optuna

import evoflock as ef


def objective(params):
    return (params["x"] - params.get("shift", 0) - 2) ** 2


def sampler(seed):
    return optuna.samplers.TPESampler(seed=seed, multivariate=True)


space = {"x": ef.Float(-10, 10), "shifted": ef.Choice([True, False]), "shift": ef.Int(1, 4, when={"shifted": True})}
run = ef.minimize(objective, space, strategy=sampler, budget=64)  # or strategy="tpe"
print(run.best_params)  # study.best_params
print(run.trials.head())  # study.trials_dataframe()
print(f"best: {run.best_score:.4f}")
