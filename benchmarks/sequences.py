"""Stacked LSTMs against a loop over nn.LSTM, and the default search of cnn-lstm against Optuna with torch.nn."""

import math
import tempfile
import time

import numpy as np
import pandas as pd

from benchmarks.harness import Row, alone, paired, prepared, seconds

ROWS, BATCH = 256, 32
SIZES = [(12, 1, 16, 32), (52, 1, 16, 3), (26, 16, 32, 32), (9, 100, 64, 32)]
"""Steps, inputs, units and networks."""
SEEDS = 3


def _examples(steps, inputs):
    x = np.random.default_rng(0).normal(size=(ROWS + BATCH, steps, inputs)).astype(np.float32)
    return x, x[:, -3:, :1].sum(axis=1)


def ours_training(steps, inputs, units, networks, epochs):
    import torch

    from evoflock.models.problem import STACK_WORK
    from evoflock.models.stack import heads
    from evoflock.models.stack.feed import Examples, Feed, Fold
    from evoflock.models.stack.rules import Update
    from evoflock.models.stack.sequence import Recurrent, SequenceStack
    from evoflock.models.stack.session import Entry
    from evoflock.models.stack.trainer import Regimen, train

    x, y = _examples(steps, inputs)
    feed = Feed([Fold(Examples(x[:ROWS], y[:ROWS]), Examples(x[ROWS:], y[ROWS:]))], torch.device("cpu"))
    entries = [Entry((i,), Recurrent(units=units), Update(lr=1e-3 * (1 + i / 9))) for i in range(networks)]
    train(SequenceStack, entries[:1], feed, heads.Squared(), Regimen(1, BATCH, (0,)))
    # As a search would cut them.
    count = math.ceil(networks * entries[0].architecture.size(inputs) * BATCH / STACK_WORK["cpu"])
    schedule = Regimen(epochs, BATCH, (0,), every=epochs)
    took = sum(
        seconds(train, SequenceStack, entries[at::count], feed, heads.Squared(), schedule) for at in range(count)
    )
    return networks * epochs * ROWS / BATCH / took


def loop_training(steps, inputs, units, networks, epochs):
    import torch

    from benchmarks.peers.epochs import trained
    from benchmarks.peers.torch_sequences import Forecaster

    x, y = (torch.tensor(part[:ROWS]) for part in _examples(steps, inputs))

    def train(networks, epochs):
        for _ in range(networks):
            model = Forecaster(inputs, units)
            optimiser = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
            run = trained(model, optimiser, torch.nn.functional.mse_loss, x, y, BATCH)
            for _ in range(epochs):
                next(run)

    train(1, 1)
    return networks * epochs * ROWS / BATCH / seconds(train, networks, epochs)


def monthly():
    from evoflock.models.data.synthetic import clinic_cases

    return clinic_cases()


def weekly():
    """Ten years of noisy weekly counts."""
    random, weeks = np.random.default_rng(0), np.arange(520)
    drift = pd.Series(random.normal(size=520)).ewm(halflife=4).mean()
    cases = np.exp(5 + np.cos(weeks * 2 * np.pi / 52) + drift + random.normal(0, 0.2, 520)).round()
    return pd.DataFrame({"date": pd.date_range("2005-01-03", periods=520, freq="7D"), "cases": cases})


def ours_search(frame, seed):
    """The seconds of the default search, and its best validation RMSE."""
    from sklearn import linear_model  # noqa: F401 (imports are not timed on either side)

    import evoflock as ef

    with tempfile.TemporaryDirectory() as folder:
        run = ef.run(model="cnn-lstm", data=frame, seed=seed, workers=1, device="cpu", out=folder, quiet=True)
        return run.result["seconds"]["search"], run.trials["score"].min()


def optuna_search(frame, seed):
    """The same budget, space, folds, smoothing, network and early stopping, with TPE and no pruning.

    The folds stop together, as ours do. The errors are in the series' own units.
    """
    import optuna
    import torch

    from benchmarks.peers import plain

    plan = prepared(model="cnn-lstm", data=frame, seed=seed).plan
    problem, folds = plan.objective.problem, {}
    data, training = problem.data, problem.training

    def encoded(design):
        """Each fold's tensors, and what turns its validation outputs into errors."""
        described = problem.prepared("search", design.encoding)
        truths = [data.truth[split.valid] for split in described.splits]
        judges = list(zip(described.encoders, described.anchors, truths, strict=True))
        return plain.folds_of(problem, "search", design), judges

    @torch.no_grad()
    def errors(network, fold, judge):
        encoder, anchors, truth = judge
        return encoder.unscale(network(fold.valid_x).numpy(), anchors) - truth

    def objective(trial):
        design = problem.model.design(plain.suggest(trial, plan.objective.space))
        if design.encoding not in folds:
            folds[design.encoding] = encoded(design)
        tensors, judges = folds[design.encoding]
        runs, curve = [plain.epochs_of(design, fold, plain.loss_of(problem.task)) for fold in tensors], []
        while len(curve) < training.epochs and (not curve or len(curve) - 1 - np.argmin(curve) < training.patience):
            missed = map(errors, map(next, runs), tensors, judges)
            curve.append(np.sqrt(np.mean(np.concatenate(list(missed)) ** 2)))
        return min(curve)

    torch.manual_seed(seed)
    torch.optim.Adam([torch.zeros(1)])  # The first optimiser imports much of torch.
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study, began = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed)), time.perf_counter()
    study.optimize(objective, n_trials=plan.budget)
    return time.perf_counter() - began, study.best_value


def averaged(search, frame):
    return np.mean([search(frame, seed) for seed in range(SEEDS)], axis=0)


def rows():
    for steps, inputs, units, networks in SIZES:
        size = steps, inputs, units, networks, 128 // networks
        yield Row(
            f"{networks} LSTMs of {units} units, {steps} steps of {inputs} inputs, one core",
            "training steps/s",
            alone(ours_training, *size),
            {"nn.LSTM loop": alone(loop_training, *size)},
        )
    for name, frame in {"30 years of months": monthly(), "10 years of weeks": weekly()}.items():
        ours, theirs = (alone(averaged, search, frame) for search in (ours_search, optuna_search))
        job = f"Default search of `cnn-lstm`, {name}, one core"
        yield from paired(job, ["s", "validation RMSE"], ours, {"Optuna with torch.nn": theirs})
