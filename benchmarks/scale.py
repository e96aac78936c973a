"""How time and memory grow with the rows of a table, and with the evaluations of a run."""

import tempfile
from pathlib import Path

import evoflock as ef
from benchmarks.evolution import NETWORK
from benchmarks.harness import Row, alone, prepared, table

SEARCH = {
    "model": "bn-mlp",
    "target": "y",
    "budget": 16,
    "strategy": {"name": "random", "pruning": False},
    "training": {"epochs": 5, "patience": 0},
}


def ours(path):
    """The seconds of the search, and of the finish."""
    with tempfile.TemporaryDirectory() as folder:
        return ef.run(**SEARCH, data=path, workers=1, device="cpu", out=folder, quiet=True).result["seconds"]


def loop(path):
    from benchmarks.peers.plain import optuna_seconds

    return optuna_seconds(prepared(**SEARCH, data=path).plan.objective, SEARCH["budget"], sample_s=600)


def long_run(budget, folder):
    run = ef.run(**NETWORK, strategy="iga", budget=budget, workers=1, device="cpu", out=folder, quiet=True)
    return sum(path.stat().st_size for path in run.path.rglob("*")) / 1e6


def rows():
    with tempfile.TemporaryDirectory() as folder:
        for count in (10_000, 100_000):
            table(count, 20).to_csv(path := Path(folder, "data.csv"), index=False)
            mine = alone(ours, path)
            mine.value, finish = mine.value["search"], f"the finish takes {mine.value['finish']:.1f} s"
            yield Row(f"16 trials on {count:,} rows, one core", "s", mine, {"torch.nn loop": alone(loop, path)}, finish)
        for budget in (1_000_000, 10_000_000):
            yield Row(f"The folder of {budget:,} evaluations", "MB", alone(long_run, budget, Path(folder, str(budget))))
