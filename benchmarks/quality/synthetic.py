"""Problems whose optimum is known, and moves with the seed, so that no start at the centre is favoured."""

import math
from dataclasses import replace

import ioh
import numpy as np

import evoflock as ef
from benchmarks.quality.problem import Problem


def _numbers(params, size):
    return np.array([params[f"x{at}"] for at in range(size)], float)


def bbob(function, size, whole=0):
    """As named parameters, of which the first `whole` move in steps of a half around the optimum."""

    def make(seed):
        instance = ioh.get_problem(function, 1 + seed, size)
        optimum = np.array(instance.optimum.x)
        space = {f"x{at}": ef.Int(-10, 10) if at < whole else ef.Float(-5, 5) for at in range(size)}

        def loss(params):
            x = _numbers(params, size)
            x[:whole] = (x[:whole] - np.round(2 * optimum[:whole])) / 2 + optimum[:whole]
            return instance(x) - instance.optimum.y

        return Problem(space, loss, 0.0)

    return make


def branches(count, each):
    """A choice of models with `each` parameters of their own, a shared rate whose best value differs, and decoys."""

    def make(seed):
        random = np.random.default_rng([seed, count])
        names = [f"model {at}" for at in range(count)]
        floors, rates = 0.08 * random.permutation(count), random.uniform(-4, -1, count)
        centres, weights = random.uniform(0.1, 0.9, (count, each)), 10 ** random.uniform(-0.5, 0.5, (count, each))
        space = {"model": ef.Choice(names), "rate": ef.Float(1e-5, 1, log=True), "decoy": ef.Int(1, 64)}
        space |= {f"x{at}_{k}": ef.Float(0, 1, when={"model": names[at]}) for at in range(count) for k in range(each)}

        def loss(params):
            at = names.index(params["model"])
            own = np.array([params[f"x{at}_{k}"] for k in range(each)]) - centres[at]
            away = math.log10(params["rate"]) - rates[at]
            return floors[at] + math.tanh(weights[at] @ own**2 + (0.3 if away > 0 else 0.08) * away**2)

        return Problem(space, loss, 0.0)

    return make


def choices_and_numbers(choices, numbers):
    """Each option costs something, and moves the best place of a number."""

    def make(seed):
        random, options = np.random.default_rng([seed, choices]), list("abcd")
        costs = random.random((choices, 4))
        costs -= costs.min(axis=1, keepdims=True)
        centre, shifts = random.uniform(-3, 3, numbers), random.normal(0, 0.5, (choices, 4))
        space = {f"c{at}": ef.Choice(options) for at in range(choices)}
        space |= {f"x{at}": ef.Float(-5, 5) for at in range(numbers)}

        def loss(params):
            taken = np.arange(choices), [options.index(params[f"c{at}"]) for at in range(choices)]
            away = _numbers(params, numbers) - centre - np.resize(shifts[taken], numbers)
            return float(costs[taken].sum() + np.log1p(away**2).sum())

        return Problem(space, loss, 0.0)

    return make


def _typical(problem):
    return float(np.median([problem.loss(params) for params in problem.random_points(100)]))


def noisy(make, share):
    return lambda seed: replace(problem := make(seed), noise=share * _typical(problem))


def _plane(function, size, seed, gap):
    """How far beyond a plane a point lies. The plane passes the optimum at a distance of `gap`."""
    optimum = np.array(ioh.get_problem(function, 1 + seed, size).optimum.x)
    normal = np.random.default_rng([seed, 2]).normal(size=size)
    return lambda params: float((_numbers(params, size) - optimum) @ normal / np.linalg.norm(normal) - gap)


def failing(function, size):
    """It fails on one side of a plane near the optimum, as training does beyond the best learning rate."""

    def make(seed):
        problem, beyond = bbob(function, size)(seed), _plane(function, size, seed, 0.3)
        return replace(problem, loss=lambda params: math.nan if beyond(params) > 0 else problem.loss(params))

    return make


def constrained(function, size):
    """The free optimum is cut off, so the best point lies on an edge."""

    def make(seed):
        beyond = _plane(function, size, seed, -1)

        def constraints(params):
            return [beyond(params), float(np.square(_numbers(params, size)).mean()) - 10]

        return replace(bbob(function, size)(seed), lowest=None, constraints=constraints)

    return make


def two_objectives(first, second, size):
    def make(seed):
        one, other = bbob(first, size)(seed), bbob(second, size)(seed + 100)
        return Problem(one.space, lambda params: (one.loss(params), other.loss(params)), objectives=2)

    return make
