"""Makes evoflock/models/portfolio.json: trains drawn settings on the practice tables, and picks those that add most."""

import argparse
import json
import multiprocessing
import os
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
from scipy.stats import iqr, qmc

import evoflock.models
from benchmarks.tables import sets
from evoflock.api.assembly.prepare import prepare
from evoflock.api.spec import collect
from evoflock.models.finish import boosting
from evoflock.models.finish.candidates import Contender, trained_networks
from evoflock.models.finish.selection import select
from evoflock.search.space.named import Named

BOOSTING = {
    "learning_rate": {"low": 0.02, "high": 0.1, "log": True},
    "num_leaves": {"low": 3, "high": 96, "log": True},
    "extra_trees": [True, False],
    "feature_fraction": {"low": 0.3, "high": 1.0},
    "bagging_fraction": {"low": 0.6, "high": 1.0},
    "min_data_in_leaf": {"low": 2, "high": 30, "log": True},
    "lambda_l2": {"low": 0.01, "high": 10.0, "log": True},
    "max_cat_to_onehot": [4, 32, 100],
    "min_data_per_group": [5, 30],
    "cat_smooth": [3, 20],
}
PICKED = {"networks": 16, "boosting": 3}
SIZES = {"small": range(20_000), "large": range(5_000, 20_000), "huge": range(20_000, 10**9)}
"""The rows of the tables that each list is picked on."""
MOST_ROWS = 3000
"""Of a table, when ensembles are compared."""


@cache
def search_on(table):
    case = sets.load(table, 0)
    # Fewer folds than a search has on a table of middle size, to save time.
    training = {"folds": 8 if len(case.train) <= 1200 else 3 if len(case.train) in SIZES["huge"] else 5}
    return prepare(collect({"data": sets.data_table(case), "training": training, "device": "cpu"}, {})).plan.objective


def draw(space, count):
    points = space.decode(qmc.Sobol(space.size, seed=0).random(count))
    return [
        {
            name: float(f"{value:.2g}") if space.free[name].is_continuous else value
            for name, value in point.items()
            if name in space.free
        }
        for point in points
    ]


def kind_of(settings):
    return "boosting" if "learning_rate" in settings else "network"


def file_of(folder, table, settings):
    return folder / f"{table}-{zlib.crc32(repr(settings).encode())}.npz"


def train(folder, table, settings):
    """Keeps the predictions for the validation rows and then the test rows. No settings is the untuned network."""
    problem, began = search_on(table).problem, time.process_time()
    if kind_of(settings) == "boosting":
        candidate = boosting.candidate(problem, settings, problem.splits("search"))
    else:
        contender = Contender((zlib.crc32(repr(settings).encode()),), problem.model.untuned(problem.data) | settings)
        [candidate] = trained_networks(problem, "search", [contender])
    seconds, member = time.process_time() - began, candidate.member(problem)
    test = member.outputs(member.encode(problem.data.raw(problem.data.test)))
    np.savez(file_of(folder, table, settings), valid=candidate.out_of_fold(problem), test=test, seconds=seconds)


class Trials:
    """Of one table. An ensemble's loss is the mean of its logarithms on the validation rows and on the test rows."""

    def __init__(self, folder, table, drawn):
        problem = search_on(table).problem
        self.task = problem.task.scored_by("rmse" if problem.task.kind == "regression" else "log_loss")
        truth = problem.valid_truth("search")
        rows = np.random.default_rng(0).permutation(len(truth))[:MOST_ROWS]
        self.truths = truth[rows], problem.data.truth[problem.data.test]
        files = [np.load(file_of(folder, table, settings)) for settings in drawn]
        self.predictions = np.array([each["valid"][rows] for each in files]), np.array([each["test"] for each in files])
        seconds = np.array([each["seconds"] for each in files])
        self.kinds = [kind_of(settings) for settings in drawn]
        self.costs = seconds / np.median(seconds)
        # Without this scale, the few tables on which settings differ most would decide alone.
        self.scale = 0.02 + iqr([self.loss([at]) for at in range(len(drawn))])

    def loss(self, members):
        weights = select(self.task, self.truths[0], self.predictions[0][members], [self.kinds[at] for at in members])
        blends = (np.tensordot(weights, each[members], 1) for each in self.predictions)
        return np.log([self.task.validation_score(*each) for each in zip(self.truths, blends, strict=True)]).mean()


def pick(folder, drawn, count, sizes):
    """One at a time beside the untuned network, by their gain over the root of their cost."""
    names = [table for table in sets.PRACTICE if len(search_on(table).problem.data.development) in sizes]
    tables = [Trials(folder, table, [{}, *drawn]) for table in names]
    costs, members = np.mean([table.costs for table in tables], axis=0), [0]

    def loss(members):
        return np.mean([table.loss(members) / table.scale for table in tables])

    while len(members) <= count:
        before = loss(members)
        gains = {at: before - loss([*members, at]) for at in range(1, len(costs)) if at not in members}
        members.append(max(gains, key=lambda at: gains[at] / costs[at] ** 0.5))
        print(f"Gain {gains[members[-1]]:.4f} at cost {costs[members[-1]]:.2f}: {drawn[members[-1] - 1]}", flush=True)
    return [drawn[at - 1] for at in members[1:]]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tables.portfolio", description=__doc__)
    parser.add_argument("--networks", type=int, default=32, help="How many are drawn: a power of two")
    parser.add_argument("--boosting", type=int, default=16)
    parser.add_argument("--keep", type=Path, default=Path("runs/portfolio"), help="A folder of finished trainings")
    given = parser.parse_args()
    given.keep.mkdir(parents=True, exist_ok=True)
    # A table of classes has every parameter.
    drawn = {
        "networks": draw(search_on("gbsg").space, given.networks),
        "boosting": draw(Named(BOOSTING), given.boosting),
    }
    every = [{}, *drawn["networks"], *drawn["boosting"]]
    jobs = [(given.keep, table, settings) for table in sets.PRACTICE for settings in every]
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for done in [pool.submit(train, *job) for job in jobs if not file_of(*job).exists()]:
            done.result()
        picks = {
            f"{kind}, {size}": pool.submit(pick, given.keep, drawn[kind], count, sizes)
            for size, sizes in SIZES.items()
            for kind, count in PICKED.items()
        }
        lists = [f'"{name}": [\n' + ",\n".join(map(json.dumps, each.result())) + "\n]" for name, each in picks.items()]
    Path(evoflock.models.__file__).with_name("portfolio.json").write_text("{" + ",\n".join(lists) + "}\n")


if __name__ == "__main__":
    main()
