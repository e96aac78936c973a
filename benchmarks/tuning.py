"""What a user feels: how soon the default search reaches the validation AUC that Ray Tune ends with.

Both sides have two cores, one space, the same folds and early stopping, and their own default pruning.
Ray Tune runs 100 trials. evoflock may go on for as long as those took, and is tested where it reached their score.
"""

import math
import tempfile
import time
from contextlib import closing, suppress
from statistics import mean, median

import evoflock as ef
from benchmarks.harness import Row, Side, alone, prepared, table

TRIALS, WORKERS, SEEDS = 100, 2, 5
TABLES = {
    "breast cancer": {"data": {"sample": "breast_cancer"}},
    "prostate surgery": {"data": {"sample": "blood_storage"}},
    "1,000 generated rows": {"data": table(1000, 15, seed=3), "target": "y"},
}


class Reached(Exception):
    pass


def theirs(settings):
    from benchmarks.peers.tune import asha

    return asha(prepared(**settings).plan.objective, TRIALS, WORKERS)


def ours(settings, limit_s, target):
    """The seconds until the target is reached, or infinity; and the test AUC of a run that stops there."""
    from evoflock.search.loop.drive import drive
    from evoflock.search.loop.start import search
    from evoflock.search.store.folder import RunFolder

    # The horizon and the budget do not change which candidates the default strategy tries.
    run, reached = prepared(**settings, budget=100_000, timeout=limit_s), [math.inf, TRIALS]

    def watch(tally):
        if len(tally.leaders) and tally.leaders.scores[0] >= target:
            reached[:] = time.perf_counter() - began, tally.evaluations
            raise Reached

    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        with closing(run.open_executor(lambda line: None)) as executor, suppress(Reached):
            drive(executor, [search(run.plan, RunFolder(folder), watch)])
        tested = ef.run(**settings, budget=reached[1], workers=1, device="cpu", out=f"{folder}/run", quiet=True)
        return reached[0], tested.result["test"]["auc"]


def rows():
    for name, data in TABLES.items():
        mine, tune = [], []
        for seed in range(SEEDS):
            settings = {"model": "bn-mlp", "seed": seed} | data
            tune.append(alone(theirs, settings, cores=WORKERS).value)
            mine.append(alone(ours, settings, *tune[-1][:2], cores=WORKERS).value)
        each = ", ".join(f"{a[0]:.1f}/{b[0]:.0f}" for a, b in zip(mine, tune, strict=True))
        sides = Side(median(a[0] for a in mine)), {"Ray Tune": Side(median(b[0] for b in tune))}
        yield Row(f"Reach Ray Tune's score, {name}, median", "s", *sides, f"by seed: {each}")
        sides = Side(1 - mean(a[1] for a in mine)), {"Ray Tune": Side(1 - mean(b[2] for b in tune))}
        yield Row(f"Test score then, {name}, mean", "1 - AUC", *sides)
