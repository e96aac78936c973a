"""Data and helpers that many tests share."""

import subprocess
import sys
import time

import numpy as np
import pandas as pd
from typer.testing import CliRunner

import evoflock as ef
from evoflock.cli import app
from evoflock.strategies import STRATEGIES

COMMAND = [sys.executable, "-m", "evoflock"]
FROM_SCRATCH = [name for name in STRATEGIES.entries if name not in ("pbt", "hyperband", "replay")]
"""The strategies that score each point afresh. The others have their tests in test_stints.py."""
QUICK = {"folds": 3, "epochs": 8, "finalists": 2}
"""A `[training]` table for tests that need a run, but not a good one."""


def patients(rows=240, seed=0, prevalence=0.4):
    """A table with numbers, a category and missing cells. `sick` depends on `age`, `dose` and `ward`."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)).round(3), columns=["age", "dose", "noise"])
    frame["ward"] = random.choice(["east", "north", "west"], rows)
    risk = 2 * frame["age"] - frame["dose"] + (frame["ward"] == "west") + 0.7 * random.normal(size=rows)
    frame["sick"] = (risk > risk.quantile(1 - prevalence)).astype(int)
    frame.loc[random.random(rows) < 0.05, "dose"] = np.nan
    return frame


def run(**settings):
    """`ef.run`, quiet and in this process unless told otherwise."""
    return ef.run(**{"workers": 1, "quiet": True, "device": "cpu"} | settings)


def fit(data, target="sick", **settings):
    """The smallest whole run on a table. `keys` are those of `[data]`."""
    small = {"model": "bp", "strategy": "random", "budget": 1, "training": {"folds": 2, "epochs": 6, "finalists": 1}}
    return run(**small | {"data": {"path": data} | settings.pop("keys", {}), "target": target} | settings)


def minimize(function, space, **settings):
    return ef.minimize(function, space, **{"workers": 1, "quiet": True} | settings)


def cli(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options)


def command_line(*arguments):
    """What a command that succeeds prints. It runs in this process, which is quicker than `cli`."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def trials_of(path):
    """trials.csv as text, without the two columns that may differ between runs."""
    return pd.read_csv(f"{path}/trials.csv", dtype=str).drop(columns=["seconds", "worker"]).to_csv(index=False)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)
