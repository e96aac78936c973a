"""A prediction is right, marked or refused, and values keep their meaning from the file to the output."""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evoflock as ef
from evoflock.cli import app
from tests.support import command_line, fit, patients, run


def clinic(rows=300, seed=0):
    frame = patients(rows, seed)
    measured = {"age": (55 + 12 * frame["age"]).round(), "glucose": (110 * np.exp(frame["noise"] / 4)).round()}
    return frame.drop(columns="noise").assign(**measured)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    frame = clinic().assign(ref=[f"{number:05}" for number in np.random.default_rng(0).permutation(300)])
    frame.to_csv(folder / "train.csv", index=False)
    return fit(folder / "train.csv", out=folder / "run")


def refused(*arguments):
    with pytest.raises(ef.InputError) as raised:
        app(list(map(str, arguments)), standalone_mode=False)
    return str(raised.value)


def test_predictions_overwrite_nothing_without_force_and_never_an_input_or_a_run(trained):
    clinic(9, 1).to_csv("new.csv", index=False)
    os.link("new.csv", "same.csv")
    Path("mine.csv").write_text("precious")
    own = ["model/model.json", "model/new.csv", "journal.jsonl", "spec.toml", "checkpoint.json", "../train.csv"]
    for out in ("new.csv", "same.csv", *(trained.path / name for name in own)):
        assert "overwrite" in refused("predict", trained.path, "new.csv", "--out", out, "--force")
    assert "--force" in refused("predict", trained.path, "new.csv", "--out", "mine.csv")
    assert Path("mine.csv").read_text() == "precious"
    command_line("predict", trained.path, "new.csv", "--out", "mine.csv", "--force")
    assert len(pd.read_csv("mine.csv")) == 9


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("glucose", lambda column: column / 18),
        ("age", lambda column: column * 12),
        ("dose", lambda column: column * np.nan),
        ("ward", lambda column: column.str[0]),
    ],
)
def test_a_whole_column_unlike_training_stops_until_it_is_accepted(trained, name, change):
    new = clinic(40, 1).assign(**{name: lambda frame: change(frame[name])})
    with pytest.raises(ef.InputError, match=rf'(?s)"{name}".*--accept'):
        trained.model.predict(new)
    with warnings.catch_warnings(action="ignore"):
        assert trained.model.predict(new, accept=[name]).notna().all()


def test_odd_rows_are_marked_and_a_subgroup_is_not(trained):
    new = clinic(300, 1)
    assert "warning" not in trained.model.table(new[new["age"].between(72, 85)])
    new = new[:8].assign(glucose=[5.5, *new["glucose"][1:8]], ward=["east", "south", *new["ward"][2:8]])
    with pytest.warns(UserWarning, match="2 of 8 rows"):
        marks = trained.model.table(new)["warning"].tolist()
    assert marks == ["glucose is far outside the training range", "ward is an unknown category", *[""] * 6]


def test_each_record_gets_a_row_with_its_identifier_as_written(trained):
    new = clinic(4, 1).drop(columns="sick").assign(ref=["00071", "00007", "00900", "01000"])
    lines = new.to_csv(index=False).splitlines()
    Path("new.csv").write_text("\n".join([*lines[:2], ",,,,", "", *lines[2:], ""]))
    command_line("predict", trained.path, "new.csv", "--out", "out.csv")
    out = pd.read_csv("out.csv", dtype=str).fillna("")
    assert out["ref"].tolist() == ["00071", "", "00007", "00900", "01000"]
    assert out["prediction"].drop(1).tolist() == trained.model.predict(new).astype(str).tolist()
    assert (out["prediction"][1], out["warning"][1]) == ("", "the row is empty")


def test_codes_that_are_one_number_stay_two_codes():
    frame = patients(400).assign(item=np.random.default_rng(1).choice(["1.1", "1.10", "1.2", "2.1"], 400))
    frame["cost"] = 100 + 30 * (frame["item"] == "1.10") + 5 * frame.pop("noise")
    frame.to_csv("t.csv", index=False)
    predicted = fit("t.csv", "cost", training={"folds": 2, "epochs": 30}).model.predict("t.csv").groupby(frame["item"])
    assert predicted.mean()["1.10"] - predicted.mean()["1.1"] == pytest.approx(30, abs=12)


def test_one_amount_in_two_spellings_is_asked_about_and_padded_classes_keep_their_zeros():
    frame = patients().assign(
        mg=np.resize(["0.5", "0.50", "1.0", "2.05"], 240), grade=np.resize(["01", "02", "03"], 240)
    )
    frame.to_csv("t.csv", index=False)
    with pytest.raises(ef.InputError, match=r'(?s)categorical = \["mg"\].*numeric = \["mg"\]'):
        fit("t.csv", "grade")
    assert set(fit("t.csv", "grade", keys={"numeric": "mg"}).model.predict("t.csv")) <= {"01", "02", "03"}


@pytest.mark.parametrize(
    "written",
    [
        lambda minutes: pd.Timedelta(minutes=minutes),
        lambda minutes: str(pd.Timedelta(minutes=minutes)),
        lambda minutes: f"{minutes // 60}:{minutes % 60:02}:00",
        lambda minutes: f"{minutes // 60}h {minutes % 60}m",
        lambda minutes: pd.Timedelta(minutes=minutes).isoformat(),
    ],
)
def test_a_duration_is_an_amount_of_seconds(written):
    minutes = np.random.default_rng(0).gamma(4, 400, 240).astype(int).tolist()
    frame = patients().assign(stay=[written(each) for each in minutes])
    in_seconds = frame.assign(stay=60.0 * np.array(minutes))
    assert fit(frame).result["test"] == fit(in_seconds, keep="stay").result["test"]
    assert fit(frame, "stay").result["test"] == fit(in_seconds, "stay").result["test"]


def test_unknown_codes_in_visits_stop_or_mark():
    space = {"dimensions": 4, "embedding_epochs": 1, "units": 4}
    model = run(model="doc2vec-bilstm", budget=1, space=space, training={"folds": 2, "epochs": 1}).model
    rows = pd.DataFrame({"patient": np.repeat([*"abcdefgh"], 4), "visit": [1, 2, 3, 4] * 8, "code": "001.10"})
    with pytest.raises(ef.InputError, match='unknown codes, such as "E11"'):
        model.predict(rows.assign(code=["001.10", "E11", "I10", "J45"] * 8))
    with pytest.warns(UserWarning, match="1 of 8 rows"):
        assert model.table(rows.assign(code=["E11"] * 4 + ["001.10"] * 28))["warning"].astype(bool).sum() == 1


def forecaster(data, epochs=2, **keys):
    space = {"window": 6, "units": 4, "filters": 4}
    training = {"folds": 2, "epochs": epochs, "finalists": 1}
    return run(model="cnn-lstm", data={"path": data} | keys, budget=1, space=space, training=training)


def weekly(weeks=160):
    level = np.maximum(0, 40 * np.sin(np.arange(weeks) / 4))
    cases = np.random.default_rng(0).poisson(level + 0.05)
    return pd.DataFrame({"date": pd.date_range("2012-01-02", periods=weeks, freq="7D"), "cases": cases})


def test_counts_are_never_forecast_below_zero():
    model = forecaster(weekly()).model
    assert model.predict(weekly()).min() == 0 <= model.predict(weekly(), horizon=40).min()


def test_a_forecast_starts_after_the_last_value_and_refuses_other_units():
    model, past = forecaster(weekly()).model, weekly()[:150]
    with_blanks = weekly().assign(cases=past["cases"])
    ahead = model.table(past, horizon=10)
    pd.testing.assert_frame_equal(model.table(with_blanks, horizon=10), ahead)
    np.testing.assert_allclose(model.predict(with_blanks)[-10:], ahead["prediction"], rtol=1e-6)
    with pytest.raises(ef.InputError, match="unlike the training data"):
        model.predict(past.assign(cases=past["cases"] * 1000 + 500), horizon=1)


def test_a_feature_that_starts_late_costs_no_step_of_the_target():
    frame = weekly().assign(rain=np.r_[[np.nan] * 120, np.random.default_rng(0).random(40)])
    found = forecaster(frame, target="cases", features="rain")
    assert found.result["data"]["rows"] == 160
    assert found.model.predict(frame).notna().sum() == 154


def test_absent_rows_in_counts_are_asked_about():
    whole = weekly()[1:]
    reported = whole[whole["cases"] > 0]
    with pytest.raises(ef.InputError, match=r'(?s)absent = "zero".*absent = "missing"'):
        forecaster(reported)
    filled = forecaster(reported, absent="zero")
    assert filled.result["test"] == forecaster(whole).result["test"]
    pd.testing.assert_frame_equal(filled.model.table(reported), filled.model.table(whole))


def weeks_from_2012(first_day, shift):
    """A week is named by the year and the week of a day within it."""
    named = (pd.date_range(first_day, periods=160, freq="7D") + pd.Timedelta(days=shift)).to_series()
    return named.dt.year.to_numpy(), (named.dt.day_of_year.to_numpy() + 6) // 7


@pytest.mark.parametrize(
    ("first_day", "write", "following"),
    [
        ("2012-01-02", lambda year, week: {"when": year * 100 + week}, [[201505]]),
        ("2012-01-01", lambda year, week: {"when": year * 100 + week}, [[201504]]),
        (
            "2012-01-02",
            lambda year, week: {"when": [f"{y}-W{w:02}" for y, w in zip(year, week, strict=True)]},
            [["2015-W05"]],
        ),
        ("2012-01-01", lambda year, week: {"year": year, "week": week}, [[2015, 4]]),
    ],
)
def test_weeks_are_read_in_the_iso_and_the_cdc_calendar_and_written_back_alike(first_day, write, following):
    frame = pd.DataFrame(write(*weeks_from_2012(first_day, 3)) | {"cases": weekly()["cases"]})
    found = forecaster(frame)
    assert (found.result["data"]["season"], found.result["data"]["missing_steps"]) == (52, 0)
    assert found.result["test"] == forecaster(weekly()).result["test"]
    table = ef.load(found.path).model.table(frame, horizon=1)
    assert table[frame.columns.drop("cases")].to_numpy().tolist() == following


@pytest.mark.parametrize(("form", "following"), [("%Y%m", 201305), ("%b-%y", "May-13"), ("%m/%Y", "05/2013")])
def test_months_without_a_day_are_read(form, following):
    frame = weekly().assign(date=pd.date_range("2000-01-01", periods=160, freq="MS").strftime(form))
    assert forecaster(frame).model.table(frame, horizon=1)["date"].tolist() == [following]


@pytest.mark.parametrize("form", ["%d %b", "%b-%d", "%m/%d"])
def test_dates_without_a_year_are_refused_for_that(form):
    with pytest.raises(ef.InputError, match="has no year"):
        forecaster(weekly().assign(date=pd.date_range("2020-01-01", periods=160).strftime(form)))


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("frequency", ["h", "D", "MS"])
def test_times_keep_their_zone_when_the_clocks_change(frequency, as_text):
    times = pd.date_range("2021-03-25", periods=161, freq=frequency, tz="Europe/Berlin")
    frame = weekly().assign(date=times[:160].astype(str) if as_text else times[:160])
    model = forecaster(frame).model
    assert list(map(str, model.table(frame)["date"])) == list(map(str, times[6:160]))
    assert str(model.table(frame, horizon=1)["date"].item()) == str(times[160])
