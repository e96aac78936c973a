"""Run folders that earlier releases wrote still open, show, report, predict and resume."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import evoflock as ef
from tests.support import command_line

RELEASES = sorted(Path(__file__).parent.glob("format-*"))
MODELS = ["bn-mlp", "bp", "arctan", "cnn-lstm", "doc2vec-bilstm"]
RUNS = [*MODELS, "islands", "doubtful", "function"]


@pytest.fixture(autouse=True, params=RELEASES, ids=lambda path: path.name)
def _stored(request, _in_a_scratch_folder):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)


def written_trials(folder):
    return pd.read_csv(f"{folder}/trials.csv", keep_default_na=False, na_values=["", "None"])


def assert_begins_with(after, before):
    pd.testing.assert_frame_equal(after[before.columns][: len(before)], before, check_dtype=False)


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_opens_whole_and_is_not_changed_by_that(name):
    files = {path: path.read_bytes() for path in Path(name).rglob("*") if path.is_file()}
    run, stored = ef.load(name), written_trials(name)
    assert run.trials["score"].tolist() == pytest.approx(stored["score"].tolist())
    assert list(run.trials.columns) == list(stored.columns)
    if name == "function":
        assert (run.status, run.best_score) == ("interrupted", pytest.approx(stored["score"].min()))
    else:
        assert run.result == json.loads(Path(name, "result.json").read_text())
    assert f"{run.best_score:.6g}" in command_line("show", name)
    assert {path: path.read_bytes() for path in files} == files


@pytest.mark.parametrize("name", [*RUNS, "comparison"])
def test_a_stored_run_is_reported(name):
    Path(name, "report.html").unlink(missing_ok=True)
    command_line("report", name)
    assert "<svg" in Path(name, "report.html").read_text()


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_predicts_the_same_numbers(name):
    command_line("predict", name, f"{name}.rows.csv", "--out", "now.csv")
    now, then = pd.read_csv("now.csv"), pd.read_csv(f"{name}.predictions.csv")
    # Processors differ in the last bits of single precision.
    pd.testing.assert_frame_equal(now[then.columns], then, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", [*MODELS, "doubtful"])
def test_a_stored_run_finds_its_test_rows_again(name):
    run = ef.load(name)
    assert len(run.held_out()) == run.result["data"]["test_rows"]


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_resumes_with_its_trials_and_finishes(name):
    budget, before = ef.load(name).spec["budget"] + 3, written_trials(name)
    run = ef.resume(name, budget=budget, quiet=True)
    assert (run.status, run.result["evaluations"]) == ("complete", budget)
    assert any("new ones may differ" in note for note in run.result["notes"])
    # A generation that the budget cut short is completed.
    whole = before[:-2] if "generation" in before else before
    assert_begins_with(written_trials(name), whole)
    assert ef.resume(name, budget=budget + 1, quiet=True).result["evaluations"] == budget + 1


def test_a_stored_run_goes_on_with_its_data_as_it_was_read_and_says_so():
    notes = " ".join(ef.resume("doubtful", budget=4, quiet=True).result["notes"])
    assert "read as it was then" in notes
    assert "with alive as the positive class" in notes
    Path("doubtful.csv").write_text(Path("doubtful.csv").read_text().replace("heart", "lung", 1))
    with pytest.raises(ef.InputError, match="the data changed"):
        ef.resume("doubtful", budget=5)


def test_a_stored_run_takes_its_tuples_again_and_refuses_changed_code():
    space = {"layers": ef.Choice([(8,), (8, 8)])}
    Path("loss.py").write_text(Path("loss.py").read_text().replace("** 2", "** 4"))
    with pytest.raises(ef.InputError, match=r"loss\.py has changed"):
        ef.resume("function", space=space)
    assert ef.resume("function", space=space, same_code=True, quiet=True).status == "complete"


def test_a_stored_comparison_opens_and_goes_on_with_more_seeds():
    before = ef.load("comparison").runs
    assert "tpe" in command_line("show", "comparison")
    after = ef.resume("comparison", seeds=3, quiet=True).runs
    assert len(after) == 6
    pd.testing.assert_frame_equal(after[after["seed"] < 2].reset_index(drop=True), before)
