"""Small networks on two cores: `pbt` against Ray Tune's, and `hyperband` against Optuna's sampler and pruner."""

import math
import tempfile
import time
from functools import cache
from pathlib import Path
from statistics import median

import torch
from sklearn.datasets import load_breast_cancer, load_digits
from torch import nn
from torch.nn import functional

import evoflock as ef
from benchmarks.harness import Row, Side, alone, table

SEEDS, PBT_SEEDS, BATCH = 8, 3, 64
POPULATION, EPOCHS, INTERVAL = 8, 40, 4
RANGES = {"lr": (1e-3, 1.0), "weight_decay": (1e-6, 1e-2)}
SPACE = {name: ef.Float(*ends, log=True) for name, ends in RANGES.items()}
LONGEST, TRIALS = 27, 60
WIDER = SPACE | {"momentum": ef.Float(0, 0.98), "width": ef.Int(8, 128, log=True)}


@cache
def rows_of(problem):
    if problem == "digits":
        inputs, targets = load_digits(return_X_y=True)
        inputs, targets = torch.tensor(inputs / 16).float(), torch.tensor(targets)
    elif problem == "breast cancer":
        inputs, targets = map(torch.tensor, load_breast_cancer(return_X_y=True))
        inputs = ((inputs - inputs.mean(dim=0)) / inputs.std(dim=0)).float()
    else:
        frame = table(1200, 20, seed=9)
        inputs, targets = torch.tensor(frame.drop(columns="y").to_numpy()).float(), torch.tensor(frame["y"].to_numpy())
    order = torch.randperm(len(inputs), generator=torch.Generator().manual_seed(0))
    return [(inputs[part], targets[part]) for part in reversed(order.tensor_split([len(order) // 3]))]


def network(params, inputs, outputs):
    width = params.get("width", 32)
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, outputs))


def epochs_of(problem, params, last, checkpoint=None):
    """The one training that every side runs. It gives each epoch's number, validation loss and state."""
    (inputs, targets), validation = rows_of(problem)
    module, done = network(params, inputs.shape[1], int(targets.max()) + 1), 0
    optimizer = torch.optim.SGD(module.parameters(), momentum=0.9)
    if checkpoint and checkpoint.exists():
        done, weights, velocities = torch.load(checkpoint)
        module.load_state_dict(weights)
        optimizer.load_state_dict(velocities)
    optimizer.param_groups[0].update({name: params[name] for name in params if name != "width"})
    for epoch in range(done + 1, last + 1):
        for batch in torch.randperm(len(inputs)).split(BATCH):
            optimizer.zero_grad()
            functional.cross_entropy(module(inputs[batch]), targets[batch]).backward()
            optimizer.step()
        with torch.no_grad():
            loss = functional.cross_entropy(module(validation[0]), validation[1]).nan_to_num(99, 99).item()
        yield epoch, loss, (epoch, module.state_dict(), optimizer.state_dict())


def _search(problem, space, last, **settings):
    def train(params, trial):
        for epoch, loss, state in epochs_of(problem, params, last, trial.dir / "state.pt"):
            if epoch == trial.until:
                torch.save(state, trial.dir / "state.pt")
            trial.report(epoch, loss)
        return loss

    with tempfile.TemporaryDirectory() as folder:
        return ef.minimize(train, space, out=folder, quiet=True, **settings).trials


def our_pbt(seed, stacked):
    """The seconds of the whole call, and the best loss at the last epoch."""
    strategy, began = (
        {"name": "pbt", "population": POPULATION, "steps": EPOCHS, "interval": INTERVAL},
        time.perf_counter(),
    )
    if stacked:
        space = SPACE | {"optimizer": "sgd", "momentum": 0.9, "batch_size": BATCH}
        with tempfile.TemporaryDirectory() as folder:
            settings = {"space": space, "training": {"epochs": EPOCHS}, "out": folder, "quiet": True}
            trials = ef.run(
                model=network, data=ef.Tensors(*rows_of("digits")), strategy=strategy, seed=seed, **settings
            ).trials
    else:
        trials = _search("digits", SPACE, EPOCHS, strategy=strategy, seed=seed)
    return time.perf_counter() - began, trials["score"][trials["status"] == "complete"].min()


def _trainable(config):
    from ray import tune

    earlier = tune.get_checkpoint()
    for epoch, loss, state in epochs_of("digits", config, EPOCHS, earlier and Path(earlier.path, "state.pt")):
        if epoch % INTERVAL == 0:
            with tempfile.TemporaryDirectory() as folder:
                torch.save(state, Path(folder, "state.pt"))
                tune.report({"loss": loss, "epoch": epoch}, checkpoint=tune.Checkpoint.from_directory(folder))


def their_pbt(seed):
    """In step, as its docs advise where there are fewer cores than members. Its time includes Ray's start."""
    import random

    import numpy as np

    from benchmarks.peers.tune import tuner

    random.seed(seed)
    np.random.seed(seed)
    began = time.perf_counter()
    with tuner(2) as fit:
        from ray import tune

        space = {name: tune.loguniform(*ends) for name, ends in RANGES.items()}
        scheduler = tune.schedulers.PopulationBasedTraining(
            "epoch", perturbation_interval=INTERVAL, hyperparam_mutations=space, synch=True
        )
        results = fit(_trainable, space, metric="loss", mode="min", scheduler=scheduler, num_samples=POPULATION)
        return time.perf_counter() - began, results.get_best_result().metrics["loss"]


def halving(problem, seed):
    """The epochs that we need to reach the loss that Optuna ends with, over its epochs; within twice those."""
    import optuna

    from benchmarks.peers.plain import suggest
    from evoflock.search.space.named import Named

    def objective(trial):
        for epoch, loss, _ in epochs_of(problem, suggest(trial, Named(WIDER)), LONGEST):
            trial.report(loss, epoch)
            if epoch < LONGEST and trial.should_prune():
                raise optuna.TrialPruned
        return loss

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    torch.manual_seed(seed)
    pruner = optuna.pruners.HyperbandPruner(1, LONGEST, 3)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed), pruner=pruner, study_name=str(seed))
    study.optimize(objective, n_trials=TRIALS)
    spent, strategy = sum(trial.last_step for trial in study.trials), {"name": "hyperband", "steps": LONGEST}
    limits = {"budget_passes": 2 * spent, "stop_score": study.best_value}
    trials = _search(problem, WIDER, LONGEST, strategy=strategy, seed=seed, workers=1, **limits)
    reached = trials["score"][trials["status"] == "complete"].min() <= study.best_value
    return trials["passes"].sum() / spent if reached else math.inf


def rows():
    theirs = [alone(their_pbt, seed, cores=2).value for seed in range(PBT_SEEDS)]
    for job, stacked in (("`pbt` of a function", False), ("`pbt` of a stacked module", True)):
        mine = [alone(our_pbt, seed, stacked, cores=2).value for seed in range(PBT_SEEDS)]
        for at, unit in enumerate(("s", "last loss")):
            ours, peer = (Side(median(each[at] for each in side)) for side in (mine, theirs))
            remark = ", ".join(f"{a[at]:.3g}/{b[at]:.3g}" for a, b in zip(mine, theirs, strict=True))
            yield Row(job, unit, ours, {"Ray Tune": peer}, f"by seed: {remark}")
    for problem in ("breast cancer", "generated"):
        shares = [alone(halving, problem, seed).value for seed in range(SEEDS)]
        remark = f"by seed: {', '.join(f'{share:.2f}' for share in shares)}"
        yield Row(
            f"`hyperband` to Optuna's loss, {problem}",
            "share of its epochs",
            Side(median(shares)),
            {"Optuna": Side(1)},
            remark,
        )
