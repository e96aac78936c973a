"""cnn-lstm with a horizon: trend and seasons, intervals, regions, and columns that are known in advance."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.holtwinters import ExponentialSmoothing

import evoflock as ef
from evoflock.models.data.series.horizons import Horizons
from evoflock.models.data.series.intervals import Reach
from evoflock.models.finish import series_baselines
from tests import support

QUICK = {"model": "cnn-lstm", "budget": 1, "training": {"folds": 2, "epochs": 2}}
BANDS = ["low_80", "high_80", "low_95", "high_95"]


def months(count):
    return pd.date_range("1990-01-01", periods=count, freq="MS")


def growing(count=200, seed=0, level=100.0):
    """Its season grows with it. The column `mean` is without the noise of 3%."""
    steps = np.arange(count)
    mean = level * 1.008**steps * (1 + 0.3 * np.sin(steps * np.pi / 6) + 0.1 * (steps % 12 == 11))
    noisy = mean * (1 + 0.03 * np.random.default_rng(seed).normal(size=count))
    return pd.DataFrame({"date": months(count), "y": noisy, "mean": mean})


def read(frame, **table):
    return Horizons.read({"path": frame, "target": "y", "horizon": 12} | table, "", 0)


def smoothed(data):
    return data.encoder(data.development, data.window).anchors(data.raw(data.test)).expected


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return support.run(data=growing()[:188], target="y", horizon=12, out=tmp_path_factory.mktemp("r") / "a", **QUICK)


def test_a_year_ahead_follows_the_trend_and_the_growing_season(run):
    past, future = growing()[:188], growing()[188:]
    past.to_csv("past.csv", index=False)
    support.command_line("predict", run.path, "past.csv", "--out", "ahead.csv")
    ahead = pd.read_csv("ahead.csv")
    assert list(ahead) == ["date", "prediction", *BANDS]
    assert ahead["date"].tolist() == future["date"].astype(str).tolist()
    np.testing.assert_allclose(ahead["prediction"], future["mean"], rtol=0.05)
    assert (np.diff(ahead[["low_95", "low_80", "prediction", "high_80", "high_95"]]) > 0).all()


def test_further_than_its_horizon_it_goes_on_with_wider_intervals(run):
    table, future = run.model.table(growing()[:170], horizon=30), growing()[170:]
    np.testing.assert_allclose(table["prediction"], future["mean"], rtol=0.08)
    np.testing.assert_allclose(table[:12][BANDS], run.model.table(growing()[:170])[BANDS])


def test_the_reported_score_and_coverage_are_those_of_the_saved_models_own_forecasts(run):
    frame, held = growing()[:188], run.held_out(data=growing()[:188])
    errors = (held["prediction"] - held["actual"]).pow(2).groupby(held["steps_ahead"]).mean() ** 0.5
    assert errors.mean() == pytest.approx(run.result["test"]["rmse"])
    assert held["actual"].between(held["low_80"], held["high_80"]).mean() == run.result["forecast"]["coverage"]["80"]
    np.testing.assert_allclose(ef.load(run.path).model.predict(frame[:150]), held["prediction"][:12], rtol=1e-6)


def test_the_baselines_forecast_the_same_horizon(run):
    values, origins = growing()["y"].to_numpy(), np.arange(150, 177)[:, None]
    for name, before in (("same_season", origins + np.arange(12) - 12), ("last_value", origins - 1)):
        errors = values[origins + np.arange(12)] - values[before]
        assert run.result["baselines"][name]["rmse"] == pytest.approx(np.sqrt((errors**2).mean(axis=0)).mean())
    assert {"linear", "exponential_smoothing"} <= run.result["baselines"].keys()


def test_exponential_smoothing_from_the_first_origin_is_the_librarys_own_forecast():
    data = read(growing())
    found = series_baselines.exponential_smoothing(data, data.splits(data.development, 2, ()))
    form = found.settings | {"damped_trend": bool(found.settings["trend"]), "seasonal_periods": 12}
    theirs = ExponentialSmoothing(data.values[: data.test[0]], **form).fit(use_brute=False).forecast(12)
    # Twelve steps ahead the library takes the season before its last update.
    np.testing.assert_allclose(found.test[0, :11], theirs[:11], rtol=1e-6)


def test_no_value_of_the_test_period_changes_the_model_and_no_fold_sees_its_future():
    frame = growing(120)
    other = frame.assign(y=frame["y"].where(frame.index < 96, 3 * frame["y"][::-1].to_numpy()))
    first, second = (support.run(data=each, target="y", horizon=6, **QUICK) for each in (frame, other))
    files = [{file.name: file.read_bytes() for file in (each.path / "model").iterdir()} for each in (first, second)]
    assert files[0] == files[1]
    data = read(frame)
    assert all(split.train.max() + 12 <= split.valid.min() for split in data.splits(data.development, 3, ()))


def test_intervals_hold_their_share_of_errors_that_grow_with_size_and_distance():
    random = np.random.default_rng(0)
    sizes, steps = random.uniform(10, 1000, (4000, 1)), np.arange(1, 9)
    errors = random.normal(size=(4000, 8)) * (sizes * steps) ** 0.5
    reach = Reach.fit(errors[:2000], sizes[:2000], horizons=250)
    ends = reach.around(0 * errors[2000:], sizes[2000:], steps, np.array([-np.inf, np.inf]))
    assert (reach.size_power, reach.growth) == (0.5, pytest.approx(0.5, abs=0.03))
    for level in (80, 95):
        assert np.mean(np.abs(errors[2000:]) < ends[f"high_{level}"]) == pytest.approx(level / 100, abs=0.015)


def test_rare_counts_are_forecast_near_their_mean_and_never_below_zero():
    mean = 1 + 0.9 * np.sin(np.arange(300) * np.pi / 6)
    frame = pd.DataFrame({"date": months(300), "y": np.random.default_rng(0).poisson(mean)})
    table = support.run(data=frame, horizon=12, **QUICK).model.table(frame)
    assert np.abs(table["prediction"] - mean[:12]).mean() < 0.3
    assert table["low_95"].min() == 0


@pytest.mark.parametrize(
    "values", [np.arange(120.0) - 60, np.r_[np.zeros(60), np.arange(60.0)]], ids=["signed", "late"]
)
def test_a_straight_line_goes_on(values):
    data = read(pd.DataFrame({"t": range(120), "y": values}), time="t", horizon=4, season=0)
    np.testing.assert_allclose(smoothed(data), data.truth[data.test], rtol=0.06)


def counties():
    levels = {"Pest": 1000.0, "Vas": 20.0, "Zala": 100.0}
    return pd.concat([growing(120, at, level).assign(county=name) for at, (name, level) in enumerate(levels.items())])


def test_regions_share_one_model_and_get_a_forecast_each_whether_in_rows_or_in_columns():
    long = counties().drop(columns="mean").sample(frac=1, random_state=0)
    wide = long.pivot(index="date", columns="county", values="y").reset_index()
    by_rows = support.run(data=long, horizon=3, **QUICK)
    by_columns = support.run(data=wide, target=["Pest", "Vas", "Zala"], horizon=3, **QUICK)
    table = by_rows.model.table(long)
    assert table["county"].tolist() == ["Pest"] * 3 + ["Vas"] * 3 + ["Zala"] * 3
    np.testing.assert_allclose(
        table["prediction"], np.outer([10, 0.2, 1], growing()["mean"][120:123]).ravel(), rtol=0.07
    )
    np.testing.assert_array_equal(by_columns.model.predict(wide), table["prediction"])
    unseen = growing(60, 9, 5.0).assign(county="Tolna")
    assert by_rows.model.predict(unseen).loc["Tolna"].iloc[0] == pytest.approx(
        growing(61, 9, 5.0)["mean"][60], rel=0.07
    )


def test_a_region_that_starts_late_or_ends_early_is_split_at_the_same_time_as_the_others():
    frame = counties()
    frame = frame[
        ~((frame["county"] == "Vas") & (frame.index < 50)) & ~((frame["county"] == "Zala") & (frame.index > 80))
    ]
    data = read(frame, group="county", horizon=3)
    assert data.frame.index[data.development + 2].max() < data.frame.index[data.test].min()
    assert set(data.region_of[data.test]) == {0, 1}
    assert np.isfinite(series_baselines.exponential_smoothing(data, data.splits(data.development, 3, ())).valid).all()


def test_a_holiday_that_is_known_in_advance_moves_the_forecast():
    random, steps = np.random.default_rng(0), np.arange(400)
    holiday = random.random(400) < 0.08
    holiday[-5] = True
    mean = 200 * (1 - 0.3 * (steps % 7 > 4)) * (1 - 0.5 * holiday)
    frame = pd.DataFrame({"date": pd.date_range("2020-01-06", periods=400), "holiday": 1 * holiday})
    frame["visits"] = np.where(steps < 393, mean + 4 * random.normal(size=400), np.nan)
    model = support.run(data=frame, known=["holiday"], horizon=7, **QUICK).model
    np.testing.assert_allclose(model.predict(frame), mean[-7:], rtol=0.06)
    with pytest.raises(ef.InputError, match=r'horizon of 2 is possible: the future of "holiday".*Add rows'):
        model.predict(frame[:395], horizon=7)


@pytest.mark.parametrize(
    ("frame", "table", "message"),
    [
        (growing(50), {"horizon": 40}, "for a horizon of 40"),
        (growing(), {"horizon": 401}, "data.horizon"),
        (pd.concat([counties(), counties()[:1]]), {"group": "county"}, "Pest: .* repeated values: 1990-01-01"),
        (
            counties().assign(county=lambda rows: rows["county"].mask(rows.index == 7)),
            {"group": "county"},
            "its region",
        ),
        (counties().assign(county=pd.Series(dtype=str)), {"group": "county"}, "its region"),
        (growing(), {"known": ["y"]}, "must all differ"),
        (growing().assign(y=lambda rows: rows["y"].mask(rows.index % 9 == 8)), {}, "without a gap"),
    ],
)
def test_what_cannot_be_forecast_is_refused(frame, table, message):
    with pytest.raises(ef.InputError, match=message):
        read(frame, **table)
