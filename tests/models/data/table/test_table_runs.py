"""Whole runs on users' files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evoflock as ef
from evoflock.api.results.predict import predict
from tests.support import patients, run, trials_of

SMALL = {
    "model": "bn-mlp",
    "strategy": {"name": "random", "population": 2},
    "budget": 2,
    "training": {"folds": 2, "epochs": 4, "finalists": 1},
}


def test_a_messy_file_resumes_and_predicts_as_the_clean_frame_does():
    frame = patients(120).assign(sick=lambda frame: frame["sick"].map({0: "=no", 1: "Yes"}))
    clean = run(**SMALL | {"budget": 4}, data=frame, target="sick", out="clean")
    messy = frame.fillna(-99).rename(columns={"dose": "Dose "}).assign(ward=frame["ward"].str.upper())
    Path("t.csv").write_text("Отчёт\n\n" + messy.to_csv(index=False, sep=";", decimal=","), "cp1251")
    run(**SMALL, data={"path": "t.csv", "encoding": "cp1251", "missing": {"dose": -99}}, target="SICK", out="messy")
    ef.resume("messy", budget=4, quiet=True)
    assert trials_of("messy") == trials_of("clean")

    new = pd.concat([frame[::-1], frame[:2]]).drop(columns="sick")
    new.fillna(-99)[new.columns[::-1]].to_excel("new.xlsx", index=False)
    predict(Path("messy"), Path("new.xlsx"), Path("p.csv"))
    written, expected = pd.read_csv("p.csv"), clean.model.table(new)
    assert expected.index.equals(new.index)
    assert written["p_Yes"].tolist() == pytest.approx(expected["p_Yes"].tolist(), abs=1e-12)
    assert written["prediction"].tolist() == expected["prediction"].replace("=no", "'=no").tolist()
    with pytest.warns(UserWarning, match="the row is empty"):
        assert clean.model.predict(new[:3].map(lambda cell: None)).isna().tolist() == [True] * 3


def test_several_targets_each_get_their_own_columns():
    frame = patients(300).assign(cost=lambda frame: 900 + 50 * frame["age"], stay=lambda frame: -frame["noise"])
    settings = SMALL | {"space": {"lr": 0.03}, "data": frame, "keep": ["age", "noise", "cost"]}
    numbers = run(**settings, target=["cost", "stay"]).model.predict(frame)
    assert np.diag(np.corrcoef(numbers.T, frame[["cost", "stay"]].T), 2).min() > 0.9
    assert numbers["prediction_cost"].mean() == pytest.approx(900, abs=20)
    classes = run(**settings, target=["sick", "ward"]).model.table(frame)
    assert classes.filter(like="p_ward_").sum(axis=1).to_numpy() == pytest.approx(1)
    assert (classes["prediction_sick"] == frame["sick"]).mean() > 0.75
