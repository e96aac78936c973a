"""What every strategy must do. A new one joins by being in the registry."""

from dataclasses import replace

import numpy as np
import optuna
import pytest
from deap import base, tools

import evoflock as ef
from evoflock.api.assembly.strategy import strategy_class
from evoflock.search.strategy import Population
from tests.support import FROM_SCRATCH, minimize, trials_of

SHIFT = np.array([1.7, -2.3, 0.6, 3.1])
VECTOR = ef.Vector(4, [-5, -4, -3, 0], [5, 4, 3, 8])
NAMED = {
    "x": ef.Float(-5, 5),
    "rate": ef.Float(1e-4, 1, log=True),
    "kind": ef.Choice(["a", "b", None]),
    "n": ef.Int(1, 9, when={"kind": "a"}),
    "fixed": 3,
}
SPACES = {"vector": VECTOR, "named": NAMED}


def toolbox():
    box = base.Toolbox()
    box.register("select", tools.selTournament, tournsize=3)
    box.register("mate", tools.cxBlend, alpha=0.5)
    box.register("mutate", tools.mutGaussian, mu=0, sigma=0.5, indpb=0.3)
    return box


def sampler(seed):
    return optuna.samplers.TPESampler(seed=seed)


EVERY = {name: name for name in FROM_SCRATCH} | {"toolbox": toolbox(), "sampler": sampler}
POPULATIONS = [name for name, given in EVERY.items() if issubclass(strategy_class(given), Population)]
every_strategy = pytest.mark.parametrize("name", EVERY)
both_spaces = pytest.mark.parametrize("kind", SPACES)


def sphere(point):
    if isinstance(point, dict):
        return (point["x"] - 1.7) ** 2 + np.log10(point["rate"]) ** 2 + abs(point.get("n", 0) - 4)
    return float(np.square(point - SHIFT).sum())


def small(name, **more):
    return {"name": EVERY[name], "population": 5, "horizon": 100} | more


def short_budget(name):
    """Past the random start of each; the Gaussian process is too slow for more."""
    return 16 if name == "gp" else 33


def inside(point):
    if not isinstance(point, dict):
        return bool(((point >= VECTOR.low) & (point <= VECTOR.high)).all())
    conditional = point["n"] in range(1, 10) if point["kind"] == "a" else "n" not in point
    return conditional and -5 <= point["x"] <= 5 and 1e-4 <= point["rate"] <= 1 and point["fixed"] == 3


@every_strategy
@both_spaces
def test_it_stays_in_bounds_survives_nan_and_reports_the_best_it_saw(name, kind):
    seen = []

    def patchy(point):
        seen.append((point, np.nan if len(seen) % 4 == 0 else -sphere(point)))
        return seen[-1][1]

    run = minimize(patchy, SPACES[kind], strategy=small(name), budget=short_budget(name), direction="maximize")
    assert all(inside(point) for point, _ in seen)
    assert run.best_score == np.nanmax([score for _, score in seen]) == -sphere(run.best_params)
    assert run.result["failures"] > 0
    assert run.result["passes"] == len(seen)
    assert run.result["evaluations"] == short_budget(name)


@every_strategy
@both_spaces
def test_a_resumed_run_equals_an_uninterrupted_one(name, kind):
    budget, strategy = short_budget(name), small(name) | ({"recurrences": 0} if name == "restart" else {})
    whole = minimize(sphere, SPACES[kind], strategy=strategy, budget=budget, out="whole")
    minimize(sphere, SPACES[kind], strategy=strategy, budget=7, out="parts")
    for raised in (10, budget):
        parts = ef.resume("parts", objective=sphere, strategy=EVERY[name], budget=raised, quiet=True)
        assert parts.result["evaluations"] == raised
    assert trials_of("parts") == trials_of("whole")
    assert parts.result["best"] == whole.result["best"]


@pytest.mark.parametrize("name", POPULATIONS)
@both_spaces
def test_islands_resume_exactly_and_never_pass_the_budget(name, kind):
    calls = []

    def counted(point):
        calls.append(point)
        return sphere(point)

    strategy = small(name, islands=3, migrate_every=2, migrants=1)
    whole = minimize(sphere, SPACES[kind], strategy=strategy | {"islands_per_task": 2}, budget=150, out="whole")
    minimize(counted, SPACES[kind], strategy=strategy, budget=7, out="parts")
    for raised in (31, 88, 150):
        parts = ef.resume("parts", objective=counted, strategy=EVERY[name], budget=raised, quiet=True)
        assert len(calls) == parts.result["evaluations"] == raised
    assert trials_of("parts") == trials_of("whole")
    assert parts.result["best"] == whole.result["best"]


@pytest.mark.parametrize("name", POPULATIONS)
def test_one_island_gives_the_same_trials_on_the_driver_and_in_a_task(name):
    minimize(sphere, VECTOR, strategy=small(name), budget=83, out="driver")
    minimize(
        lambda rows: [sphere(row) for row in rows], VECTOR, batch=True, strategy=small(name), budget=83, out="task"
    )
    assert trials_of("task") == trials_of("driver")


BOWLS = {"vector": VECTOR, "named": {name: ef.Float(-5, 5) for name in "abc"} | {"rate": NAMED["rate"]}}


def bowl(points):
    if isinstance(points, list):
        points = np.array([[each["a"], each["b"], each["c"], 5 + np.log10(each["rate"])] for each in points])
    return np.square(points - SHIFT).sum(axis=1)


def gain_over_random(strategy, budget, kind, seeds):
    """How many times lower its median loss is."""

    def typical(strategy, seeds):
        runs = [minimize(bowl, BOWLS[kind], batch=True, strategy=strategy, budget=budget, seed=seed) for seed in seeds]
        return np.median([run.best_score for run in runs])

    return typical("random", range(10, 17)) / max(typical(strategy, range(seeds)), 1e-12)


CLEAR_GAIN = 3


@both_spaces
@pytest.mark.parametrize("name", [name for name in EVERY if name not in ("random", "grid")])
def test_it_clearly_beats_random_search(name, kind):
    budget = 1500 if name in POPULATIONS else {"gp": 28, "nsga2": 480}.get(name, 128)
    assert gain_over_random(EVERY[name], budget, kind, seeds=1 if name == "gp" else 3) > CLEAR_GAIN


class Aimless(ef.GA):
    """It crosses and mutates, but takes no notice of a loss."""

    def tell(self, round, values, results):
        super().tell(round, values, replace(results, losses=self.random(round, "noise").random(results.losses.shape)))


@both_spaces
@pytest.mark.parametrize("strategy", [Aimless, lambda seed: optuna.samplers.RandomSampler(seed)])
def test_a_strategy_that_learns_nothing_falls_short_of_that(strategy, kind):
    assert gain_over_random(strategy, 1500 if strategy is Aimless else 128, kind, seeds=3) < CLEAR_GAIN
