"""Porting from Ray Tune: `tune.report` becomes `trial.report`, and ASHA becomes `schedule="async"`.

tune.Tuner(
    trainable,
    param_space={"lr": tune.loguniform(1e-3, 1), "momentum": tune.uniform(0, 0.9)},
    tune_config=tune.TuneConfig(
        metric="loss", mode="min", num_samples=48, scheduler=ASHAScheduler(grace_period=2, reduction_factor=3)
    ),
).fit()
"""

import evoflock as ef


def trainable(config, trial):
    weight, velocity = 5.0, 0.0
    for step in range(1, 21):
        velocity = config["momentum"] * velocity + 2 * weight
        weight -= config["lr"] * velocity
        trial.report(step, weight**2)
    return weight**2


space = {"lr": ef.Float(1e-3, 1, log=True), "momentum": ef.Float(0, 0.9)}
strategy = {"name": "random", "prune_after": 2, "prune_factor": 3}
run = ef.minimize(trainable, space, strategy=strategy, schedule="async", budget=48)  # address="..." for a cluster
print(run.trials["status"].value_counts())
print(f"best: {run.best_score:.4f}")
