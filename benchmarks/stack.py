"""Training speed, with pruning and early stopping off on every side. The table has 768 rows and 8 features."""

import multiprocessing

import numpy as np

from benchmarks.harness import CORES, Row, Side, alone, search_seconds, seconds, table

FRAME = table(768, 8)
SHAPE, EPOCHS = (16, 32, 8), 30
FIXED = {"activation": "relu", "batch_norm": True, "dropout": 0.0, "weight_decay": 0.0, "scaling": "standard"}
MIXED = {"depth": {"low": 1, "high": 4}, "width": {"low": 8, "high": 128, "log": True}}


def _ours(space, folds, budget, strategy, workers=1):
    return search_seconds(
        model="bn-mlp",
        data=FRAME,
        target="y",
        budget=budget,
        workers=workers,
        space=FIXED | space,
        strategy=strategy | {"pruning": False},
        training={"folds": folds, "epochs": EPOCHS, "patience": 0, "finalists": 1},
    )


def ours_one_shape():
    """64 learning rates on 4 folds."""
    widths = {f"width_{layer + 1}": width for layer, width in enumerate(SHAPE)}
    return 256 / _ours({"depth": 3} | widths, 4, 64, {"name": "random", "population": 64})


def loop_one_shape():
    from benchmarks.peers import torch_loop

    folds = torch_loop.folds_of(FRAME, 4)
    torch_loop.cross_validate(folds, 1, SHAPE, 1e-3)
    return 16 / seconds(lambda: [torch_loop.cross_validate(folds, EPOCHS, SHAPE, 1e-3) for _ in range(4)])


def vmap_one_shape():
    from benchmarks.peers import torch_loop, torch_vmap

    fold = torch_loop.folds_of(FRAME, 4)[0]
    torch_vmap.train(fold, 2, SHAPE, 1)
    return 256 / seconds(torch_vmap.train, fold, 256, SHAPE, EPOCHS)


def jax_one_shape():
    """The quicker of `vmap` and `lax.map`, once compiled."""
    from benchmarks.peers import jax_stack, torch_loop

    folds = torch_loop.folds_of(FRAME, 4)
    return max(256 / seconds(jax_stack.train, folds, 64, SHAPE, EPOCHS, way) for way in (True, True, False, False))


def ours_mixed(strategy, budget, workers):
    return budget / _ours(MIXED, 5, budget, {"name": strategy}, workers)


def _optuna_worker(seed, strategy, trials):
    import optuna

    from benchmarks.peers import torch_loop

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    folds = torch_loop.folds_of(FRAME, 5)
    torch_loop.cross_validate(folds, 1, SHAPE, 1e-3)

    def objective(trial):
        widths = [trial.suggest_int(f"width_{i}", 8, 128, log=True) for i in range(trial.suggest_int("depth", 1, 4))]
        return torch_loop.cross_validate(folds, EPOCHS, widths, trial.suggest_float("lr", 1e-3, 3e-2, log=True))

    sampler = optuna.samplers.TPESampler if strategy == "tpe" else optuna.samplers.RandomSampler
    study = optuna.create_study(direction="maximize", sampler=sampler(seed=seed))
    return trials / seconds(study.optimize, objective, n_trials=trials)


def optuna_mixed(strategy, workers):
    """A process a core. Start-up is not counted, and neither is any shared storage."""
    with multiprocessing.get_context("spawn").Pool(workers) as pool:
        return sum(pool.starmap(_optuna_worker, [(seed, strategy, 12) for seed in range(workers)]))


def jax_mixed():
    """Trials a second when each new shape is compiled, and when a cache already holds it. Five folds are one call."""
    from benchmarks.peers import jax_stack, torch_loop

    folds, random = torch_loop.folds_of(FRAME, 5), np.random.default_rng(0)
    shapes = [tuple(int(8 * 16**u) for u in random.random(depth)) for depth in [1, 2, 3, 4] * 3]
    jax_stack.train(folds, 1, (4,), 1, False)

    def rate(vectorise):
        return len(shapes) / seconds(lambda: [jax_stack.train(folds, 1, shape, EPOCHS, vectorise) for shape in shapes])

    compiling, compiled = zip(*[(rate(way), rate(way)) for way in (False, True)], strict=True)
    return max(compiling), max(compiled)


def rows():
    peers = {"torch.nn loop": loop_one_shape, "torch.func.vmap": vmap_one_shape, "JAX, compiled": jax_one_shape}
    yield Row(
        "256 networks of one shape, one core",
        "networks/s",
        alone(ours_one_shape),
        {k: alone(f) for k, f in peers.items()},
    )
    compiling, compiled = map(Side, alone(jax_mixed).value)
    yield Row(
        "Mixed architectures, `random`, one core",
        "trials/s",
        alone(ours_mixed, "random", 128, 1),
        {"Optuna with torch.nn": alone(optuna_mixed, "random", 1), "JAX": compiling, "JAX, compiled": compiled},
    )
    every = len(CORES)
    yield Row(
        "Mixed architectures, `tpe`, every core, the workers' start included",
        "trials/s",
        alone(ours_mixed, "tpe", 400 * every, every, cores=every),
        {"Optuna with torch.nn": alone(optuna_mixed, "tpe", every, cores=every)},
    )
