"""Whatever a user puts in a space comes back as it is, and a search keeps looking where that can still pay."""

import enum
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evoflock as ef
from tests.support import FROM_SCRATCH, command_line, fit, minimize, patients, trials_of

X = {"x": ef.Float(0, 1)}


class Colour(enum.IntEnum):
    RED = 1


OBJECTS = [Colour, Colour.RED, np.tanh, lambda: 1, lambda: 2, Path("a"), np.arange(3), (abs, 2)]
LITERALS = [(64, 64), (64,), [64], None, 4, 4.0, True, "4", {"a": (1, None)}]


@pytest.mark.parametrize("strategy", ["tpe", "ga", "grid", "nsga2"])
def test_the_function_the_best_and_the_trials_have_the_very_values(strategy):
    options, seen = OBJECTS + LITERALS, []

    def loss(params):
        seen.append(params["v"])
        return 0.0 if params["v"] is options[4] else 1.0

    run = minimize(loss, {"v": ef.Choice(options)}, strategy=strategy)
    assert run.best_params["v"] is options[4]
    for values in (seen, run.trials["v"].tolist()):
        assert sorted(map(repr, values)) == sorted(map(repr, options))
        assert all(any(value is each for value in values) for each in OBJECTS)
    assert {repr(value) for value in LITERALS} <= set(map(repr, ef.load(run.path).trials["v"]))


def test_whole_numbers_and_none_stay_themselves_beside_unused_parameters():
    space = {"layers": [(8,), (8, 8)], "depth": [None, 4], "n": ef.Int(1, 2, when={"layers": (8, 8)})}
    run = minimize(lambda p: -p.get("n", 0) - (p["depth"] is None), space, out="a")
    assert ef.load("a").best_params == {"layers": (8, 8), "depth": None, "n": 2}
    written = pd.read_csv("a/trials.csv", dtype=str, keep_default_na=False)
    assert (set(written["depth"]), set(written["n"])) == ({"None", "4"}, {"", "1", "2"})
    assert "layers = [8, 8]" in command_line("show", run.path)


def test_a_resume_needs_the_objects_again_unless_their_file_has_them():
    space = X | {"f": [np.sin, np.cos]}
    minimize(lambda p: p["f"](p["x"]), space, budget=4, out="a")
    with pytest.raises(ef.InputError, match="Pass the space again"):
        ef.resume("a", objective=lambda p: p["f"](p["x"]))
    assert len(ef.resume("a", objective=lambda p: p["f"](p["x"]), space=space, budget=6, quiet=True).trials) == 6
    Path("mine.py").write_text("import math\nspace = {'f': [math.sin, math.cos, abs]}\ndef loss(p): return p['f'](0)\n")
    command_line("run", "--objective", "mine.py:loss", "--budget", 1, "--out", "b")
    assert "3 evaluations" in command_line("resume", "b", "--budget", 3)


def test_a_factory_of_modules_is_given_classes_and_tuples():
    from torch import nn

    def network(params, inputs, outputs):
        width = {(4,): 4, (8,): 8}[params["sizes"]]
        return nn.Sequential(nn.Linear(inputs, width), params["activation"](), nn.Linear(width, outputs))

    space = {"activation": [nn.ReLU, nn.Tanh], "sizes": ef.Choice([(4,), (8,)])}
    run = fit(patients(), model=network, space=space, budget=3)
    assert run.best_params["activation"] in (nn.ReLU, nn.Tanh)
    again = ef.load(run.path, model=network, space=space)
    pd.testing.assert_frame_equal(again.model.table(patients()), run.model.table(patients()))


@pytest.mark.parametrize(
    "bare", [(0.001, 0.1), ("a", "b"), {1, 2}, iter([1, 2]), optuna.distributions.IntDistribution(1, 2)]
)
def test_a_bare_iterable_or_distribution_is_refused_with_its_spellings(bare):
    with pytest.raises(ef.InputError, match=r"space.v: .*Write ef\..*or ef.Choice\(\["):
        minimize(lambda p: 0, {"v": bare})


def test_a_range_or_an_array_is_its_values():
    run = minimize(lambda p: p["a"] + p["b"], {"a": range(2, 5), "b": np.array([0.5, 0.25])})
    assert (len(run.trials), run.best_params) == (6, {"a": 2, "b": 0.25})


@pytest.mark.parametrize("strategy", ["tpe", "ga", "de", "cma", "random", "nsga2"])
def test_a_search_goes_on_where_nearly_all_of_the_space_fails(strategy):
    def narrow(params):
        if abs(params["x"] - 0.83) > 0.004:
            raise ValueError("diverged")
        return params["x"]

    assert minimize(narrow, X, strategy=strategy, budget=600, seed=1).best_score == pytest.approx(0.83, abs=0.005)


@pytest.mark.parametrize("strategy", ["tpe", "ga", "cma"])
@pytest.mark.parametrize(
    "space",
    [{"a": ef.Int(1, 70), "b": ef.Int(1, 70)}, {"a": [1, 2], "b": ef.Float(5, 6, when={"a": 2})}],
    ids=["many points", "a branch of one point"],
)
def test_no_point_is_tried_twice(strategy, space):
    trials = minimize(lambda p: p["a"] + p.get("b", 0), space, strategy=strategy, budget=150).trials
    assert len(trials.drop_duplicates(["a", "b"])) == 150


SPACES = [
    {"a": ef.Int(1, 30), "b": ef.Int(1, 30)},
    {"a": ef.Int(1, 4), "b": [0, 1, 2]},
    {"a": ef.Int(1, 100), "b": ef.Int(1, 100, log=True)},
    {"a": [1, 2, 30], "b": ef.Float(0, 30, when={"a": 2})},
    ef.Vector(2, 0, 30),
]


def rugged(point):
    a, b = (point["a"], point.get("b", 0)) if isinstance(point, dict) else point
    return 1 / 0 if 24 < a < 28 else (a - 7) ** 2 + abs(b - 11)


def test_two_integers_resumed_from_70_to_120_give_the_rows_of_one_run():
    def bowl(params):
        return (params["a"] - 1) ** 2 + (params["b"] - 1) ** 2

    minimize(bowl, SPACES[0], strategy="tpe", budget=70, out="cut")
    ef.resume("cut", objective=bowl, budget=120, quiet=True)
    assert trials_of("cut") == trials_of(minimize(bowl, SPACES[0], strategy="tpe", budget=120).path)


@pytest.mark.parametrize("strategy", sorted(set(FROM_SCRATCH) - {"gp"}))
@settings(max_examples=6, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(SPACES),
    st.lists(st.integers(7, 59), min_size=1, max_size=2).map(sorted),
    st.integers(0, 9),
    st.booleans(),
)
def test_wherever_a_run_stops_it_goes_on_to_the_same_rows(strategy, space, stops, seed, with_start):
    start = [{"a": 2}] if with_start and isinstance(space, dict) and strategy != "grid" else None
    shared = {"strategy": {"name": strategy, "population": 6}, "seed": seed, "start": start}
    path = minimize(rugged, space, budget=stops[0], **shared).path
    for budget in (*stops[1:], 60):
        ef.resume(path, objective=rugged, budget=budget, quiet=True)
    assert trials_of(path) == trials_of(minimize(rugged, space, budget=60, **shared).path)


@pytest.mark.parametrize("source", ["params", "user_attrs"])
@pytest.mark.parametrize("kind", [optuna.samplers.TPESampler, optuna.samplers.NSGAIISampler])
def test_the_best_of_a_sampler_with_constraints_is_feasible(kind, source):
    def constraints(trial):
        return trial.user_attrs["g"] if source == "user_attrs" else [0.6 - trial.params["x"], trial.params["k"] == "b"]

    def loss(params):
        score = params["x"] - (params["k"] == "b") if params["x"] < 0.95 else 1 / 0
        return {"score": score, "g": [0.6 - params["x"], float(params["k"] == "b")]}

    def sampler(seed):
        return kind(seed=seed, constraints_func=constraints)

    run = minimize(loss, X | {"k": ["a", "b"]}, strategy=sampler, budget=43)
    feasible = run.trials[run.trials["x"].between(0.6, 0.95) & (run.trials["k"] == "a")]
    assert run.best_score == feasible["score"].min()
    assert set(run.trials.drop(feasible.index)["status"]) <= {"infeasible", "failed"}


def test_a_timeout_without_a_budget_is_the_only_limit():
    run = minimize(lambda p: time.sleep(0.001) or p["x"], X, strategy="random", timeout=1)
    assert (run.result["stopped"], "budget" in run.spec) == ("timeout", False)


@pytest.mark.parametrize(("theirs", "ours"), [("n_trials", "budget"), ("max_evals", "budget"), ("n_jobs", "workers")])
def test_another_tools_keyword_is_answered_with_ours(theirs, ours):
    with pytest.raises(ef.InputError, match=f'Did you mean "{ours}"'):
        minimize(lambda p: 0, X, **{theirs: 5})


@pytest.mark.parametrize("strategy", ["ga", "de", "nsga2"])
def test_a_small_budget_still_evolves_or_is_refused(strategy):
    assert len(minimize(np.sum, ef.Vector(3, 0, 1), strategy=strategy, budget=20).generations) >= 4
    with pytest.raises(ef.InputError, match="nothing would evolve"):
        minimize(np.sum, ef.Vector(3, 0, 1), strategy={"name": strategy, "population": 30}, budget=20)


def test_a_million_numbers_run_in_4_gb_or_are_refused_at_once():
    script = """
import evoflock as ef
def search(**settings):
    return ef.minimize(lambda x: x[0], ef.Vector(10**6, 0, 1), budget=120, workers=1, quiet=True, **settings)
print(search().status)
try:
    search(strategy={"name": "de", "population": 100})
except ef.InputError as error:
    print(error)
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2),
        capture_output=True,
        text=True,
    )
    assert done.stdout.startswith("complete\nThis search needs"), done.stderr


def test_an_infinite_choice_reaches_the_function_and_comes_back_from_the_folder():
    run = minimize(lambda p: 1 / p["limit"], {"limit": [1.0, 2.0, float("inf")]}, budget=3)
    assert run.best_params == ef.load(run.path).best_params == {"limit": float("inf")}


def test_a_library_that_is_not_installed_is_left_out_of_the_versions(monkeypatch):
    monkeypatch.setattr("evoflock.api.running.ending.LIBRARIES", ("numpy", "no-such-library"))
    assert set(minimize(lambda p: p["x"], X, budget=2).result["versions"]) == {"Python", "numpy"}
