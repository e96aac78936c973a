"""Regret on named parameters, and hypervolume with two objectives."""

import time
import warnings
from collections import defaultdict
from functools import cache

import numpy as np
import pandas as pd

from benchmarks.quality import sets
from benchmarks.quality.problem import FLOOR, Attempt
from benchmarks.quality.tuners import TUNERS

TRIALS = (30, 100, 300)
BASE = "Optuna"


@cache
def _random_losses(name, seed):
    problem = sets.find(name)(seed)
    return np.array([problem.loss(params) for params in problem.random_points(60) if problem.is_feasible(params)])


def measure(name, tuner, seed, budget):
    """One run. If the optimiser raises, the trials until then count."""
    problem = sets.find(name)(seed)
    attempt, error, answer = Attempt(problem, seed), None, None
    began = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        try:
            answer = TUNERS[tuner](attempt, budget, seed)
        except Exception as raised:
            error = repr(raised)[:200]
    spent = {"seconds": time.process_time() - began, "error": error}
    counts = [count for count in TRIALS if count <= budget]
    # Problems without a known optimum are the same for every seed, or else have constraints.
    same = problem.lowest is None and not problem.constraints and problem.objectives == 1
    typical = np.nanmedian(_random_losses(name, 0 if same else seed), axis=0).tolist()
    if problem.objectives > 1:
        return spent | {"losses": attempt.truths, "typical": typical}
    after = {str(count): attempt.after(count) for count in counts}
    if problem.noise and tuner == "auto, noisy":
        after = {str(budget): problem.loss(answer)}
    return spent | {"after": after, "typical": typical, "lowest": problem.lowest, "instance": 0 if same else seed}


def regrets(records):
    """The log of each regret, in a row for each problem, seed and count of trials, and a column an optimiser."""
    found = defaultdict(lambda: np.inf)
    for each in records:
        key = each["problem"], each["instance"]
        found[key] = min(found[key], *each["after"].values())
    rows = []
    for each in records:
        lowest = found[each["problem"], each["instance"]] if each["lowest"] is None else each["lowest"]
        for trials, loss in each["after"].items():
            share = min((loss - lowest) / (each["typical"] - lowest), 1)
            rows.append((int(trials), each["problem"], each["seed"], each["optimiser"], np.log(share + FLOOR)))
    table = pd.DataFrame(rows, columns=["trials", "problem", "seed", "optimiser", "regret"])
    return table.pivot_table("regret", ["trials", "problem", "seed"], "optimiser", aggfunc="last", sort=False)


def _hypervolume(losses, lowest, typical):
    """As a share of the box from the lowest losses found to a random point's."""
    points = ((np.array(losses) - lowest) / (np.array(typical) - lowest)).clip(0, 1)
    points = points[points[:, 0].argsort()]
    return float(np.diff(points[:, 0], append=1) @ (1 - np.minimum.accumulate(points[:, 1])))


def hypervolumes(records):
    """Shaped as `regrets`."""
    lowest = defaultdict(lambda: np.inf)
    for each in records:
        key = each["problem"], each["seed"]
        lowest[key] = np.minimum(lowest[key], np.min(each["losses"], axis=0))
    rows = []
    for each in records:
        key = each["problem"], each["seed"]
        for trials in (count for count in TRIALS if count <= len(each["losses"])):
            volume = _hypervolume(each["losses"][:trials], lowest[key], each["typical"])
            rows.append((trials, *key, each["optimiser"], volume))
    table = pd.DataFrame(rows, columns=["trials", "problem", "seed", "optimiser", "volume"])
    return table.pivot_table("volume", ["trials", "problem", "seed"], "optimiser", aggfunc="last", sort=False)


def mean_and_interval(values):
    """The mean over problems, with a 95% interval from drawing the problems and their seeds again."""
    groups = [group.to_numpy() for _, group in values.dropna().groupby("problem")]
    random = np.random.default_rng(0)
    means = np.array([random.choice(group, (2000, len(group))).mean(axis=1) for group in groups])
    drawn = np.take_along_axis(means, random.integers(len(groups), size=means.shape), axis=0).mean(axis=0)
    return np.mean([group.mean() for group in groups]), *np.quantile(drawn, [0.025, 0.975])
