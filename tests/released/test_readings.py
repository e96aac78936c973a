"""Runs of release 0.1 whose data a new run would read otherwise, or ask about, still predict and resume."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import evoflock as ef

STORED = Path(__file__).parent / "readings-1"
RUNS = sorted(journal.parent.name for journal in STORED.glob("*/journal.jsonl"))


@pytest.fixture(autouse=True)
def _stored(_in_a_scratch_folder):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)


@pytest.mark.filterwarnings("ignore:.*(has gaps at|starts at)")
@pytest.mark.parametrize("name", RUNS)
def test_it_predicts_its_own_training_file_as_it_did(name):
    ef.load(name).model.table(f"{name}.csv").to_csv("now.csv", index=False)
    now, then = pd.read_csv("now.csv"), pd.read_csv(f"{name}.predictions.csv")
    # The steps before a late feature starts are now forecast too.
    shared = now[then.columns].tail(len(then)).reset_index(drop=True)
    pd.testing.assert_frame_equal(shared, then, rtol=1e-4, atol=1e-6)
    assert "warning" not in now


def test_its_model_takes_a_subgroup_and_a_new_year_but_not_other_units():
    model, rows = ef.load("rare-flag").model, pd.read_csv("rare-flag.csv")
    assert "warning" not in model.table(rows.assign(hiv=1, year=2020))
    for factor in (0.1, 12):
        with pytest.raises(ef.InputError, match='"age" has a median'):
            model.predict(rows.assign(age=rows["age"] * factor))


@pytest.mark.parametrize("name", RUNS)
def test_it_resumes_twice_and_finds_its_test_rows(name):
    before = ef.load(name)
    scores, tested = before.trials["score"].tolist(), before.result["data"]["test_rows"]
    assert len(before.held_out()) == tested
    for budget in (3, 4):
        run = ef.resume(name, budget=budget, quiet=True)
        assert (run.status, len(run.trials)) == ("complete", budget)
    assert run.trials["score"].tolist()[:2] == scores
    assert len(run.held_out()) == tested
