"""From a table to targets, features and splits."""

from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

from evoflock import InputError
from evoflock.models.data.table.table import Table
from tests.support import patients


def table(frame, seed=0, **keys):
    return Table.read({"path": frame, "target": "sick"} | keys, "", seed)


def said(data):
    return "\n".join(data.notes)


def assert_never_parted(data, keys):
    """Rows of one key are on one side of the test split and of every fold."""
    keys = np.asarray(keys)
    for one, other in [(data.development, data.test), *data.splits(data.development, 5, (0, "search"))]:
        assert len(other)
        assert not set(keys[one]) & set(keys[other])


@pytest.mark.parametrize(
    ("values", "keys", "classes"),
    [
        ([0, 1], {}, [0, 1]),
        (["1.0", "2"], {"positive": "1"}, [2, 1]),
        ([True, False, "TRUE"], {}, [False, True]),
        (["Yes", "Yes", " yes ", "no"], {}, ["no", "Yes"]),
        (["benign", "benign", "malignant"], {}, ["benign", "malignant"]),
        (["benign", "benign", "malignant"], {"positive": "BENIGN"}, ["malignant", "benign"]),
        (["+", "+", "-"], {}, ["-", "+"]),
        (["Да", "Да", "Нет"], {}, ["Нет", "Да"]),
        ([1, 2, 3], {}, [1, 2, 3]),
        (["None", "mild", "Severe"], {}, ["mild", "None", "Severe"]),
        (["1", "2", "3a"], {}, ["1", "2", "3a"]),
        ([10, 21, 31], {}, [10, 21, 31]),
        ([0, 0, 0, 1, 1, 2, 5] * 8 + [0, 1, 12, 14], {}, []),
        ([10, 21, 31], {"task": "classification"}, [10, 21, 31]),
        ([1, 2, 3], {"task": "regression"}, []),
    ],
)
def test_a_target_is_inferred_or_overridden(values, keys, classes):
    column = (values * 60)[:60]
    data = table(patients(60).assign(sick=column), **keys)
    assert [(type(label), label) for label in data.task.targets[0].classes] == [(type(c), c) for c in classes]
    if classes and all(value in classes for value in values):
        assert [classes[int(position)] for position in data.truth[:, 0]] == column
    elif not classes:
        assert data.truth[:, 0].tolist() == column


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        ({}, {"target": []}, "--target.*age, dose"),
        ({}, {"target": "sic"}, 'Did you mean "sick"'),
        ({}, {"drop": "wart"}, 'Did you mean "ward"'),
        ({}, {"features": ["age", "Sick"]}, "is the target"),
        ({}, {"drop": ["age", "dose", "noise", "ward"]}, "no column left"),
        ({}, {"positive": "yes"}, 'no class "yes"'),
        ({}, {"target": "ward", "positive": "east"}, "needs two classes"),
        ({}, {"target": "ward", "task": "binary"}, "3 classes"),
        ({}, {"target": "ward", "task": "regression"}, "not a number"),
        ({}, {"target": ["sick", "age"]}, "all classes or all numbers"),
        ({"dose": [1, 2, None, None, None] * 20}, {"group": "dose"}, '"dose" is empty, as it is in most rows'),
        ({}, {"outer_folds": 3, "outer_fold": 3}, "from 0 to outer_folds - 1"),
        ({}, {"outer_folds": 3, "outer_fold": 0, "test_path": "t.csv"}, "only one"),
        ({"sick": [1] * 97 + [0] * 3}, {}, "two classes with 5 rows"),
        ({"sick": ["yes", "no"] * 49 + ["yes", "noo"]}, {}, 'row 99: "sick" is "noo"'),
        ({"age": [*range(5, 104), "old"]}, {}, 'row 99: "age" is "old".*data.categorical'),
    ],
)
def test_what_cannot_be_learnt_is_refused(change, keys, message):
    with pytest.raises(InputError, match=message):
        table(patients(100).assign(**change), **keys)


def test_the_notes_say_what_was_read_and_what_was_left_out():
    frame = patients(100).assign(
        PassengerId=np.arange(100)[::-1],
        remark=[f"seen by doctor {i}" for i in range(100)],
        blank=np.nan,
        site="A",
        admitted=pd.date_range("2024-01-01", periods=100).strftime("%d/%m/%Y"),
        children=["0", "1", "2", "3+"] * 25,
        admission_type_id=[1, 2, 5, 1] * 25,
    )
    frame.loc[[3, 8], "sick"] = np.nan
    frame.to_csv("t.csv")
    data = table("t.csv")
    assert data.numeric == ["age", "dose", "noise", "admitted"]
    assert data.categorical == ["ward", "children", "admission_type_id"]
    assert set(data.left_out) == {"column 1", "PassengerId", "remark", "blank", "site"}
    assert data.frame.index.tolist() == [row for row in range(100) if row not in (3, 8)]
    assert set(np.diff(data.frame["admitted"])) == {1, 2}
    missing = frame.dropna(subset="sick")["dose"].isna().sum()
    for part in ("78 rows to search on and 20", "binary", "3 numeric", "1 date", f"Missing cells: {missing},"):
        assert part in said(data)
    for part in ('"PassengerId": an identifier', '"blank": it is empty', "2 rows with no target (data row 4, 9)"):
        assert part in said(data)


def test_features_and_drop_choose_columns_by_loose_names():
    frame = patients().rename(columns={"dose": "Доза, мг"}).assign(id=np.arange(240))
    chosen = table(frame, features=["WARD", "доза", "мг", "id"])
    assert (chosen.numeric, chosen.categorical) == (["Доза, мг", "id"], ["ward"])
    assert list(table(frame, drop=["Noise ", "ward"]).frame) == ["age", "Доза, мг"]


@pytest.mark.parametrize("seed", range(3))
def test_splits_are_stratified_also_for_rare_events(seed):
    data = table(patients(1000, prevalence=0.05), seed, test_size=0.3)
    assert (len(data.test), data.truth[data.test].sum()) == (300, 15)
    folds = data.splits(data.development, 5, (seed, "search"))
    assert [(len(fold.valid), data.truth[fold.valid].sum()) for fold in folds] == [(140, 7)] * 5
    assert sorted(np.concatenate([data.test, *(fold.valid for fold in folds)])) == list(range(1000))
    assert set(data.test) != set(table(patients(1000, prevalence=0.05), seed + 1, test_size=0.3).test)


@pytest.mark.parametrize(
    ("name", "keys"),
    [("eye", {"group": "Eye"}), ("patient_id", {}), ("Subject", {"drop": "subject"}), ("患者编号", {})],
)
def test_a_group_or_a_repeating_identifier_is_never_parted(name, keys):
    who = np.random.default_rng(0).integers(70, size=240)
    data = table(patients().assign(**{name: who}), **keys)
    assert_never_parted(data, who)
    assert name not in data.frame
    assert f'same "{name}" stay together' in said(data)
    assert table(patients().assign(**{name: who}), group=False).groups is None


def test_duplicates_are_never_parted_even_under_other_row_numbers():
    original = np.random.default_rng(0).integers(150, size=400)
    frame = patients(150).iloc[original].assign(id=np.arange(400))
    assert_never_parted(table(frame), original)
    assert table(frame, duplicates="apart").groups is None


def test_rows_of_a_coarse_table_are_duplicates_only_if_all_columns_agree():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(2, size=(400, 7)), columns=[*"abcdef", "sick"])
    assert_never_parted(table(frame), frame.astype(str).agg("".join, axis=1))
    assert table(frame.assign(id=np.arange(400))).groups is None
    with pytest.raises(InputError, match=r'data\.duplicates = "apart"'):
        table(frame[["a", "b", "sick"]])


def test_outer_folds_test_each_row_once():
    frame = patients().assign(patient=np.arange(240) // 2)
    folds = [table(frame, outer_folds=4, outer_fold=fold) for fold in range(4)]
    assert sorted(np.concatenate([data.test for data in folds])) == list(range(240))
    assert len({data.fingerprint for data in [*folds, table(frame, 1)]}) == 1
    for data in folds:
        assert_never_parted(data, frame["patient"])
        assert data.truth[data.test].mean() == pytest.approx(0.4, abs=0.06)


def test_the_cells_of_test_rows_change_no_input_of_a_development_row():
    frame = patients().assign(flag="no")
    first = table(frame)
    frame.loc[first.test, ["age", "dose", "ward", "flag"]] = [1e6, np.nan, "aaa", "yes"]
    second = table(frame)
    inputs = [d.encoder(d.development, "whiten").inputs(d.raw(d.development)) for d in (first, second)]
    np.testing.assert_array_equal(*inputs)
    assert first.width == second.width


def test_test_data_is_checked_against_the_training_data():
    training, test = patients().assign(patient=np.arange(240) // 2), patients(50, seed=1)
    copied = table(patients(), test_path=pd.concat([test, patients()[:10]]))
    assert copied.frame.iloc[copied.test]["age"].tolist() == test["age"].tolist()
    assert "10 test rows that the training data has too" in said(copied)
    for frame, other, message in [
        (patients(), patients(), "Every row of the test data"),
        (training, test.assign(patient=np.arange(119, 169)), '"patient" is "119", which is in both'),
        (patients(), test.assign(sick=2), "not a class of the training data"),
        (patients(), test.drop(columns="dose"), 'no column "dose"'),
    ]:
        with pytest.raises(InputError, match=message):
            table(frame, test_path=other)


def test_encoding_agrees_with_scikit_learn():
    frame = patients()
    data = table(frame)
    seen, new = (frame.iloc[rows] for rows in (data.development, data.test))
    numeric = ["age", "dose", "noise"]
    imputer = SimpleImputer().fit(seen[numeric])
    scaled = StandardScaler().fit(imputer.transform(seen[numeric])).transform(imputer.transform(new[numeric]))
    expected = np.c_[scaled, new["dose"].isna(), pd.get_dummies(new["ward"])]
    inputs = data.encoder(data.development, "standard").inputs(data.raw(data.test))
    np.testing.assert_allclose(inputs, expected, atol=1e-6)


def test_a_column_that_was_constant_and_an_unknown_category_feed_nothing_to_the_network():
    data = table(patients().assign(batch=7.0), features=["batch", "ward"], duplicates="apart")
    encoder = data.encoder(data.development, "standard")
    assert not encoder.inputs(pd.DataFrame({"batch": [9e9], "ward": ["south"]})).any()


def test_the_papers_outlier_rule_replaces_what_is_beyond_the_whiskers_by_the_mean_of_the_rest():
    values = [*range(2, 41), 1000]
    data = table(patients(40).assign(age=values, noise=values), outliers="mean", keep_outliers=["Noise", "absent"])
    rows = np.arange(40)
    encoder = data.encoder(rows, "standard")
    restored = encoder.inputs(data.raw(rows))[:, :3] * encoder.spread + encoder.centre
    assert restored[:, 0] == pytest.approx([*range(2, 41), 21], abs=1e-3)
    assert restored[:, 2] == pytest.approx(values, abs=1e-3)


def test_every_format_gives_the_same_rows_bit_for_bit():
    random = np.random.default_rng(0)
    frame = patients(60).assign(
        sick=random.normal(size=60),
        small=random.random(60).astype(np.float32).astype(str).astype(float),
        smoker=random.random(60) < 0.5,
        stage=pd.array([1, 2, None] * 20, "Int64"),
        admitted=pd.date_range("2024-01-01", periods=60, freq="31h"),
    )
    frame.to_excel("t.xlsx", index=False)
    frame = frame.astype({"small": np.float32, "ward": "category"})
    frame.to_csv("t.csv", index=False)
    frame.to_csv("t.txt", index=False, sep=";", decimal=",", encoding="utf-16")
    frame.to_parquet("t.parquet")
    tables = [table(source, categorical="stage") for source in (frame, "t.csv", "t.txt", "t.xlsx", Path("t.parquet"))]
    assert len({data.fingerprint for data in tables}) == 1
    assert tables[0].categorical == ["ward", "smoker", "stage"]
    assert cloudpickle.loads(cloudpickle.dumps(tables[0])).settings.path is None


def test_ranks_follow_scipy_and_stay_bounded_for_new_values():
    random = np.random.default_rng(0)
    frame = patients(600).assign(age=random.lognormal(size=600), dose=random.poisson(1, 600), noise=1.0)
    data = table(frame.drop(columns="ward"))
    encoder, raw = data.encoder(data.development, "whiten+rank"), data.raw(data.development)
    expected = (rankdata(raw, axis=0) - 0.5 - len(raw) / 2) / len(raw) * 12**0.5
    assert encoder.inputs(raw)[:, 3:] == pytest.approx(expected, abs=0.06)
    assert np.abs(encoder.inputs(raw * 1e6)[:, 3:]).max() < 1.8
