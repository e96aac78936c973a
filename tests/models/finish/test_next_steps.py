"""What people do with a model of a table: thresholds, subgroups, a split by date, and a refit."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn import linear_model, metrics

import evoflock as ef
from tests.support import cli, command_line, fit, patients, run


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("next")
    patients(400).to_csv(folder / "t.csv", index=False)
    training = {"folds": 3, "epochs": 10}
    return run(data=folder / "t.csv", target="sick", budget=2, threshold=0.2, training=training, out=folder / "run")


def value(scores, metric, subgroup="all rows"):
    return scores.set_index(["subgroup", "metric"]).loc[(subgroup, metric)]


def test_the_users_threshold_decides_the_test_and_the_predictions(trained):
    tested, scores = trained.held_out(), trained.result["test"]
    called = (tested["p_1"] >= 0.2).astype(int)
    assert tested["prediction"].tolist() == called.tolist()
    assert scores["ppv"] == pytest.approx(metrics.precision_score(tested["actual"], called))
    assert scores["npv"] == pytest.approx(metrics.precision_score(tested["actual"], called, pos_label=0))
    assert trained.result["test_interval"]["npv"][0] < scores["npv"]
    table = trained.model.table(patients(seed=1), threshold=0.9)
    assert table["prediction"].tolist() == (table["p_1"] >= 0.9).tolist()


@pytest.mark.parametrize(
    ("target", "threshold", "message"), [("sick", 20, "between 0 and 1"), ("age", 0.5, "two classes")]
)
def test_a_threshold_that_cannot_apply_is_refused(target, threshold, message):
    with pytest.raises(ef.InputError, match=message):
        fit(patients(), target, threshold=threshold)


def test_subgroups_are_scored_as_scikit_learn_scores_them(trained):
    new = patients(900, seed=1).assign(sex=lambda each: np.where(each["noise"] > 0, "F", "M"))
    new.loc[:4, "sex"] = None
    scores, risk = trained.model.evaluate(new, by="sex"), trained.model.predict_proba(new)["p_1"]
    assert scores["subgroup"].unique().tolist() == ["all rows", "F", "M", "(empty)"]
    women, found = new["sex"] == "F", value(scores, "auc", "F")
    assert found["rows"] == women.sum()
    assert found["low"] < found["value"] == pytest.approx(metrics.roc_auc_score(new["sick"][women], risk[women]))
    assert "too few" in value(scores, "auc", "(empty)")["warning"]
    logits = logit(risk.to_numpy())
    slope = linear_model.LogisticRegression(C=np.inf, tol=1e-9).fit(logits[:, None], new["sick"]).coef_.item()
    intercept = brentq(lambda shift: (expit(logits + shift) - new["sick"]).sum(), -5, 5)
    assert value(scores, "calibration_slope")["value"] == pytest.approx(slope, rel=1e-4)
    assert value(scores, "calibration_intercept")["value"] == pytest.approx(intercept, abs=1e-5)
    assert 0.8 < slope < 1.3


def test_rows_of_one_person_do_not_narrow_an_interval():
    model = fit(patients(200).assign(person=np.arange(200) // 2), group="person").model
    new = patients(100, seed=1).assign(person=range(100))
    once, repeated = (value(model.evaluate(rows), "brier") for rows in (new, new.loc[new.index.repeat(9)]))
    assert repeated["high"] - repeated["low"] == pytest.approx(once["high"] - once["low"], rel=0.15)


def test_evaluate_as_a_command(trained, tmp_path):
    new = patients(200, seed=2).astype({"sick": "Int64"})
    new.loc[3, "sick"] = pd.NA
    new.to_csv(tmp_path / "new.csv", index=False)
    printed = command_line("evaluate", trained.path, tmp_path / "new.csv", "--by", "ward", "--out", tmp_path / "s.csv")
    assert "Left out 1 row with no target" in printed
    assert f"west: {(new['ward'].drop(3) == 'west').sum()} rows" in printed
    expected = metrics.brier_score_loss(new["sick"].drop(3), trained.model.predict_proba(new.drop(3))["p_1"])
    assert value(pd.read_csv(tmp_path / "s.csv"), "brier")["value"] == pytest.approx(expected)
    with pytest.raises(ef.InputError, match='no column "sick"'):
        trained.model.evaluate(new.drop(columns="sick"))
    with pytest.raises(ef.InputError, match="50 subgroups"):
        trained.model.evaluate(new.drop(3), by="age")


def test_a_split_by_date_tests_on_the_latest_rows_of_new_people():
    frame = patients(300).assign(seen=pd.date_range("2020-01-01", periods=100).repeat(3), person=np.arange(300))
    frame.loc[[290, 291], "person"] = 0
    frame = frame.sample(frac=1, random_state=0)
    found = fit(frame, time="seen", group="person")
    tested = frame.iloc[found.held_out(data=frame)["row"]]
    assert sorted(tested.index) == [row for row in range(240, 300) if row not in (290, 291)]
    assert found.result["data"]["development_rows"] == 240
    assert "seen" not in found.result["data"]["numeric"]
    with pytest.raises(ef.InputError, match="needs a time for every row"):
        fit(frame.assign(seen=frame["seen"].mask(frame.index == 5)), time="seen")


def test_a_refit_learns_from_the_test_rows_and_leaves_the_run_alone(tmp_path):
    early, late = patients(300), patients(150, seed=1)
    early["cost"], late["cost"] = early["age"], late["age"] + 5
    pd.concat([early, late.assign(ward="new")]).assign(year=[1] * 300 + [2] * 150).to_csv(
        tmp_path / "t.csv", index=False
    )
    found = run(
        data=tmp_path / "t.csv", target="cost", time="year", keep="age", budget=1, training={"folds": 3, "epochs": 20}
    )
    before = found.model.files()
    command_line("refit", found.path, "--out", tmp_path / "whole")
    late.assign(ward="new").to_csv(tmp_path / "late.csv", index=False)
    command_line("predict", tmp_path / "whole", tmp_path / "late.csv", "--out", tmp_path / "p.csv")
    assert metrics.root_mean_squared_error(late["cost"], pd.read_csv(tmp_path / "p.csv")["prediction"]) < 0.5
    assert found.result["test"]["rmse"] > 4
    assert ef.load(found.path).model.files() == before
    assert "exists already" in cli("refit", found.path, "--out", tmp_path / "whole").stderr
