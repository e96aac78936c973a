"""Ray Tune, with its actors reused and no loggers or checkpoints to slow it."""

import io
import logging
import os
import shutil
import time
from contextlib import contextmanager, redirect_stdout
from functools import partial

from evoflock.cluster import quiet


@contextmanager
def tuner(workers):
    """Starts Ray, and gives a function that runs a search on it."""
    folder = quiet.private_folder()
    os.environ.update(quiet.environment(folder, quiet.write_token(folder / "token")) | quiet.LOOPBACK)
    os.environ.update(TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1", TUNE_MAX_PENDING_TRIALS_PG=str(2 * workers))
    import ray
    from ray import tune

    def fit(trainable, space, **settings):
        return tune.Tuner(
            trainable,
            param_space=space,
            tune_config=tune.TuneConfig(reuse_actors=True, **settings),
            run_config=tune.RunConfig(storage_path=str(folder / "results"), verbose=0),
        ).fit()

    ray.init(
        "local",
        num_cpus=workers,
        log_to_driver=False,
        include_dashboard=False,
        logging_level=logging.ERROR,
        _temp_dir=str(folder),
    )
    try:
        with redirect_stdout(io.StringIO()):
            yield fit
    finally:
        ray.shutdown()
        shutil.rmtree(folder, ignore_errors=True)


def tune_rate(trials, workers):
    """A trivial objective: trials a second from the first result to the last, and the seconds until the first."""
    began = time.time()
    with tuner(workers) as fit:
        from ray import tune

        results = fit(
            lambda config: {"score": config["x"] ** 2, "ended": time.time()},
            {"x": tune.uniform(-1, 1)},
            num_samples=trials,
        )
        ends = sorted(result.metrics["ended"] for result in results)
    return (trials - 1) / (ends[-1] - ends[0]), ends[0] - began


def _cross_validate(params, model, folds, epochs, patience):
    """Reports as evoflock scores: the AUC of all validation rows, at the epoch of their lowest loss so far."""
    import torch
    from ray import tune
    from sklearn.metrics import roc_auc_score

    from benchmarks.peers import plain

    loss, design, best = plain.loss_of(model.task), model.design(params), {"loss": float("inf")}
    runs, truth = [plain.epochs_of(design, fold, loss) for fold in folds], torch.cat([f.valid_y for f in folds])
    for epoch in range(epochs):
        networks = list(zip(map(next, runs), folds, strict=True))
        with torch.no_grad():
            outputs = torch.cat([network(fold.valid_x) for network, fold in networks])
            if (now := loss(outputs, truth).item()) < best["loss"]:
                test = sum(network(fold.test_x).sigmoid() for network, fold in networks)
                best = {"loss": now, "epoch": epoch, "auc": roc_auc_score(truth, outputs), "test": test[:, 0].tolist()}
        tune.report(best)
        if epoch - best["epoch"] >= patience:
            return


def asha(objective, trials, workers):
    """Optuna's TPE and ASHA on a table model's space: its seconds, Ray's start included, and its winner's AUCs."""
    import optuna
    from sklearn.metrics import roc_auc_score

    from benchmarks.peers import plain

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    problem, training, began = objective.problem, objective.problem.training, time.perf_counter()
    folds = plain.folds_of(problem, "search", problem.model.design(problem.model.untuned(problem.data)))
    with tuner(workers) as fit:
        from ray import tune
        from ray.tune.search.optuna import OptunaSearch

        given = {"model": problem.model, "folds": folds, "epochs": training.epochs, "patience": training.patience}
        best = fit(
            tune.with_parameters(_cross_validate, **given),
            None,
            search_alg=OptunaSearch(
                partial(plain.suggest, space=objective.space), metric="auc", mode="max", seed=problem.seed
            ),
            scheduler=tune.schedulers.ASHAScheduler(metric="loss", mode="min", max_t=training.epochs),
            num_samples=trials,
            max_concurrent_trials=workers,
        ).get_best_result("auc", "max")
        took = time.perf_counter() - began
    return took, best.metrics["auc"], roc_auc_score(problem.data.truth[problem.data.test], best.metrics["test"])
