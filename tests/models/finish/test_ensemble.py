"""The ensemble that a search on a table ends with: how it is chosen, kept, saved and resumed."""

import json
import shutil

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import linear_model, metrics

import evoflock as ef
from evoflock.models import portfolio
from evoflock.models.finish.selection import MOST_MEMBERS, select
from evoflock.models.members.from_lightgbm import forest_from
from evoflock.models.task import PredictionTask, Target
from evoflock.search.store import products
from tests.support import command_line, patients, run

QUICK = {"folds": 3, "epochs": 10}
NUMBER, TWO_CLASSES = PredictionTask([Target("y")]), PredictionTask([Target("y", [0, 1])])


def search(out, budget=4, **settings):
    return run(data=patients(400), target="sick", budget=budget, out=out, **{"training": QUICK} | settings)


@pytest.mark.parametrize("objective", ["l2", "binary", "multiclass"])
def test_trees_as_arrays_give_lightgbms_sums(objective):
    random = np.random.default_rng(0)
    inputs = np.c_[random.normal(size=(900, 3)), random.integers(30, size=900), random.integers(3, size=900)]
    truth = (inputs[:, 0] > 0) * 1.0 + (inputs[:, 3] % 3 == 0) * (inputs[:, 1] < 0.5) + (inputs[:, 4] == 1)
    inputs[random.random(900) < 0.2, 1] = inputs[random.random(900) < 0.1, 3] = np.nan
    params = {"objective": objective, "num_class": 4 if objective == "multiclass" else 1, "max_depth": 6}
    params |= {"verbosity": -1, "num_threads": 1, "min_data_per_group": 5}
    rows = lightgbm.Dataset(
        inputs[:600], truth[:600] > 1 if objective == "binary" else truth[:600], categorical_feature=[3, 4]
    )
    booster = lightgbm.train(params, rows, 20)
    new = inputs[600:]
    new[:20, 0], new[20:40, 3], new[40:60, 4] = np.nan, 77, np.nan
    expected = booster.predict(new, raw_score=True).reshape(len(new), -1)
    forest = forest_from(booster.model_to_string())
    assert len(forest.sets) > 1
    np.testing.assert_allclose(forest.sums(new), expected, atol=1e-12)


def test_a_tree_without_a_split_gives_its_one_leaf():
    booster = lightgbm.train({"verbosity": -1, "num_threads": 1}, lightgbm.Dataset(np.eye(4), np.arange(4.0)), 3)
    assert forest_from(booster.model_to_string()).sums(np.eye(4)).ravel().tolist() == [1.5] * 4


def test_with_many_rows_the_weights_are_the_best_ones():
    random = np.random.default_rng(0)
    truth = random.normal(size=(20_000, 1))
    candidates = [truth + spread * random.normal(size=truth.shape) for spread in (1, 2, 30)]
    # Independent errors are best weighted by the inverse of their variances.
    np.testing.assert_allclose(select(NUMBER, truth, candidates, ["network"] * 3), [0.8, 0.2, 0], atol=0.015)


def test_with_few_rows_the_ensemble_beats_the_luckiest_candidate():
    gains = []
    for random in map(np.random.default_rng, range(20)):
        logits = random.normal(size=(2040, 1))
        truth = 1.0 * (random.random(logits.shape) < expit(logits))
        candidates = np.array([expit(logits + 0.7 * random.normal(size=logits.shape)) for _ in range(30)])
        weights = select(TWO_CLASSES, truth[:40], candidates[:, :40], ["network"] * 30)
        assert 3 <= np.count_nonzero(weights) <= MOST_MEMBERS
        luckiest = min(candidates, key=lambda each: metrics.log_loss(truth[:40], each[:40]))
        losses = [metrics.log_loss(truth[40:], each[40:]) for each in (luckiest, np.tensordot(weights, candidates, 1))]
        gains.append(losses[0] - losses[1])
    assert min(gains) > 0


def test_a_table_needs_no_model_and_the_summary_says_what_was_saved(tmp_path):
    frame = patients(400)
    frame.to_csv(tmp_path / "t.csv", index=False)
    options = "--budget", 4, "--workers", 1, "--set", "training.epochs=10", "--out", tmp_path / "a"
    printed = command_line("run", "--data", tmp_path / "t.csv", "--target", "sick", *options)
    found = ef.load(tmp_path / "a")
    assert found.spec["model"] == "mlp"
    assert "The winner is an ensemble of" in printed
    assert "The ensemble" in found.report().read_text()
    assert list(found.result["baselines"]) == ["best_network", "untuned", "linear", "boosting"]
    assert sum(each["weight"] for each in found.result["ensemble"]["members"]) == pytest.approx(1)
    assert found.trials["lr"].tolist() == [each["lr"] for each in portfolio.networks(320)[:4]]
    tested = found.held_out()
    assert metrics.log_loss(tested["actual"], tested["p_1"]) == pytest.approx(found.result["test"]["log_loss"])
    assert sorted(path.suffix for path in (found.path / "model").iterdir()) == [".json", ".safetensors"]


def test_trees_carry_a_table_on_which_the_networks_fail(tmp_path):
    frame = patients(600).assign(sick=lambda each: (np.sin(9 * each["age"]) > 0).astype(int))
    settings = {"model": "bp", "data": frame, "target": "sick", "budget": 2}
    everything = run(**settings, training=QUICK)
    networks = run(**settings, training=QUICK | {"ensemble": "networks"})
    single = run(**settings, training=QUICK | {"ensemble": "single"})
    assert everything.result["test"]["auc"] > 0.95 > 0.7 > networks.result["test"]["auc"]
    assert {each.kind for each in networks.model.members} == {"network"}
    assert [each.params for each in single.model.members] == [single.best_params]


def test_the_linear_member_is_scikit_learns():
    frame = (
        patients(300).dropna().assign(sick=lambda each: pd.qcut(each["age"] + each["noise"], 3, labels=["a", "b", "c"]))
    )
    found = run(model="bp", data=frame, target="sick", drop="ward", budget=1, training={"folds": 3, "epochs": 1})
    test = frame.iloc[found.held_out(data=frame)["row"]]
    train, features = frame.drop(test.index), ["age", "dose", "noise"]
    scaled = (frame[features] - train[features].mean()) / train[features].std(ddof=0)
    penalty = found.result["baseline_details"]["linear"]["penalty"]
    theirs = linear_model.LogisticRegression(C=1 / penalty, max_iter=500).fit(scaled.loc[train.index], train["sick"])
    expected = metrics.log_loss(test["sick"], theirs.predict_proba(scaled.loc[test.index]))
    assert found.result["baselines"]["linear"]["log_loss"] == pytest.approx(expected, rel=0.02)


def test_a_raised_budget_ends_with_the_model_of_one_run_and_few_files(tmp_path, monkeypatch):
    monkeypatch.setattr(products, "FIRST", 4)
    settings = {"model": "bp", "strategy": {"name": "random", "horizon": 70, "pruning": False}}
    whole = search(tmp_path / "whole", 70, **settings)
    search(tmp_path / "parts", 37, **settings)
    parts = ef.resume(tmp_path / "parts", data=patients(400), budget=70, quiet=True)
    assert parts.model.files() == whole.model.files()
    counted = [file for file in (whole.path / "trained").iterdir() if int(file.stem) < 70]
    assert 16 <= len(counted) <= 20
    assert "product" not in (whole.path / "journal.jsonl").read_text()


def test_leaders_whose_files_were_deleted_are_trained_again(tmp_path):
    whole = search(tmp_path / "whole", 5, strategy={"horizon": 5})
    search(tmp_path / "parts", 3, strategy={"horizon": 5})
    shutil.rmtree(tmp_path / "parts" / "trained")
    parts = ef.resume(tmp_path / "parts", data=patients(400), budget=5, quiet=True)
    assert parts.result["ensemble"]["candidates"] == whole.result["ensemble"]["candidates"]
    assert parts.result["test"]["log_loss"] == pytest.approx(whole.result["test"]["log_loss"], rel=1e-3)


def test_two_workers_save_the_model_of_one(tmp_path):
    assert search(tmp_path / "two", workers=2).model.files() == search(tmp_path / "one").model.files()


def test_the_portfolio_keeps_to_the_users_space_and_can_be_turned_off(tmp_path):
    narrowed = search(tmp_path / "a", space={"lr": {"low": 0.05, "high": 0.06}, "depth": 1})
    assert narrowed.trials["lr"].between(0.05, 0.06).all()
    assert narrowed.trials["scaling"].tolist() == [each["scaling"] for each in portfolio.networks(320)[:4]]
    search(tmp_path / "b", 2, start=[])
    without = ef.resume(tmp_path / "b", data=patients(400), budget=3, quiet=True)
    assert not set(without.trials["lr"]) & {each["lr"] for each in portfolio.networks(320)}


def test_a_column_of_many_levels_is_learnt_whole():
    random = np.random.default_rng(0)
    effects, shops = random.normal(size=300), random.integers(300, size=4000)
    frame = pd.DataFrame({"shop": [f"s{shop}" for shop in shops], "size": random.normal(size=4000)})
    frame["sales"] = effects[shops] + frame["size"] + 0.1 * random.normal(size=4000)
    found = run(
        data=frame, target="sales", keep="shop", budget=1, training={"folds": 3, "epochs": 30, "ensemble": "networks"}
    )
    # The linear model has a column for the commonest 100 only.
    assert found.result["test"]["rmse"] < 0.3 < 0.6 < found.result["baselines"]["linear"]["rmse"]
    assert json.loads(found.model.files()["model.json"])["encodings"][1][0]["coded"] == ["shop"]
