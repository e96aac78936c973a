"""New rows stop a prediction when their units or codes have changed, and not when they are merely other people."""

import numpy as np
import pandas as pd
import pytest

import evoflock as ef
from evoflock.cli import app
from tests.support import command_line, fit


def cohort(rows, seed):
    random = np.random.default_rng(seed)
    male = random.integers(0, 2, rows)
    columns = {
        "age": random.normal(55, 12, rows).round(),
        "crp": random.lognormal(2, 1.3, rows).round(2),
        "change": random.normal(0, 8, rows).round(1),
        "male": male,
        "births": np.where(male, np.nan, random.integers(0, 4, rows)),
        "hiv": (random.random(rows) < 0.05).astype(int),
        "site": random.integers(1, 5, rows),
        "year": random.integers(2016, 2020, rows),
        "seen": pd.Timestamp("2016-01-01") + pd.to_timedelta(random.integers(0, 1400, rows), "D"),
        "sick": random.integers(0, 2, rows),
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return ef.load(fit(cohort(600, 0), out=tmp_path_factory.mktemp("cohort") / "run").path)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("age", lambda column: column / 10),
        ("crp", lambda column: column / 10),
        ("crp", lambda column: column * 10),
        ("change", lambda column: column / 10),
        ("male", lambda column: column + 1),
        ("hiv", lambda column: column + 1),
        ("site", lambda column: column - 1),
        ("site", lambda column: column + 4),
        ("year", lambda column: column - 2000),
        ("seen", lambda column: pd.NaT),
    ],
)
def test_other_units_other_codes_and_an_emptied_date_stop(trained, name, change):
    new = cohort(100, 1)
    with pytest.raises(ef.InputError, match=f'--accept "{name}"'):
        trained.model.predict(new.assign(**{name: change(new[name])}))


@pytest.mark.filterwarnings("ignore:.*rows are unlike")
@pytest.mark.parametrize(
    "subgroup", ["age > 82", "age < 30", "crp > 60", "crp < 1", "change < -12", "male == 1", "hiv == 1", "site == 4"]
)
def test_a_subgroup_is_predicted(trained, subgroup):
    assert trained.model.predict(cohort(3000, 1).query(subgroup)).notna().all()


def test_a_new_year_is_no_surprise_and_a_new_code_is_marked(trained):
    new = cohort(30, 2).assign(year=2021, seen=pd.Timestamp("2021-06-01"))
    assert "warning" not in trained.model.table(new)
    new.loc[0, "site"] = 5
    with pytest.warns(UserWarning, match="1 of 30 rows.*site is an unknown category"):
        trained.model.table(new)


@pytest.mark.parametrize("references", [["A7"], [70412, 70412, 113]])
def test_a_column_that_training_never_saw_names_even_a_few_rows(trained, references):
    new = cohort(len(references), 2).assign(accession=references)
    table = trained.model.table(new)
    assert list(table.columns) == ["accession", "prediction", "p_0", "p_1"]
    assert table["accession"].tolist() == references


def test_csv_is_not_written_under_the_name_of_another_format(trained):
    cohort(3, 2).to_csv("new.csv", index=False)
    with pytest.raises(ef.InputError, match=r"--out p\.csv"):
        app(["predict", str(trained.path), "new.csv", "--out", "p.xlsx"], standalone_mode=False)


@pytest.mark.parametrize("key", ["drop", "keep"])
def test_an_offered_setting_counts_beside_the_option_of_its_name(key):
    frame = cohort(200, 0)
    frame.assign(cause=np.where(frame["sick"], "heart", "")).to_csv("t.csv", index=False)
    small = ["--budget", 1, "--strategy", "random", "--workers", 1, "--set", "training.epochs=1", "--out", "run"]
    answered = [f"--{key}", "crp", "--set", f'data.{key} = ["crp", "cause"]']
    command_line("run", "--model", "bp", "--data", "t.csv", "--target", "sick", *small, *answered)
    assert ef.load("run").spec["data"][key] == ["crp", "cause"]


def test_a_few_measurements_that_repeat_are_not_codes():
    weights = np.resize([54.6, 58.2, 60.5, 70.5, 72.4, 86.4], 200)
    model = fit(cohort(200, 0).assign(weight=weights)).model
    assert "warning" not in model.table(cohort(200, 0).assign(weight=79.6)[:20])


def test_a_few_high_values_in_a_column_of_zeros_do_not_stop_a_prediction():
    def with_counts(frame, counts):
        return frame.assign(relapses=[*counts, *[0] * (len(frame) - len(counts))])

    model = fit(with_counts(cohort(300, 0), [1, 1, 2, 4, 1, 3, 1, 2])).model
    assert model.predict(with_counts(cohort(300, 1), [1, 2, 6, 6, 7])).notna().all()
    with pytest.raises(ef.InputError, match="relapses"):
        model.predict(with_counts(cohort(300, 1), [100, 200, 300] * 10))
