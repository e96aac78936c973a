"""Makes the stored runs of one release, with that release's code.

    PYTHONPATH=CHECKOUT_OF_THE_RELEASE python -P tests/released/make.py tests/released/format-N

Run it once for each released format. The folders that it has made are never edited.
"""

import os
import shutil
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

import evoflock as ef

QUIET = {"workers": 1, "quiet": True, "device": "cpu"}
TRAINING = {"folds": 2, "epochs": 6, "finalists": 2}
OBJECTIVE = """import os

import evoflock as ef

space = {
    "x": ef.Float(-5, 5),
    "kind": ef.Choice(["plain", "tilted", None]),
    "tilt": ef.Int(1, 9, when={"kind": "tilted"}),
    "layers": ef.Choice([(8,), (8, 8)]),
}
calls = []


def loss(params):
    calls.append(params)
    if len(calls) == int(os.environ.get("STOP_AT_CALL", 0)):
        raise KeyboardInterrupt
    return (params["x"] - 1) ** 2 + params.get("tilt", 3) / 10 + len(params["layers"])
"""
MODELS = {
    "bn-mlp": {"budget": 6, "strategy": {"population": 4}, "space": {"width": [4, 8]}},
    "bp": {"search": "weights", "budget": 40, "strategy": {"population": 8}, "space": {"width": 3}},
    "arctan": {"budget": 6, "strategy": {"population": 4}},
    "cnn-lstm": {"budget": 3, "strategy": {"population": 2}, "space": {"units": 4, "filters": 4}},
    "doc2vec-bilstm": {
        "budget": 2,
        "strategy": {"population": 2},
        "data": {"labels": 4},
        "space": {"units": 4, "dimensions": 6, "embedding_epochs": 2},
    },
}


def rows_to_predict():
    months = np.arange(40)
    cases = 220 + 60 * np.cos(months * np.pi / 6) + 20 * np.sin(months)
    visits = [("A", 1, "001.10"), ("A", 1, "V07"), ("A", 2, "002.20"), ("B", 1, "005.10"), ("B", 1, "005.30")]
    return {
        "bn-mlp": datasets.load_breast_cancer(as_frame=True).data[::50],
        "bp": datasets.load_diabetes(as_frame=True, scaled=False).data[::40],
        "arctan": pd.read_csv(next(Path(str(files("evoflock"))).rglob("blood_storage.csv")))[::30],
        "cnn-lstm": pd.DataFrame({"date": pd.date_range("2020-01-01", periods=40, freq="MS"), "cases": cases.round()}),
        "doc2vec-bilstm": pd.DataFrame(visits, columns=["patient", "visit", "code"]),
    }


def make_models():
    for name, rows in rows_to_predict().items():
        run = ef.run(model=name, out=name, training=TRAINING, **MODELS[name], **QUIET)
        rows.to_csv(f"{name}.rows.csv", index=False)
        run.model.table(f"{name}.rows.csv").to_csv(f"{name}.predictions.csv", index=False)


def make_doubtful_table():
    """Later releases read it otherwise: it has people, a giveaway, and an event that is the commoner label."""
    random, who = np.random.default_rng(0), np.repeat(np.arange(40), 3)
    frame = pd.DataFrame(random.normal(size=(40, 2))[who] + random.normal(0, 0.2, (120, 2)), columns=["a", "b"])
    died = random.random(120) < 0.7
    more = {"ref": 7001 + who, "cause": np.where(died, "heart", ""), "state": np.where(died, "dead", "alive")}
    frame.round(2).assign(**more).to_csv("doubtful.csv", index=False)
    ef.run(model="bp", data="doubtful.csv", target="state", budget=3, training=TRAINING, out="doubtful", **QUIET)


def make_stopped_function():
    Path("loss.py").write_text(OBJECTIVE)
    os.environ["STOP_AT_CALL"] = "21"
    try:
        ef.run(objective="loss.py:loss", budget=40, out="function", **QUIET)
    except KeyboardInterrupt:
        del os.environ["STOP_AT_CALL"]


def make_portable():
    """A spec names files by their full paths. Here they become relative to it, which means the same."""
    for spec in Path().rglob("spec.toml"):
        spec.write_text(spec.read_text().replace(f"{Path.cwd()}/", "../" * (len(spec.parts) - 1)))
    for lock in Path().rglob(".lock"):
        lock.unlink()
    shutil.rmtree("__pycache__", ignore_errors=True)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    make_models()
    islands = {"name": "iga", "islands": 2, "population": 6, "migrate_every": 2}
    weights = {"model": "bp", "search": "weights", "space": {"width": 2}, "training": TRAINING}
    ef.run(**weights, strategy=islands, budget=60, out="islands", **QUIET)
    make_doubtful_table()
    make_stopped_function()
    ef.compare(objective="loss.py:loss", strategy=["tpe", "ga"], seeds=2, budget=30, out="comparison", **QUIET)
    make_portable()
