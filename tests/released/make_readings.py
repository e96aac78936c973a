"""Makes runs of release 0.1 on data that later releases read otherwise, or ask about. Run it as make.py is run."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from make import QUIET, make_portable

import evoflock as ef

SMALL = {"strategy": "random", "budget": 2, "training": {"folds": 2, "epochs": 2, "finalists": 1}} | QUIET
ROWS = 120


def tables():
    """For each run, its table and its targets."""
    random = np.random.default_rng(0)

    def table(**columns):
        return pd.DataFrame({"age": random.normal(60, 10, ROWS).round(1)} | columns)

    def drawn(values, shares=None):
        return random.choice(values, ROWS, p=shares)

    clock = [f"{minute // 60:02}:{minute % 60:02}" for minute in random.integers(0, 1440, ROWS)]
    rare = (np.arange(ROWS) % 15 == 0).astype(int)
    state, lungs = drawn(["alive", "dead"], [0.3, 0.7]), drawn(["abnormal", "normal"], [0.7, 0.3])
    return {
        "rare-flag": (table(hiv=rare, year=drawn([2017, 2018, 2019]), sick=drawn([0, 1])), "sick"),
        "coded-target": (table(outcome=drawn([0, 1, 9], [0.5, 0.4, 0.1])), "outcome"),
        "clock-times": (table(arrived=clock, shift=drawn(["06:00:00", "14:00:00"]), sick=drawn([0, 1])), "sick"),
        "two-targets": (table(state=state, lungs=lungs), ["state", "lungs"]),
    }


def series():
    """For each run, its table and its `[data]` keys."""
    random = np.random.default_rng(0)
    days = pd.Series(pd.date_range("2014-01-06", periods=ROWS, freq="7D"))
    frame = pd.DataFrame({"when": days, "cases": random.poisson(3, ROWS)})
    rain = np.r_[[np.nan] * 30, random.random(ROWS - 30).round(2)]
    return {
        "absent-weeks": (frame[frame["cases"] > 0], {}),
        "late-feature": (frame.assign(rain=rain), {"features": ["rain"]}),
        "numbered-weeks": (frame.assign(when=days.dt.strftime("%G%V")), {}),
    }


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    for name, (frame, target) in tables().items():
        frame.to_csv(f"{name}.csv", index=False)
        ef.run(model="bp", data=f"{name}.csv", target=target, space={"width": 2}, out=name, **SMALL)
    for name, (frame, keys) in series().items():
        frame.to_csv(f"{name}.csv", index=False)
        data = {"path": f"{name}.csv", "time": "when", "target": "cases"} | keys
        ef.run(model="cnn-lstm", data=data, space={"window": 4, "units": 2, "filters": 2}, out=name, **SMALL)
    for path in list(Path().glob("*/journal.jsonl")):
        name = path.parent.name
        ef.load(name).model.table(f"{name}.csv").to_csv(f"{name}.predictions.csv", index=False)
        Path(name, "report.html").unlink(missing_ok=True)
    make_portable()
