"""Runs what is missing of a suite, and prints its tables."""

import argparse
import os
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.quality import regret, sets, vectors
from benchmarks.quality.records import records_of
from benchmarks.quality.tuners import TUNERS


def _print(title, rows):
    table = pd.DataFrame(rows).T.fillna("")
    print(f"\n| {title} | {' | '.join(map(str, table.columns))} |\n{'|---' * (1 + table.shape[1])}|")
    for name, cells in table.iterrows():
        print(f"| {name} | {' | '.join(cells)} |")


def _figure(values, shown=float, digits=2):
    if values.isna().all():
        return ""
    mean, low, high = map(shown, regret.mean_and_interval(values))
    return f"{mean:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def _costs(records):
    frame = pd.DataFrame(records)
    columns = {}
    for (optimiser, budget), runs in frame.groupby(["optimiser", "budget"], sort=False):
        errors = f", {runs['error'].count()} raised" * bool(runs["error"].count())
        columns.setdefault(optimiser, {})[f"budget {budget}"] = (
            f"{runs['seconds'].median():.2f} s, {len(runs)} runs{errors}"
        )
    _print("Median CPU time", columns)


def _against(table, base, shown, digits=2):
    """Each optimiser's figure on the runs that it shares with `base`."""
    counts = sorted(table.index.unique("trials"))
    gaps = table.sub(table[base], axis=0).drop(columns=base)
    return {name: {count: _figure(gaps[name][count], shown, digits) for count in counts} for name in gaps}


def _print_named(records, families):
    table = regret.regrets(records)
    _print(f"Regret over {regret.BASE}'s", _against(table, regret.BASE, np.exp))
    _print("Regret over auto's", _against(table, "auto", np.exp))
    gaps = table.sub(table[regret.BASE], axis=0).loc[100].groupby("problem").mean()
    means = {family: np.exp(gaps.reindex(list(problems)).mean()) for family, problems in families.items()}
    _print("At 100 trials", pd.DataFrame(means).map("{:.2f}".format, na_action="ignore").T)


def _print_vectors(records):
    rows = [
        (each["optimiser"], int(each["problem"].split(",")[1]), int(count), each["problem"], share)
        for each in records
        for count, share in each["reached"].items()
        if int(count) == each["budget"] or not each["optimiser"].startswith("auto")
    ]
    table = pd.DataFrame(rows, columns=["optimiser", "size", "count", "problem", "share"]).set_index("problem")
    figures = {}
    for (size, count, optimiser), runs in table.groupby(["size", "count", "optimiser"]):
        figures.setdefault(optimiser, {})[f"{size} numbers, {count:,}"] = f"{runs['share'].mean():.3f}"
    _print("Share of targets", figures)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    parser.add_argument("suite", choices=["named", "fronts", "vectors"])
    parser.add_argument("--set", choices=list(sets.NAMED), default="held-out")
    parser.add_argument("--optimisers", nargs="+", choices=[*TUNERS | vectors.OPTIMISERS], help="By default all")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--budget", type=int, help="By default 300, 100 for fronts and 10,000 for vectors")
    parser.add_argument("--sizes", type=int, nargs="+", default=[2, 10, 40], help="Of vectors")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--keep", type=Path, default=Path("runs/quality"), help="A folder of finished runs")
    given = parser.parse_args()
    families, seeds = sets.NAMED[given.set], range(given.seeds)
    if given.suite == "vectors":
        names = [f"f{function}, {size}" for size in given.sizes for function in range(1, 25)]
        seeds = [sets.BBOB_INSTANCES[given.set] + seed for seed in seeds]
        measure, optimisers, budget = vectors.measure, vectors.OPTIMISERS, 10_000
    elif given.suite == "fronts":
        names = sets.FRONTS[given.set]
        measure, optimisers, budget = regret.measure, ["auto", "tpe", "Optuna", "Rustuna", "random"], 100
    else:
        names = [name for problems in families.values() for name in problems]
        measure, optimisers, budget = regret.measure, TUNERS, 300
    runs = product(given.optimisers or optimisers, seeds, names)
    jobs = [(name, optimiser, seed, given.budget or budget) for optimiser, seed, name in runs]
    jobs = [job for job in jobs if job[1] != "auto, noisy" or job[0] in families["noisy"]]
    given.keep.mkdir(parents=True, exist_ok=True)
    records = records_of(measure, jobs, given.keep / f"{given.suite}-{given.set}.jsonl", given.processes)
    if given.suite == "vectors":
        _print_vectors(records)
    elif {"auto", regret.BASE} <= {record["optimiser"] for record in records}:
        if given.suite == "named":
            _print_named(records, families)
        else:
            volumes = regret.hypervolumes(records)
            _print(f"Hypervolume above {regret.BASE}'s", _against(volumes, regret.BASE, float, 3))
    _costs(records)


if __name__ == "__main__":
    main()
