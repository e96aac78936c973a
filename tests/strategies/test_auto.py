"""What `auto` chooses, and that it says so."""

import subprocess
import sys

import pytest

import evoflock as ef
from evoflock.api.assembly.prepare import prepare
from evoflock.api.spec import collect
from tests.support import minimize

NAMED = {"space": {"x": ef.Float(0, 1), "kind": ["a", "b"]}}
TWO = {"direction": ["minimize", "minimize"]}


def vector(size):
    return {"vector": {"size": size, "low": 0, "high": 1}}


@pytest.mark.parametrize(
    ("settings", "name", "budget"),
    [
        (NAMED, "surrogate", 100),
        (NAMED | {"strategy": "auto", "budget": 5000}, "surrogate", 5000),
        (NAMED | TWO, "surrogate", 100),
        (NAMED | TWO | {"budget": 5000}, "nsga2", 5000),
        (vector(10), "portfolio", 10_000),
        (vector(10) | {"budget": 100}, "surrogate", 100),
        (vector(10) | {"noisy": True}, "cma", 10_000),
        (vector(10) | {"strategy": {"islands": 4}}, "de", 10_000),
        (vector(10) | {"strategy": {"crossover_rate": 0.5}}, "de", 10_000),
        (vector(10) | {"schedule": "async"}, "surrogate", 100),
        (vector(5000), "separable", 10_000),
        ({"bits": {"size": 30}, "budget": 200}, "surrogate", 200),
        ({"permutation": {"size": 30}}, "ga", 10_000),
    ],
)
def test_its_choice(settings, name, budget):
    spec = prepare(collect(None, {"objective": len} | settings)).spec
    assert (spec.strategy["name"], spec.budget) == (name, budget)


def test_the_choice_is_said_and_saved_and_outlasts_a_higher_budget(capsys):
    run = minimize(sum, ef.Vector(1, 0, 1), budget=20, quiet=False)
    assert "Strategy: surrogate, which auto chose for few evaluations." in "".join(capsys.readouterr())
    assert ef.resume(run.path, objective=sum, budget=40, quiet=True).spec["strategy"]["name"] == "surrogate"


def test_it_can_be_compared():
    settings = {"objective": sum, "budget": 20, "seeds": 2, "workers": 1, "quiet": True} | vector(3)
    scores = ef.compare(strategy=["auto", "random"], **settings).runs.groupby("strategy")["score"].mean()
    assert scores["auto"] < scores["random"]


def test_a_plain_function_imports_neither_torch_nor_optuna():
    script = """
import sys, evoflock as ef
ef.minimize(lambda p: p["x"], {"x": ef.Float(0, 1)}, budget=20, workers=1, quiet=True)
ef.minimize(sum, ef.Vector(2, 0, 1), budget=200, workers=1, quiet=True)
print(sys.modules.keys() & {"torch", "optuna"})
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
