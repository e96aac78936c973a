"""Promise 3: the test rows influence nothing, and the score that is reported is the saved model's."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import evoflock as ef
from tests.support import QUICK, cli, patients, run, trials_of

SICK = {"model": "bn-mlp", "target": "sick", "training": QUICK}


def test_a_shuffled_target_scores_at_chance():
    frame = patients(rows=1700)
    frame["sick"] = np.random.default_rng(0).permutation(frame["sick"])
    result = run(**SICK, data=frame[:200], test_data=frame[200:], budget=32).result
    low, high = result["test_interval"]["auc"]
    assert result["test"]["auc"] == pytest.approx(0.5, abs=0.04)
    assert low < 0.5 < high


@pytest.mark.parametrize("search", [{"budget": 20}, {"search": "weights", "budget": 300, "model": "bp"}])
def test_other_test_data_changes_no_trial_and_no_saved_weight(search):
    other = patients(rows=90, seed=2).assign(ward="new", age=lambda frame: frame["age"] * 50, noise=np.nan)
    first = run(**SICK | search, data=patients(), test_data=patients(seed=1), out="a")
    second = run(**SICK | search, data=patients(), test_data=other, out="b")
    assert trials_of("a") == trials_of("b")
    for name in ("weights.safetensors", "model.json"):
        assert Path("a/model", name).read_bytes() == Path("b/model", name).read_bytes()
    assert first.result["test"] != second.result["test"]


def test_the_saved_model_gives_the_reported_scores_in_a_fresh_process():
    test = patients(rows=300, seed=1)
    test[test.columns[::-1]].to_csv("test.csv", index=False)
    found = run(**SICK, data=patients(), test_data="test.csv", budget=8, out="a")
    assert cli("predict", "a", "test.csv", "--out", "p.csv").returncode == 0
    predicted, truth = pd.read_csv("p.csv"), test["sick"]
    risk, called = predicted["p_1"], predicted["prediction"]
    assert list(predicted.columns) == ["prediction", "p_0", "p_1"]
    assert found.result["test"] == pytest.approx(
        {
            "ppv": metrics.precision_score(truth, called),
            "npv": metrics.precision_score(truth, called, pos_label=0),
            "auc": metrics.roc_auc_score(truth, risk),
            "pr_auc": metrics.average_precision_score(truth, risk),
            "brier": metrics.brier_score_loss(truth, risk),
            "log_loss": metrics.log_loss(truth, risk),
            "accuracy": metrics.accuracy_score(truth, called),
            "sensitivity": metrics.recall_score(truth, called),
            "specificity": metrics.recall_score(truth, called, pos_label=0),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, called),
            "f1": metrics.f1_score(truth, called),
        },
        rel=1e-4,
    )
    assert found.result["test"]["auc"] > 0.9
    assert set(found.result["baselines"]) == {"best_network", "untuned", "linear", "boosting"}
    assert found.model.predict_proba(test[5:6])["p_1"].item() == pytest.approx(risk[5], abs=1e-7)
    assert {path.suffix for path in Path("a/model").iterdir()} == {".json", ".safetensors"}


def test_rare_events_get_a_useful_threshold_and_a_small_test_gets_a_warning():
    rare = run(**SICK, data=patients(2400, prevalence=0.05), budget=4).result
    assert min(rare["test"]["sensitivity"], rare["test"]["specificity"]) > 0.7
    assert not rare["warnings"]
    few = run(**SICK, data=patients(300, prevalence=0.05), budget=2).result
    assert "too few events to judge" in few["warnings"][0]


def test_the_summary_says_when_the_search_did_not_beat_a_baseline():
    result = run(**SICK, data=patients(), budget=1, space={"lr": 1e-9}).result
    assert result["test"]["auc"] < result["baselines"]["linear"]["auc"]
    assert "did not beat" in result["verdict"]


def test_several_classes_are_scored_as_scikit_learn_does():
    def graded(seed):
        return patients(300, seed).assign(
            sick=lambda frame: pd.cut(frame["age"] + frame["noise"] / 2, [-9, -0.5, 0.7, 9], labels=[*"lmh"])
        )

    test = graded(1)
    found = run(**SICK, data=graded(0), test_data=test, budget=4, metric="auc")
    truth, risks, scores = test["sick"].astype(str), found.model.predict_proba(test), found.result["test"]
    assert list(risks.columns) == ["p_h", "p_l", "p_m"]
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(truth, risks, multi_class="ovr"))
    assert scores["f1"] == pytest.approx(metrics.f1_score(truth, found.model.predict(test), average="macro"))
    assert scores["auc"] > 0.9


def test_regression_is_scored_on_the_targets_own_scale():
    def measured(seed):
        return patients(300, seed).assign(sick=lambda frame: 5000 + 100 * frame["age"] + 30 * frame["noise"] ** 2)

    test = measured(1)
    found = run(**SICK | {"training": QUICK | {"epochs": 30}}, data=measured(0), test_data=test, budget=8, metric="mae")
    predicted = found.model.predict(test)
    assert found.result["test"] == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(test["sick"], predicted),
            "mae": metrics.mean_absolute_error(test["sick"], predicted),
            "r2": metrics.r2_score(test["sick"], predicted),
        }
    )
    assert found.result["test"]["r2"] > 0.9
    assert json.loads(cli("show", found.path, "--json").stdout) == found.result
    with pytest.raises(ef.InputError, match="no probabilities"):
        found.model.predict_proba(test)
