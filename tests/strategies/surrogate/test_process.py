"""The Gaussian process against scikit-learn's, finite differences and quadrature."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from evoflock.strategies.surrogate import process
from evoflock.strategies.surrogate.process import Process, Shape, Warp, fit_shape
from evoflock.strategies.surrogate.promise import log_improvement

RANDOM = np.random.default_rng(0)
POINTS, OTHERS, OWNERS = RANDOM.random((30, 3)), RANDOM.random((8, 3)), np.arange(3)
LOSSES = np.sin(4 * POINTS[:, 0]) + POINTS[:, 1] ** 2
SHAPE = Shape(np.log([0.3, 0.7, 2.0]), np.log(0.01), 0.0)


def scikit_learns(points, outputs):
    kernel = Matern(np.exp(SHAPE.lengths), nu=2.5)
    return GaussianProcessRegressor(kernel, alpha=0.01, optimizer=None).fit(points, outputs)


def test_it_predicts_as_scikit_learn_does():
    ours = Process(POINTS, OWNERS, LOSSES, SHAPE)
    mean, spread = scikit_learns(POINTS, LOSSES - ours.mean).predict(OTHERS, return_std=True)
    np.testing.assert_allclose(ours.predict(OTHERS), (mean + ours.mean, spread * np.sqrt(ours.variance)))


def test_believing_equals_seeing_the_prediction():
    ours, pending = Process(POINTS, OWNERS, LOSSES, SHAPE), OTHERS[:3] + 0.05
    outputs = np.append(LOSSES, ours.predict(pending)[0]) - ours.mean
    mean, spread = scikit_learns(np.vstack([POINTS, pending]), outputs).predict(OTHERS, return_std=True)
    ours.believe(pending)
    np.testing.assert_allclose(ours.predict(OTHERS), (mean + ours.mean, spread * np.sqrt(ours.variance)))


@pytest.mark.parametrize("warp", [None, Warp(LOSSES)])
def test_the_likelihoods_gradient(warp):
    def cost(numbers):
        return process._cost(numbers, POINTS, np.array([0, 1, 1]), LOSSES, warp)

    numbers = np.array([-1.0, 0.2, -3.0, -0.5])
    np.testing.assert_allclose(cost(numbers)[1], approx_fprime(numbers, lambda x: cost(x)[0], 1e-7), atol=1e-3)


def test_a_fit_finds_the_gene_that_does_nothing_and_the_warp_that_undoes_an_exponential():
    plain, skewed = (fit_shape(POINTS, OWNERS, values, warped=True) for values in (LOSSES, np.exp(4 * LOSSES)))
    assert plain.lengths[2] > plain.lengths[0] + 1.5
    assert skewed.offset < plain.offset - 2


@pytest.mark.parametrize("mean", [-2.0, 0.0, 0.4, 0.6, 3.0, 9.0])
def test_the_expected_improvement(mean):
    expected = integrate.quad(lambda loss: -loss * stats.norm.pdf(loss, mean, 0.5), -6, 0, epsabs=0)[0]
    assert log_improvement(np.array([mean]), np.array([0.5]), 0) == pytest.approx(np.log(expected), rel=1e-5)
