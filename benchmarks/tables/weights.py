"""Whether evolving `bp`'s initial weights gives a lower test error than drawing them, at equal passes over the data."""

import argparse
import os
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import evoflock as ef
from benchmarks.quality.records import records_of
from benchmarks.tables import sets
from benchmarks.tables.contest import errors_of

TABLES = ["fgl", "ad_data", "concrete", "OJ"]
"""The small ones among the held-out tables."""
STRATEGIES = ["random", "ga", "aga", "iga"]


def measure(table, strategy, seed, budget):
    case = sets.load(table, seed)
    settings = {"model": "bp", "search": "weights", "strategy": strategy, "budget": budget, "seed": seed}
    with tempfile.TemporaryDirectory() as folder:
        run = ef.run(data=sets.data_table(case), workers=1, device="cpu", out=folder, quiet=True, **settings)
        return errors_of(run.result, case)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tables.weights", description=__doc__)
    parser.add_argument("--splits", type=int, default=4)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--keep", type=Path, default=Path("runs/tables"), help="A folder of finished runs")
    given = parser.parse_args()
    given.keep.mkdir(parents=True, exist_ok=True)
    jobs = [(table, name, seed, 10_000) for seed, table, name in product(range(given.splits), TABLES, STRATEGIES)]
    runs = pd.DataFrame(records_of(measure, jobs, given.keep / "weights.jsonl", given.processes))
    for column in ("error", "best_network"):
        errors = np.log(runs.pivot(index=["problem", "seed"], columns="optimiser", values=column))
        gaps = errors.sub(errors["random"], axis=0)
        print(column, "over that of random", np.exp(gaps.groupby("problem").mean()).round(3), sep="\n")
        print(pd.DataFrame({"all": np.exp(gaps.mean()), "standard error": gaps.sem()}).T.round(3))


if __name__ == "__main__":
    main()
