"""A model in torch and in ONNX predicts what evoflock does."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch

import evoflock as ef
from evoflock.models.finish import selection
from evoflock.models.stack.layers.activations import ACTIVATIONS
from tests.support import command_line, fit, patients, run

pytestmark = pytest.mark.filterwarnings("ignore:.*unlike the training data")
TINY = {"folds": 2, "epochs": 3}


@pytest.fixture(autouse=True)
def every_candidate_is_a_member(monkeypatch):
    monkeypatch.setattr(selection, "PULL", 1e4)


def table(rows=400, seed=0):
    frame = patients(rows, seed)
    frame["town"] = [f"t{number}" for number in np.random.default_rng(seed).integers(40, size=rows)]
    frame["stage"] = pd.cut(frame["age"] + frame["noise"], [-9, -0.5, 0.5, 9], labels=["a", "b", "c"])
    frame["cost"] = (frame["age"] + frame["noise"]).clip(0) * 1000
    return frame


def odd_rows():
    new = table(60, seed=1)
    new.loc[0, "age"], new.loc[1, "ward"], new.loc[2, "town"], new.loc[3, "noise"] = np.nan, "south", None, 50
    return new


def own_outputs(model, new):
    columns = model.table(new).filter(regex="^prediction" if model.task.kind == "regression" else "^p_")
    return columns.drop(columns=["p_0", "p_sick_0"], errors="ignore").to_numpy()


def assert_same(model, new):
    module = model.to_torch()
    np.testing.assert_allclose(module(module.rows(new)).detach(), own_outputs(model, new), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("target", ["sick", "stage", "cost", ["sick", "stage"]])
def test_an_ensemble_in_torch(target):
    weights = {} if target == "cost" else {"class_weight": "balanced"}
    features = ["age", "dose", "noise", "ward", "town"]
    start = [{"scaling": scaling} for scaling in ("robust", "rank+robust", "whiten+rank", "standard")]
    model = run(data=table(), target=target, features=features, budget=4, start=start, training=TINY, **weights).model
    assert {member.kind for member in model.members} == {"network", "boosting", "linear"}
    assert_same(model, odd_rows())


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_activation_with_batch_norm(activation):
    space = {"activation": activation, "batch_norm": True, "dropout": 0.2, "depth": 2, "scaling": "minmax"}
    assert_same(fit(patients(), space=space, training=TINY | {"ensemble": "single"}).model, patients(30, 1))


@pytest.mark.parametrize(("model", "features"), [("arctan", ["ward"]), ("bn-mlp", ["age", "dose"])])
def test_the_papers_networks_on_one_kind_of_column(model, features):
    assert_same(fit(patients(), model=model, preset="paper", features=features).model, patients(30, 1))


def test_onnx_runs_without_evoflock(tmp_path):
    found = run(data=table(), target="stage", drop=["sick", "cost"], keep="town", budget=2, training=TINY)
    command_line("export", found.path, "--onnx", tmp_path / "m.onnx")
    session, new = onnxruntime.InferenceSession(tmp_path / "m.onnx"), odd_rows()
    facts = {name: json.loads(text) for name, text in session.get_modelmeta().custom_metadata_map.items()}
    columns = [
        pd.Index(facts["levels"][name]).get_indexer(new[name]) if name in facts["levels"] else new[name]
        for name in facts["features"]
    ]
    [outputs] = session.run(None, {"rows": np.column_stack(columns)})
    np.testing.assert_allclose(outputs, own_outputs(found.model, new), atol=1e-5)
    assert facts["outputs"] == ["stage = a", "stage = b", "stage = c"]
    assert str(torch.__path__[0]).encode() not in (tmp_path / "m.onnx").read_bytes()
    with pytest.raises(ef.InputError, match="exists already"):
        ef.export_onnx(found.path, tmp_path / "m.onnx")
