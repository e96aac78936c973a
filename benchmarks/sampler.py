"""What the default strategy costs a trial and what it finds, against Optuna's own loop with its whole history.

The function is instant, with six real parameters, two whole ones and a choice. Its lowest value is 0.
"""

import math
import tempfile
import time
from statistics import geometric_mean

import evoflock as ef
from benchmarks.harness import alone, paired

SPACE = {f"x{at}": ef.Float(-5, 5) for at in range(6)} | {
    "kind": ef.Choice([0, 1, 2]),
    "width": ef.Int(8, 128, log=True),
    "depth": ef.Int(1, 3),
}


def loss(params):
    bowl = sum((at + 1) * (params[f"x{at}"] - at / 2) ** 2 for at in range(6))
    return bowl + 3 * (params["kind"] != 1) + math.log(params["width"] / 20) ** 2 + abs(params["depth"] - 2)


def ours(trials, seed):
    with tempfile.TemporaryDirectory() as folder:
        return ef.minimize(loss, SPACE, budget=trials, seed=seed, workers=1, out=folder, quiet=True).best_score


def optunas(trials, seed):
    import optuna

    from benchmarks.peers.plain import suggest
    from evoflock.search.space.named import Named

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study, space = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed)), Named(SPACE)
    study.optimize(lambda trial: loss(suggest(trial, space)), n_trials=trials)
    return study.best_value


def measure(search, trials, seeds):
    """Milliseconds a trial, and the geometric mean of the best losses."""
    search(20, 0)
    began = time.perf_counter()
    best = geometric_mean([max(search(trials, seed), 1e-30) for seed in range(seeds)])
    return 1000 * (time.perf_counter() - began) / trials / seeds, best


def rows():
    for trials, seeds in ((100, 20), (1000, 5), (10_000, 1)):
        mine, theirs = (alone(measure, search, trials, seeds) for search in (ours, optunas))
        job = f"`auto`, {trials:,} trials, {seeds} seed{'s' * (seeds > 1)}"
        yield from paired(job, ["ms a trial", "best loss"], mine, {"Optuna": theirs})
