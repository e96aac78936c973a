"""`portfolio` and `separable` on problems whose answers are known."""

import ioh
import numpy as np
import pytest

import evoflock as ef
from evoflock.strategies.portfolio.gaussian import Gaussian
from evoflock.strategies.portfolio.quadratic import Quadratic
from tests.support import minimize

BBOB = {"sphere": (1, 100), "slope": (5, 100), "Rastrigin, separable": (3, 1500), "Rosenbrock": (9, 1500),
        "ellipsoid": (10, 1500), "sharp ridge": (13, 4000), "steps": (7, 4000)}  # fmt: skip


@pytest.mark.parametrize("name", BBOB)
def test_it_solves_a_bbob_function(name):
    function, budget = BBOB[name]
    problem = ioh.get_problem(function, 3, 5)
    run = minimize(lambda x: problem(x), ef.Vector(5, -5, 5), strategy="portfolio", budget=budget)
    assert run.best_score - problem.optimum.y < 1e-6


def test_the_distribution_learns_the_inverse_of_a_quadratics_curvature():
    random = np.random.default_rng(0)
    root = np.linalg.qr(random.normal(size=(6, 6)))[0] * np.logspace(0, 2, 6)
    gaussian = Gaussian(np.ones(6), 0.5, 12)
    for _ in range(200):
        samples = gaussian.sample(random)
        gaussian.update(samples[np.square(samples @ root).sum(axis=1).argsort()])
    assert np.linalg.cond(root.T @ gaussian.covariance @ root) < 10
    assert np.abs(gaussian.mean).max() < 1e-5


def test_the_model_of_a_quadratic_has_its_minimum():
    random, lowest = np.random.default_rng(0), np.array([0.4, 0.6, 0.5])
    gaussian, root = Gaussian(np.full(3, 0.5), 0.2, 8), random.normal(size=(3, 3))
    model, points = Quadratic(gaussian), random.random((20, 3))
    model.add(points, np.square((points - lowest) @ root).sum(axis=1))
    model.fit()
    np.testing.assert_allclose(model.lowest_point(), lowest, atol=1e-6)


@pytest.mark.parametrize("strategy", ["cma", "portfolio", "separable"])
def test_it_searches_around_a_start_that_leads_to_a_hidden_minimum(strategy):
    hidden = np.full(12, 4.0)

    def loss(x):
        return min(np.square(x).sum() / 100 + 10, np.square(x - hidden).sum())

    settings = {"name": strategy, "sigma": 0.02}
    assert minimize(loss, ef.Vector(12, -5, 5), strategy=settings, start=hidden + 0.5, budget=1500).best_score < 0.5


def test_separable_gets_further_than_de_with_a_thousand_numbers():
    lowest = np.random.default_rng(0).uniform(-0.5, 0.5, 1000)

    def reached(strategy):
        space = ef.Vector(1000, -1, 1)
        return minimize(lambda x: np.square(x - lowest).sum(axis=1), space, batch=True, strategy=strategy).best_score

    assert reached("auto") < reached("de") / 5
