"""Bits and permutations, against known optima."""

import math

import numpy as np
import pytest
from deap import base, tools

import evoflock as ef
from tests.support import FROM_SCRATCH, minimize, trials_of

WANTED = np.arange(40) % 3 == 0
CITIES = np.exp(2j * np.pi * np.random.default_rng(0).permutation(12) / 12)
SHORTEST = 12 * 2 * math.sin(math.pi / 12)


def wrong_bits(bits):
    assert bits.dtype == bool
    return float((bits != WANTED).sum())


def route(order):
    assert sorted(order.tolist()) == list(range(12))
    return float(np.abs(CITIES[order] - np.roll(CITIES[order], 1)).sum())


PROBLEMS = {"bits": (wrong_bits, ef.Bits(40), 0), "permutation": (route, ef.Permutation(12), SHORTEST)}
both = pytest.mark.parametrize("kind", PROBLEMS)


@both
@pytest.mark.parametrize("strategy", ["auto", "ga", "aga", "iga", {"name": "iga", "islands": 3, "migrate_every": 5}])
def test_the_optimum_is_found(kind, strategy):
    loss, space, lowest = PROBLEMS[kind]
    run = minimize(loss, space, strategy=strategy, budget=3000)
    assert run.best_score == loss(ef.load(run.path).best_params) == pytest.approx(lowest)


@both
@pytest.mark.parametrize("strategy", sorted(set(FROM_SCRATCH) - {"gp"}))
def test_every_strategy_scores_new_points_only_and_resumes_exactly(kind, strategy):
    (loss, space, _), seen = PROBLEMS[kind], []

    def noted(point):
        seen.append(point.tobytes())
        return loss(point)

    settings = {"name": strategy, "population": 6, "horizon": 30}
    minimize(loss, space, strategy=settings, budget=30, out="whole")
    minimize(noted, space, strategy=settings, budget=14, out="parts")
    ef.resume("parts", objective=noted, budget=30, quiet=True, same_code=True)
    assert trials_of("parts") == trials_of("whole")
    assert len(set(seen)) == len(seen)


@pytest.mark.parametrize(("space", "points"), [(ef.Bits(5), 32), (ef.Permutation(4), 24)])
def test_a_small_space_is_spent(space, points):
    run = minimize(lambda point: float(point @ np.arange(len(point))), space)
    assert (run.result["evaluations"], run.result["stopped"][:9]) == (points, "exhausted")


def test_deaps_own_operators_on_orders_work():
    box = base.Toolbox()
    box.register("mate", tools.cxPartialyMatched)
    box.register("mutate", tools.mutInversion)
    assert minimize(route, ef.Permutation(12), strategy=box, budget=3000).best_score == pytest.approx(SHORTEST)


@pytest.mark.parametrize(
    ("space", "good", "bad"), [(ef.Bits(3), [1, 0, 1], [2, 0, 1]), (ef.Permutation(3), [2, 0, 1], [1, 0, 1])]
)
def test_a_start_is_a_point_of_the_space(space, good, bad):
    assert minimize(lambda point: 0, space, start=good, budget=1).best_params.tolist() == good
    with pytest.raises(ef.InputError, match="start is a list of points"):
        minimize(lambda point: 0, space, start=bad)
