"""A user's own function: what it is given, and what it may return."""

import functools
import random
import sys
from pathlib import Path

import numpy as np
import pytest

import evoflock as ef
from tests import support
from tests.support import trials_of

X = {"x": ef.Float(0, 1)}


def search(function, space=X, **settings):
    return support.minimize(function, space, **{"strategy": "random", "budget": 12} | settings)


def test_extra_metrics_become_columns():
    run = search(lambda p: {"score": p["x"], "twice": np.float32(2) * p["x"], "x": "taken", "odd": {1}})
    assert np.allclose(run.trials["twice"], 2 * run.trials["x"])
    assert (run.trials["metric_x"][0], run.trials["odd"][0]) == ("taken", "{1}")


def test_tensors_and_arrays_of_one_number_are_scores():
    import torch

    forms = [
        lambda x: torch.tensor(x, dtype=torch.float64, requires_grad=True) * 1,
        lambda x: torch.tensor([x], dtype=torch.float64),
        lambda x: {"score": torch.tensor(x, dtype=torch.float64)},
        lambda x: np.array([[x]]),
        lambda x: (x,),
    ]
    for form in forms:
        trials = search(lambda p, form=form: form(p["x"]), budget=2).trials
        assert list(trials["score"]) == list(trials["x"])


@pytest.mark.parametrize(
    ("returned", "message"),
    [(None, "returned None"), ("0.5", "must return 1"), ((1, 2), "1 number"), ({"a": 1}, "no .score")],
)
def test_what_is_no_score_is_named(returned, message):
    with pytest.raises(ef.RunError, match=message):
        search(lambda p: returned)


@pytest.mark.parametrize("batch", [False, True])
def test_an_exception_fails_its_trial_alone_and_keeps_its_traceback(batch):
    def picky(params):
        if params["x"] > 0.9:
            sys.exit(3)
        return 1 / (params["x"] < 0.5)

    run = search((lambda points: [picky(p) for p in points]) if batch else picky, batch=batch, budget=40)
    assert list(run.trials["status"] == "failed") == list(run.trials["x"] > 0.5)
    assert set(run.trials["error"].dropna()) == {"ZeroDivisionError: division by zero", "SystemExit: 3"}
    assert "in picky" in (run.path / "journal.jsonl").read_text()


@pytest.mark.parametrize("form", [lambda x: (x, -x), lambda x: {"size": -x, "error": x}])
def test_several_scores_by_position_or_by_name(form):
    run = search(lambda p: form(p["x"]) if p["x"] < 0.7 else 1 / 0, direction={"error": "minimize", "size": "maximize"})
    sound = run.trials[run.trials["status"] == "complete"]
    assert list(sound["error"]) == list(-sound["size"]) == list(sound["x"])
    assert list(run.front["trial"]) == [sound["trial"][sound["x"].idxmin()]]
    assert run.trials["trial_error"].notna().any()


def test_the_front_of_a_vector_search_holds_its_vectors():
    run = search(lambda x: (x[0], x[1]), ef.Vector(2, 0, 1), direction=["minimize"] * 2, strategy=None, budget=48)
    assert run.front[["score_0", "score_1"]].to_numpy().tolist() == list(run.front["x"])


def test_seeds_differ_by_trial_and_run_and_the_callers_generators_are_left_alone():
    def noisy(params, trial):
        return {"score": random.random() + np.random.rand(), "seed": trial.seed, "number": trial.number}

    np.random.seed(1)
    first, again, other = (search(noisy, seed=seed).trials for seed in (0, 0, 1))
    assert np.random.rand() == np.random.RandomState(1).rand()
    assert list(first["number"]) == list(first["trial"])
    assert list(first["score"]) == list(again["score"])
    assert len({*first["seed"], *other["seed"]}) == len({*first["score"], *other["score"]}) == 24


def test_a_second_argument_is_the_trial_unless_it_has_a_value():
    def scaled(params, by=2, *, trial):
        return by * trial.number

    assert list(search(scaled, budget=2).trials["score"]) == [0, 2]
    assert list(search(lambda p, t: t.number, budget=2).trials["score"]) == [0, 1]
    assert list(search(functools.partial(lambda p, by: by, by=7), budget=1).trials["score"]) == [7]
    with pytest.raises(ef.InputError, match="batched function takes only"):
        search(scaled, batch=True)


@pytest.mark.parametrize("schedule", ["rounds", "async"])
@pytest.mark.parametrize("sign", [1, -1])
def test_poor_trials_are_pruned_and_the_best_is_not(schedule, sign):
    steps = []

    def learn(params, trial):
        for step in range(1, 31):
            steps.append(step)
            trial.report(step, sign * (params["x"] + 1 / step))
        return sign * params["x"]

    settings = {"schedule": schedule, "direction": "minimize" if sign > 0 else "maximize", "budget": 100}
    run = search(learn, strategy={"name": "random", "population": 8}, **settings)
    assert run.best_params["x"] == run.trials["x"].min()
    assert len(steps) < 0.6 * 30 * 100
    assert (run.trials["status"] == "pruned").sum() > 50
    assert set(search(learn, strategy={"name": "random", "pruning": False}, **settings).trials["status"]) == {
        "complete"
    }


@pytest.mark.parametrize("strategy", ["random", {"name": "ga", "islands": 2, "population": 4}])
def test_a_trials_folder_survives_an_interrupt_and_only_the_best_are_kept(strategy):
    calls = []

    def train(params, trial):
        calls.append(trial.number)
        resumed = (trial.dir / "checkpoint").exists()
        (trial.dir / "checkpoint").touch()
        print("training", trial.number)
        if len(calls) == 6:
            raise KeyboardInterrupt
        return {"score": params["x"], "resumed": resumed}

    with pytest.raises(KeyboardInterrupt):
        search(train, out="run", strategy=strategy)
    trials = ef.resume("run", objective=train, quiet=True).trials
    assert list(trials["trial"][trials["resumed"]]) == [calls[5]]
    assert len(calls) == 13
    best = trials.nsmallest(3, "score")["trial"]
    assert {path.name for path in Path("run/trials").iterdir()} == set(map(str, best))
    assert f"training {best.iloc[0]}\n" in Path(f"run/trials/{best.iloc[0]}/output.txt").read_text()


@pytest.mark.parametrize("strategy", ["tpe", "ga", "cma", {"name": "de", "islands": 2}])
def test_given_candidates_are_tried_first_and_a_resume_agrees(strategy):
    space = {"x": ef.Float(0, 1), "kind": ef.Choice([None, "b"]), "n": ef.Int(1, 9, when={"kind": "b"})}
    start = [{"x": 0, "kind": "b", "n": 4.0}, {"kind": None}]
    seen = []

    def noting(params):
        seen.append(params)
        return params["x"]

    table = (strategy if isinstance(strategy, dict) else {"name": strategy}) | {"population": 4, "horizon": 30}
    whole = search(noting, space, strategy=table, start=start, budget=30, out="whole")
    assert seen[0] == {"x": 0.0, "kind": "b", "n": 4} == whole.best_params
    assert type(seen[0]["n"]) is int
    assert (seen[1].keys(), seen[1]["kind"]) == ({"x", "kind"}, None)
    search(lambda p: p["x"], space, strategy=table, start=start, budget=1, out="parts")
    ef.resume("parts", objective=lambda p: p["x"], budget=30, quiet=True)
    assert trials_of("parts") == trials_of("whole")


def test_a_vector_search_starts_from_a_given_vector():
    run = search(lambda x: np.abs(x - 0.25).sum(), ef.Vector(3, 0, 1), strategy="de", start=np.full(3, 0.25))
    assert run.best_score == 0


@pytest.mark.parametrize(
    ("start", "message"), [({"y": 1}, "no parameter"), ({"x": 2}, "from 0 to 1"), ([3], "list of tables")]
)
def test_a_bad_start_is_refused(start, message):
    with pytest.raises(ef.InputError, match=message):
        search(lambda p: 0, start=start)


@pytest.mark.parametrize("strategy", ["tpe", "ga"])
def test_a_search_leaves_a_region_that_fails(strategy):
    trials = search(lambda p: p["x"] if p["x"] > 0.6 else 1 / 0, strategy=strategy, budget=160).trials
    assert (trials["status"][96:] == "failed").mean() < 0.45


@pytest.mark.parametrize("settings", [{"strategy": "tpe"}, {"strategy": "ga"}, {"schedule": "async"}])
def test_a_small_discrete_space_is_evaluated_once(settings):
    run = search(lambda p: p["a"], {"a": ef.Int(1, 5), "b": ef.Choice([True, False])}, budget=100, **settings)
    assert len(run.trials) == len(run.trials.drop_duplicates(["a", "b"])) == 10
    assert run.result["stopped"].startswith("exhausted")


def test_output_reaches_both_the_stream_and_the_file_and_a_kept_stream_goes_on_working(capsys):
    kept = []

    def chatty(params, trial):
        kept.append(sys.stdout)
        print("naïve", end="")
        print("warned", file=sys.stderr)
        return params["x"]

    run = support.minimize(chatty, {"x": [1]})
    print("later", file=kept[0])
    assert capsys.readouterr() == ("naïvelater\n", "warned\n")
    assert (run.best_dir / "output.txt").read_text(encoding="utf-8") == "warned\nnaïve"
