"""Labels, amounts and times are taken for what they are, and each answer that a question offers works."""

import numpy as np
import pandas as pd
import pytest

import evoflock as ef
from evoflock.models.data.series.one_step import OneStep
from evoflock.models.data.table.table import Table
from evoflock.models.data.visits.visits import Visits
from evoflock.search.errors import Question
from tests.models.data.test_predicting import forecaster, weekly
from tests.support import patients


def read(kind, frame, **keys):
    return kind.read({"path": frame} | keys, "", 0)


def answers(kind, frame, **keys):
    with pytest.raises(Question) as raised:
        read(kind, frame, **keys)
    return [answer.settings for answer in raised.value.answers]


@pytest.mark.parametrize(
    "labels",
    [
        ["1:10", "1:20", "1:40"],
        ["1:10", "1:20", "1:40", "1:80", "1:160"],
        ["4d", "5d", "7w", "3s"],
        ["20s", "30s", "40s", "50s", "60s", "70+"],
        ["1 day", "2 days", "3 days", "1 week", "2 weeks", "over 1 month"],
    ],
)
def test_labels_that_look_like_durations_are_categories(labels):
    assert "band" in read(Table, patients().assign(band=np.resize(labels, 240)), target="sick").categorical


def test_doubtful_durations_are_amounts_if_named_so():
    frame = patients().assign(wait=np.resize(["1d", "2d", "10d"], 240))
    assert read(Table, frame, target="sick", numeric="wait").frame["wait"].max() == 864_000


def test_a_dose_in_two_spellings_is_not_silently_two_categories():
    patients().assign(mg=np.resize(["2.5", "2.50", "5", "7.5", "10"], 240)).to_csv("t.csv", index=False)
    as_amount = answers(Table, "t.csv", target="sick")[1]
    assert read(Table, "t.csv", target="sick", **as_amount).frame["mg"].nunique() == 4


def stamped_visits():
    """Four visits a patient, each with two time stamps of two codes."""
    random = np.random.default_rng(0)
    days = random.integers(2, 90, (80, 4)).cumsum(axis=1).repeat(4)
    minutes = days * 1440 + 540 + random.integers(0, 120, len(days) // 2).repeat(2)
    times = pd.Timestamp("2019-01-01") + pd.to_timedelta(minutes, "min")
    codes = random.choice([*"ABCDEFGHIJKL"], len(days))
    return pd.DataFrame({"patient": np.arange(80).repeat(16), "visit": pd.Series(times), "code": codes})


@pytest.mark.parametrize("form", ["%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S"])
def test_a_day_is_a_visit_where_times_are_written_as_digits(form):
    rows = stamped_visits()
    digits = rows.assign(visit=rows["visit"].dt.strftime(form).astype(int))
    assert read(Visits, digits).fingerprint == read(Visits, rows).fingerprint


@pytest.mark.parametrize(
    ("epoch", "unit"), [("1970-01-01", "s"), ("1970-01-01", "ms"), ("1899-12-30", "D"), ("2019-01-01", "min")]
)
def test_numeric_time_stamps_are_asked_about_and_the_offered_span_is_a_day(epoch, unit):
    rows = stamped_visits()
    numbers = rows.assign(visit=(rows["visit"] - pd.Timestamp(epoch)) / pd.Timedelta(1, unit))
    by_day, each_value = answers(Visits, numbers)
    assert read(Visits, numbers, **by_day).fingerprint == read(Visits, rows).fingerprint
    assert read(Visits, numbers, **each_value).fingerprint != read(Visits, rows).fingerprint


def test_day_numbers_and_ages_are_visits_without_a_question():
    rows = stamped_visits()
    days = (rows["visit"] - pd.Timestamp("1960-01-01")).dt.days
    for visit in (days, (days / 365.25).round(3)):
        assert read(Visits, rows.assign(visit=visit)).fingerprint == read(Visits, rows).fingerprint


def test_a_code_for_unknown_is_asked_about_and_counts_keep_their_floor():
    frame = weekly()
    frame.loc[[20, 70], "cases"] = -1
    for keys in answers(OneStep, frame):
        assert read(OneStep, frame, **keys).task.targets[0].bounds[0] == 0


def test_absent_weeks_of_a_rate_are_asked_about():
    reported = weekly().query("cases > 0")
    assert answers(OneStep, reported.assign(cases=reported["cases"] / 7.3))[0] == {"absent": "zero"}


@pytest.mark.parametrize(("weeks", "mean"), [(60, 0.8), (200, 0.15), (400, 0.3), (400, 0.9)])
def test_each_answer_offered_for_sparse_counts_works(weeks, mean):
    frame = weekly(weeks).assign(cases=np.random.default_rng(0).poisson(mean, weeks)).query("cases > 0")
    for keys in answers(OneStep, frame):
        assert str(read(OneStep, frame, **keys).cadence) == "1 week"


def test_a_rescaled_series_stops_and_a_stretch_of_its_own_does_not():
    frame = weekly()
    model = forecaster(frame).model
    for factor in (0.1, 10):
        with pytest.raises(ef.InputError, match="unlike the training data"):
            model.predict(frame.assign(cases=frame["cases"] * factor), horizon=1)
    for start in range(0, 150, 5):
        assert len(model.predict(frame[start : start + 10], horizon=1)) == 1


MONTHS, WEEKS = pd.period_range("2000-01", periods=160, freq="M"), pd.period_range("2012-01-02", periods=160, freq="W")


@pytest.mark.parametrize(
    ("times", "season", "following"),
    [
        (MONTHS.strftime("%Y.%m"), 12, "2013.05"),
        (MONTHS.strftime("%Y.%m").astype(float), 12, "2013.05"),
        ([f"{month.year}.{month.month}" for month in MONTHS], 12, "2013.5"),
        (MONTHS, 12, "2013-05-01"),
        (WEEKS, 52, "2015-01-26"),
        (pd.period_range("1980Q1", periods=160, freq="Q"), 4, "2020Q1"),
        (pd.period_range("1860", periods=160, freq="Y"), None, "2020"),
        ([f"Week {week} {year}" for year, week, _ in WEEKS.start_time.isocalendar().to_numpy()], 52, "Week 5 2015"),
    ],
)
def test_more_ways_to_write_a_period_are_read(times, season, following):
    data = read(OneStep, weekly().assign(date=times))
    assert data.summary["missing_steps"] == 0
    assert season in (None, data.season)
    after = pd.Index([data.cadence.later(data.frame.index[-1], 1)])
    assert data.timeline.spelled(after) == following


@pytest.mark.parametrize("parts", [4, 12])
def test_a_fraction_of_a_year_is_not_a_month(parts):
    frame = weekly().assign(date=(1950 + np.arange(160) / parts).round(3))
    assert read(OneStep, frame, time="date").timeline.periods is None


def test_future_rows_are_forecast_as_far_as_their_features_go():
    frame = weekly().assign(rain=np.random.default_rng(0).random(160))
    frame.loc[150:, "cases"] = frame.loc[154:, "rain"] = np.nan
    model = forecaster(frame, target="cases", features="rain").model
    ahead = model.predict(frame, horizon=5)
    with pytest.warns(UserWarning, match="features are unknown"):
        each = model.predict(frame)
    np.testing.assert_allclose(each[-10:], [*ahead, *[np.nan] * 5], rtol=1e-6)
    with pytest.raises(ef.InputError, match="Only a horizon of 5"):
        model.predict(frame, horizon=6)
