"""Starting from an earlier run."""

from pathlib import Path

import pytest

import evoflock as ef
from tests import support

NARROW, WIDE = ({"x": ef.Float(0, high), "n": ef.Int(1, 9)} for high in (2, 9))


def loss(params):
    with Path("calls").open("a") as calls:
        calls.write(".")
    return (params["x"] - 4) ** 2 + abs(params["n"] - 3) + params.get("shift", 0)


def mended(params):
    return loss(params) / 2


def calls_of(search, *arguments, **settings):
    Path("calls").write_text("")
    return search(*arguments, **settings), len(Path("calls").read_text())


@pytest.fixture
def earlier():
    return support.minimize(loss, NARROW, budget=20, out="earlier")


@pytest.mark.parametrize("settings", [{}, {"strategy": "de"}, {"schedule": "async"}], ids=str)
def test_a_wider_range_reuses_every_score_and_the_budget_counts_new_trials(earlier, settings):
    run, calls = calls_of(support.minimize, loss, WIDE, budget=15, from_run=earlier, **settings)
    assert (calls, len(run.trials), run.result["evaluations"]) == (15, 35, 35)
    assert run.trials[["x", "n", "score"]][:20].equals(earlier.trials[["x", "n", "score"]])
    assert run.trials["note"][7] == "trial 7 of earlier"
    assert run.best_score < earlier.best_score


def test_such_a_run_resumes_without_the_earlier_one(earlier):
    support.minimize(loss, WIDE, budget=15, from_run="earlier", out="whole")
    support.minimize(loss, WIDE, budget=5, from_run="earlier", out="part")
    Path("earlier").rename("gone")
    assert calls_of(ef.resume, "part", objective=loss, budget=35, quiet=True)[1] == 10
    assert support.trials_of("part") == support.trials_of("whole")


def test_a_narrower_range_keeps_only_the_trials_inside_it(earlier):
    run = support.minimize(loss, NARROW | {"n": ef.Int(1, 4)}, budget=5, from_run=earlier)
    assert run.trials["note"].notna().sum() == (earlier.trials["n"] <= 4).sum() < 20
    assert run.trials["n"].max() <= 4


def test_after_a_change_of_code_the_leaders_are_scored_again_unless_the_user_vouches(earlier):
    run, calls = calls_of(support.minimize, mended, NARROW, budget=20, from_run=earlier)
    assert (calls, len(run.trials)) == (20, 20)
    assert list(run.trials["score"][:4]) == list(earlier.top(4)["score"] / 2)
    assert "no score is reused" in run.result["notes"][0]
    assert len(support.minimize(mended, NARROW, budget=5, from_run=earlier, same_code=True).trials) == 25


def test_a_new_parameter_needs_its_earlier_value_for_scores_to_hold(earlier):
    space = NARROW | {"shift": ef.Float(-1, 1)}
    unknown = support.minimize(loss, space, budget=10, from_run=earlier)
    assert (len(unknown.trials), list(unknown.trials["x"][:2])) == (10, list(earlier.top(2)["x"]))
    known = support.minimize(loss, space, budget=10, from_run=earlier, was={"shift": 0})
    assert list(known.trials["shift"][:20]) == [0] * 20
    with pytest.raises(ef.InputError, match='Did you mean "shift"'):
        support.minimize(loss, space, from_run=earlier, was={"shfit": 0})


def test_from_the_command_line_a_refused_resume_points_to_it_and_failures_are_retried():
    code = "space = {'n': list(range(12))}\ndef loss(p):\n    return (p['n'] - 5) ** 2 + 0 / (%s)\n"
    Path("loss.py").write_text(code % "p['n'] % 5")
    common = ["run", "--objective", "loss.py:loss", "--workers", 1]
    support.command_line(*common, "--out", "first")
    Path("loss.py").write_text(code % "1")
    with pytest.raises(ef.InputError, match="--from"):
        ef.resume("first")
    support.command_line(*common, "--from", "first", "--same-code", "--retry-failed", "--budget", 3, "--out", "second")
    run = ef.load("second")
    assert (sorted(run.trials["n"][9:]), run.best_score, run.result["failures"]) == ([0, 5, 10], 0, 0)


def test_a_model_reuses_scores_only_on_the_same_rows_and_folds():
    settings = {"model": "bp", "data": support.patients(), "target": "sick", "training": support.QUICK, "budget": 3}
    first = support.run(**settings, out="first")
    second = support.run(**settings, from_run=first)
    assert (len(second.trials), second.result["test_looks"]) == (6, 2)
    assert len(support.run(**settings | {"training": support.QUICK | {"epochs": 4}}, from_run=first).trials) == 3
    with pytest.raises(ef.InputError, match="test rows now"):
        support.run(**settings, seed=1, from_run=first)


def test_a_vector_starts_from_the_earlier_best():
    first = support.minimize(sum, ef.Vector(3, 0, 1), budget=50)
    assert support.minimize(sum, ef.Vector(3, -1, 1), budget=1, from_run=first).best_score == first.best_score
