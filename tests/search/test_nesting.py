"""Spaces with groups of parameters."""

import sys
from pathlib import Path

import pytest

import evoflock as ef
from tests import support

SPACE = {
    "model": {"depth": ef.Int(1, 4), "head": {"kind": ["a", "b"], "size": ef.Choice([(2, 2)])}, "bias": True},
    "sgd": {"momentum": ef.Float(0, 1, when={"model.head.kind": "b"})},
    "a.b": ef.Float(0, 1),
}


def loss(params):
    assert (params["model"]["bias"], params["model"]["head"]["size"]) == (True, (2, 2))
    assert ("sgd" in params) == (params["model"]["head"]["kind"] == "b")
    return params["model"]["depth"] + params["a.b"]


def test_the_function_and_the_results_get_the_groups_and_a_resume_keeps_them():
    start = [{"model": {"depth": 4, "head": {"kind": "b"}}}, {"model.depth": 3}]
    run = support.minimize(loss, SPACE, budget=12, start=start, out="run")
    assert (list(run.trials["model.depth"][:2]), run.result["failures"]) == ([4, 3], 0)
    run = ef.resume("run", objective=loss, budget=25, quiet=True)
    assert loss(ef.load("run").best_params) == loss(run.best_trial.params) == run.best_score < 1.1


def test_a_command_takes_dotted_names_from_nested_tables():
    script = "import sys, json; print(json.dumps({'score': float(sys.argv[1])}))"
    Path("train.py").write_text(script)
    Path("spec.toml").write_text(f"command = '{sys.executable} train.py {{sgd.lr}}'\n[space.sgd]\nlr = [3, 2]\n")
    assert support.run(spec="spec.toml").best_params == {"sgd": {"lr": 2}}


@pytest.mark.parametrize(
    ("space", "message"),
    [({"x": {"lo": 1, "high": 2}}, 'Did you mean "low"'), ({"a.b": [1], "a": {"b": [2]}}, "Two parameters")],
)
def test_a_mistyped_range_is_no_group(space, message):
    with pytest.raises(ef.InputError, match=message):
        support.minimize(pytest.fail, space)
