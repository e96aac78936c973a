"""cnn-lstm: reading a series, keeping the future out, and forecasting."""

import numpy as np
import pandas as pd
import pytest

import evoflock as ef
from evoflock.models.data.series.one_step import OneStep
from evoflock.models.data.synthetic import clinic_cases
from evoflock.search.errors import InputError
from tests import support

QUICK = {"model": "cnn-lstm", "budget": 3, "training": {"folds": 2, "epochs": 3, "finalists": 1}}
CASES = clinic_cases(120)


def read(frame, **table):
    return OneStep.read({"path": frame} | table, "", 0)


def noise(times, name="when"):
    return pd.DataFrame({name: times, "y": np.random.default_rng(0).normal(size=len(times))})


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    training = {"folds": 2, "epochs": 25, "finalists": 1}
    space = {"lr": 0.015, "window": 12, "filters": 8, "kernel": 3, "units": 8}
    return support.run(
        model="cnn-lstm", budget=2, training=training, space=space, out=tmp_path_factory.mktemp("r") / "a"
    )


def test_it_learns_what_no_linear_model_can(run):
    errors = {name: scores["rmse"] for name, scores in run.result["baselines"].items()}
    smoothings = {"smoothing", "exponential_smoothing"}
    assert set(errors) == {"best_network", "untuned", "last_value", "same_season", "linear", "svm", *smoothings}
    assert run.result["test"]["rmse"] < 0.8 * errors["linear"]
    assert any("synthetic" in note for note in run.result["notes"])


def test_the_naive_forecasts_are_scored_on_the_last_fifth(run):
    cases = clinic_cases()["cases"]
    for name, lag in (("last_value", 1), ("same_season", 12)):
        assert run.result["baselines"][name]["rmse"] == pytest.approx((cases.diff(lag)[-72:] ** 2).mean() ** 0.5)


def test_the_saved_model_gives_the_reported_score_from_shuffled_rows(run):
    frame = clinic_cases()
    table = ef.load(run.path).model.table(frame.sample(frac=1, random_state=0))
    assert table["date"].astype(str).tolist() == frame["date"][12:].tolist()
    errors = table["prediction"].to_numpy()[-72:] - frame["cases"][-72:]
    assert (errors**2).mean() ** 0.5 == pytest.approx(run.result["test"]["rmse"])


def test_a_horizon_feeds_each_forecast_into_the_next(run):
    CASES.to_csv("past.csv", index=False)
    done = support.cli("predict", run.path, "past.csv", "--horizon", 3, "--out", "ahead.csv")
    assert done.returncode == 0, done.stderr
    ahead = pd.read_csv("ahead.csv")
    assert ahead["date"].tolist() == ["2000-01-01", "2000-02-01", "2000-03-01"]
    extended = pd.concat([CASES, ahead.rename(columns={"prediction": "cases"})])
    np.testing.assert_allclose(run.model.predict(extended)[-3:], ahead["prediction"], rtol=1e-5)


def test_predicting_names_gaps_and_needs_a_window(run):
    with pytest.warns(UserWarning, match="gaps at 1992-07-01"):
        assert len(run.model.predict(CASES.drop(30))) == 108
    assert len(run.model.predict(CASES[:12], horizon=1)) == 1
    with pytest.raises(InputError, match="13 are needed"):
        run.model.predict(CASES[:12])
    with pytest.raises(InputError, match="horizon is 1 to"):
        run.model.predict(CASES, horizon=0)


@pytest.mark.parametrize("search", ["architecture", "weights"])
def test_no_future_value_changes_a_trial(search):
    frame = CASES.assign(step=range(120), rain=np.sin(np.arange(120) ** 2)).drop(columns="date")
    frame.loc[94, "rain"] = np.nan
    other = frame.copy()
    other.loc[96:, ["cases", "rain"]] *= -3
    settings = QUICK | {"search": search, "time": "step", "target": "cases", "features": ["rain"]}
    first, second = (support.run(data=data, out=name, **settings) for name, data in (("a", frame), ("b", other)))
    assert support.trials_of("a") == support.trials_of("b")
    assert first.result["best"] == second.result["best"]
    assert first.result["test"] != second.result["test"]
    with pytest.raises(InputError, match='future of "rain"'):
        first.model.predict(frame[:90], horizon=2)


def test_a_fold_knows_nothing_of_what_follows_it():
    data = read(CASES)
    splits = data.splits(data.development, 3, (0,))
    assert all(split.train.max() < split.valid.min() <= split.valid.max() < data.test.min() for split in splits)
    train = splits[0].train
    other = read(CASES.assign(cases=CASES["cases"].where(CASES.index <= train.max(), 0)))
    ours, theirs = data.encoder(train, 12), other.encoder(train, 12)
    np.testing.assert_array_equal(ours.constants(), theirs.constants())
    step = splits[0].valid[:1]
    np.testing.assert_array_equal(ours.inputs(data.raw(step)), theirs.inputs(other.raw(step)))


@pytest.mark.parametrize("space", [{"units": 0}, {"conv_layers": 0}, {"window": [5, 30], "bidirectional": True}])
def test_the_papers_variants_are_points_of_the_space(space):
    run = support.run(data=CASES, preset="paper", space=space, **QUICK | {"budget": 1})
    names = {name.split(".")[0] for name in run.model.members[0].stack.named(0)}
    assert names == {"output", *["conv"] * ("conv_layers" not in space), *["lstm"] * ("units" not in space)}
    assert np.isfinite(run.result["test"]["rmse"])


@pytest.mark.parametrize(
    ("frequency", "season"),
    [
        ("h", 24),
        ("15min", 96),
        ("D", 7),
        ("B", 5),
        ("W", 52),
        ("28D", 13),
        ("MS", 12),
        ("ME", 12),
        ("QE", 4),
        ("YS", 0),
    ],
)
def test_the_calendar_gives_the_steps_the_season_and_the_gaps(frequency, season):
    times = pd.date_range("1951-01-01", periods=70, freq=frequency)
    data = read(noise(times).drop([20, 21, 40]))
    assert data.season == season
    assert data.frame.index.tolist() == times.tolist()
    assert data.summary["missing_steps"] == 3
    assert times[20].strftime("%Y-%m-%d") in data.notes[-1]
    assert not {20, 21, 40} & {*data.development, *data.test}


def test_numbered_steps_get_their_season_from_the_values():
    frame = noise(np.round(1949 + np.arange(200) / 12, 3))
    assert read(frame, time="when").season == 0
    frame["y"] += 3 * np.sin(np.arange(200) * 2 * np.pi / 9) + np.arange(200) / 10
    assert read(frame, time="when").season == 9


def test_a_second_file_is_tested_on():
    data = read(CASES[:100], test_path=CASES[100:])
    assert data.test.tolist() == list(range(100, 120))


@pytest.mark.parametrize(
    ("frame", "table", "message"),
    [
        (pd.concat([CASES, CASES[5:6]]), {}, "repeated values: 1990-06-01"),
        (noise([*range(50), 50.5]), {"time": "when"}, "regular steps, here of 1, but 49.0 is followed by 50.5"),
        (noise([*range(50), 10**9]), {"time": "when"}, "longest gap is from 49 to 1000000000"),
        (noise(range(50)), {}, "--time"),
        (CASES.assign(more=1), {}, "--target"),
        (CASES.assign(date=CASES["date"].shift()), {}, "every row needs its place in time"),
        (CASES[:30], {}, "Too few rows"),
        (CASES.assign(cases=4), {}, "never changes"),
        (CASES[20:], {"test_path": CASES[:20]}, "must start after"),
    ],
)
def test_a_table_that_is_no_series_is_refused(frame, table, message):
    with pytest.raises(InputError, match=message):
        read(frame, **table)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"window": 100}, "may cover 48 steps"),
        ({"units": 2000}, "weights"),
        ({"units": {"low": 4.0, "high": 8.0}}, "whole numbers"),
        ({"optimizer": "lm"}, "space.optimizer"),
    ],
)
def test_a_space_that_cannot_be_trained_is_refused(space, message):
    with pytest.raises(InputError, match=message):
        support.run(data=CASES, space=space, **QUICK)
