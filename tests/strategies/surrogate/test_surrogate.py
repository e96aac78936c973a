"""`surrogate` on problems whose answers are known."""

import math

import numpy as np
import pytest

import evoflock as ef
from tests.support import minimize

SQUARE = {"x": ef.Float(-5, 10), "y": ef.Float(0, 15)}


def branin(params):
    x, y = params["x"], params["y"]
    valley = y - 5.1 * x**2 / (4 * math.pi**2) + 5 * x / math.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10


@pytest.mark.parametrize(("strategy", "within"), [({}, 1e-4), ({"population": 16, "ahead": 0}, 1e-3)])
def test_it_finds_branins_minimum(strategy, within):
    assert minimize(branin, SQUARE, strategy=strategy).best_score == pytest.approx(0.397887, abs=within)


def test_it_finds_the_right_branch_and_the_right_place_in_it():
    space = {
        "model": ["tree", "net", "linear"],
        "depth": ef.Int(1, 30, when={"model": "tree"}),
        "rate": ef.Float(1e-6, 1, log=True, when={"model": "net"}),
        "width": ef.Choice([512, 8, 64, 16, 256, 32, 128], when={"model": "net"}),
    }

    def loss(params):
        if params["model"] == "net":
            return (math.log10(params["rate"]) + 4) ** 2 / 4 + abs(math.log2(params["width"]) - 5) / 4
        return 0.3 + abs(params.get("depth", 0) - 7) / 20

    best = minimize(loss, space, budget=60).best_params
    assert best == {"model": "net", "rate": pytest.approx(1e-4, rel=0.3), "width": 32}


@pytest.mark.parametrize("strategy", ["surrogate", "tpe"])
def test_it_leaves_a_region_that_fails_though_the_loss_falls_towards_it(strategy):
    def cliff(params):
        return 1 / 0 if params["x"] > 0 else (params["x"] + 1) ** 2 + (params["y"] - 3) ** 2

    run = minimize(cliff, SQUARE, strategy=strategy)
    assert (run.trials["status"][40:] == "failed").mean() < 0.25
    assert run.best_score < 0.2


@pytest.mark.parametrize("strategy", ["surrogate", "tpe"])
def test_a_pruned_trials_low_early_loss_does_not_draw_it(strategy):
    def diverging(params, trial):
        if params["x"] > 5:
            trial.report(1, -100.0)
            raise ef.Pruned
        return (params["x"] + 2) ** 2 + (params["y"] - 3) ** 2

    run = minimize(diverging, SQUARE, strategy=strategy, budget=80)
    assert (run.trials["status"][30:] == "pruned").mean() < 0.2
    assert 0 <= run.best_score < 0.5


@pytest.mark.parametrize(
    ("strategy", "history", "least"), [("surrogate", 160, 0.97), ("surrogate", 32, 0.95), ("tpe", 32, 0.9)]
)
def test_its_front_covers_a_known_one(strategy, history, least):
    """The front of these two is y = (1 - √x)², above which lie five sixths of the unit square."""

    def distances(x):
        return (x[0] ** 2 + x[1] ** 2), ((x[0] - 1) ** 2 + x[1] ** 2)

    settings = {"name": strategy, "history": history}
    front = minimize(distances, ef.Vector(2, -2, 2), direction=["minimize"] * 2, strategy=settings, budget=150).front
    first, second = front[["score_0", "score_1"]].to_numpy().clip(0, 1).T
    assert np.diff(first, append=1) @ (1 - second) > least * 5 / 6


ODD_LOSSES = {
    "constant": lambda x: 3.0,
    "huge": lambda x: 1e300 * float(x[0] - 0.3),
    "tiny": lambda x: 1e-300 * float(x @ x),
    "offset": lambda x: 1e15 + float(x @ x),
    "steps": lambda x: float(x[0] > 0.9),
    "outliers": lambda x: 1e200 if x[1] > 0.6 else float(x @ x),
    "mostly failing": lambda x: float(x @ x) if x[0] < 0.2 else math.nan,
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ODD_LOSSES)
@pytest.mark.parametrize(("strategy", "budget"), [("surrogate", 50), ("portfolio", 1500), ("separable", 1500)])
def test_odd_losses_neither_break_nor_mislead_it(name, strategy, budget):
    loss, seen = ODD_LOSSES[name], []
    run = minimize(lambda x: seen.append(x) or loss(x), ef.Vector(2, 0, 1), strategy=strategy, budget=budget)
    assert len(seen) == budget
    assert ((np.array(seen) >= 0) & (np.array(seen) <= 1)).all()
    assert run.best_score <= loss(np.array([0.15, 0.3]))


@pytest.mark.parametrize("space", [{"fixed": 1}, {"flag": [True, False]}, {"a": ef.Int(1, 3), "b": ["x", "y", None]}])
def test_a_tiny_space_is_spent_without_a_repeat(space):
    run = minimize(lambda params: len(repr(params)), space)
    assert run.result["stopped"].startswith("exhausted")
    assert not run.trials[list(space)].duplicated().any()
