"""The share of BBOB's targets that each optimiser reaches: 51 for each of 24 functions, from 100 down to 1e-8."""

import tempfile
import time
import warnings
from functools import partial

import ioh
import numpy as np

import evoflock as ef

TARGETS = np.logspace(2, -8, 51)
BUDGETS = (1000, 5000, 10_000)


def ours(loss, size, budget, seed, **settings):
    with tempfile.TemporaryDirectory() as out:
        ef.minimize(loss, ef.Vector(size, -5, 5), budget=budget, seed=seed, workers=1, out=out, quiet=True, **settings)


def pycma(loss, size, budget, seed, module="fmin2"):
    """With restarts that double the population, from the starts and the spread that its author uses on BBOB."""
    import cma

    random = np.random.default_rng(seed)
    options = {"seed": seed + 1, "maxfevals": budget, "bounds": [-5, 5], "verbose": -9}
    getattr(cma, module)(loss, lambda: random.uniform(-4, 4, size), 2, options, restarts=9)


def scipy_de(loss, size, budget, seed):
    """It starts again whenever it has converged."""
    from scipy.optimize import differential_evolution

    random = np.random.default_rng(seed)
    while True:
        differential_evolution(loss, [(-5, 5)] * size, rng=random)


def nevergrad(loss, size, budget, seed):
    import nevergrad as ng

    parameters = ng.p.Array(shape=(size,), lower=-5, upper=5)
    parameters.random_state = np.random.RandomState(seed)
    optimiser = ng.optimizers.NGOpt(parameters, budget=budget)
    # Some of its choices run in a thread, which a run that is cut short would leave waiting.
    optimiser.minimize(partial(loss, stop=False))


def uniform(loss, size, budget, seed):
    for point in np.random.default_rng(seed).uniform(-5, 5, (budget, size)):
        loss(point)


OPTIMISERS = {
    "auto": ours,
    "cma": partial(ours, strategy="cma"),
    "de": partial(ours, strategy="de"),
    "pycma IPOP": pycma,
    "pycma lq": partial(pycma, module="fmin_lq_surr2"),
    "SciPy DE": scipy_de,
    "Nevergrad": nevergrad,
    "random": uniform,
}


class Spent(BaseException):
    """The budget is, or every target has been reached."""


def measure(name, optimiser, seed, budget):
    """`name` is a function and a size, such as "f8, 10", and `seed` is also the instance."""
    function, size = map(int, name.removeprefix("f").split(","))
    instance, gaps, error = ioh.get_problem(function, seed, size), [], None
    lowest = instance.optimum.y

    def loss(point, stop=True):
        if stop and gaps and (len(gaps) >= budget or gaps[-1] <= TARGETS[-1]):
            raise Spent
        value = instance(point)
        gaps.append(value - lowest)
        return value

    began = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        try:
            OPTIMISERS[optimiser](loss, size, budget, seed)
        except Spent:
            pass
        except Exception as raised:
            error = repr(raised)[:200]
    reached = {str(count): float(np.mean(min(gaps[:count]) <= TARGETS)) for count in BUDGETS if count <= budget}
    return {"reached": reached, "seconds": time.process_time() - began, "evaluations": len(gaps), "error": error}
