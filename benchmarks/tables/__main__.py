"""Runs what is missing of a set of tables, and prints test errors over those of bagged CatBoost."""

import argparse
import os
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.quality.records import records_of
from benchmarks.tables import sets
from benchmarks.tables.contest import LONGER, OURS, measure
from benchmarks.tables.peers import PEERS

BASE = "CatBoost, bagged"
PARTS = {
    "networks": "Networks only",
    "best_network": "Best single network",
    "untuned": "Untuned",
    "boosting": "Our trees",
}
TUNING_TIME = 2
"""A tuned peer gets so many times our CPU time."""


def _by_table(values):
    return values.dropna().groupby("problem").mean()


def _ratio(logarithms):
    """The geometric mean over tables, with an interval that draws tables again."""
    means = _by_table(logarithms).to_numpy()
    low, high = np.exp(
        np.quantile(np.random.default_rng(0).choice(means, (2000, len(means))).mean(axis=1), [0.025, 0.975])
    )
    return f"{np.exp(means.mean()):.3f} ({low:.3f} to {high:.3f})"


def summarise(records):
    runs = (
        pd.DataFrame(records)
        .drop_duplicates(["problem", "seed", "optimiser"], keep="last")
        .set_index(["problem", "seed"])
    )
    ours = runs[runs["optimiser"] == OURS]
    errors = runs.pivot(columns="optimiser", values="error").join(ours[list(PARTS)].rename(columns=PARTS))
    # A perfect AUC would have no logarithm.
    errors, seconds = np.log(errors.clip(lower=1e-3)), np.log(runs.pivot(columns="optimiser", values="seconds"))
    rows = {}
    for name, own in errors.items():
        lead = _by_table(errors[OURS] - own)
        rows[name] = {
            "runs": own.count(),
            f"error over {BASE}": _ratio(own - errors[BASE]),
            "ours over its": _ratio(errors[OURS] - own),
            "tables where we lead": f"{(lead < 0).sum()} of {len(lead)}",
            "CPU over ours": f"{np.exp(_by_table(seconds[name] - seconds[OURS]).mean()):.2f}"
            if name in seconds
            else "",
        }
    print(pd.DataFrame(rows).T.to_string(), end="\n\n")
    each = np.exp(errors.sub(errors[BASE], axis=0).groupby("problem").mean()).drop(columns=BASE)
    costs = ours.groupby("problem")[["seconds", "megabytes"]].median().round()
    print(each.round(3).join(costs).to_string())
    worse = sum(high < 0 for _, high in ours["untuned_interval"])
    print(f"Surely worse than the untuned network: {worse} of {len(ours)} runs")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tables", description=__doc__)
    parser.add_argument("--set", choices=list(sets.SETS), default="held-out")
    parser.add_argument("--tables", nargs="+", help="By default all of the set")
    parser.add_argument("--contestants", nargs="*", choices=[LONGER, *PEERS], default=[LONGER, *PEERS])
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--keep", type=Path, default=Path("runs/tables"), help="A folder of finished runs")
    given = parser.parse_args()
    given.keep.mkdir(parents=True, exist_ok=True)
    path, cases = (
        given.keep / f"{given.set}.jsonl",
        list(product(range(given.splits), given.tables or sets.SETS[given.set])),
    )
    first = [(table, name, seed, 0) for seed, table in cases for name in (OURS, BASE)]
    records = records_of(measure, first, path, given.processes)
    spent = {(each["seed"], each["problem"]): each["seconds"] for each in records if each["optimiser"] == OURS}
    jobs = [
        (table, name, seed, round(TUNING_TIME * spent[seed, table]) if name.endswith("tuned") else 0)
        for name, (seed, table) in product(given.contestants, cases)
        if name != BASE
    ]
    summarise(records_of(measure, jobs, path, given.processes))


if __name__ == "__main__":
    main()
