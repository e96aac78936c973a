"""The lowest x² + y² with x + y ≥ 1 is a half, on the constraint's edge."""

import numpy as np
import pytest

import evoflock as ef
from tests.strategies.test_contract import EVERY, POPULATIONS
from tests.support import minimize

PLANE = ef.Vector(2, -2, 2)


def cut_bowl(x):
    return {"score": float(x @ x), "constraints": [1 - x.sum(), -1.0]}


def cut_bowls(rows):
    return [cut_bowl(x) for x in rows]


@pytest.mark.parametrize("name", EVERY)
def test_the_best_is_feasible_and_near_the_edge(name):
    budget = {"gp": 24, "restart": 4, "surrogate": 40, "tpe": 100, "sampler": 100, "nsga2": 360}.get(name, 1000)
    run = minimize(cut_bowl, PLANE, strategy=EVERY[name], budget=budget)
    assert run.best_params.sum() >= 1
    assert (
        0.5
        <= run.best_score
        < {"grid": 1.01, "random": 0.7, "tpe": 0.65, "sampler": 0.65, "nsga2": 0.65}.get(name, 0.58)
    )


@pytest.mark.parametrize("name", POPULATIONS)
def test_islands_keep_to_them_too(name):
    run = minimize(cut_bowls, PLANE, batch=True, strategy={"name": EVERY[name], "islands": 2}, budget=1500)
    assert run.best_params.sum() >= 1
    assert run.best_score < 0.7


@pytest.mark.parametrize("strategy", ["auto", "tpe", "restart", {"name": "de", "islands": 2, "population": 5}])
def test_a_run_says_when_nothing_is_feasible(strategy):
    with pytest.raises(ef.RunError, match="None of the 20 trials met the constraints"):
        minimize(lambda x: {"score": 0.0, "constraints": 1 + x[0] ** 2}, PLANE, strategy=strategy, budget=20)


def test_the_surrogate_finds_a_feasible_region_that_random_points_miss():
    def needle(x):
        return {"score": float(x.sum()), "constraints": [np.linalg.norm(x - 1.3) - 0.3]}

    assert np.linalg.norm(minimize(needle, ef.Vector(4, -2, 2), budget=60).best_params - 1.3) <= 0.3


@pytest.mark.parametrize(
    "form", [float, lambda g: np.array([g] * 40), lambda g: {"room": g}, lambda g: np.nan if g > 0 else g]
)
def test_the_forms_that_constraints_take(form):
    run = minimize(lambda p: {"score": p["x"], "constraints": form(0.5 - p["x"])}, {"x": ef.Float(0, 1)}, budget=15)
    assert (run.trials["status"] == "infeasible").tolist() == (run.trials["x"] < 0.5).tolist()
    assert run.best_score >= 0.5


def test_true_and_false_are_refused_since_true_would_mean_broken():
    with pytest.raises(ef.RunError, match="A constraint is a number"):
        minimize(lambda x: {"score": 0.0, "constraints": [x[0] < 1]}, PLANE, budget=3)


def test_a_constraint_that_the_best_point_meets_exactly():
    def loss(params):
        return {"score": params["y"] ** 2 - params["n"], "constraints": [params["n"] - 6]}

    assert minimize(loss, {"n": ef.Int(1, 20), "y": ef.Float(-1, 1)}, budget=25).best_params["n"] == 6


def test_infeasible_trials_prune_no_feasible_one_and_a_pruned_one_is_not_taken_for_feasible():
    def training(params, trial):
        for step in range(1, 9):
            trial.report(step, params["x"])
        return {"score": params["x"], "constraints": [0.8 - params["x"]]}

    space, settings = {"x": ef.Float(0, 1)}, {"strategy": {"name": "random", "population": 8}, "budget": 200}
    run = minimize(training, space, **settings)
    assert run.best_score == run.trials["x"][run.trials["x"] >= 0.8].min()

    def giving_up(params, trial):
        trial.report(1, params["x"])
        if params["x"] > 0.5:
            raise ef.Pruned
        return {"score": params["x"], "constraints": [1.0]}

    with pytest.raises(ef.RunError, match="met the constraints"):
        minimize(giving_up, space, **settings)
