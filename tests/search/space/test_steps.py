"""Ranges with a step."""

from decimal import Decimal

import numpy as np
import pytest

import evoflock as ef
from evoflock.search.space.named import Named
from tests.support import minimize

STEPPED = {
    "dropout": ef.Float(0, 0.5, step=0.1),
    "width": ef.Int(8, 260, step=8),
    "batch": ef.Int(16, 512, step=16, log=True),
    "shift": ef.Float(-0.25, 0.35, step=0.15),
}
VALUES = {
    "dropout": {0.0, 0.1, 0.2, 0.3, 0.4, 0.5},
    "width": set(range(8, 257, 8)),
    "batch": set(range(16, 513, 16)),
    "shift": {-0.25, -0.1, 0.05, 0.2, 0.35},
}


@pytest.mark.parametrize("strategy", ["auto", "tpe", "nsga2", "ga", "cma", "portfolio", "random", "grid"])
def test_every_strategy_gives_exactly_the_values_that_a_person_would_write(strategy):
    seen = []
    run = minimize(lambda p: seen.append(p) or p["dropout"] + p["width"], STEPPED, strategy=strategy, budget=60)
    for name, values in VALUES.items():
        assert {point[name] for point in seen} <= values
        assert {type(point[name]) for point in seen} == {type(max(values))}
    assert Named(run.spec["space"]).parameters == STEPPED


def test_each_value_is_as_likely_as_another():
    drawn = STEPPED["dropout"].decode(np.linspace(0, 1, 600))
    assert np.unique(drawn, return_counts=True)[1].tolist() == [100] * 6


@pytest.mark.parametrize("name", STEPPED)
def test_snapped_genes_are_those_of_the_values(name):
    parameter, genes = STEPPED[name], np.linspace(0, 1, 999)
    assert set(parameter.decode(genes)) == VALUES[name]
    np.testing.assert_allclose(parameter.snap(genes), [parameter.encode(value) for value in parameter.decode(genes)])


def test_a_stepped_space_is_spent_after_its_last_point():
    run = minimize(lambda p: p["x"], {"x": {"low": 0, "high": 1, "step": 0.1}}, budget=50)
    assert sorted(run.trials["x"]) == [float(Decimal(tenths) / 10) for tenths in range(11)]


def test_a_start_is_on_a_step_or_refused():
    space = {"x": STEPPED["dropout"]}
    assert minimize(lambda p: 0, space, start={"x": 0.1 + 0.2}, budget=1).best_params == {"x": 0.3}
    with pytest.raises(ef.InputError, match=r"in steps of 0\.1"):
        minimize(lambda p: 0, space, start={"x": 0.25})


@pytest.mark.parametrize(("kind", "step"), [(ef.Float, 0), (ef.Float, -1), (ef.Float, 1e-30), (ef.Int, 0.5)])
def test_an_impossible_step_is_refused(kind, step):
    with pytest.raises(ef.InputError, match="step"):
        kind(0, 10, step=step)
