"""doc2vec-bilstm: reading histories, keeping test patients and the predicted visit out, and predicting risks."""

import os
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import evoflock as ef
from evoflock.models.data.synthetic import diagnoses
from evoflock.models.data.visits.encoder import Embedding
from evoflock.models.data.visits.visits import Visits
from evoflock.search.errors import InputError
from tests import support

ROWS = diagnoses(300)
LATEST = ROWS["visit"] == ROWS.groupby("patient")["visit"].transform("max")
SMALL = {"dimensions": 8, "units": 6, "embedding_epochs": 2}
QUICK = {"model": "doc2vec-bilstm", "budget": 2, "space": SMALL, "training": {"folds": 2, "epochs": 2, "finalists": 1}}


def read(frame, **table):
    return Visits.read({"path": frame, "labels": 3} | table, "", 0)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return support.run(
        model="doc2vec-bilstm",
        budget=1,
        training={"folds": 2, "epochs": 15},
        space=SMALL | {"embedding_epochs": 30, "units": 12, "batch_size": 16, "lr": 0.02},
        data={"path": ROWS, "labels": 3, "classical": True},
        out=tmp_path_factory.mktemp("r") / "a",
    )


def test_the_network_and_every_baseline_learn(run):
    scores = {name: each["auc"] for name, each in run.result["baselines"].items()}
    classical = {f"doc2vec_{name}" for name in ("svm", "logistic", "forest", "tree", "neighbours")}
    assert set(scores) == {"best_network", "untuned", "logistic", "last_visit", *classical}
    assert scores.pop("last_visit") > 0.5
    assert min(scores.values()) > 0.6
    assert run.result["test"]["auc"] > 0.75


def test_the_saved_model_gives_the_reported_scores(run):
    tested = read(ROWS).histories.index[read(ROWS).test]
    table = ef.load(run.path).model.table(ROWS[~LATEST])
    assert list(table.columns) == ["patient", *(f"p_{code}" for code in run.result["targets"])]
    each = []
    for code, reported in run.result["targets"].items():
        sick = ROWS["patient"][LATEST & (ROWS["code"] == code)]
        each.append(roc_auc_score(tested.isin(sick), table.loc[tested, f"p_{code}"]))
        assert reported["test"]["auc"] == pytest.approx(each[-1], abs=0.01)
    assert run.result["test"]["auc"] == pytest.approx(np.mean(each), abs=0.005)


def test_predicting_copes_with_unseen_codes_and_any_length(run):
    long = [("z", visit, "000.10") for visit in range(200)]
    frame = pd.DataFrame([*long, ("007", 1, "new"), ("b", 1, None), ("a", 1, "000.10")], columns=ROWS.columns)
    with pytest.warns(UserWarning, match="codes are unknown"):
        risks = run.model.predict(frame)
    assert risks.index.tolist() == ["z", "007", "b", "a"]
    assert risks.stack().between(0, 1).all()
    np.testing.assert_allclose(run.model.predict(frame[-1:]), risks[-1:], rtol=1e-5)
    with pytest.raises(InputError, match="no code that the model knows"):
        run.model.predict(frame.assign(code="0.1"))
    with pytest.raises(InputError, match="horizon is for a model of a series"):
        run.model.predict(frame, horizon=1)


@pytest.mark.parametrize("search", ["architecture", "weights"])
def test_no_test_patient_changes_a_trial(search):
    data = read(ROWS)
    tested = ROWS["patient"].isin(data.histories.index[data.test])
    other = ROWS.assign(code=ROWS["code"].where(~tested, np.resize([data.labels[2], "new", "V01", "V02"], len(ROWS))))
    runs = [
        support.run(data={"path": frame, "labels": 3}, search=search, out=name, **QUICK)
        for name, frame in (("a", ROWS), ("b", other))
    ]
    assert support.trials_of("a") == support.trials_of("b")
    assert runs[0].result["best"] == runs[1].result["best"]
    assert runs[0].result["test"] != runs[1].result["test"]


def test_doc2vec_sees_only_the_histories_of_its_fold():
    data = read(ROWS)
    train = data.splits(data.development, 2, (0,))[0].train
    hidden = LATEST | ~ROWS["patient"].isin(data.histories.index[train])
    other = read(ROWS.assign(code=ROWS["code"].where(~hidden, ROWS["code"] + "x")))
    ours, theirs = (each.encoder(train, (5, Embedding(8, 5, 2))) for each in (data, other))
    assert ours.codes == theirs.codes
    np.testing.assert_array_equal(ours.vectors, theirs.vectors)
    assert data.encoder(train, (9, Embedding(8, 5, 2))).vectors is ours.vectors


def test_processes_with_different_hash_seeds_agree():
    ROWS.to_csv("visits.csv", index=False)
    settings = ["data.labels=3", "training.folds=2", "training.epochs=2", *(f"space.{k}={v}" for k, v in SMALL.items())]
    command = [*support.COMMAND, "run", "--model=doc2vec-bilstm", "--data=visits.csv", "--budget=2", "--workers=1"]
    command += ["--device=cpu", *(f"--set={setting}" for setting in settings)]
    for seed in "12":
        subprocess.run([*command, "--out", seed], env=os.environ | {"PYTHONHASHSEED": seed}, check=True)
    assert support.trials_of("1") == support.trials_of("2")
    first, second = (ef.load(seed).model.files() for seed in "12")
    assert first == second


@pytest.mark.parametrize("space", [{}, {"bidirectional": False}, {"units": 0, "conv_layers": 1}])
def test_the_papers_variants_are_points_of_the_space(space):
    run = support.run(**QUICK | {"budget": 1, "space": SMALL | space}, data={"path": ROWS, "labels": 1}, preset="paper")
    named = run.model.members[0].stack.named(0)
    assert len(named.get("lstm.peepholes", [])) == 2 - len(space)
    assert ("conv.0.weight" in named) == ("units" in space)


def test_codes_stay_text_and_visits_may_be_dates():
    lines = ["Who,When,ICD", "lone,2020-01-01,0389"]
    for n in range(60):
        lines += [f"{n:03},2021-02-01,{'0389' if n % 2 else '250.10'}", f"{n:03},2020-12-01,250.1"]
        lines += [f"{n:03},2020-03-01,{code}" for code in ("v57", "389", "V57", "")]
    with open("visits.csv", "w") as file:
        file.write("\n".join(lines))
    data = read("visits.csv", patient="Who", visit="When", code="ICD")
    assert sorted(data.labels) == ["0389", "250.10"]
    assert data.histories["007"] == ["V57", "389", "250.1"]
    assert data.truth[7, data.labels.index("0389")] == 1
    assert "Left out 1 patients of visits.csv who have one visit only." in data.notes


def test_the_labels_are_the_commonest_codes_or_those_asked_for():
    data = read(ROWS)
    uses = ROWS["code"][ROWS["patient"].isin(data.histories.index[data.development])].value_counts()
    assert uses[data.labels].tolist() == uses[:3].tolist()
    assert read(ROWS, target=["004.20"]).labels == ["004.20"]


@pytest.mark.parametrize(
    ("frame", "table", "message"),
    [
        (ROWS.rename(columns={"code": "icd"}), {}, 'no column "code"'),
        (ROWS, {"code": "visit"}, "three columns"),
        (ROWS.assign(patient=ROWS["patient"].shift()), {}, "every row needs a patient"),
        (ROWS.assign(visit="first"), {}, "not a date"),
        (ROWS.assign(visit=1), {}, "two visits or more"),
        (ROWS.assign(code=ROWS.index), {}, "Too few events"),
        (ROWS, {"target": "999"}, '"999" is in 0'),
        (ROWS, {"test_path": ROWS[:20]}, "in both the training and the test data"),
    ],
)
def test_a_table_without_usable_histories_is_refused(frame, table, message):
    with pytest.raises(InputError, match=message):
        read(frame, **table)
